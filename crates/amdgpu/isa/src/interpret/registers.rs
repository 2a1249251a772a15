//! The scalar and vector register files. Each register is at a fixed offset in its file.

use std::sync::Arc;

use super::simd::Simd;
use crate::micro::ScalarSource;
use crate::register::{Sreg, Vreg};

/// The rows from the first on that each hold a scalar register's value in every lane.
pub(super) const BROADCASTS: u16 = 8;
/// The first of four rows for a result that cannot go straight to its registers.
pub(super) const SPARE: Vreg = Vreg(BROADCASTS);
const _: () = assert!(SPARE.0 + 4 == Vreg::TEMPORARIES.0);

/// 32 lanes of a vector register. A wave of 32 uses the first of two.
pub(super) type Half = [u32; 32];

/// One vector register.
#[derive(Clone, Debug, PartialEq, Eq)]
#[repr(C, align(64))]
pub(crate) struct Row(pub [u32; 64]);

impl Row {
    pub const ZERO: Self = Self([0; 64]);

    #[inline(always)]
    pub(super) fn half(&self, n: usize) -> &Half {
        &self.0.as_chunks().0[n]
    }
}

pub(super) static ZERO_ROW: Row = Row::ZERO;

/// The scalar registers. The padding lets any [`Sreg`] start a tuple.
#[derive(Clone, Debug)]
#[repr(align(8))]
pub(crate) struct Scalars([u32; 256 + 16]);

impl Scalars {
    pub(super) fn new() -> Self {
        let mut this = Self([0; _]);
        this.set_pair(Sreg::ALL_LANES, u64::MAX);
        this
    }

    #[inline(always)]
    pub fn get(&self, register: Sreg) -> u32 {
        self.0[usize::from(register.0)]
    }

    #[inline(always)]
    pub(super) fn set(&mut self, register: Sreg, value: u32) {
        self.0[usize::from(register.0)] = value;
    }

    #[inline(always)]
    pub(super) fn file(&mut self) -> &mut [u32; 256] {
        self.0.first_chunk_mut().expect("it has more")
    }

    #[inline(always)]
    pub(super) fn span(&self, first: Sreg, count: usize) -> &[u32] {
        &self.0[usize::from(first.0)..][..count]
    }

    #[inline(always)]
    pub(super) fn span_mut(&mut self, first: Sreg, count: usize) -> &mut [u32] {
        &mut self.0[usize::from(first.0)..][..count]
    }

    #[inline(always)]
    pub(super) fn array<const N: usize>(&self, first: Sreg) -> [u32; N] {
        std::array::from_fn(|n| self.0[usize::from(first.0) + n])
    }

    #[inline(always)]
    pub(super) fn pair(&self, first: Sreg) -> u64 {
        in_pair_order(bytemuck::pod_read_unaligned(bytemuck::cast_slice(
            self.span(first, 2),
        )))
    }

    #[inline(always)]
    pub(super) fn set_pair(&mut self, first: Sreg, value: u64) {
        // One store, so that the processor can forward it to the next read of the pair.
        let bytes = in_pair_order(value).to_ne_bytes();
        bytemuck::cast_slice_mut(self.span_mut(first, 2)).copy_from_slice(&bytes);
    }

    /// Writes as many of the low dwords of `value` as `dwords` says.
    #[inline(always)]
    pub(super) fn write(&mut self, first: Sreg, dwords: u16, value: u64) {
        match dwords {
            0 => {}
            1 => self.set(first, value as u32),
            _ => self.set_pair(first, value),
        }
    }
}

/// Converts between a number and two registers as they lie in memory.
#[inline(always)]
fn in_pair_order(words: u64) -> u64 {
    words.rotate_left(if cfg!(target_endian = "little") {
        0
    } else {
        32
    })
}

/// A scalar operand, without a branch: a register, or the zero pair with a constant.
#[derive(Clone, Copy)]
pub(super) struct ScalarOperand {
    register: Sreg,
    constant: u64,
}

impl From<ScalarSource> for ScalarOperand {
    fn from(source: ScalarSource) -> Self {
        let (register, constant) = match source {
            ScalarSource::Register(register) => (register, 0),
            ScalarSource::Constant(constant) => (Sreg::ZERO, constant),
        };
        Self { register, constant }
    }
}

impl ScalarOperand {
    #[inline(always)]
    pub fn get(self, scalars: &Scalars) -> u32 {
        scalars.get(self.register) | self.constant as u32
    }

    #[inline(always)]
    pub fn read(self, scalars: &Scalars, dwords: u16) -> u64 {
        match dwords {
            2 => scalars.pair(self.register) | self.constant,
            _ => self.get(scalars).into(),
        }
    }
}

