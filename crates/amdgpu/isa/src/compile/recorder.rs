//! The domain in which evaluating a meaning writes it down as a graph.
//!
//! A number is two values, of which only a 64-bit one uses the second. One of 16 bits is kept extended
//! to a dword, and a truth has all bits or none.

use std::cell::RefCell;
use std::mem::ManuallyDrop;

use ironwave_amdgpu_jit::{self as jit, Graph, Relation, Value};

use crate::Rounding;
use crate::meaning::{Arithmetic, Domain, Integer, Logical, Number, Real, Var};

thread_local! {
    /// The graph that is being recorded. A domain has no state of its own. It is empty between
    /// translations, and has no destructor, because kernels also run while a thread ends.
    static GRAPH: RefCell<ManuallyDrop<Graph>> = RefCell::default();
}

pub(super) fn with_graph<R>(work: impl FnOnce(&mut Graph) -> R) -> R {
    GRAPH.with_borrow_mut(|graph| work(graph))
}

#[derive(Clone, Copy)]
pub(super) struct Recorder;

type Of<T> = Var<Recorder, T>;
pub(super) type Pair = [Value; 2];

/// The values that a number of type `T` uses.
fn used<T: Number>(number: &Of<T>) -> &[Value] {
    &number.0[..T::BITS.div_ceil(32) as usize]
}

/// The number of type `T` with the low bits of `pair`.
fn wrapped<T: Number>(graph: &mut Graph, [low, high]: Pair) -> Of<T> {
    let low = match (T::BITS, T::IS_SIGNED) {
        (16, false) => graph.masked(low, 0xffff),
        (16, true) => {
            let (top, count) = (graph.left_by(low, 16), graph.constant(16));
            graph.right_signed(top, count)
        }
        _ => low,
    };
    Var([low, if T::BITS == 64 { high } else { low }])
}

fn each<T: Number>(a: Of<T>, b: Of<T>, operation: fn(&mut Graph, Value, Value) -> Value) -> Of<T> {
    with_graph(|graph| Var([0, 1].map(|n| operation(graph, a.0[n], b.0[n]))))
}

/// 1 where `truth` holds, and else 0.
fn count(graph: &mut Graph, truth: Value) -> Value {
    let zero = graph.constant(0);
    graph.sub(zero, truth)
}

/// Whether `a` is less than `b`, or equal to it where `or_equal` holds.
fn precedes(graph: &mut Graph, [a, b]: Pair, or_equal: Value, is_signed: bool) -> Value {
    let (is_less, is_equal) = (graph.less(a, b, is_signed), graph.equal(a, b));
    let ties = graph.and(is_equal, or_equal);
    graph.or(is_less, ties)
}

/// What a shift of 64 bits by `n` leaves in the dword that gets bits from the other. `toward` shifts
/// in its direction, and `away` in the opposite one.
fn receiving(
    graph: &mut Graph,
    [own, other]: Pair,
    n: Value,
    [toward, away]: [fn(&mut Graph, Value, Value) -> Value; 2],
) -> Value {
    let width = graph.constant(32);
    let (short, beyond) = (graph.sub(width, n), graph.sub(n, width));
    let parts = [
        toward(graph, own, n),
        away(graph, other, short),
        toward(graph, other, beyond),
    ];
    let near = graph.or(parts[0], parts[1]);
    graph.or(near, parts[2])
}

impl Domain for Recorder {
    type Of<T: Number> = Pair;

    #[inline(never)]
    fn constant<T: Number>(value: T) -> Of<T> {
        let bits = if T::BITS == 1 {
            value.extended().wrapping_neg()
        } else {
            value.extended()
        };
        let high = if T::BITS == 64 { bits >> 32 } else { bits };
        with_graph(|graph| Var([bits, high].map(|it| graph.constant(it as u32))))
    }

    /// A helper is known only for constants.
    fn call<A: Number, B: Number, C: Number, R: Number>(
        a: Of<A>,
        b: Of<B>,
        c: Of<C>,
        helper: impl Fn(A, B, C) -> R,
    ) -> Of<R> {
        match constants([a.0, b.0, c.0]) {
            Ok([a, b, c]) => Self::constant(helper(A::of(a), B::of(b), C::of(c))),
            Err(unknown) => Var(unknown),
        }
    }

