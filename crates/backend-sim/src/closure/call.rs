//! A launch of a closure: its arguments, and the running of its work-groups.

use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use ironwave_core::backend::{Arg, LaunchOp, panic_message};
use ironwave_core::{Error, FaultKind, ParamKind, Result};
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::argument::{Abort, Argument};
use super::ids::Running;
use super::trail::{Places, Recorder};
use super::{Group, Kernel};
use crate::Config;
use crate::check::host::Touched;
use crate::check::kernel::{ArgumentMemory, Items};
use crate::check::{Checker, Footprint};
use crate::grid::{Grid, Unstarted};
use crate::machine::World;
use crate::memory::{self, Bus, GARBAGE, Site};
use crate::queue::region_site;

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
    /// Present while the checks are on.
    places: Option<Places>,
    /// Its checks, if they are on.
    items: Option<Mutex<RefCell<Items>>>,
}

enum Stored {
    Buffer {
        site: Site,
        len: usize,
        id: u64,
        on_host: bool,
    },
    Local(usize),
    Value(SmallVec<[u8; 16]>),
}

impl Stored {
    fn is_on_host(&self) -> bool {
        matches!(self, Self::Buffer { on_host: true, .. })
    }
}

impl Call {
    pub fn new(kernel: &Kernel, op: &LaunchOp, config: &Config) -> Result<Self> {
        let store = |arg: &Arg| {
            Ok(match arg {
                Arg::Memory { region, .. } => Stored::Buffer {
                    site: region_site(region)?,
                    len: region.len,
                    id: region.allocation.id(),
                    on_host: (region.allocation.device_address()).is_some_and(memory::is_host),
                },
                Arg::Local(len) => Stored::Local(*len),
                Arg::Value(range) => Stored::Value(op.values()[range.clone()].into()),
                Arg::Null => Stored::Value(SmallVec::new()),
                _ => return Err(Error::Unsupported(format!("a closure cannot take {arg:?}"))),
            })
        };
        let items = || Items::new(kernel.info.name.clone(), Grid::new(op), memories(op.args()));
        let plan = Plan {
            items: config.checks.then(|| Mutex::new(RefCell::new(items()))),
            kernel: kernel.clone(),
            grid: Grid::new(op),
            args: op.args().iter().map(store).collect::<Result<_>>()?,
            places: config.checks.then(|| Places::new(op)),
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

    /// Passes on what the checks have found in the last slice.
    pub fn report(&self, checker: &mut Checker) {
        if let Some(items) = &self.plan.items {
            (items.lock().get_mut()).report(&checker.running, &mut checker.findings);
        }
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

/// The memory behind each argument, for the checks.
fn memories(args: &[Arg]) -> Vec<ArgumentMemory> {
    let memory = |(position, arg): (usize, &Arg)| match arg {
        Arg::Memory { region, .. } => {
            let id = region.allocation.id();
            let same = args
                .iter()
                .enumerate()
                .filter_map(|(index, arg)| match arg {
                    Arg::Memory { region, writes } if region.allocation.id() == id => {
                        Some((index, *writes))
                    }
                    _ => None,
                });
            ArgumentMemory {
                allocation: Some(id),
                first: same.clone().next().map_or(position, |(index, _)| index),
                offset: region.offset,
                size: region.allocation.size(),
                is_writable: same.clone().any(|(_, writes)| writes),
            }
        }
        Arg::Local(size) => ArgumentMemory {
            first: position,
            size: *size,
            is_writable: true,
            ..ArgumentMemory::default()
        },
        _ => ArgumentMemory::default(),
    };
    args.iter().enumerate().map(memory).collect()
}

/// Work-groups to run while the machine is unlocked, each with the bits that order its work-items.
pub(crate) struct Batch {
    plan: Arc<Plan>,
    groups: SmallVec<[([usize; 3], u32); 2]>,
    is_last: bool,
}

impl Batch {
    /// Returns whether the launch has ended, and what the checks need of its accesses.
    pub fn run(self, bus: &Bus, config: &Config, touched: &Touched) -> (Result<bool>, Footprint) {
        let (plan, item) = (&*self.plan, Cell::new(None));
        let record = |places| Recorder::new(places, &plan.kernel.info.name, &plan.grid, &item);
        let recorder = plan.places.as_ref().map(record);
        let result = self.run_groups(bus, config, &item, recorder.as_ref(), touched);
        (result, recorder.map(|it| it.take()).unwrap_or_default())
    }

    fn run_groups(
        &self,
        bus: &Bus,
        config: &Config,
        item: &Cell<Option<usize>>,
        recorder: Option<&Recorder<'_>>,
        touched: &Touched,
    ) -> Result<bool> {
        let Plan {
            kernel, grid, args, ..
        } = &*self.plan;
        let items = self.plan.items.as_ref().map(Mutex::lock);
        let items = items.as_deref();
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
                Stored::Buffer { site, len, id, .. } => (bus.cells(site, *len), Some(*id)),
                _ => (Cell::from_mut(&mut owned[..]).as_slice_of_cells(), None),
            };
            arguments.push(Argument {
                cells,
                fuel: &fuel,
                items,
                touched: Some(touched).filter(|_| config.checks && arg.is_on_host()),
                position,
                allocation,
                recorder,
            });
        }
        for &(id, order) in &self.groups {
            for (arg, argument) in args.iter().zip(&arguments) {
                if let Stored::Local(_) = arg {
                    argument.cells.iter().for_each(|cell| cell.set(GARBAGE));
                }
            }
            fuel.set(config.step_limit / ACCESS_STEPS);
            recorder.inspect(|it| it.group.set(grid.flatten(id)));
            if let Some(items) = items {
                items.borrow_mut().start_group(id);
            }
            let running = Running {
                items,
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
