//! Where in the grid a closure is running.

use std::cell::Cell;

use super::argument::Watched;
use crate::grid::Points;
use ironwave_observe::Grid;

/// The state of the work-group that is running.
pub(super) struct Running<'a> {
    pub grid: &'a Grid,
    pub id: [usize; 3],
    pub shape: [usize; 3],
    /// Seeded bits that order the work-items of each phase.
    pub order: Cell<u32>,
    /// The linear index of the work-item that is running, if one is.
    pub item: &'a Cell<Option<usize>>,
    pub observer: Option<&'a Watched>,
}

impl Running<'_> {
    #[inline]
    fn run(&self, item: Option<usize>) {
        self.item.set(item);
        if let Some(observer) = self.observer {
            observer.borrow_mut().on_item(item);
        }
    }

    fn barrier(&self) {
        if let Some(observer) = self.observer {
            observer.borrow_mut().on_barrier();
        }
    }
}

/// A work-group. A closure that takes one first runs once for the whole group.
///
/// A dimension is 0, 1 or 2. As in OpenCL, ids beyond the launch's are 0 and sizes are 1.
#[derive(Clone, Copy)]
pub struct Group<'a>(pub(super) &'a Running<'a>);

/// A work-item. A closure that takes one first runs once for each.
///
/// A dimension is 0, 1 or 2. As in OpenCL, ids beyond the launch's are 0 and sizes are 1.
#[derive(Clone, Copy)]
pub struct Item<'a> {
    group: Group<'a>,
    local: [usize; 3],
}

#[inline]
fn pick(values: &[usize; 3], dimension: usize, beyond: usize) -> usize {
    values.get(dimension).copied().unwrap_or(beyond)
}

impl<'a> Group<'a> {
    /// Its position among the work-groups.
    #[inline]
    pub fn id(self, dimension: usize) -> usize {
        pick(&self.0.id, dimension, 0)
    }

    /// Its size in work-items. The last group of a dimension may be smaller than the others.
    #[inline]
    pub fn size(self, dimension: usize) -> usize {
        pick(&self.0.shape, dimension, 1)
    }

    /// The number of work-groups.
    pub fn count(self, dimension: usize) -> usize {
        pick(&self.0.grid.groups(), dimension, 1)
    }

    /// Runs `phase` for each of its work-items, in a seeded order. What follows sees all that they
    /// did, as after a barrier.
    pub fn for_each(self, mut phase: impl FnMut(Item<'a>)) {
        self.run_phase(&mut phase);
    }

    /// Not generic, so that the loop is optimised whatever the caller's profile.
    fn run_phase(self, phase: &mut dyn FnMut(Item<'a>)) {
        let Running { shape, order, .. } = self.0;
        let (count, outer) = (shape.iter().product::<usize>(), self.0.item.get());
        let bits = order.replace(order.get().rotate_right(11)) as usize;
        let (backwards, split) = (bits & 1 == 1, (bits >> 1) % count);
        let points = Points::new(*shape).enumerate();
        self.0.barrier();
        for (index, local) in points.clone().skip(split).chain(points.take(split)) {
            let (index, local) = match backwards {
                true => (
                    count - 1 - index,
                    [0, 1, 2].map(|d| shape[d] - 1 - local[d]),
                ),
                false => (index, local),
            };
            self.0.run(Some(index));
            phase(Item { group: self, local });
        }
        self.0.run(outer);
        self.0.barrier();
    }
}

impl<'a> Item<'a> {
    /// Its position in the grid, counted from the grid's offset.
    #[inline]
    pub fn global_id(self, dimension: usize) -> usize {
        let grid = self.group.0.grid;
        let first = self.group.id(dimension) * pick(&grid.group, dimension, 1);
        pick(&grid.offset, dimension, 0) + first + self.local_id(dimension)
    }

    /// The size of the grid in work-items.
    #[inline]
    pub fn global_size(self, dimension: usize) -> usize {
        pick(&self.group.0.grid.size, dimension, 1)
    }

    /// Its position in its work-group.
    #[inline]
    pub fn local_id(self, dimension: usize) -> usize {
        pick(&self.local, dimension, 0)
    }

    /// Its work-group.
    #[inline]
    pub fn group(self) -> Group<'a> {
        self.group
    }
}
