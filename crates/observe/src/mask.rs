//! Masks of 64 bits: lanes, waves, or the bytes of a shadow.

use std::ops::Range;

/// A mask of the `count` lowest bits, from 1 to 64.
#[inline]
pub fn ones(count: u64) -> u64 {
    u64::MAX >> (64 - count)
}

/// The set bits of a mask, lowest first.
#[inline]
pub fn bits(mut mask: u64) -> impl Iterator<Item = u32> {
    std::iter::from_fn(move || {
        let bit = (mask != 0).then(|| mask.trailing_zeros());
        mask &= mask.wrapping_sub(1);
        bit
    })
}

/// The mask of the bits in `range`, which is not empty and ends at 64 or before.
#[inline]
pub fn span(range: Range<usize>) -> u64 {
    u64::MAX << range.start & ones(range.end as u64)
}
