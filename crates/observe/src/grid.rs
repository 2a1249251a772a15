//! The shape of a launch.

use ironwave_core::backend::LaunchOp;

/// The work-items of a launch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Grid {
    /// From 1 to 3.
    pub dimensions: usize,
    /// Its size in work-items.
    pub size: [usize; 3],
    /// The size of a whole work-group.
    pub group: [usize; 3],
    /// The id of the first work-item.
    pub offset: [usize; 3],
}

impl Grid {
    /// The grid that `op` asks for.
    #[inline]
    pub fn new(op: &LaunchOp) -> Self {
        Self {
            dimensions: op.dimensions,
            size: op.size,
            group: op.group,
            offset: op.offset,
        }
    }

    /// The number of work-groups in each dimension, partial ones included.
    #[inline]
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
    #[inline]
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

    /// Names a work-group.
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
pub fn unflatten(index: usize, [width, height, _]: [usize; 3]) -> [usize; 3] {
    [
        index % width,
        index / width % height,
        index / width / height,
    ]
}
