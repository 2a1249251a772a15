//! The longer integer expressions that meanings share.

use super::domain::{Domain, Var};
use super::number::Integer;

type Word<D> = Var<D, u32>;
type Flag<D> = Var<D, bool>;

/// `$body` for each of the four bytes, joined by `$join`.
macro_rules! bytes {
    ($join:tt $n:ident: $body:expr) => {
        ({ let $n = 0u32; $body }) $join ({ let $n = 1u32; $body }) $join ({ let $n = 2u32; $body }) $join ({ let $n = 3u32; $body })
    };
}

/// This is not [`add_with`] and no carry: there, adding zero would count as computing every bit.
#[inline(always)]
pub(super) fn add<D: Domain>(a: Word<D>, b: Word<D>) -> (Word<D>, Flag<D>) {
    (a + b, D::carry(a, b, D::constant(false)))
}

#[inline(always)]
pub(super) fn sub<D: Domain>(a: Word<D>, b: Word<D>) -> (Word<D>, Flag<D>) {
    (a - b, D::borrow(a, b, D::constant(false)))
}

#[inline(always)]
pub(super) fn add_with<D: Domain>(a: Word<D>, b: Word<D>, c: Flag<D>) -> (Word<D>, Flag<D>) {
    (a + b + c.cast::<u32>(), D::carry(a, b, c))
}

#[inline(always)]
pub(super) fn sub_with<D: Domain>(a: Word<D>, b: Word<D>, c: Flag<D>) -> (Word<D>, Flag<D>) {
    (a - b - c.cast::<u32>(), D::borrow(a, b, c))
}

/// `limit` in place of a result that carried.
#[inline(always)]
pub(super) fn or_limit<D: Domain, T: Integer>(
    (value, carry): (Var<D, T>, Flag<D>),
    limit: T,
) -> (Var<D, T>, Flag<D>) {
    (carry.select(limit, value), carry)
}

/// The top dword of a product.
#[inline(always)]
pub(super) fn mul_high<D: Domain, T: Integer>(a: Var<D, T>, b: Var<D, T>) -> Var<D, T> {
    ((a.cast::<u64>() * b.cast::<u64>()) >> 32).cast()
}

#[inline(always)]
pub(super) fn high<D: Domain>(a: Var<D, u64>) -> Word<D> {
    (a >> 32).cast()
}

#[inline(always)]
pub(super) fn mad_u64<D: Domain>(a: Word<D>, b: Word<D>, c: Var<D, u64>) -> (Var<D, u64>, Flag<D>) {
    let (low, carry) = add(a * b, c.cast());
    let (high, carry) = add_with(mul_high(a, b), high(c), carry);
    (high.cast::<u64>() << 32 | low.cast::<u64>(), carry)
}

/// The flag is bit 64 of the exact sum.
#[inline(always)]
pub(super) fn mad_i64<D: Domain>(
    a: Var<D, i32>,
    b: Var<D, i32>,
    c: Var<D, i64>,
) -> (Var<D, i64>, Flag<D>) {
    let product = a.cast::<i64>() * b.cast::<i64>();
    let sum = product + c;
    (sum, (product & c | (product | c) & !sum).less(0))
}

/// `a * b + c` with no wrapping, as near as `R` can hold it. The factors have at most 24 bits.
#[inline(always)]
pub(super) fn mad_saturating<D: Domain, T: Integer, R: Integer>(
    a: Var<D, T>,
    b: Var<D, T>,
    c: Var<D, R>,
) -> Var<D, R> {
    helper!(a, b, c => saturate(a.extended() as i64 * b.extended() as i64 + c.extended() as i64))
}

#[inline(always)]
pub(super) fn saturate<T: Integer>(exact: i64) -> T {
    let most = (1 << (T::BITS - u32::from(T::IS_SIGNED))) - 1;
    T::of(exact.clamp(if T::IS_SIGNED { !most } else { 0 }, most) as u64)
}

/// The dot product of the `BITS`-wide elements of two dwords, plus `c`, with no wrapping.
#[inline(always)]
pub(super) fn dot<T: Integer, const BITS: u32>(a: T, b: T, c: T) -> i64 {
    let mut sum = c.extended() as i64;
    let mut left = 0;
    while left < 32 {
        let (a, b) = (a.left(left).right(32 - BITS), b.left(left).right(32 - BITS));
        sum += a.extended() as i64 * b.extended() as i64;
        left += BITS;
    }
    sum
}

