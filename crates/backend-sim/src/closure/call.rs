//! A launch of a closure: its arguments, and the running of its work-groups.

use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use ironwave_core::backend::{Arg, LaunchOp, panic_message};
use ironwave_core::{Error, FaultKind, ParamKind, Result};
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::argument::{Abort, Argument, Watched};
use super::ids::Running;
use super::{Group, Kernel};
use crate::Config;
use crate::grid::Unstarted;
use crate::machine::World;
use crate::queue::region_site;
use ironwave_amdgpu_memory::{GARBAGE, MemoryToken, Site};
use ironwave_observe::Grid;
use ironwave_observe::{ClosureObserver, Observer};

/// The steps that one access counts as towards the step limit.
const ACCESS_STEPS: u64 = 4;

/// A launch that has not ended.
pub(crate) struct Call {
    plan: Arc<Plan>,
    unstarted: Unstarted,
}

struct Plan {
    kernel: Kernel,
    grid: Grid,
    args: Vec<Stored>,
    observer: Option<Mutex<Watched>>,
}

enum Stored {
    Buffer { site: Site, len: usize, id: u64 },
    Local(usize),
    Value(SmallVec<[u8; 16]>),
}

impl Call {
    pub fn new(
        kernel: &Kernel,
        op: &LaunchOp,
        observer: Option<Box<dyn ClosureObserver>>,
    ) -> Result<Self> {
        let store = |arg: &Arg| {
            Ok(match arg {
                Arg::Memory { region, .. } => Stored::Buffer {
                    site: region_site(region)?,
                    len: region.len,
                    id: region.allocation.id(),
                },
                Arg::Local(len) => Stored::Local(*len),
                Arg::Value(range) => Stored::Value(op.values()[range.clone()].into()),
                Arg::Null => Stored::Value(SmallVec::new()),
                _ => return Err(Error::Unsupported(format!("a closure cannot take {arg:?}"))),
            })
        };
        let plan = Plan {
            observer: observer.map(|it| Mutex::new(RefCell::new(it))),
            kernel: kernel.clone(),
            grid: Grid::new(op),
            args: op.args().iter().map(store).collect::<Result<_>>()?,
        };
        Ok(Self {
            unstarted: Unstarted::new(&plan.grid),
            plan: Arc::new(plan),
        })
    }

    /// The buffers that it may write, with their lengths.
    pub fn outputs(&self) -> impl Iterator<Item = (&Site, usize)> {
        let args = self.plan.args.iter().zip(&self.plan.kernel.info.params);
        args.filter_map(|(arg, param)| match (arg, param.kind) {
            (Stored::Buffer { site, len, .. }, ParamKind::Memory { read_only: false }) => {
                Some((site, *len))
            }
            _ => None,
        })
    }

    /// Chooses the work-groups of one slice. Each work-item takes a virtual nanosecond.
    pub fn next_batch(&mut self, world: &mut World) -> Batch {
        let end = world.now + world.choices.slice(128, 16 << 10);
        let mut groups = SmallVec::new();
        while world.now < end
            && let Some(id) = self.unstarted.take(&mut world.choices)
        {
            world.now += self.plan.grid.shape(id).iter().product::<usize>() as u64;
            groups.push((id, world.choices.below(u32::MAX as usize) as u32));
        }
        Batch {
            plan: self.plan.clone(),
            groups,
            is_last: self.unstarted.is_empty(),
        }
    }
}

/// Work-groups to run while the machine is unlocked, each with the bits that order its work-items.
pub(crate) struct Batch {
    plan: Arc<Plan>,
    groups: SmallVec<[([usize; 3], u32); 2]>,
    is_last: bool,
}

impl Batch {
    /// Has `observer` take what has been seen of this slice.
    pub fn show(&self, observer: &mut dyn Observer, error: Option<&Error>) {
        if let Some(Error::Kernel {
            kind: FaultKind::Endless,
            ..
        }) = error
        {
            observer.on_step_limit();
        }
        if let Some(own) = &self.plan.observer {
            observer.on_closure_slice_end(&mut **own.lock().get_mut(), error);
        }
    }

    /// Returns whether the launch has ended.
    pub fn run(&self, token: &MemoryToken, config: &Config) -> Result<bool> {
        let Plan {
            kernel, grid, args, ..
        } = &*self.plan;
        let observer = self.plan.observer.as_ref().map(Mutex::lock);
        let (observer, item) = (observer.as_deref(), &Cell::new(None));
        let own = |arg: &Stored| match arg {
            Stored::Buffer { .. } => SmallVec::new(),
            Stored::Local(len) => SmallVec::from_elem(GARBAGE, *len),
            Stored::Value(bytes) => bytes.clone(),
        };
        let mut owned: SmallVec<[SmallVec<[u8; 16]>; 8]> = args.iter().map(own).collect();
        let fuel = Cell::new(0);
        let mut arguments = SmallVec::<[Argument<'_>; 8]>::new();
        for (position, (arg, owned)) in args.iter().zip(&mut owned).enumerate() {
            let (cells, allocation) = match arg {
                Stored::Buffer { site, len, id } => (token.cells(site, *len), Some(*id)),
                _ => (Cell::from_mut(&mut owned[..]).as_slice_of_cells(), None),
            };
            arguments.push(Argument {
                cells,
                fuel: &fuel,
                observer,
                position,
                allocation,
            });
        }
        for &(id, order) in &self.groups {
            for (arg, argument) in args.iter().zip(&arguments) {
                if let Stored::Local(_) = arg {
                    argument.cells.iter().for_each(|cell| cell.set(GARBAGE));
                }
            }
            fuel.set(config.step_limit / ACCESS_STEPS);
            observer.inspect(|it| it.borrow_mut().on_group(id));
            let running = Running {
                observer,
                grid,
                id,
                shape: grid.shape(id),
                order: Cell::new(order),
                item,
            };
            let call = AssertUnwindSafe(|| (kernel.body)(Group(&running), &arguments));
            let Err(panic) = catch_unwind(call) else {
                continue;
            };
            let who = match running.item.get() {
                Some(index) => grid.name_item(id, index),
                None => grid.name_group(id),
            };
            let (kind, detail) = match panic.downcast_ref::<Abort>() {
                Some(Abort(kind, what)) => (*kind, format!("{who} {what}")),
                None => (
                    FaultKind::Panic,
                    format!("{who}: {}", panic_message(&*panic)),
                ),
            };
            return Err(Error::Kernel {
                kernel: kernel.info.name.clone(),
                kind,
                detail,
            });
        }
        Ok(self.is_last)
    }
}
