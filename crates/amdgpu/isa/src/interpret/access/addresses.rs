//! The range and the shape of the addresses of an access.

use super::super::registers::{Row, ZERO_ROW};
use super::super::simd::Simd;
use crate::Pattern;
use crate::memory::active;

/// How the low dwords of the addresses run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Shape {
    /// Lanes are active in whole groups of eight, and each group has one address.
    Repeats,
    /// Lanes are active in whole groups of eight, and each group is contiguous.
    Runs,
    Any,
    /// The high dwords differ too.
    Far,
}

/// The active lanes' addresses, before a common base is added.
pub(crate) struct Addresses<'a> {
    pub(super) low: &'a Row,
    pub(super) high: &'a Row,
    pub(super) lanes: u64,
    pub(super) least: u64,
    pub(super) most: u64,
    pub(super) shape: Shape,
    pub(super) pattern: Pattern,
}

impl<'a> Addresses<'a> {
    /// The base alone, in every lane.
    #[inline(always)]
    pub fn uniform(lanes: u64) -> Self {
        let shape = if lanes == u64::MAX {
            Shape::Repeats
        } else {
            Shape::Any
        };
        Self {
            low: &ZERO_ROW,
            high: &ZERO_ROW,
            lanes,
            least: 0,
            most: 0,
            shape,
            pattern: Pattern::Uniform,
        }
    }

    /// Finds the range and the shape. `lanes` must not be zero.
    #[inline(always)]
    pub(in super::super) fn survey<S: Simd>(
        simd: S,
        low: &'a Row,
        high: Option<&'a Row>,
        lanes: u64,
        width: u32,
    ) -> Self {
        let first = lanes.trailing_zeros() as usize % 64;
        let mut this = Self {
            low,
            high: high.unwrap_or(&ZERO_ROW),
            pattern: Pattern::Scattered,
            ..Self::uniform(lanes)
        };
        let top = high.map_or(0, |high| high.0[first]);
        // A closure here would be compiled without the vector extensions.
        if let Some(high) = high
            && !simd.rises(high, 0, 64)
            && simd.equal(high, top) & lanes != lanes
        {
            return this.far();
        }
        // Where a predicted branch gives the range, what follows need not wait for the vectors.
        let last = if lanes == u64::MAX { 63 } else { 31 };
        if lanes == u64::MAX >> (63 - last)
            && let Some(most) = low.0[0].checked_add(last as u32 * width)
            && low.0[last] == most
            && simd.rises(low, width, last + 1)
        {
            (this.shape, this.pattern) = (Shape::Runs, Pattern::Contiguous);
            this.least = u64::from(top) << 32 | u64::from(low.0[0]);
            this.most = u64::from(top) << 32 | u64::from(most);
            return this;
        }
        let (repeats, runs) = if lanes == u64::MAX {
            simd.groups(low, u64::MAX, width)
        } else if (lanes & 0x0101_0101_0101_0101) * 0xff == lanes {
            simd.groups(low, lanes, width)
        } else {
            (false, false)
        };
        let (least, most) = if lanes == u64::MAX
            && (repeats || runs)
            && let Some(range) = range_of_groups(low)
        {
            range
        } else {
            simd.range(low, lanes)
        };
        // A run that wraps around 32 bits is none.
        let runs = runs && most - least < 1 << 31;
        this.shape = if repeats {
            Shape::Repeats
        } else if runs {
            Shape::Runs
        } else {
            Shape::Any
        };
        if least == most {
            this.pattern = Pattern::Uniform;
        } else if runs && lanes != u64::MAX && is_one_run(low, lanes, width) {
            this.pattern = Pattern::Contiguous;
        }
        this.least = u64::from(top) << 32 | u64::from(least);
        this.most = u64::from(top) << 32 | u64::from(most);
        this
    }

    #[cold]
    fn far(self) -> Self {
        let addresses = active(self.lanes)
            .map(|lane| u64::from(self.high.0[lane]) << 32 | u64::from(self.low.0[lane]));
        let (least, most) = addresses.fold((u64::MAX, 0), |(least, most), address| {
            (address.min(least), address.max(most))
        });
        Self {
            least,
            most,
            shape: Shape::Far,
            ..self
        }
    }
}

/// The least and the greatest lane, where all groups of eight rise alike, unless one wraps.
#[inline(always)]
fn range_of_groups(low: &Row) -> Option<(u32, u32)> {
    let (mut least, mut last) = (u32::MAX, 0);
    for group in low.0.as_chunks::<8>().0 {
        (least, last) = (least.min(group[0]), last.max(group[0]));
    }
    Some((least, last.checked_add(low.0[7].wrapping_sub(low.0[0]))?))
}

/// Whether contiguous groups also follow each other, with no idle one between them.
#[inline(always)]
fn is_one_run(low: &Row, lanes: u64, width: u32) -> bool {
    let mut strays = u32::from(lanes & lanes.wrapping_add(1) != 0);
    for lane in (8..64).step_by(8) {
        let active = u32::from(lanes >> lane & 1 == 1).wrapping_neg();
        strays |= (low.0[lane].wrapping_sub(low.0[0]) ^ (lane as u32 * width)) & active;
    }
    strays == 0
}