/// The dot product of the shorts of two dwords, which wraps.
#[inline(always)]
pub(super) fn dot_of_shorts<D: Domain, T: Integer>(a: Var<D, T>, b: Var<D, T>) -> Var<D, T> {
    match T::IS_SIGNED {
        true => D::dot_of_shorts(a.cast(), b.cast()).cast(),
        false => a.extend(16) * b.extend(16) + (a >> 16) * (b >> 16),
    }
}

/// The same of their bytes. Each source has its own sign.
#[inline(always)]
pub(super) fn dot_of_bytes<D: Domain, A: Integer, B: Integer>(
    a: Var<D, A>,
    b: Var<D, B>,
) -> Var<D, A> {
    let even = D::dot_of_shorts(as_shorts(a), as_shorts(b));
    (even + D::dot_of_shorts(as_shorts(a >> 8), as_shorts(b >> 8))).cast()
}

/// The even bytes, each extended to a short.
#[inline(always)]
fn as_shorts<D: Domain, T: Integer>(a: Var<D, T>) -> Word<D> {
    let bytes = a.cast::<u32>() & 0x00ff_00ff;
    match T::IS_SIGNED {
        // Neither half borrows from the other.
        true => ((bytes ^ 0x8080_8080) - 0x0080_0080) ^ 0x8000_8000,
        false => bytes,
    }
}

/// [`dot`] where the fields of `b` are unsigned and the sum is signed, whatever those of `a` are.
#[inline(always)]
pub(super) fn mixed_dot<const BITS: u32>(a: impl Integer, b: u32, c: i32) -> i64 {
    let mut sum = 0;
    let mut left = 0;
    while left < 32 {
        sum += a.left(left).right(32 - BITS).extended() as i32 * (b << left >> (32 - BITS)) as i32;
        left += BITS;
    }
    i64::from(sum) + i64::from(c)
}

/// The low `count` bits.
#[inline(always)]
pub(super) fn ones<D: Domain, T: Integer>(count: Word<D>) -> Var<D, T> {
    !(D::constant(T::of(u64::MAX)) << count)
}

/// `width` bits from `first` on. There are none if that is zero.
#[inline(always)]
pub(super) fn field<D: Domain, T: Integer>(
    a: Var<D, T>,
    first: Word<D>,
    width: Word<D>,
) -> Var<D, T> {
    let field = (a >> first).extend(width.min(T::BITS));
    width.equal(0).select(T::of(0), field)
}

/// `a` in the bits of `into` that the low dword of `field` has. Its high dword is the first of them.
#[inline(always)]
pub(super) fn deposit<D: Domain>(a: Word<D>, field: Var<D, u64>, into: Word<D>) -> Word<D> {
    let mask = field.cast::<u32>();
    a << high(field) & mask | into & !mask
}

/// The bits of a mask's dword that belong to lanes below `lane`, counted from that dword's first.
#[inline(always)]
pub(super) fn count_below<D: Domain>(mask: Word<D>, lane: Var<D, i32>) -> Word<D> {
    let below = ones(lane.max(0).cast());
    let mask = mask & (!lane.less(32)).select(u32::MAX, below);
    D::count_ones(mask)
}

/// A bit position, or -1 where `count` ran through all `bits`.
#[inline(always)]
pub(super) fn position<D: Domain>(count: Word<D>, bits: u32) -> Word<D> {
    count.equal(bits).select(u32::MAX, count)
}

/// The sum, or else the difference, as near as `T` can hold it.
#[inline(always)]
pub(super) fn saturating<D: Domain, T: Integer, const SUBTRACTS: bool>(
    a: Var<D, T>,
    b: Var<D, T>,
) -> Var<D, T> {
    let (wrapped, zero) = (if SUBTRACTS { a - b } else { a + b }, T::of(0));
    match (T::IS_SIGNED, SUBTRACTS) {
        (false, false) => a + b.min(!a),
        (false, true) => a - b.min(a),
        (true, _) => {
            let overflows =
                ((wrapped ^ a) & if SUBTRACTS { a ^ b } else { wrapped ^ b }).less(zero);
            overflows.select(
                a >> (T::BITS - 1) ^ T::of(u64::MAX >> (65 - T::BITS)),
                wrapped,
            )
        }
    }
}

/// One bit for each group of four that has any set.
pub(super) fn quad_mask(bits: u64) -> u64 {
    (0..16).fold(0, |mask, quad| {
        mask | u64::from(bits >> (4 * quad) & 15 != 0) << quad
    })
}

pub(super) fn whole_quads(bits: u64) -> u64 {
    ((bits | bits >> 1 | bits >> 2 | bits >> 3) & 0x1111_1111_1111_1111) * 15
}

