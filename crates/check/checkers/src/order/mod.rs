//! The checks between commands. They judge by the order that the API promises.

mod actor;
mod bits;
mod blocks;
mod clock;
mod deadlock;
mod escapes;
mod flushes;
mod footprint;
mod grants;
mod graphs;
mod handoff;
mod history;
mod kernels;
mod leaks;
mod memories;
mod overruns;
mod ownership;
mod plan;
mod races;
mod results;
mod shadow;
mod stall;
mod threads;
mod times;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use ironwave_core::Result;
use ironwave_core::backend::observer::{Call, CommandId, Driver, Enqueued, Labelled, RuntimeEvent};
use ironwave_observe::LaunchView;
use ironwave_report::{Finding, Kind, Side};
use ironwave_trap::Watcher;

use self::clock::Clock;
use self::flushes::Flushes;
pub(crate) use self::footprint::{Accessor, Footprint, Launched, Trail, UseKind};
use self::handoff::Sources;
pub(super) use self::history::{History, Stage};
use self::kernels::Running;
pub(crate) use self::kernels::Step;
use self::leaks::Leaks;
use self::memories::Act;
pub(crate) use self::memories::Memories;
use self::plan::Plan;
use self::races::Race;
use self::shadow::Shadow;
use self::stall::Stall;
use super::{Findings, Origin};
use ironwave_amdgpu_memory::MemoryToken;

#[derive(Default)]
pub(crate) struct Order {
    pub history: History,
    shadow: Shadow,
    pub memories: Memories,
    /// The kernel whose slice is running, and the others that have begun.
    current: Option<Box<Running>>,
    #[expect(clippy::vec_box, reason = "they change places with `current`")]
    paused: Vec<Box<Running>>,
    /// Races that wait for a kernel's end to be judged.
    doubts: Vec<Race>,
    /// The frees that take effect at the end of a command: an allocation, a life, and the call.
    frees: BTreeMap<CommandId, Vec<(u64, u64, Act)>>,
    /// For each device, the devices whose memory it may use, as bits.
    peers: BTreeMap<usize, u64>,
    /// What the flags that have been raised for the host follow.
    beacons: Clock,
    pub flushes: Flushes,
    stall: Stall,
    /// The last kernel to reach the step limit.
    pub at_step_limit: Option<CommandId>,
    leaks: Leaks,
    graphs: graphs::Graphs,
    escapes: escapes::Escapes,
    pools: blocks::Pools,
    results: results::Results,
    pub drivers: Vec<Driver>,
}

impl Order {
    pub fn new(watcher: Arc<Watcher>) -> Self {
        Self {
            graphs: graphs::Graphs::new(watcher),
            results: results::Results::from_env(),
            ..Self::default()
        }
    }

    pub(super) fn on_event(&mut self, event: &RuntimeEvent<'_>, findings: &mut Findings) {
        self.stall.on_event(event);
        match *event {
            RuntimeEvent::Opened(ref driver) => self.drivers.push(driver.clone()),
            RuntimeEvent::Enqueued(ref command) => self.enqueue(command, findings),
            RuntimeEvent::Synchronized(cause) => self.history.learn(cause),
            RuntimeEvent::Set(user) => self.history.set(user),
            RuntimeEvent::Awaited(cause) if self.flushes.flush_for(cause) => self.stall.end(),
            RuntimeEvent::Flushed(batch) if self.flushes.flush(batch) => self.stall.end(),
            RuntimeEvent::Watched(cause) => self.flushes.watch(cause),
            RuntimeEvent::JobBegan(Some(id)) => self.history.begin_host_fn(id),
            RuntimeEvent::JobEnded(Some(id)) => self.history.acquire_host(id),
            RuntimeEvent::RefusedWait(reason) => deadlock::report_refused(reason, findings),
            RuntimeEvent::RefusedLaunch { kernel, reason } => {
                report_launch(kernel, reason, findings)
            }
            RuntimeEvent::RefusedTransfer { ref bytes, reason } => {
                self.report_overrun(bytes.as_ref(), reason, findings);
            }
            RuntimeEvent::WildTransfer(address) => self.report_wild(address, findings),
            RuntimeEvent::UnrecordedWait(queue) => self.history.note_missed_record(queue),
            RuntimeEvent::Allocated { memory, at } => self.allocated(memory, at, findings),
            RuntimeEvent::Freed { memory, at } => self.freed(memory, at, findings),
            RuntimeEvent::Confined { memory, guests } => {
                let serial = self.history.serial();
                (self.memories.get_mut(memory).into_iter())
                    .for_each(|it| it.confined.get_or_insert_default().set(guests, serial));
            }
            RuntimeEvent::Granted {
                memory,
                readers,
                writers,
            } => (self.memories.get_mut(memory).into_iter())
                .for_each(|it| it.granted = Some([readers, writers])),
            RuntimeEvent::Peer {
                device,
                owner,
                is_enabled,
            } => {
                let bits = self.peers.entry(device).or_default();
                *bits = *bits & !(1 << owner) | u64::from(is_enabled) << owner;
            }
            RuntimeEvent::UnknownPointer(address) => {
                let side = || Side::new("is given");
                self.check_stale((address, 1), (None, None), side, findings);
            }
            RuntimeEvent::StaleObject(noun) => ownership::report_released(noun, findings),
            RuntimeEvent::Refused(reason) => {
                findings.context.refused(reason, || self.history.pending());
            }
            RuntimeEvent::SharedKernel { kernel, is_overlap } => {
                threads::report_shared(kernel, is_overlap, findings);
            }
            RuntimeEvent::NodeMade {
                node,
                capture,
                pageable,
            } => self.graphs.add(node, capture, pageable),
            RuntimeEvent::NodeGone(node) => self.graphs.remove(node),
            RuntimeEvent::Labelled(Labelled::Memory(memory, offset), label)
                if self.pools.label(memory, offset, label) => {}
            RuntimeEvent::Labelled(subject, label) => findings.context.label(subject, label),
            RuntimeEvent::BlockDeclared { memory, ref bytes } => {
                self.pools.declare(&self.memories, memory, bytes);
            }
            RuntimeEvent::BlockFreed { memory, offset } => self.pools.free(memory, offset),
            RuntimeEvent::Made(object) => self.leaks.add(object),
            RuntimeEvent::Released(object) => self.leaks.remove(object),
            _ => {}
        }
    }

