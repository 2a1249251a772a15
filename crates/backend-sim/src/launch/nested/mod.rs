//! A launch that can enqueue kernels, together with all its descendants. They are one command.

mod job;
mod request;
mod state;

use std::sync::Arc;
use std::time::Duration;

use ironwave_core::backend::{Arg, LaunchOp};
use ironwave_core::{Error, FaultKind, Result};
use parking_lot::Mutex;

pub(super) use self::request::serve;
use self::state::{NestedState, ROOT};
use super::{Dispatch, FEW, Launch};
use crate::Config;
use crate::device_queue::{DeviceQueue, Room};
use crate::machine::{Work, World};
use ironwave_amdgpu_memory::{AddressSpace, MemoryToken};
use ironwave_observe::Entry;
use ironwave_observe::launch::KERNARG;

/// What a child counts for against the step limit, so that endless recursion fails.
const STEPS_PER_CHILD: u64 = 256;

/// Ties a running kernel to its nested launch.
pub(super) struct Link {
    state: Arc<Mutex<NestedState>>,
    member: u64,
}

pub(crate) struct NestedLaunch {
    /// The kernel that the host launched.
    root: Arc<Entry>,
    state: Arc<Mutex<NestedState>>,
    /// The members that have started and not ended.
    running: Vec<(u64, Launch)>,
    /// The positions in `running` of those that can advance.
    awake: Vec<usize>,
    /// The work-groups of all children that have started. Each counts as a step.
    groups: u64,
}

impl NestedLaunch {
    /// The work of a launch from the host. It is a nested launch only if it can reach a device-side
    /// queue.
    #[inline(always)]
    pub fn or_launch(
        mut dispatch: Box<Dispatch>,
        op: &LaunchOp,
        device: usize,
        default: Option<Arc<Room>>,
    ) -> Result<Work> {
        let mut queues = Vec::from_iter(default.clone());
        for (arg, param) in op.args().iter().zip(&op.kernel.info().params) {
            let Arg::Queue(queue) = arg else { continue };
            let own = queue.native::<DeviceQueue>();
            let own = own.filter(|_| queue.device() == device).ok_or_else(|| {
                Error::invalid("device-side queue", "it belongs to another device")
            })?;
            dispatch.put(KERNARG + param.offset, 8, own.room.id);
            queues.push(own.room.clone());
        }
        if queues.is_empty() {
            return Ok(Work::Launch(Box::new(Launch::new(dispatch))));
        }
        let state = Arc::new(Mutex::new(NestedState::new(default, queues)));
        let mut nested = Self {
            root: dispatch.entry.clone(),
            state,
            running: Vec::new(),
            awake: Vec::new(),
            groups: 0,
        };
        nested.run(ROOT, dispatch);
        Ok(Work::NestedLaunch(Box::new(nested)))
    }

    /// As [`Launch::is_ready`].
    pub fn is_ready(&mut self, token: &mut MemoryToken, space: &mut AddressSpace) -> bool {
        self.awake.clear();
        for (index, (_, launch)) in self.running.iter_mut().enumerate() {
            self.awake
                .extend(launch.is_ready(token, space).then_some(index));
        }
        !self.awake.is_empty() || !self.state.lock().released.is_empty()
    }

    pub fn watches_host(&self) -> bool {
        self.running.iter().any(|(_, it)| it.watches_host())
    }

    /// Starts a member or runs a slice of one, and returns whether all have ended.
    pub fn advance(
        &mut self,
        token: &mut MemoryToken,
        world: &mut World,
        config: &Config,
    ) -> Result<bool> {
        let result = self.step(token, world, config);
        if result.is_err() {
            self.end(token, world);
        }
        result
    }

    /// As [`Launch::spin_error`].
    pub fn spin_error(&self, space: &AddressSpace, waited: Option<Duration>) -> Error {
        match self.running.last() {
            Some((_, launch)) => launch.spin_error(space, waited),
            None => self.stranded(),
        }
    }

