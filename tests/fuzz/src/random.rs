//! Seeded choices.

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{RngCore, SeedableRng};

/// A stream of choices that is the same on every machine.
pub struct Random(ChaCha8Rng);

impl Random {
    /// The stream of this seed.
    pub fn new(seed: u64) -> Self {
        Self(ChaCha8Rng::seed_from_u64(seed))
    }

    pub(crate) fn bits(&mut self) -> u64 {
        self.0.next_u64()
    }

    /// A number below `bound`, or 0 if there is none.
    pub fn below(&mut self, bound: usize) -> usize {
        (self.bits() % bound.max(1) as u64) as usize
    }

    pub(crate) fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())].clone()
    }

    /// A number near `old`, near a power of two, or small.
    pub(crate) fn edge(&mut self, old: u64) -> u64 {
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
