//! The shape of a launch, and its check against a kernel and its devices.

use crate::{Device, Features, KernelInfo};

/// The most work-items in a work-group that core chooses.
const CHOSEN_GROUP: usize = 256;
/// A chosen work-group below this wastes most of a wave.
const POOR_GROUP: usize = 32;

/// A size or a position in one, two or three dimensions, made from a `usize` or an array of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dims {
    values: [usize; 3],
    count: usize,
}

impl Dims {
    pub(super) fn as_slice(&self) -> &[usize] {
        &self.values[..self.count]
    }

    /// All three dimensions, with `fill` for those not given.
    pub(crate) fn padded(&self, fill: usize) -> [usize; 3] {
        std::array::from_fn(|axis| self.as_slice().get(axis).copied().unwrap_or(fill))
    }
}

macro_rules! dims_from {
    ($($source:ty => |$pattern:pat_param| $values:expr, $count:literal;)*) => {$(
        impl From<$source> for Dims {
            fn from($pattern: $source) -> Self {
                Self { values: $values, count: $count }
            }
        }

        impl From<$source> for Grid {
            fn from(size: $source) -> Self {
                Self::new(size)
            }
        }
    )*};
}

dims_from! {
    usize => |x| [x, 0, 0], 1;
    [usize; 1] => |[x]| [x, 0, 0], 1;
    [usize; 2] => |[x, y]| [x, y, 0], 2;
    [usize; 3] => |all| all, 3;
}

/// The work-items of a launch. A plain size converts to one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    size: Dims,
    group: Option<Dims>,
    offset: Option<Dims>,
    pub(super) dynamic_local: usize,
    pub(super) cooperative: bool,
    pub(super) multi_grid: Option<MultiGrid>,
}

/// A grid's place among the equal grids of one cooperative launch on several devices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MultiGrid {
    /// The same for the grids of one launch, and for no others.
    pub launch: u64,
    /// Which of them this is.
    pub index: u8,
    /// How many there are.
    pub count: u8,
}

/// A grid with every value settled.
pub(super) struct Shape {
    pub(super) dimensions: usize,
    pub(super) size: [usize; 3],
    pub(super) group: [usize; 3],
    pub(super) offset: [usize; 3],
}

impl Grid {
    /// Exactly `size` work-items, as OpenCL counts. An empty grid runs nothing.
    /// Unless [`Grid::with_group`] is called, the runtime chooses the work-group.
    pub fn new(size: impl Into<Dims>) -> Self {
        Self {
            size: size.into(),
            group: None,
            offset: None,
            dynamic_local: 0,
            cooperative: false,
            multi_grid: None,
        }
    }

    /// `count` work-groups of `group` work-items each, as HIP counts.
    pub fn groups(count: impl Into<Dims>, group: impl Into<Dims>) -> Self {
        let (count, group) = (count.into(), group.into());
        let (counts, sizes) = (count.padded(1), group.padded(1));
        let size = Dims {
            values: std::array::from_fn(|axis| counts[axis].saturating_mul(sizes[axis].max(1))),
            count: count.count.max(group.count),
        };
        Self::new(size).with_group(group)
    }

    /// Sets the work-group, which must divide the grid unless the kernel has
    /// [`partial_groups`](KernelInfo::partial_groups).
    #[must_use]
    pub fn with_group(mut self, group: impl Into<Dims>) -> Self {
        self.group = Some(group.into());
        self
    }

    /// Sets the global id of the first work-item.
    #[must_use]
    pub fn with_offset(mut self, offset: impl Into<Dims>) -> Self {
        self.offset = Some(offset.into());
        self
    }

    /// Gives each work-group `bytes` of local memory for HIP's `extern __shared__`.
    /// OpenCL kernels take theirs as a [`Local`](crate::Local) argument.
    #[must_use]
    pub fn with_local_memory(mut self, bytes: usize) -> Self {
        self.dynamic_local = bytes;
        self
    }

    /// Runs all work-groups at once, so that they can wait for each other. The device needs
    /// [`Features::COOPERATIVE_LAUNCH`], and refuses a grid that it has no room for.
    #[must_use]
    pub fn cooperative(mut self) -> Self {
        self.cooperative = true;
        self
    }

    /// Makes it cooperative, and number `index` of `count` equal grids on different devices of one
    /// context, which can also wait for each other. They, and no others in flight, share `launch`.
    #[must_use]
    pub fn among(mut self, launch: u64, index: u8, count: u8) -> Self {
        self.multi_grid = Some(MultiGrid {
            launch,
            index,
            count,
        });
        self.cooperative()
    }

