//! The descriptor of a buffer: where an index and an offset lead, and whether they are in range.

use super::super::registers::Scalars;
use crate::inst::DescriptorLayout;
use crate::register::Sreg;

/// What an access is compared with.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Range {
    Nothing,
    Everything,
    /// Its index, with the records.
    Index,
    /// That, and its end with the stride.
    IndexAndOffset,
    /// Its end, with the records as a number of bytes.
    Bytes,
}

/// The four registers, as one instruction uses them.
pub(crate) struct Descriptor {
    pub base: u64,
    stride: u32,
    records: u32,
    /// The bytes by which records are interleaved, if they are.
    pub swizzle: Option<u32>,
    /// How many records are.
    index_stride: u32,
    pub adds_lane: bool,
    range: Range,
}

impl Descriptor {
    #[inline(always)]
    pub fn read(
        scalars: &Scalars,
        first: Sreg,
        layout: DescriptorLayout,
        is_indexed: bool,
    ) -> Self {
        let [low, high, records, flags] = scalars.array(first);
        let mut this = Self {
            base: u64::from(high & 0xffff) << 32 | u64::from(low),
            stride: high >> 16 & 0x3fff,
            records,
            swizzle: (high >> 31 == 1).then_some(4),
            index_stride: 8 << (flags >> 21 & 3),
            adds_lane: flags >> 23 & 1 == 1,
            range: Range::Bytes,
        };
        // Without a format nothing is bound, unless the lane's number is the index.
        if layout == DescriptorLayout::Gfx9 {
            let format = flags >> 15 & 15;
            this.range = match (this.adds_lane, is_indexed) {
                (false, _) if format == 0 => Range::Nothing,
                (true, false) => Range::Everything,
                (_, true) if this.stride != 0 => Range::Index,
                _ => Range::Bytes,
            };
            this.stride |= if this.adds_lane { format << 14 } else { 0 };
            return this;
        }
        let mut format = flags >> 12 & 0x7f;
        if layout >= DescriptorLayout::Gfx11 {
            format &= 0x3f;
            this.swizzle = [None, Some(4), Some(4), Some(16)][high as usize >> 30];
        }
        this.swizzle = this.swizzle.filter(|_| is_indexed || this.adds_lane);
        this.range = match flags >> 28 & 3 {
            _ if format == 0 && !this.adds_lane => Range::Nothing,
            _ if this.adds_lane && !is_indexed && this.stride == 0 => Range::Everything,
            0 if layout == DescriptorLayout::Gfx10 && this.stride == 0 => Range::Bytes,
            0 => Range::IndexAndOffset,
            1 => Range::Index,
            2 if records == 0 => Range::Nothing,
            2 => Range::Everything,
            _ if this.swizzle.is_some() && this.stride != 0 => Range::IndexAndOffset,
            _ => Range::Bytes,
        };
        this.adds_lane &= !is_indexed;
        this
    }

    /// The base and the bytes of a buffer, to a scalar access.
    #[inline(always)]
    pub fn extent(scalars: &Scalars, first: Sreg) -> (u64, u64) {
        let [low, high, records] = scalars.array(first).map(u64::from);
        (
            (high & 0xffff) << 32 | low,
            records * (high >> 16 & 0x3fff).max(1),
        )
    }

    /// Whether an access of a record that ends at `end` is in range.
    #[inline(always)]
    pub fn holds(&self, index: u32, end: u64, scalar_offset: u64) -> bool {
        match self.range {
            Range::Nothing => false,
            Range::Everything => true,
            Range::Index => index < self.records,
            Range::IndexAndOffset => index < self.records && end <= self.stride.into(),
            Range::Bytes => end + scalar_offset <= self.records.into(),
        }
    }

    /// The greatest `end` that [`Descriptor::holds`] for the first record.
    #[inline(always)]
    pub fn limit(&self, scalar_offset: u64) -> u64 {
        match self.range {
            Range::Everything => u64::MAX,
            Range::Index if self.records != 0 => u64::MAX,
            Range::IndexAndOffset if self.records != 0 => self.stride.into(),
            Range::Bytes => u64::from(self.records).saturating_sub(scalar_offset),
            _ => 0,
        }
    }

    /// Whether, with no index, it is a wave's scratch. Only its base tells that from a swizzled buffer in
    /// global memory.
    #[inline(always)]
    pub fn is_scratch(&self) -> bool {
        self.swizzle.is_some() && self.adds_lane && self.base == 0
    }

    /// Whether its size is just under 2 GiB, which compilers use where they know no size.
    #[inline(always)]
    pub fn is_endless(&self) -> bool {
        (0x7fff_0000..0x8000_0000).contains(&self.records)
    }

    /// Whether, with no index, an offset is simply a number of bytes.
    #[inline(always)]
    pub fn is_linear(&self) -> bool {
        self.swizzle.is_none() && !self.adds_lane
    }

    /// The byte that an index and an offset name.
    #[inline(always)]
    pub fn locate(&self, index: u32, offset: u32) -> u64 {
        let [index, offset, stride] = [index, offset, self.stride].map(u64::from);
        let Some(unit) = self.swizzle.map(u64::from) else {
            return index * stride + offset;
        };
        let (group, within) = (u64::from(self.index_stride), offset & (unit - 1));
        (index / group * stride + offset - within) * group + index % group * unit + within
    }
}
