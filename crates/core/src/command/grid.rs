//! The shape of a launch, and its check against a kernel and its devices.

use crate::{Device, Features, KernelInfo};

/// The most work-items in a work-group that core chooses.
const CHOSEN_GROUP: usize = 256;
/// A chosen work-group below this wastes most of a wave.
const POOR_GROUP: usize = 32;

/// A size or a position in one, two or three dimensions, made from a `usize` or an array of them.
#[derive(Clone, Copy, Debug, Eq)]
pub struct Dims {
    values: [usize; 3],
    count: usize,
}

impl PartialEq for Dims {
    fn eq(&self, other: &Self) -> bool {
        self.as_slice() == other.as_slice()
    }
}

impl Dims {
    pub(super) fn as_slice(&self) -> &[usize] {
        &self.values[..self.count]
    }

    /// All three dimensions, with `fill` for those not given.
    #[inline]
    pub(crate) fn padded(&self, fill: usize) -> [usize; 3] {
        let pick = |axis: usize| {
            if axis < self.count {
                self.values[axis]
            } else {
                fill
            }
        };
        [pick(0), pick(1), pick(2)]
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

/// The size of a launch: its work-items, its work-group and its offset. A `usize`, or an array of
/// up to three, converts to one.
///
/// # Examples
/// ```
/// use ironwave::sim::Simulator;
/// use ironwave::sim::closure::{Closures, Group, Out};
/// use ironwave::{Grid, Runtime};
///
/// let source = Closures::new().with("count", |_: Group, groups: Out<u32>| {
///     groups.update(0, |n| n + 1);
/// });
/// let queue = Runtime::new(Simulator::default())?.queue()?;
/// let count = queue.context().build_blocking(&source.into())?.kernel("count")?;
///
/// // The same grid twice: OpenCL counts work-items, and HIP counts work-groups.
/// for grid in [Grid::new([64, 48]).with_group([16, 16]), Grid::groups([4, 3], [16, 16])] {
///     let groups = queue.zeros::<u32>(1)?;
///     // SAFETY: the kernel uses one element.
///     unsafe { queue.launch(&count, grid, &groups) }?;
///     assert_eq!(queue.download(&groups)?.wait()?, [12]);
/// }
/// # Ok::<(), ironwave::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    size: Dims,
    group: Option<Dims>,
    offset: Option<Dims>,
    pub(super) dynamic_local: usize,
    pub(super) cooperative: bool,
    may_clamp_group: bool,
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

/// What every device of a context allows a launch.
pub(crate) struct Limits {
    group: [usize; 3],
    grid: [u64; 3],
    pub(super) local_memory: usize,
    /// The name of a device that has no cooperative launch.
    uncooperative: Option<String>,
}

impl Limits {
    pub(crate) fn of(devices: &[Device]) -> Self {
        let infos = || devices.iter().map(Device::info);
        let group = |axis: usize| infos().map(|it| it.max_group_dims[axis]).min().unwrap_or(0);
        let grid = |axis: usize| infos().map(|it| it.max_grid_dims[axis]).min().unwrap_or(0);
        let lacking = infos().find(|it| !it.features.contains(Features::COOPERATIVE_LAUNCH));
        Self {
            group: std::array::from_fn(group),
            grid: std::array::from_fn(grid),
            local_memory: infos().map(|it| it.local_memory).min().unwrap_or(0),
            uncooperative: lacking.map(|it| it.name.clone()),
        }
    }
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
            may_clamp_group: false,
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
    pub fn with_cooperative(mut self) -> Self {
        self.cooperative = true;
        self
    }

    /// Lets the work-group be smaller than the kernel requires where the whole grid is, as HIP does.
    #[doc(hidden)]
    #[must_use]
    pub fn with_clamped_group(mut self) -> Self {
        self.may_clamp_group = true;
        self
    }

    /// Makes it cooperative, and number `index` of `count` equal grids on different devices of one
    /// context, which can also wait for each other. They, and no others in flight, share `launch`.
    #[must_use]
    pub fn with_multi_grid(mut self, launch: u64, index: u8, count: u8) -> Self {
        self.multi_grid = Some(MultiGrid {
            launch,
            index,
            count,
        });
        self.with_cooperative()
    }

    /// Settles the grid for `kernel`. [`Grid::fault`] says whether that can run.
    #[inline(always)]
    pub(super) fn shape(&self, kernel: &KernelInfo, limits: &Limits) -> Shape {
        let size = self.size.padded(1);
        let given = self.group.as_ref().map(|group| group.padded(1));
        let group = given.or(kernel.required_group);
        Shape {
            dimensions: self.size.count,
            size,
            group: group.unwrap_or_else(|| choose_group(size, kernel, limits.group)),
            offset: self.offset.as_ref().map_or([0; 3], |it| it.padded(0)),
        }
    }

    /// The first rule that its `shape` breaks.
    #[inline(always)]
    pub(super) fn fault(
        &self,
        shape: &Shape,
        kernel: &KernelInfo,
        limits: &Limits,
    ) -> Option<Fault> {
        let Shape {
            dimensions,
            size,
            group,
            offset,
        } = shape;
        let is_deeper =
            |dims: &Option<Dims>| dims.as_ref().is_some_and(|it| it.count > *dimensions);
        if is_deeper(&self.group) || is_deeper(&self.offset) {
            return Some(Fault::Dimensions);
        }
        if self.multi_grid.is_some_and(|it| it.index >= it.count) {
            return Some(Fault::NoSuchGrid);
        }
        if self.cooperative && limits.uncooperative.is_some() {
            return Some(Fault::Uncooperative);
        }
        if let Some(required) = &kernel.required_group {
            let clamped = || std::array::from_fn(|axis| required[axis].min(size[axis]));
            if required != group && !(self.may_clamp_group && *group == clamped()) {
                return Some(Fault::OtherGroup);
            }
            if group[*dimensions..].iter().any(|&len| len != 1) {
                return Some(Fault::RequiredDimensions);
            }
        }
        if !(1..=kernel.max_group_size).contains(&shape.group_items()) {
            return Some(Fault::GroupItems);
        }
        if offset[0] | offset[1] | offset[2] != 0 && !kernel.grid_offsets {
            return Some(Fault::Offset);
        }
        (0..3).take(*dimensions).find_map(|axis| {
            if group[axis] > limits.group[axis] {
                Some(Fault::GroupAxis(axis))
            } else if size[axis] as u64 > limits.grid[axis] {
                Some(Fault::GridAxis(axis))
            } else if size[axis].checked_add(offset[axis]).is_none() {
                Some(Fault::Overflow(axis))
            } else if !kernel.partial_groups && !size[axis].is_multiple_of(group[axis]) {
                Some(Fault::Remainder)
            } else {
                None
            }
        })
    }

    #[cold]
    pub(super) fn explain(&self, fault: Fault, kernel: &KernelInfo, limits: &Limits) -> String {
        let (shape, names) = (self.shape(kernel, limits), ["x", "y", "z"]);
        let (grid, group) = (self.size.as_slice(), &shape.group[..shape.dimensions]);
        let required = kernel.required_group.unwrap_or_default();
        match fault {
            Fault::Dimensions => {
                let (what, dims) = match self.group {
                    Some(group) if group.count > grid.len() => ("work-group", group),
                    _ => ("offset", self.offset.unwrap_or(self.size)),
                };
                let dims = dims.as_slice();
                format!("the {what} {dims:?} has more dimensions than the grid {grid:?}")
            }
            Fault::NoSuchGrid => {
                let (index, count) = self.multi_grid.map_or((0, 0), |it| (it.index, it.count));
                format!("there is no grid {index} among {count}")
            }
            Fault::Uncooperative => {
                let name = limits.uncooperative.as_deref().unwrap_or_default();
                format!("{name} has no cooperative launch")
            }
            Fault::OtherGroup => {
                format!(
                    "it requires work-groups of {required:?}, not {:?}",
                    shape.group
                )
            }
            Fault::RequiredDimensions => format!(
                "its work-groups of {required:?} have more dimensions than the grid {grid:?}"
            ),
            Fault::GroupItems => format!(
                "the work-group {group:?} has {} work-items, and it takes 1 to {}",
                shape.group_items(),
                kernel.max_group_size
            ),
            Fault::Offset => "it takes no grid offset".into(),
            Fault::GroupAxis(axis) => format!(
                "the work-group {group:?} exceeds the device's {} in {}",
                limits.group[axis], names[axis]
            ),
            Fault::GridAxis(axis) => format!(
                "the grid {grid:?} exceeds the device's {} work-items in {}",
                limits.grid[axis], names[axis]
            ),
            Fault::Overflow(axis) => {
                format!(
                    "the grid's offset plus its size overflows in {}",
                    names[axis]
                )
            }
            Fault::Remainder => format!(
                "the work-group {group:?} does not divide the grid {grid:?}: \
                 round the grid up, and have the kernel skip the extra work-items"
            ),
        }
    }
}

/// Why a grid cannot run. The words are in [`Grid::explain`], off the fast path.
#[derive(Clone, Copy)]
pub(super) enum Fault {
    Dimensions,
    NoSuchGrid,
    Uncooperative,
    OtherGroup,
    RequiredDimensions,
    GroupItems,
    Offset,
    GroupAxis(usize),
    GridAxis(usize),
    Overflow(usize),
    Remainder,
}

impl Shape {
    #[inline]
    fn group_items(&self) -> usize {
        let [x, y, z] = self.group;
        x.saturating_mul(y).saturating_mul(z)
    }
}

/// The largest work-group that divides the grid, x first. Every backend gets the same choice, so
/// a kernel that depends on it behaves alike on all.
#[inline(never)]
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
