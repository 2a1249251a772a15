//! The order in which a launch's work-groups start.

use ironwave_observe::Grid;
use smallvec::SmallVec;

use crate::choices::Choices;

/// Work-groups start in ascending batches of this many, in any order within a batch. It is far
/// below what a device holds at once, so a group that waits for an earlier one always ends.
const BATCH: usize = 32;

/// The points of a box, x fastest.
#[derive(Clone, Debug)]
pub(crate) struct Points {
    shape: [usize; 3],
    next: [usize; 3],
}

impl Points {
    pub fn new(shape: [usize; 3]) -> Self {
        let next = [0; 3];
        Self { shape, next }
    }

    fn is_empty(&self) -> bool {
        self.next[2] == self.shape[2]
    }
}

impl Iterator for Points {
    type Item = [usize; 3];

    #[inline]
    fn next(&mut self) -> Option<[usize; 3]> {
        if self.is_empty() {
            return None;
        }
        let point @ [x, y, z] = self.next;
        self.next = match (x + 1 < self.shape[0], y + 1 < self.shape[1]) {
            (true, _) => [x + 1, y, z],
            (false, true) => [0, y + 1, z],
            (false, false) => [0, 0, z + 1],
        };
        Some(point)
    }
}

/// The work-groups that have not started.
pub(crate) struct Unstarted {
    /// The current batch, last group first.
    batch: SmallVec<[[usize; 3]; 1]>,
    is_shuffled: bool,
    rest: Points,
}

impl Unstarted {
    pub fn new(grid: &Grid) -> Self {
        Self {
            batch: SmallVec::new(),
            is_shuffled: true,
            rest: Points::new(grid.groups()),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.batch.is_empty() && self.rest.is_empty()
    }

    pub fn take(&mut self, choices: &mut Choices) -> Option<[usize; 3]> {
        if self.rest.shape == [1; 3] {
            return self.rest.next();
        }
        if self.batch.is_empty() && !self.rest.is_empty() {
            // Ascending order lets the host's processor prefetch, so most of a large grid has it.
            self.is_shuffled = self.rest.next == [0; 3] || choices.below(4) == 0;
            (self.rest.by_ref().take(BATCH)).for_each(|id| self.batch.push(id));
            self.batch.reverse();
        }
        match self.batch.len() {
            left @ 1.. if self.is_shuffled => Some(self.batch.swap_remove(choices.below(left))),
            _ => self.batch.pop(),
        }
    }

    /// Up to `count` groups, some batches of them shuffled.
    pub fn take_many(&mut self, count: usize, choices: &mut Choices) -> Vec<[usize; 3]> {
        let batch = std::iter::from_fn(|| self.batch.pop());
        let mut ids: Vec<_> = batch.chain(&mut self.rest).take(count).collect();
        for batch in ids.chunks_mut(BATCH) {
            if choices.below(8) == 0 {
                (1..batch.len()).for_each(|last| batch.swap(last, choices.below(last + 1)));
            }
        }
        ids
    }

    /// Takes back the last of [`Unstarted::take_many`]'s groups. They start in their order.
    pub fn give_back(&mut self, ids: &[[usize; 3]]) {
        self.batch.extend(ids.iter().rev().copied());
        self.is_shuffled = false;
    }
}