    #[inline(never)]
    fn round<T: Real>(a: Of<T>, rounding: Rounding) -> Of<T> {
        let rounding = match rounding {
            Rounding::Nearest => jit::Rounding::Nearest,
            Rounding::Up => jit::Rounding::Up,
            Rounding::Down => jit::Rounding::Down,
            Rounding::TowardZero => jit::Rounding::TowardZero,
        };
        with_graph(|graph| Var(graph.round(used(&a), rounding)))
    }

    #[inline(never)]
    fn extreme<T: Integer>(a: Of<T>, b: Of<T>, is_least: bool) -> Of<T> {
        if T::BITS == 64 {
            return if is_least { a.less(b) } else { b.less(a) }.select(a, b);
        }
        with_graph(|graph| Var([graph.extreme(a.0[0], b.0[0], T::IS_SIGNED, is_least); 2]))
    }

    #[inline(never)]
    fn scale<T: Real>(a: Of<T>, n: Of<i32>) -> Of<T> {
        with_graph(|graph| graph.scale(used(&a), n.0[0])).map_or_else(|| a.ldexp(n), Var)
    }

    #[inline(never)]
    fn to_signed<T: Real>(a: Of<T>) -> Of<i32> {
        match T::BITS {
            32 => with_graph(|graph| Var([graph.single_to_integer(a.0[0]); 2])),
            _ => a.to_signed(),
        }
    }

    #[inline(never)]
    fn permute(high: Of<u32>, low: Of<u32>, selectors: Of<u32>) -> Of<u32> {
        use jit::Pick::{Byte, Constant, Sign};
        #[rustfmt::skip]
        static PICKS: jit::Picks = jit::Picks::new([
            Byte(0), Byte(1), Byte(2), Byte(3), Byte(4), Byte(5), Byte(6), Byte(7),
            Sign(1), Sign(3), Sign(5), Sign(7), Constant(0), Constant(0xff), Constant(0xff), Constant(0xff),
        ]);
        with_graph(|graph| Var([graph.permute([low.0[0], high.0[0]], selectors.0[0], &PICKS); 2]))
    }

    #[inline(never)]
    fn count_ones<T: Integer>(a: Of<T>) -> Of<u32> {
        let bits = a.cast::<u64>() & u64::MAX >> (64 - T::BITS);
        with_graph(|graph| {
            let [low, high] = bits.0.map(|it| graph.count_ones(it));
            Var([graph.add(low, high); 2])
        })
    }

    #[inline(never)]
    fn leading_zeros<T: Integer>(a: Of<T>) -> Of<u32> {
        let smeared = (0..T::BITS.ilog2()).fold(a, |bits, n| bits | bits >> (1 << n));
        Self::count_ones(!smeared)
    }

    #[inline(never)]
    fn div<T: Real>(a: Of<T>, b: Of<T>) -> Of<T> {
        with_graph(|graph| Var(graph.float_div(used(&a), used(&b))))
    }

    #[inline(never)]
    fn fma<T: Real>(a: Of<T>, b: Of<T>, c: Of<T>) -> Of<T> {
        with_graph(|graph| Var(graph.fma(used(&a), used(&b), used(&c))))
    }

    #[inline(never)]
    fn sqrt<T: Real>(a: Of<T>) -> Of<T> {
        with_graph(|graph| Var(graph.sqrt(used(&a))))
    }

    #[inline(never)]
    fn convert<T: Arithmetic, R: Real>(Var(a): Of<T>) -> Of<R> {
        with_graph(|graph| {
            Var(match (T::IS_FLOAT, T::BITS, R::BITS) {
                (true, 32, 64) => graph.single_to_double(a[0]),
                (true, 64, 32) => [graph.double_to_single(a); 2],
                (true, ..) => a,
                (false, 64, _) => [graph.unknown(); 2],
                (false, _, 32) => [graph.integer_to_single(a[0], T::IS_SIGNED); 2],
                (false, ..) => graph.integer_to_double(a[0], T::IS_SIGNED),
            })
        })
    }