    fn enqueue(&mut self, command: &Enqueued<'_>, findings: &mut Findings) {
        self.catch_up_with_kernels(findings);
        let plan = Plan::new(command, &self.memories, self.peers(command.device));
        self.history.enqueue(command);
        findings.context.enqueued(command);
        if let Some(node) = self.history.node_mut(command.id) {
            self.graphs.enqueue(node, findings);
            node.given = self.pools.given(command.op, &plan.touches);
            node.plan = Some(Box::new(plan));
            node.clock.join(&self.beacons);
            self.flushes.enqueue(command, node.origin);
        }
    }

    /// Notes that a slice of a command is about to run.
    pub fn begin_slice(&mut self, id: CommandId) -> Option<Origin> {
        self.stall.end();
        self.history.start(id);
        let node = self.history.node(id)?;
        self.paused.extend(self.current.take());
        if node.plan.as_ref().is_some_and(|plan| plan.kernel.is_some()) {
            self.current = Some(match self.paused.iter().position(|it| it.id == id) {
                Some(at) => self.paused.remove(at),
                None => Box::new(Running::new(id)),
            });
        }
        Some(node.origin)
    }

    pub fn end_slice(&mut self, token: &mut MemoryToken, findings: &mut Findings) {
        if let Some(mut running) = self.current.take() {
            self.settle(&mut running, token, findings);
            self.paused.push(running);
        }
    }

    /// Looks at what a launch has read and written, while the memory is as it left it.
    pub fn end_launch(&mut self, launch: &mut LaunchView<'_>, findings: &Findings) {
        if let Some(running) = &self.current
            && let Some(node) = self.history.node(running.id)
        {
            (node.given.iter()).for_each(|given| given.trace(&running.footprint, launch));
            (self.results).record(running, &node.origin, launch, findings);
        }
    }

    /// Enters what some work-groups of a closure have done.
    pub fn enter_closure(
        &mut self,
        id: CommandId,
        mut footprint: Footprint,
        findings: &mut Findings,
    ) {
        self.enter_footprint(id, &mut footprint, None, findings);
    }

    /// Enters what a command has done, and ends it.
    pub fn end(&mut self, id: CommandId, result: &Result<()>, findings: &mut Findings) {
        self.paused.extend(self.current.take());
        let mut is_polling = false;
        if let Some(at) = self.paused.iter().position(|it| it.id == id) {
            let mut running = self.paused.remove(at);
            is_polling = running.habits.is_polling.load(Relaxed);
            self.enter_footprint(id, &mut running.footprint, Some(&running.habits), findings);
        }
        if let Err(error) = result {
            self.report_endless(id, error, is_polling, findings);
        }
        let plan = self.history.node_mut(id).and_then(|node| node.plan.take());
        if let Some(plan) = plan.filter(|_| result.is_ok()) {
            self.enter_touches(id, &plan.touches, findings);
            if let Some(awaited) = plan.awaited() {
                let (keys, mut sources) = (awaited.start..awaited.end(), Sources::default());
                self.find_sources(id, &keys, true, &mut sources, findings);
                self.acquire(id, sources);
            }
        }
        self.history.end(id);
        let doubts = std::mem::take(&mut self.doubts);
        self.conclude(doubts, findings);
        let first = CommandId { sequence: 0, ..id };
        while let Some((&at, _)) = self.frees.range(first..=id).next() {
            let frees = self.frees.remove(&at).unwrap_or_default();
            // After a failure the free's clock lacks what it should have waited for.
            for free in frees.into_iter().filter(|_| at == id && result.is_ok()) {
                self.end_life(free, findings);
            }
        }
    }

    pub fn report_leaks(&mut self, findings: &mut Findings) {
        self.leaks.report(findings);
    }
}

fn report_launch(kernel: &str, reason: &str, findings: &mut Findings) {
    let call = Call::current().unwrap_or("Queue::launch");
    // A loop may repeat the mistake with other numbers.
    let words: String = reason.chars().filter(|it| !it.is_ascii_digit()).collect();
    findings.report(Kind::BadLaunch, (call, kernel, words), 1, || {
        let message = match reason.contains(&format!("`{kernel}`")) {
            true => format!("{call} is refused: {reason}"),
            false => format!("{call} of kernel `{kernel}` is refused: {reason}"),
        };
        let mut finding = Finding::new(Kind::BadLaunch, message);
        let mut side = Side::new("launches");
        (side.call, side.kernel) = (Some(call.into()), Some(kernel.into()));
        finding.sides.push(side);
        finding
            .notes
            .push("the kernel does not run, and only the call's result says so".into());
        finding
    });
}
