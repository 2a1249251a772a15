//! Boxes of elements inside row-major arrays.

use super::Dims;
use crate::backend::{Place, Storage};
use crate::{Error, Result};

/// The shape of a buffer or a host slice as a row-major array, and the position of a box in it. All
/// numbers count elements. The [`command`](crate::command) module has an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    shape: Dims,
    origin: [usize; 3],
}

impl Layout {
    /// An array of `[width, height, depth]`, with the box at its start. The last dimension may be
    /// left out, and is then whatever the memory has room for.
    pub fn new(shape: impl Into<Dims>) -> Self {
        let (shape, origin) = (shape.into(), [0; 3]);
        Self { shape, origin }
    }

    /// Starts the box at `[x, y, z]`.
    #[must_use]
    pub fn at(self, origin: impl Into<Dims>) -> Self {
        let origin = origin.into().padded(0);
        Self { origin, ..self }
    }
}

/// Memory that a box lies in.
pub(super) struct Side {
    /// What to call it in an error.
    pub(super) what: &'static str,
    pub(super) storage: Storage,
    /// Its first byte in the storage.
    pub(super) offset: usize,
    /// Its size in bytes.
    pub(super) len: usize,
}

impl Side {
    pub(super) fn whole(self) -> Place {
        Place::linear(self.storage, self.offset, self.len)
    }

    /// Places a box of `extent` elements, none of them zero, each of `size` bytes.
    pub(super) fn boxed(self, layout: Layout, extent: [usize; 3], size: usize) -> Result<Place> {
        let Layout { shape, origin } = layout;
        let end: [usize; 3] = std::array::from_fn(|axis| origin[axis].saturating_add(extent[axis]));
        let outside = |bound: String| {
            let reason = format!("a box of {extent:?} at {origin:?} does not fit {bound}");
            Error::invalid(self.what, reason)
        };
        let limits = shape.as_slice();
        let lacks_height = limits.len() == 1 && end[2] > 1;
        if lacks_height || limits.iter().zip(end).any(|(&limit, end)| end > limit) {
            return Err(outside(format!("an array of {limits:?}")));
        }
        let rows = limits.get(1).copied().unwrap_or(end[1]);
        let measure = || -> Option<(usize, usize, usize)> {
            let row = limits[0].checked_mul(size)?;
            let slice = row.checked_mul(rows)?;
            let at = |[x, y, z]: [usize; 3]| z.checked_mul(slice)?.checked_add(y * row + x * size);
            let last = at([end[0], end[1] - 1, end[2] - 1])?;
            (last <= self.len).then_some((at(origin)?, row, slice))
        };
        let (start, row_pitch, slice_pitch) = measure()
            .ok_or_else(|| outside(format!("{} elements as {limits:?}", self.len / size)))?;
        Ok(Place {
            storage: self.storage,
            offset: self.offset + start,
            row_pitch,
            slice_pitch,
        })
    }
}

/// Whether two boxes of `extent` in one allocation share a byte.
pub(super) fn overlap(a: &Place, b: &Place, extent: [usize; 3]) -> bool {
    let (a_span, b_span) = (a.span(extent), b.span(extent));
    if a_span.end <= b_span.start || b_span.end <= a_span.start {
        return false;
    }
    let (mut a_rows, mut b_rows) = (a.rows(extent).peekable(), b.rows(extent).peekable());
    while let (Some(&a_row), Some(&b_row)) = (a_rows.peek(), b_rows.peek()) {
        if a_row.abs_diff(b_row) < extent[0] {
            return true;
        }
        match a_row < b_row {
            true => a_rows.next(),
            false => b_rows.next(),
        };
    }
    false
}