    #[inline(never)]
    fn widen(half: Of<u32>) -> Of<f32> {
        with_graph(|graph| Var([graph.half_to_single(half.0[0]); 2]))
    }

    #[inline(never)]
    fn narrow(a: Of<f32>) -> Of<u32> {
        with_graph(|graph| Var([graph.single_to_half(a.0[0]); 2]))
    }

    #[inline(never)]
    fn dot_of_shorts(a: Of<u32>, b: Of<u32>) -> Of<u32> {
        each(a, b, Graph::dot_of_shorts)
    }

    #[inline(never)]
    fn cast<T: Number, R: Number>(Var([low, high]): Of<T>) -> Of<R> {
        with_graph(|graph| match (T::BITS, R::BITS) {
            (1, 1) => Var([low; 2]),
            (_, 1) => {
                let (bit, one) = (graph.masked(low, 1), graph.constant(1));
                Var([graph.equal(bit, one); 2])
            }
            (1, _) => {
                let (low, zero) = (count(graph, low), graph.constant(0));
                Var([low, if R::BITS == 64 { zero } else { low }])
            }
            (16 | 32, 64) => {
                let (zero, last) = (graph.constant(0), graph.constant(31));
                Var([
                    low,
                    if T::IS_SIGNED {
                        graph.right_signed(low, last)
                    } else {
                        zero
                    },
                ])
            }
            _ => wrapped(graph, [low, high]),
        })
    }

    #[inline(never)]
    fn select<T: Number>(test: Of<bool>, a: Of<T>, b: Of<T>) -> Of<T> {
        with_graph(|graph| Var([0, 1].map(|n| graph.select(test.0[0], a.0[n], b.0[n]))))
    }

    #[inline(never)]
    fn computed<T: Number>(a: Of<T>) -> Of<T> {
        a
    }

    #[inline(never)]
    fn not<T: Logical>(a: Of<T>) -> Of<T> {
        a ^ T::of(u64::MAX)
    }

    #[inline(never)]
    fn and<T: Logical>(a: Of<T>, b: Of<T>) -> Of<T> {
        each(a, b, Graph::and)
    }

    #[inline(never)]
    fn or<T: Logical>(a: Of<T>, b: Of<T>) -> Of<T> {
        each(a, b, Graph::or)
    }

    #[inline(never)]
    fn xor<T: Logical>(a: Of<T>, b: Of<T>) -> Of<T> {
        each(a, b, Graph::xor)
    }

    #[inline(never)]
    fn add<T: Arithmetic>(a: Of<T>, b: Of<T>) -> Of<T> {
        if T::IS_FLOAT {
            return with_graph(|graph| Var(graph.float_add(used(&a), used(&b))));
        }
        let Var([low, high]) = each(a, b, Graph::add);
        with_graph(|graph| {
            let carries = graph.less(low, a.0[0], false);
            let high = graph.sub(high, carries);
            wrapped(graph, [low, high])
        })
    }

    #[inline(never)]
    fn sub<T: Arithmetic>(a: Of<T>, b: Of<T>) -> Of<T> {
        if T::IS_FLOAT {
            return with_graph(|graph| Var(graph.float_sub(used(&a), used(&b))));
        }
        let Var([low, high]) = each(a, b, Graph::sub);
        with_graph(|graph| {
            let high = match T::BITS {
                64 => {
                    let borrows = graph.less(a.0[0], b.0[0], false);
                    graph.add(high, borrows)
                }
                _ => high,
            };
            wrapped(graph, [low, high])
        })
    }

    #[inline(never)]
    fn mul<T: Arithmetic>(a: Of<T>, b: Of<T>) -> Of<T> {
        with_graph(|graph| {
            if T::IS_FLOAT {
                return Var(graph.float_mul(used(&a), used(&b)));
            }
            let ([a, a_high], [b, b_high]) = (a.0, b.0);
            let mut product = [graph.mul(a, b); 2];
            if T::BITS == 64 {
                let terms = [
                    graph.mul_high(a, b),
                    graph.mul(a, b_high),
                    graph.mul(a_high, b),
                ];
                let crossed = graph.add(terms[1], terms[2]);
                product[1] = graph.add(terms[0], crossed);
            }
            wrapped(graph, product)
        })
    }