/// A vector operand, without a branch: a register, or `fallback` if the file does not reach it.
#[derive(Clone)]
pub(super) struct Operand {
    index: usize,
    fallback: Arc<Row>,
}

impl Operand {
    pub fn register(register: Vreg, zero: Arc<Row>) -> Self {
        Self {
            index: register.0.into(),
            fallback: zero,
        }
    }

    pub fn constant(fallback: Arc<Row>) -> Self {
        let index = usize::MAX;
        Self { index, fallback }
    }
}

/// The vector registers, up to the highest that has been written. The others read as zero.
#[derive(Clone, Debug)]
pub(crate) struct Rows(Vec<Row>);

impl Rows {
    const FIRST_NAMED: usize = Vreg::V0.0 as usize;

    pub(super) fn new() -> Self {
        Self(vec![Row::ZERO; Self::FIRST_NAMED])
    }

    /// Makes every register zero. The file keeps its length if the next wave `is_alike`.
    #[inline]
    pub(super) fn clear(&mut self, is_alike: bool) {
        match is_alike {
            true => super::simd::lanes_of(&mut self.0[Self::FIRST_NAMED..])
                .as_flattened_mut()
                .fill(0),
            false => self.0.truncate(Self::FIRST_NAMED),
        }
    }

    #[inline(always)]
    pub fn get(&self, register: Vreg) -> &Row {
        self.0.get(usize::from(register.0)).unwrap_or(&ZERO_ROW)
    }

    #[inline(always)]
    pub(super) fn operand<'a>(&'a self, operand: &'a Operand) -> &'a Row {
        self.0.get(operand.index).unwrap_or(&operand.fallback)
    }

    #[inline(always)]
    pub(super) fn get_mut(&mut self, register: Vreg) -> &mut Row {
        &mut self.span_mut(register, 1)[0]
    }

    #[inline(always)]
    pub(super) fn span_mut(&mut self, first: Vreg, count: usize) -> &mut [Row] {
        let (start, end) = (usize::from(first.0), usize::from(first.0) + count);
        if end > self.0.len() {
            self.grow(end);
        }
        &mut self.0[start..end]
    }

    /// The first `count` registers.
    #[inline(always)]
    pub(super) fn file(&mut self, count: usize) -> &mut [[u32; 64]] {
        super::simd::lanes_of(self.span_mut(Vreg(0), count))
    }

    /// `count` registers to write, and the others to read.
    #[inline(always)]
    pub(super) fn split(&mut self, first: Vreg, count: usize) -> (Others<'_>, &mut [Row]) {
        self.span_mut(first, count);
        let (start, end) = (usize::from(first.0), usize::from(first.0) + count);
        let (below, rest) = self.0.split_at_mut(start);
        let (chosen, above) = rest.split_at_mut(count);
        (Others { below, above, end }, chosen)
    }

    /// `count` registers, unless the file does not reach them yet.
    #[inline(always)]
    pub(super) fn existing(&mut self, first: Vreg, count: usize) -> Option<&mut [Row]> {
        let start = usize::from(first.0);
        self.0.get_mut(start..start + count)
    }

    /// Copies `lanes` of the spare registers to `count` registers.
    #[inline(always)]
    pub(super) fn merge_spare<S: Simd>(&mut self, simd: S, first: Vreg, count: usize, lanes: u64) {
        for n in 0..count as u16 {
            self.span_mut(first.plus(n), 1);
            let places = [SPARE.plus(n), first.plus(n)].map(|it| usize::from(it.0));
            if let Ok([spare, row]) = self.0.get_disjoint_mut(places) {
                simd.blend(row, spare, lanes);
            }
        }
    }

    /// A few at a time, since compilers number registers from zero.
    #[cold]
    #[inline(never)]
    fn grow(&mut self, end: usize) {
        self.0.resize(end.next_multiple_of(4), Row::ZERO);
    }
}

/// Compares the registers that instructions can name.
impl PartialEq for Rows {
    fn eq(&self, other: &Self) -> bool {
        let end = self.0.len().max(other.0.len()) as u16;
        (Vreg::V0.0..end).all(|n| self.get(Vreg(n)) == other.get(Vreg(n)))
    }
}

/// The vector registers around those that are being written.
#[derive(Clone, Copy)]
pub(super) struct Others<'a> {
    below: &'a [Row],
    above: &'a [Row],
    end: usize,
}

impl<'a> Others<'a> {
    #[inline(always)]
    pub fn get(&self, register: Vreg) -> &'a Row {
        let index = usize::from(register.0);
        let above = self.above.get(index.wrapping_sub(self.end));
        self.below.get(index).or(above).unwrap_or(&ZERO_ROW)
    }
}
