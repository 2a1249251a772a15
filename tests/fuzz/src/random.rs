//! Numbers at which parsers go wrong.

pub use ironwave_random::Random;

pub(crate) trait Edges {
    fn edge(&mut self, old: u64) -> u64;
}

impl Edges for Random {
    /// A number near `old`, near a power of two, or small.
    fn edge(&mut self, old: u64) -> u64 {
        let nudge = self.pick(&[0, 0, 1, u64::MAX, 4, 4u64.wrapping_neg()]);
        let base = match self.below(7) {
            0 => 0,
            1 => old,
            2 => old ^ 1 << self.below(16),
            3 => 1 << self.below(64),
            4 => 1 << self.pick(&[7, 8, 15, 16, 31, 32, 63]),
            5 => self.below(300) as u64,
            _ => self.bits() >> self.below(64),
        };
        base.wrapping_add(nudge)
    }
}
