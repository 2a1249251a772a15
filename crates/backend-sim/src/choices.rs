//! The one source of every choice that the API leaves open.

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{RngCore, SeedableRng};

pub(crate) struct Choices(ChaCha8Rng);

impl Choices {
    pub fn new(seed: u64) -> Self {
        Self(ChaCha8Rng::seed_from_u64(seed))
    }

    /// The seed of another stream.
    pub fn seed(&mut self) -> u64 {
        self.0.next_u64()
    }

    /// One of `0..count`. Where there is no choice, the stream does not move.
    #[inline]
    pub fn below(&mut self, count: usize) -> usize {
        if count <= 1 {
            return 0;
        }
        ((u64::from(self.0.next_u32()) * count as u64) >> 32) as usize
    }

    /// The length of a time slice: mostly near `long`, which is fast, and one time in four at most
    /// `short`, which interleaves even the smallest kernels. Both are powers of two.
    #[inline]
    pub fn slice(&mut self, short: u64, long: u64) -> u64 {
        let bits = u64::from(self.0.next_u32());
        match bits & 3 {
            0 => 1 + ((bits >> 2) & (short - 1)),
            _ => long - ((bits >> 2) & (long / 2 - 1)),
        }
    }
}