    fn step(
        &mut self,
        token: &mut MemoryToken,
        world: &mut World,
        config: &Config,
    ) -> Result<bool> {
        let released = self.state.lock().released.len();
        // Beyond a few, members start seldom, but they do: those that run may be waiting for one.
        let odds = if self.running.len() < FEW { 2 } else { 64 };
        if released > 0 && (self.awake.is_empty() || world.choices.below(odds) == 0) {
            self.start(world.choices.below(released), world.now, config)?;
        } else if !self.awake.is_empty() {
            let index = self.awake[world.choices.below(self.awake.len())];
            let (member, launch) = &mut self.running[index];
            let (member, has_ended) = (*member, launch.advance(token, world, config));
            if let Ok(false) = has_ended {
                let is_resident = |id: [usize; 3]| launch.is_resident(id);
                self.state.lock().release_after_groups(member, is_resident);
            } else {
                self.running.remove(index);
                has_ended?;
                self.state.lock().end(member, world.now);
            }
        }
        self.awake.clear();
        self.write_times(token, world);
        if config.is_driver && self.state.lock().children > config.step_limit / STEPS_PER_CHILD {
            let name = &self.root.name;
            let why = || format!("kernel `{name}` has enqueued millions of children");
            world.output.warn_of_waiting(why);
        }
        self.verdict(config)
    }

    fn start(&mut self, index: usize, now: u64, config: &Config) -> Result<()> {
        let started = self.state.lock().start(index, now);
        if let Some((member, job)) = started {
            let dispatch = job.dispatch(config)?;
            self.groups = self.groups.saturating_add(dispatch.groups() as u64);
            if self.groups > config.step_limit && !config.is_driver {
                let (groups, most) = (self.groups, config.step_limit);
                let detail = format!(
                    "its children have {groups} work-groups, over the step limit of {most}"
                );
                return Err(self.error(FaultKind::Endless, detail));
            }
            self.run(member, dispatch);
        }
        Ok(())
    }

    fn run(&mut self, member: u64, mut dispatch: Box<Dispatch>) {
        let state = self.state.clone();
        dispatch.nested = Some(Link { state, member });
        self.running.push((member, Launch::new(dispatch)));
    }

    /// Carries out `capture_event_profiling_info` for the events that are complete.
    fn write_times(&self, token: &mut MemoryToken, world: &mut World) {
        for (address, time) in self.state.lock().times_due.drain(..) {
            let span = address..address.saturating_add(8);
            if let Some(mapping) = world
                .space
                .find(self.root.context, &span)
                .filter(|m| m.writable)
            {
                token.update(&mapping.site, mapping.offset(address), 8, |_| Some(time));
                if let Some(observer) = &mut world.observer {
                    observer.on_write((&mapping.site, mapping.offset(address)), 8);
                }
            }
        }
    }

    fn verdict(&self, config: &Config) -> Result<bool> {
        let state = self.state.lock();
        let most = config.step_limit / STEPS_PER_CHILD;
        match state.outcome {
            Some(0) => Ok(true),
            Some(status) => Err(self.error(
                FaultKind::Trap,
                format!("a child was not run, as a user event has the status {status}"),
            )),
            None if state.children > most && !config.is_driver => Err(self.error(
                FaultKind::Endless,
                format!(
                    "it has enqueued more than {most} children; if it needs more, raise the limit \
                     with the simulator's `Config::with_step_limit`"
                ),
            )),
            None if self.running.is_empty() && state.released.is_empty() => Err(self.stranded()),
            None => Ok(false),
        }
    }

    fn stranded(&self) -> Error {
        let detail = "its children wait for events that no running kernel is left to set";
        self.error(FaultKind::Endless, detail.into())
    }

    fn error(&self, kind: FaultKind, detail: String) -> Error {
        let kernel = self.root.name.clone();
        Error::Kernel {
            kernel,
            kind,
            detail,
        }
    }

    /// As [`Launch::end`].
    pub fn end(&mut self, token: &mut MemoryToken, world: &mut World) {
        for (_, mut launch) in self.running.drain(..) {
            launch.end(token, world);
        }
    }
}

impl Launch {
    /// Whether a work-group that has started has yet to end.
    fn is_resident(&self, id: [usize; 3]) -> bool {
        let parked = self.parked.iter().map(|(group, _)| group);
        let mut groups = self.awake.iter().chain(&self.arrived).chain(parked);
        groups.any(|group| group.id == id)
    }
}
