//! The shape of a launch, and the order in which its work-groups start.

use ironwave_core::backend::LaunchOp;
use smallvec::SmallVec;

use crate::choices::Choices;

/// Work-groups start in ascending batches of this many, in any order within a batch. It is far
/// below what a device holds at once, so a group that waits for an earlier one always ends.
const BATCH: usize = 32;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Grid {
    pub dimensions: usize,
    /// In work-items, as are `group` and `offset`.
    pub size: [usize; 3],
    pub group: [usize; 3],
    pub offset: [usize; 3],
}

impl Grid {
    pub fn new(op: &LaunchOp) -> Self {
        Self {
            dimensions: op.dimensions,
            size: op.size,
            group: op.group,
            offset: op.offset,
        }
    }

    /// The number of work-groups in each dimension, partial ones included.
    pub fn groups(&self) -> [usize; 3] {
        let count = |d: usize| match self.size[d] {
            1 => 1,
            size => size.div_ceil(self.group[d]),
        };
        [count(0), count(1), count(2)]
    }

    /// The linear index of a work-group.
    #[inline]
    pub fn flatten(&self, [x, y, z]: [usize; 3]) -> u64 {
        if y == 0 && z == 0 {
            return x as u64;
        }
        let [width, height, _] = self.groups();
        (z.wrapping_mul(height).wrapping_add(y))
            .wrapping_mul(width)
            .wrapping_add(x) as u64
    }

    /// The size of one work-group, which is smaller at the grid's far edges.
    pub fn shape(&self, group: [usize; 3]) -> [usize; 3] {
        let size = |d: usize| self.group[d].min(self.size[d] - group[d] * self.group[d]);
        [size(0), size(1), size(2)]
    }

    /// Names the work-item with this linear index in `group`, by its global id.
    pub fn name_item(&self, group: [usize; 3], index: usize) -> String {
        let local = unflatten(index, self.shape(group));
        let id = |d: usize| self.offset[d].wrapping_add(group[d] * self.group[d] + local[d]);
        format!("work-item {}", self.tuple([0, 1, 2].map(id)))
    }

    pub fn name_group(&self, group: [usize; 3]) -> String {
        format!("work-group {}", self.tuple(group))
    }

    fn tuple(&self, [x, y, z]: [usize; 3]) -> String {
        match self.dimensions {
            1 => x.to_string(),
            2 => format!("({x}, {y})"),
            _ => format!("({x}, {y}, {z})"),
        }
    }
}

/// The coordinates of the `index`th point of a box, x fastest.
pub(crate) fn unflatten(index: usize, [width, height, _]: [usize; 3]) -> [usize; 3] {
    [
        index % width,
        index / width % height,
        index / width / height,
    ]
}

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
