//! Rust closures as kernels, for people with no GPU compiler.
//!
//! A closure takes an [`Item`] and runs once for each work-item, or takes a [`Group`] and runs once
//! for each work-group. Its other parameters are the kernel's, up to twelve:
//!
//! | Parameter | Argument | Like |
//! |---|---|---|
//! | [`In<T>`] | a buffer of `T` | `global const T *` |
//! | [`Out<T>`] | a writable buffer of `T` | `global T *` |
//! | [`Shared<T>`] | [`Local::new(len)`](ironwave_core::Local::new) | `local T *` |
//! | any `T: Pod` | a value | `T` |
//!
//! ```
//! # use ironwave_backend_sim::Simulator;
//! # use ironwave_backend_sim::closure::{Closures, Group, In, Item, Out, Shared};
//! # use ironwave_core::{Grid, Local, Runtime};
//! let source = Closures::new()
//!     .with("scale", |item: Item, data: Out<f32>, factor: f32| {
//!         let i = item.global_id(0);
//!         data.set(i, data.get(i) * factor);
//!     })
//!     .with("sum", |group: Group, data: In<u32>, total: Out<u32>, tile: Shared<u32>| {
//!         group.for_each(|item| tile.set(item.local_id(0), data.get(item.global_id(0))));
//!         let sum: u32 = (0..group.size(0)).map(|i| tile.get(i)).sum();
//!         total.update(0, |old| old + sum);
//!     });
//! let queue = Runtime::new(Simulator::default())?.queue()?;
//! let sum = queue.context().build_blocking(&source.into())?.kernel("sum")?;
//!
//! let (data, total) = (queue.upload(&[1u32, 2, 3, 4])?, queue.zeros::<u32>(1)?);
//! let grid = Grid::new(4).with_group(2);
//! // SAFETY: a closure cannot leave its buffers.
//! unsafe { queue.launch(&sum, grid, (&data, &total, Local::<u32>::new(2))) }?;
//! assert_eq!(queue.download(&total)?.wait()?, [10]);
//! # Ok::<(), ironwave_core::Error>(())
//! ```
//!
//! Work-groups, and the work-items within one, run in a seeded order. A work-group is never
//! interrupted, so a closure cannot wait for another work-group, another command or the runtime.

mod argument;
mod call;
mod ids;
mod params;

use std::fmt;
use std::sync::Arc;

use ironwave_core::backend::{self, Code};
use ironwave_core::{Error, KernelInfo, Result, Source};

use self::argument::Argument;
pub(crate) use self::call::{Batch, Call};
pub use self::ids::{Group, Item};
pub use self::params::{In, KernelFn, Out, Shared};
use crate::device::MAX_GROUP_SIZE;

/// A program whose kernels are Rust closures. Convert it into a [`Source`] to build it. The build
/// gives [`Error::Build`] if two kernels have one name, and [`Error::Unsupported`] on any backend
/// but the simulator.
///
/// # Examples
/// A closure that panics, or indexes out of bounds, fails its launch and not the process:
///
/// ```
/// # use ironwave_backend_sim::Simulator;
/// # use ironwave_backend_sim::closure::{Closures, Item, Out};
/// # use ironwave_core::{Error, FaultKind, Runtime};
/// let source = Closures::new().with("clear", |item: Item, data: Out<u32>| {
///     data.set(item.global_id(0), 0);
/// });
/// let queue = Runtime::new(Simulator::default())?.queue()?;
/// let clear = queue.context().build_blocking(&source.into())?.kernel("clear")?;
///
/// // SAFETY: a closure cannot leave its buffers.
/// let launch = unsafe { queue.launch(&clear, 5, &queue.buffer::<u32>(4)?) }?;
/// assert!(matches!(launch.wait(), Err(Error::Kernel { kind: FaultKind::Memory, .. })));
/// # Ok::<(), ironwave_core::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Closures {
    kernels: Vec<Kernel>,
}

/// Runs one work-group.
type Body = dyn for<'a> Fn(Group<'a>, &[Argument<'a>]) + Send + Sync;

#[derive(Clone)]
pub(crate) struct Kernel {
    info: Arc<KernelInfo>,
    body: Arc<Body>,
}

impl Closures {
    /// A program with no kernel.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a kernel. Write out the type of each of the closure's parameters.
    #[must_use]
    pub fn with<P, F: KernelFn<P>>(mut self, name: impl Into<String>, closure: F) -> Self {
        let mut info = KernelInfo::default();
        info.name = name.into();
        info.params = F::params();
        info.max_group_size = MAX_GROUP_SIZE;
        info.partial_groups = true;
        info.grid_offsets = true;
        self.kernels.push(Kernel {
            info: Arc::new(info),
            body: Arc::new(move |group, args| closure.run(group, args)),
        });
        self
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        self.kernels.iter().map(|kernel| &*kernel.info.name)
    }

    pub(crate) fn build(&self) -> Result<Program> {
        let repeats = |(index, name): &(usize, &str)| self.names().take(*index).any(|n| n == *name);
        match self.names().enumerate().find(repeats) {
            Some((_, name)) => Err(Error::Build {
                log: format!("two closures are named `{name}`"),
            }),
            None => Ok(Program(self.clone())),
        }
    }
}

impl From<Closures> for Source {
    fn from(closures: Closures) -> Self {
        Self::from(Code::Custom {
            description: "Rust closures, which only the simulator runs",
            body: Arc::new(closures),
        })
    }
}

impl fmt::Debug for Closures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Closures ")?;
        f.debug_list().entries(self.names()).finish()
    }
}

pub(crate) struct Program(Closures);

impl backend::Program for Program {
    fn kernel_names(&self) -> Vec<String> {
        self.0.names().map(String::from).collect()
    }

    fn kernel(&self, name: &str) -> Result<Option<Box<dyn backend::Kernel>>> {
        let kernel = self
            .0
            .kernels
            .iter()
            .find(|kernel| kernel.info.name == name);
        Ok(kernel.map(|kernel| Box::new(kernel.clone()) as _))
    }

    fn log(&self) -> String {
        String::new()
    }

    fn binary(&self) -> Result<Vec<u8>> {
        Err(Error::Unsupported("Rust closures have no binary".into()))
    }
}

impl backend::Kernel for Kernel {
    fn info(&self) -> &KernelInfo {
        &self.info
    }
}