    /// Settles the grid for `kernel` on any of `devices`, or says why that is impossible.
    pub(super) fn shape(&self, kernel: &KernelInfo, devices: &[Device]) -> Result<Shape, String> {
        let dimensions = self.size.count;
        for (what, dims) in [("work-group", self.group), ("offset", self.offset)] {
            if let Some(dims) = dims.filter(|dims| dims.count > dimensions) {
                let (dims, size) = (dims.as_slice(), self.size.as_slice());
                return Err(format!(
                    "the {what} {dims:?} has more dimensions than the grid {size:?}"
                ));
            }
        }
        if let Some(MultiGrid { index, count, .. }) = self.multi_grid
            && index >= count
        {
            return Err(format!("there is no grid {index} among {count}"));
        }
        let (mut max_group, mut max_grid) = ([usize::MAX; 3], [u64::MAX; 3]);
        for info in devices.iter().map(Device::info) {
            if self.cooperative && !info.features.contains(Features::COOPERATIVE_LAUNCH) {
                return Err(format!("{} has no cooperative launch", info.name));
            }
            max_group = std::array::from_fn(|axis| max_group[axis].min(info.max_group_dims[axis]));
            max_grid = std::array::from_fn(|axis| max_grid[axis].min(info.max_grid_dims[axis]));
        }
        let size = self.size.padded(1);
        let given = self.group.map(|group| group.padded(1));
        let group = given.or(kernel.required_group);
        let shape = Shape {
            dimensions,
            size,
            group: group.unwrap_or_else(|| choose_group(size, kernel, max_group)),
            offset: self.offset.map_or([0; 3], |offset| offset.padded(0)),
        };
        shape.check(kernel, max_group, max_grid)?;
        Ok(shape)
    }
}

impl Shape {
    fn check(
        &self,
        kernel: &KernelInfo,
        max_group: [usize; 3],
        max_grid: [u64; 3],
    ) -> Result<(), String> {
        let Self {
            size,
            group,
            offset,
            ..
        } = *self;
        let (grid_shown, group_shown) = (&size[..self.dimensions], &group[..self.dimensions]);
        if let Some(required) = kernel.required_group {
            if required != group {
                return Err(format!(
                    "it requires work-groups of {required:?}, not {group:?}"
                ));
            }
            if group[self.dimensions..].iter().any(|&len| len != 1) {
                return Err(format!(
                    "its work-groups of {required:?} have more dimensions than the grid \
                     {grid_shown:?}"
                ));
            }
        }
        let items = group.iter().fold(1, |n, &len| len.saturating_mul(n));
        if items == 0 || items > kernel.max_group_size {
            return Err(format!(
                "the work-group {group_shown:?} has {items} work-items, and it takes 1 to {}",
                kernel.max_group_size
            ));
        }
        if offset != [0; 3] && !kernel.grid_offsets {
            return Err("it takes no grid offset".into());
        }
        for (axis, name) in ["x", "y", "z"].into_iter().enumerate() {
            if group[axis] > max_group[axis] {
                return Err(format!(
                    "the work-group {group_shown:?} exceeds the device's {} in {name}",
                    max_group[axis]
                ));
            }
            if size[axis] as u64 > max_grid[axis] {
                return Err(format!(
                    "the grid {grid_shown:?} exceeds the device's {} work-items in {name}",
                    max_grid[axis]
                ));
            }
            if size[axis].checked_add(offset[axis]).is_none() {
                return Err(format!(
                    "the grid's offset plus its size overflows in {name}"
                ));
            }
            if !kernel.partial_groups && !size[axis].is_multiple_of(group[axis]) {
                return Err(format!(
                    "the work-group {group_shown:?} does not divide the grid {grid_shown:?}: \
                     round the grid up, and have the kernel skip the extra work-items"
                ));
            }
        }
        Ok(())
    }
}

/// The largest work-group that divides the grid, x first. Every backend gets the same choice, so
/// a kernel that depends on it behaves alike on all.
fn choose_group(size: [usize; 3], kernel: &KernelInfo, max_group: [usize; 3]) -> [usize; 3] {
    let budget = CHOSEN_GROUP.min(kernel.max_group_size).max(1);
    let pick = |choose: fn(usize, usize) -> usize| -> [usize; 3] {
        let mut left = budget;
        std::array::from_fn(|axis| {
            let len = choose(size[axis], left.min(max_group[axis]).min(size[axis])).max(1);
            left /= len;
            len
        })
    };
    let divisor = |len: usize, limit| (1..=limit).rfind(|&n| len.is_multiple_of(n)).unwrap_or(1);
    let exact = pick(divisor);
    match kernel.partial_groups && exact.iter().product::<usize>() < POOR_GROUP {
        true => pick(|_, limit| limit),
        false => exact,
    }
}