/// Each bit twice.
pub(super) fn replicate(bits: u32) -> u64 {
    (0..32)
        .map(|n| u64::from(bits >> n & 1) * (3 << (2 * n)))
        .sum()
}

/// Selectors 0 to 7 take a byte, 8 to 11 the sign of a short, 12 zeros and the rest ones.
#[inline(always)]
fn select_byte<D: Domain>(high: Word<D>, low: Word<D>, selector: Word<D>) -> Word<D> {
    let byte = (selector & 4).equal(0).select(low, high) >> (selector << 3);
    let short = (selector & 2).equal(0).select(low, high) >> (selector << 4);
    let sign = (short.cast::<i32>().extend(16) >> 16).cast();
    let fill = selector.equal(12).select(0, D::constant(0xff));
    selector
        .less(8)
        .select(byte, selector.less(12).select(sign, fill))
        & 0xff
}

#[inline(always)]
pub(super) fn permute<D: Domain>(high: Word<D>, low: Word<D>, selectors: Word<D>) -> Word<D> {
    bytes!(| n: select_byte(high, low, selectors >> (8 * n) & 0xff) << (8 * n))
}

#[inline(always)]
fn byte(a: u32, n: u32) -> u32 {
    a >> (8 * n) & 0xff
}

/// The sum of the differences of bytes. If `MASKED`, those that are zero in `b` do not count.
#[inline(always)]
pub(super) fn sad<const MASKED: bool>(a: u32, b: u32) -> u32 {
    bytes!(+ n: if MASKED && byte(b, n) == 0 { 0 } else { byte(a, n).abs_diff(byte(b, n)) })
}

#[inline(always)]
pub(super) fn short_sad(a: u32, b: u32) -> u32 {
    (a & 0xffff).abs_diff(b & 0xffff) + (a >> 16).abs_diff(b >> 16)
}

/// Four sums of differences, from windows of `a` one byte apart, into four 16-bit accumulators.
#[inline(always)]
pub(super) fn quad_sad<const MASKED: bool>(a: u64, b: u32, sums: u64) -> u64 {
    bytes!(| n: {
        let sum = sad::<MASKED>((a >> (8 * n)) as u32, b) as u16;
        u64::from(sum.wrapping_add((sums >> (16 * n)) as u16)) << (16 * n)
    })
}

/// The mean of each pair of bytes, rounded up where the low bit of that byte of `up` is set.
#[inline(always)]
pub(super) fn average_bytes(a: u32, b: u32, up: u32) -> u32 {
    bytes!(| n: (byte(a, n) + byte(b, n) + (byte(up, n) & 1)) >> 1 << (8 * n))
}

/// Two values of 16 bits in a dword.
#[inline(always)]
pub(super) fn pack<D: Domain, T: Integer>(low: Var<D, T>, high: Var<D, T>) -> Word<D> {
    low.cast::<u32>() & 0xffff | high.cast::<u32>() << 16
}

/// `(a << n) + b`, and whether it needs more than a dword.
#[inline(always)]
pub(super) fn shift_add<D: Domain>(a: Word<D>, n: u32, b: Word<D>) -> (Word<D>, Flag<D>) {
    let sum = (a.cast::<u64>() << n) + b.cast::<u64>();
    (sum.cast(), !high(sum).equal(0))
}

#[inline(always)]
pub(super) fn to_single<D: Domain>(a: Var<D, i32>) -> Var<D, f32> {
    a.convert()
}

/// `a` where `mask` has a bit, else `b`. Where those agree, the mask is seen not to matter.
#[inline(always)]
pub(super) fn choose<D: Domain, T: Integer>(
    mask: Var<D, T>,
    a: Var<D, T>,
    b: Var<D, T>,
) -> Var<D, T> {
    a & mask | b & !mask | a & b
}

/// In each place, the bit of `table` whose number the bits of `a` and `b` make.
#[inline(always)]
pub(super) fn truth<D: Domain>(a: Word<D>, b: Word<D>, table: Word<D>) -> Word<D> {
    let table = table.cast::<i32>();
    let (a, b) = (a.cast::<i32>(), b.cast::<i32>());
    let without_a = choose(b, table << 30 >> 31, table << 31 >> 31);
    choose(
        a,
        choose(b, table << 28 >> 31, table << 29 >> 31),
        without_a,
    )
    .cast()
}

/// Two bytes, each as near its value as the 256 values from `least` on come.
#[inline(always)]
pub(super) fn pack_bytes<D: Domain>(
    low: Var<D, i32>,
    high: Var<D, i32>,
    least: i32,
) -> Var<D, i32> {
    low.max(least).min(least + 255) & 0xff | high.max(least).min(least + 255) << 8
}
