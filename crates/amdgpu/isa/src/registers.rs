//! The scalar and vector register files.

use std::sync::Arc;

use crate::operand::{EXEC, M0, SCC};
use crate::simd::Simd;

/// One vector register. A wave of 32 lanes uses the lower half.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[repr(C, align(64))]
pub(crate) struct Row(pub [u32; 64]);

impl Row {
    pub const ZERO: Self = Self([0; 64]);
}

pub(crate) static ZERO_ROW: Row = Row::ZERO;

/// The scalar registers by operand number. Numbers that encodings use for constants hold
/// [`Scalars::ZERO`] and its neighbours instead, and the padding lets any `u8` start a tuple.
#[derive(Clone, Debug)]
#[repr(align(8))]
pub(crate) struct Scalars(pub [u32; 256 + 16]);

impl Scalars {
    /// A pair that is always zero.
    pub const ZERO: u8 = 128;
    /// A pair that always has every lane's bit.
    pub const ALL_LANES: u8 = 130;
    /// A pair for a lane mask that lives within one instruction.
    pub const MASK: u8 = 132;
    /// Two pairs for VCCZ and EXECZ, computed by the instruction that reads them.
    pub const FLAGS: u8 = 134;

    #[inline(always)]
    pub fn get(&self, index: u8) -> u32 {
        self.0[usize::from(index)]
    }

    #[inline(always)]
    pub fn set(&mut self, index: u8, value: u32) {
        self.0[usize::from(index)] = value;
    }

    #[inline(always)]
    pub fn pair(&self, index: u8) -> u64 {
        let words: u64 =
            bytemuck::pod_read_unaligned(bytemuck::cast_slice(&self.0[usize::from(index)..][..2]));
        if cfg!(target_endian = "little") {
            words
        } else {
            words.rotate_left(32)
        }
    }

    #[inline(always)]
    pub fn set_pair(&mut self, index: u8, value: u64) {
        // One store, so that the processor can forward it to the next read of the pair.
        let words = if cfg!(target_endian = "little") {
            value
        } else {
            value.rotate_left(32)
        };
        let pair = &mut self.0[usize::from(index)..][..2];
        bytemuck::cast_slice_mut(pair).copy_from_slice(&words.to_ne_bytes());
    }

    #[inline(always)]
    pub fn exec(&self) -> u64 {
        self.pair(EXEC as u8)
    }

    #[inline(always)]
    pub fn m0(&self) -> u32 {
        self.get(M0 as u8)
    }

    #[inline(always)]
    pub fn scc(&self) -> bool {
        self.get(SCC as u8) != 0
    }

    #[inline(always)]
    pub fn set_scc(&mut self, value: bool) {
        // As a pair, which is how branches read it.
        self.set_pair(SCC as u8, value.into());
    }
}

/// A scalar operand, without a branch: a register, or the zero pair with a constant.
#[derive(Clone, Copy)]
pub(crate) struct ScalarSource {
    pub index: u8,
    pub constant: u64,
}

impl ScalarSource {
    pub fn constant(constant: u64) -> Self {
        Self {
            index: Scalars::ZERO,
            constant,
        }
    }

    #[inline(always)]
    pub fn get(self, scalars: &Scalars) -> u32 {
        scalars.get(self.index) | self.constant as u32
    }

    #[inline(always)]
    pub fn pair(self, scalars: &Scalars) -> u64 {
        scalars.pair(self.index) | self.constant
    }
}

/// An index into [`Rows`]: the 256 vector registers, the 256 accumulation registers, then ours.
pub(crate) type Slot = u16;

/// The first of the slots that hold a scalar register's value in every lane.
pub(crate) const BROADCASTS: Slot = 512;
pub(crate) const BROADCAST_COUNT: Slot = 16;
/// The first of the slots for values that live within one instruction.
pub(crate) const TEMPORARIES: Slot = BROADCASTS + BROADCAST_COUNT;
/// A slot that is never written.
pub(crate) const EMPTY: Slot = TEMPORARIES + 48;

