//! Copies and fills, a slice at a time.

use ironwave_core::backend::Place;
use smallvec::SmallVec;

use ironwave_amdgpu_memory::{MemoryToken, Site};
use ironwave_observe::Position;

/// The bytes that one slice moves.
const SLICE: usize = 4 << 20;
/// What starting a row costs, as bytes.
const ROW_COST: usize = 32;
const BYTES_PER_NANOSECOND: usize = 64;

/// One box of a transfer.
pub(crate) struct Side {
    site: Site,
    row_pitch: usize,
    slice_pitch: usize,
}

impl Side {
    pub fn new(site: Site, place: &Place) -> Self {
        Self {
            site: site.advanced(place.offset),
            row_pitch: place.row_pitch,
            slice_pitch: place.slice_pitch,
        }
    }

    fn at(&self, [x, y, z]: [usize; 3]) -> (&Site, usize) {
        (&self.site, z * self.slice_pitch + y * self.row_pitch + x)
    }
}

enum From {
    Memory(Side),
    Pattern(SmallVec<[u8; 16]>),
}

pub(crate) struct Transfer {
    from: From,
    to: Side,
    extent: [usize; 3],
    /// The first byte that has not moved.
    next: [usize; 3],
}

impl Transfer {
    pub fn copy(from: Side, to: Side, extent: [usize; 3]) -> Self {
        Self::new(From::Memory(from), to, extent)
    }

    pub fn fill(pattern: &[u8], to: Side, extent: [usize; 3]) -> Self {
        Self::new(From::Pattern(pattern.into()), to, extent)
    }

    fn new(from: From, to: Side, extent: [usize; 3]) -> Self {
        let next = [0; 3];
        Self {
            from,
            to,
            extent,
            next,
        }
    }

    /// The source, unless it is a fill, the destination and the length of each row.
    pub fn rows(&self) -> impl Iterator<Item = (Option<Position<'_>>, Position<'_>, usize)> {
        let [width, height, depth] = self.extent;
        let starts = (0..depth).flat_map(move |z| (0..height).map(move |y| [0, y, z]));
        starts.map(move |start| match &self.from {
            From::Memory(from) => (Some(from.at(start)), self.to.at(start), width),
            From::Pattern(_) => (None, self.to.at(start), width),
        })
    }

    pub(super) fn host_bytes(&self) -> usize {
        let is_host = |side: &Side| side.site.pages.is_borrowed();
        match &self.from {
            From::Memory(from) if is_host(from) || is_host(&self.to) => {
                self.extent.iter().product()
            }
            _ => 0,
        }
    }

    /// Moves one slice, and returns whether that was the last.
    pub(super) fn advance(&mut self, token: &mut MemoryToken, now: &mut u64) -> bool {
        let [width, height, depth] = self.extent;
        let mut moved = 0;
        while moved < SLICE && self.next[2] < depth {
            let [x, y, z] = self.next;
            let len = self.move_part_of_row(token, width - x);
            moved += len + ROW_COST;
            self.next = match (x + len < width, y + 1 < height) {
                (true, _) => [x + len, y, z],
                (false, true) => [0, y + 1, z],
                (false, false) => [0, 0, z + 1],
            };
        }
        *now += moved.div_ceil(BYTES_PER_NANOSECOND) as u64;
        self.next[2] == depth
    }

    fn move_part_of_row(&self, token: &mut MemoryToken, left: usize) -> usize {
        let to @ (site, offset) = self.to.at(self.next);
        match &self.from {
            From::Memory(from) => {
                let len = left.min(SLICE);
                token.copy(from.at(self.next), to, len);
                len
            }
            // Clearing a long row touches only its ends, so it is not cut up.
            From::Pattern(pattern) if pattern.iter().all(|byte| *byte == 0) => {
                token.zero(site, offset, left);
                left
            }
            From::Pattern(pattern) => {
                let len = left.min(SLICE.next_multiple_of(pattern.len()));
                repeat(pattern, token.bytes(site, offset, len));
                len
            }
        }
    }
}

fn repeat(pattern: &[u8], bytes: &mut [u8]) {
    bytes[..pattern.len()].copy_from_slice(pattern);
    let mut filled = pattern.len();
    while filled < bytes.len() {
        let len = filled.min(bytes.len() - filled);
        bytes.copy_within(..len, filled);
        filled += len;
    }
}