    #[inline(never)]
    fn less<T: Arithmetic>(a: Of<T>, b: Of<T>) -> Of<bool> {
        with_graph(|graph| {
            Var([match (T::IS_FLOAT, T::BITS) {
                (true, _) => graph.compare(Relation::Less, used(&a), used(&b)),
                (false, 64) => {
                    let is_lower = graph.less(a.0[0], b.0[0], false);
                    precedes(graph, [a.0[1], b.0[1]], is_lower, T::IS_SIGNED)
                }
                _ => graph.less(a.0[0], b.0[0], T::IS_SIGNED),
            }; 2])
        })
    }

    #[inline(never)]
    fn equal<T: Arithmetic>(a: Of<T>, b: Of<T>) -> Of<bool> {
        if T::IS_FLOAT {
            return with_graph(
                |graph| Var([graph.compare(Relation::Equal, used(&a), used(&b)); 2]),
            );
        }
        let Var([low, high]) = each(a, b, Graph::equal);
        with_graph(|graph| Var([graph.and(low, high); 2]))
    }

    #[inline(never)]
    fn shl<T: Integer>(Var([low, high]): Of<T>, count: Of<u32>) -> Of<T> {
        with_graph(|graph| {
            let n = graph.masked(count.0[0], T::BITS - 1);
            let mut shifted = [graph.left(low, n); 2];
            if T::BITS == 64 {
                shifted[1] = receiving(graph, [high, low], n, [Graph::left, Graph::right]);
            }
            wrapped(graph, shifted)
        })
    }

    #[inline(never)]
    fn shr<T: Integer>(Var([low, high]): Of<T>, count: Of<u32>) -> Of<T> {
        with_graph(|graph| {
            let (n, width) = (graph.masked(count.0[0], T::BITS - 1), graph.constant(32));
            let top = if T::IS_SIGNED {
                graph.right_signed(high, n)
            } else {
                graph.right(high, n)
            };
            if T::BITS < 64 {
                return Var([top; 2]);
            }
            let mut bottom = receiving(graph, [low, high], n, [Graph::right, Graph::left]);
            if T::IS_SIGNED {
                let (is_near, beyond) = (graph.less(n, width, true), graph.sub(n, width));
                let far = graph.right_signed(high, beyond);
                bottom = graph.select(is_near, bottom, far);
            }
            Var([bottom, top])
        })
    }

    #[inline(never)]
    fn funnel(high: Of<u32>, low: Of<u32>, count: Of<u32>) -> Of<u32> {
        let both: Of<u64> = Var([low.0[0], high.0[0]]);
        (both >> (count & 31)).cast()
    }

    #[inline(never)]
    fn extend<T: Integer>(a: Of<T>, width: Of<u32>) -> Of<T> {
        let spare = Self::constant(0) - width;
        a << spare >> spare
    }

    #[inline(never)]
    fn carry(a: Of<u32>, b: Of<u32>, c: Of<bool>) -> Of<bool> {
        let sum = a + b + c.cast::<u32>();
        with_graph(|graph| Var([precedes(graph, [sum.0[0], a.0[0]], c.0[0], false); 2]))
    }

    #[inline(never)]
    fn borrow(a: Of<u32>, b: Of<u32>, c: Of<bool>) -> Of<bool> {
        with_graph(|graph| Var([precedes(graph, [a.0[0], b.0[0]], c.0[0], false); 2]))
    }
}

/// The bits of three numbers if all are constants, and else a number that cannot be computed.
fn constants(numbers: [Pair; 3]) -> Result<[u64; 3], Pair> {
    with_graph(|graph| {
        let bits = |[low, high]: Pair| {
            Some(u64::from(graph.bits(high)?) << 32 | u64::from(graph.bits(low)?))
        };
        match numbers.map(bits) {
            [Some(a), Some(b), Some(c)] => Ok([a, b, c]),
            _ => Err([graph.unknown(); 2]),
        }
    })
}