/// A power of two, so that indexing needs no check.
const SLOTS: usize = (EMPTY as usize + 1).next_power_of_two();

#[inline(always)]
fn index(slot: Slot) -> usize {
    usize::from(slot) % SLOTS
}

/// A vector operand, without a branch: a slot, or `fallback` while that is empty.
#[derive(Clone)]
pub(crate) struct Source {
    pub slot: Slot,
    pub fallback: Arc<Row>,
}

/// The vector registers. One that was never written has no memory and reads as zero.
#[derive(Clone, Debug)]
pub(crate) struct Rows {
    slots: [Option<Box<Row>>; SLOTS],
    /// The registers that have memory.
    written: Vec<Slot>,
    #[allow(clippy::vec_box, reason = "rows move between slots by their pointers")]
    free: Vec<Box<Row>>,
}

impl Rows {
    pub fn new() -> Self {
        Self {
            slots: [const { None }; _],
            written: Vec::new(),
            free: Vec::new(),
        }
    }

    /// Makes every register zero.
    pub fn clear(&mut self) {
        for slot in self.written.drain(..) {
            self.free.extend(self.slots[index(slot)].take());
        }
    }

    #[inline(always)]
    pub fn get(&self, slot: Slot) -> &Row {
        self.slots[index(slot)].as_deref().unwrap_or(&ZERO_ROW)
    }

    #[inline(always)]
    pub fn source<'a>(&'a self, source: &'a Source) -> &'a Row {
        self.slots[index(source.slot)]
            .as_deref()
            .unwrap_or(&source.fallback)
    }

    #[inline(always)]
    pub fn sources<'a>(&'a self, [a, b, c]: &'a [Source; 3]) -> [&'a Row; 3] {
        [self.source(a), self.source(b), self.source(c)]
    }

    #[inline(always)]
    pub fn get_mut(&mut self, slot: Slot) -> &mut Row {
        if self.slots[index(slot)].is_none() {
            *self.allocate(slot) = Row::ZERO;
        }
        self.slots[index(slot)].get_or_insert_with(new_row)
    }

    /// Writes the lanes of `mask`. If that is `all` of them, the rows trade places and no lane is
    /// copied; so a result is always computed apart from its sources, which it may then replace.
    #[inline(always)]
    pub fn commit<S: Simd>(
        &mut self,
        simd: S,
        slot: Slot,
        result: &mut Box<Row>,
        mask: u64,
        all: u64,
    ) {
        match &mut self.slots[index(slot)] {
            Some(row) if mask == all => std::mem::swap(row, result),
            Some(row) => simd.merge(row, result, mask),
            None => self.first_write(
                simd,
                slot,
                result,
                if mask == all { u64::MAX } else { mask },
            ),
        }
    }

    #[inline(never)]
    fn first_write<S: Simd>(&mut self, simd: S, slot: Slot, result: &mut Box<Row>, mask: u64) {
        if mask != u64::MAX {
            simd.merge(result, &ZERO_ROW, !mask);
        }
        let spare = self.spare_for(slot);
        self.slots[index(slot)] = Some(std::mem::replace(result, spare));
    }

    #[inline(never)]
    fn allocate(&mut self, slot: Slot) -> &mut Row {
        let row = self.spare_for(slot);
        self.slots[index(slot)].insert(row)
    }

    #[inline(always)]
    fn spare_for(&mut self, slot: Slot) -> Box<Row> {
        if slot < BROADCASTS {
            self.written.push(slot);
        }
        self.free.pop().unwrap_or_else(new_row)
    }

    /// The registers that may not be zero, in no particular order.
    pub fn written(&self) -> impl Iterator<Item = (Slot, &Row)> {
        self.written.iter().map(|&slot| (slot, self.get(slot)))
    }
}

#[cold]
pub(crate) fn new_row() -> Box<Row> {
    Box::new(Row::ZERO)
}
