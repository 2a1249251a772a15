//! Keeps the waves of a work-group nearly in step, as hardware does.
//!
//! The wave that is furthest behind runs next, and its turn ends early where it could overtake the
//! others' accesses.

use ironwave_amdgpu_isa::Budget;

use super::group::waves;

/// About the most instructions that a wave gets ahead of another, and the turn of one that runs alone.
const LEAD: u64 = 256;
const ALONE: u64 = 2 << 10;

/// The instructions that each wave of a group has run since the last barrier.
#[derive(Default)]
pub(super) struct Lockstep([u64; 32]);

impl Lockstep {
    /// The one of the `ready` waves that is furthest behind, and how many instructions it gets.
    #[inline]
    pub fn next(&self, ready: u32) -> (usize, Budget) {
        // Most turns end at a barrier, so the first wave is usually yet to start.
        let first = waves(ready).next().filter(|index| self.0[*index] == 0);
        let index = first.or_else(|| waves(ready).min_by_key(|index| self.0[*index]));
        let budget = if ready.is_power_of_two() { ALONE } else { LEAD };
        (index.unwrap_or(0), Budget::About(budget))
    }

    #[inline]
    pub fn count(&mut self, index: usize, instructions: u64) {
        self.0[index] += instructions;
    }
}
