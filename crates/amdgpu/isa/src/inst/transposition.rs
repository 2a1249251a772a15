//! Loads that hand the columns of a tile to lanes which gave the addresses of its rows.

/// How the elements that lanes loaded move between them.
///
/// Taken in order, those of a group of lanes are dealt out to its lanes one by one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transposition {
    /// The width of an element.
    pub bits: u8,
    /// The lanes of a group.
    pub group: u8,
    /// The registers that each lane loads.
    pub dwords: u8,
    /// Whether only the lower 32 lanes load, and the upper ones get the second half of each result.
    pub is_folded: bool,
}

impl Transposition {
    /// The registers of the result.
    pub fn result_dwords(self) -> u16 {
        u16::from(self.dwords) >> u8::from(self.is_folded)
    }

    /// The elements of one lane's result.
    pub(crate) fn elements(self) -> usize {
        usize::from(self.result_dwords()) * 32 / usize::from(self.bits)
    }

    /// The lane that loaded the `n`th element of `lane`'s result, and its first bit there.
    pub(crate) fn source(self, lane: usize, n: usize) -> (usize, usize) {
        let (bits, group) = (usize::from(self.bits), usize::from(self.group));
        let (lane, n) = match self.is_folded {
            true => (lane % 32, n + lane / 32 * self.elements()),
            false => (lane, n),
        };
        let (bit, per_lane) = (
            (n * group + lane % group) * bits,
            32 * usize::from(self.dwords),
        );
        (lane / group * group + bit / per_lane, bit % per_lane)
    }
}
