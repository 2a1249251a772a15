//! The `host-race` check: the host's own loads and stores, against commands in flight.
//!
//! A command is in flight from its enqueue until the host knows that it has finished. Commands run
//! late, so the host's accesses are remembered, and each pair is judged when its second half comes.

mod compare;
mod deferred;
mod flight;
mod intervals;
mod judge;
mod monitor;
mod places;
mod ranges;
mod report;
mod rules;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use ironwave_core::backend::Op;
use ironwave_core::backend::observer::{Cause, CommandId, Enqueued, RuntimeEvent, UserEventId};
use ironwave_trap::{Access, Watch, Watcher};

use self::compare::Snapshots;
use self::deferred::Deferred;
pub(crate) use self::flight::Manner;
use self::flight::{Flight, Footprint, Job};
use self::intervals::Intervals;
pub use self::monitor::HostMonitor;
use self::places::Places;
pub(crate) use self::ranges::Ranges;
use self::ranges::common;
use super::order::{History, Stage};
use super::{Checker, Findings};
use ironwave_amdgpu_memory::{Key, is_host};

/// Beyond this many commands in flight, the oldest of a queue counts as finished once it has run.
const MAX_FLIGHTS: usize = 1 << 17;
/// How many ended host functions, and commands behind a user event, are told apart.
const MAX_GATES: usize = 16;

pub(crate) struct Host {
    watcher: Arc<Watcher>,
    places: Places,
    flights: BTreeMap<CommandId, Flight>,
    /// Them by their watches.
    index: Intervals<CommandId>,
    /// The kernels among them that have not ended, and so may use any bytes; and those that run.
    kernels: BTreeSet<CommandId>,
    running: BTreeSet<CommandId>,
    /// Those whose bytes no thread may touch.
    strict: Vec<CommandId>,
    /// The accesses that commands which have yet to run may race with.
    seen: Intervals<Access>,
    /// The number of them at which those that no such command can meet are dropped.
    prune_at: usize,
    /// The store of a flag that a device last took, and the latest access by then.
    acquired: [u64; 2],
    /// The flag that a command has polled since the last look at the log.
    polled: Option<(CommandId, Range<u64>)>,
    /// The number of the latest access.
    serial: u64,
    /// Unfinished commands through which the host can still hand data to later ones.
    openings: Vec<CommandId>,
    /// Commands that wait for a user event, unless there have been too many to tell apart.
    gated: Option<Vec<(UserEventId, CommandId)>>,
    /// Host functions, each with the numbers of the accesses that were made while it ran; and
    /// commands that waited for a user event, with those before it was set.
    gates: VecDeque<(CommandId, Range<u64>)>,
    deferred: Vec<Deferred>,
    snapshots: Snapshots,
    /// The threads that are in a blocking call.
    blocked: usize,
    /// How many blocking calls have returned.
    waits: u64,
    /// Whether commands can run before the host waits.
    is_eager: bool,
}

/// The check with the rest of what it works on.
pub(crate) struct Judge<'a> {
    host: &'a mut Host,
    history: &'a mut History,
    findings: &'a mut Findings,
}

impl Checker {
    pub(crate) fn host(&mut self) -> Judge<'_> {
        Judge {
            host: &mut self.host,
            history: &mut self.order.history,
            findings: &mut self.findings,
        }
    }
}

impl Host {
    pub fn new(watcher: Arc<Watcher>, is_eager: bool) -> Self {
        Self {
            watcher,
            places: Places::default(),
            flights: BTreeMap::new(),
            index: Intervals::default(),
            kernels: BTreeSet::new(),
            running: BTreeSet::new(),
            strict: Vec::new(),
            seen: Intervals::default(),
            prune_at: 0,
            acquired: [0; 2],
            polled: None,
            serial: 0,
            openings: Vec::new(),
            gated: Some(Vec::new()),
            gates: VecDeque::new(),
            deferred: Vec::new(),
            snapshots: Snapshots::default(),
            blocked: 0,
            waits: 0,
            is_eager,
        }
    }

    /// Notes an allocation at a host address. A private one shares its pages with nothing.
    pub fn add_memory(&mut self, key: Key, bytes: Range<u64>, id: u64, is_private: bool) {
        self.places.add(key, bytes, id, is_private);
    }

    /// Stops treating the bytes of some commands as out of bounds for every thread, because a flag
    /// may be about to hand them over unseen.
    fn relax(&mut self, applies: impl Fn(CommandId) -> bool) {
        self.snapshots.retain(|id| !applies(id));
        for id in self.strict.extract_if(.., |id| applies(*id)) {
            self.flights.entry(id).and_modify(|it| it.is_strict = false);
        }
    }

    /// Orders the accesses with these numbers before the command, and so before all that follow it.
    fn add_gate(&mut self, id: CommandId, accesses: Range<u64>) {
        self.gates.push_back((id, accesses));
        if self.gates.len() > MAX_GATES
            && let Some((_, during)) = self.gates.pop_front()
        {
            self.seen.retain(|it| it.serials[0] >= during.end);
        }
    }

    /// Notes that the commands of a user event follow all that the host has done.
    fn open_gates(&mut self, event: &UserEventId) {
        let Some(gated) = &mut self.gated else {
            return self.seen.clear();
        };
        for (_, id) in Vec::from_iter(gated.extract_if(.., |it| it.0 == *event)) {
            self.add_gate(id, 0..self.serial + 1);
        }
    }

    /// The commands that may have used some of `bytes`, or will: the latest first.
    fn flights_at(&self, bytes: &Range<u64>) -> Vec<CommandId> {
        let mut ids = Vec::from_iter(self.index.overlapping(bytes).chain(&self.running).copied());
        ids.sort_unstable_by(|a, b| b.cmp(a));
        ids.dedup();
        ids
    }

    fn watch(&mut self, id: CommandId, watches: Vec<Watch>) {
        if let Some(flight) = self.flights.get_mut(&id) {
            for watch in &watches {
                self.watcher.add(*watch);
                self.index.insert(&(watch.start..watch.end), id);
            }
            flight.watches.extend(watches);
        }
    }

    /// Ends a command's watches that have some of `bytes`.
    fn unwatch(&mut self, id: CommandId, bytes: &Range<u64>) {
        let meets = |it: &mut Watch| it.start < bytes.end && bytes.start < it.end;
        let flight = self.flights.get_mut(&id).into_iter();
        for watch in flight.flat_map(|flight| flight.watches.extract_if(.., meets)) {
            self.watcher.remove(watch);
            self.index.remove(&(watch.start..watch.end), |it| *it == id);
        }
    }

    /// Notes that a command, if it is a kernel, will use no more bytes.
    fn end_kernel(&mut self, id: CommandId) {
        self.running.remove(&id);
        if self.kernels.remove(&id) && self.kernels.is_empty() {
            self.watcher.set_standing(false);
        }
    }

    /// Forgets memory that is about to be freed, since its addresses can come back as anything.
    fn forget(&mut self, bytes: &Range<u64>) {
        self.places.forget_maps(bytes, &self.watcher);
        self.snapshots.spoil(bytes);
        for gone in Vec::from_iter(self.seen.overlapping(bytes).map(|it| it.bytes.clone())) {
            self.seen.remove(&gone, |_| true);
        }
        for id in self.flights_at(bytes) {
            self.unwatch(id, bytes);
            if let Some(flight) = self.flights.get_mut(&id) {
                flight.planned.retain(|it| common(&it.1, bytes).is_none());
                flight.done.iter_mut().for_each(|done| done.remove(bytes));
            }
        }
    }
}

impl Judge<'_> {
    /// Takes an event of the runtime's, after the history has.
    pub(super) fn on_event(&mut self, event: &RuntimeEvent<'_>) {
        let host = &mut *self.host;
        match *event {
            RuntimeEvent::Enqueued(ref command) => self.enqueue(command),
            RuntimeEvent::Synchronized(_) => self.retire_known(),
            RuntimeEvent::Blocked(true) => host.blocked += 1,
            RuntimeEvent::Blocked(false) => {
                (host.blocked, host.waits) = (host.blocked.saturating_sub(1), host.waits + 1)
            }
            RuntimeEvent::Set(user) => host.open_gates(user),
            RuntimeEvent::JobBegan(command) => {
                let start = host.serial + 1;
                command.inspect(|id| host.add_gate(*id, start..u64::MAX));
                self.retire_known();
            }
            RuntimeEvent::JobEnded(command) => {
                let own = host.gates.iter_mut().filter(|it| Some(it.0) == command);
                own.for_each(|(_, during)| during.end = host.serial + 1);
            }
            RuntimeEvent::Mapped(ref bytes) => host.places.open(bytes, &host.watcher),
            RuntimeEvent::Unmapped { ref bytes, is_gone } => {
                host.places.close(bytes, is_gone, &host.watcher);
            }
            RuntimeEvent::Unmappable(ref bytes) => {
                self.report_deferred(bytes);
                self.host.forget(bytes);
            }
            _ => {}
        }
    }

    /// Notes that the mapping `key` is about to go.
    pub fn remove_memory(&mut self, key: Key) {
        if !is_host(key.address()) {
            return;
        }
        let _paused = ironwave_trap::pause();
        self.catch_up();
        if let Some(bytes) = self.host.places.bytes(key) {
            self.report_deferred(&bytes);
        }
        if let Some(bytes) = self.host.places.remove(key, &self.host.watcher) {
            self.host.forget(&bytes);
        }
    }

    fn enqueue(&mut self, command: &Enqueued<'_>) {
        let (host, history) = (&mut *self.host, &*self.history);
        let is_open = |id: &CommandId| history.node(*id).is_some_and(|it| it.stage < Stage::Ended);
        let spent = host.openings.iter().take_while(|id| !is_open(id)).count();
        host.openings.drain(..spent);
        if host.openings.is_empty() {
            host.gated = Some(Vec::new());
        }

        let known = Footprint::of(command.op);
        let is_launch = matches!(command.op, Op::Launch(_));
        let is_gated = command.after.iter().any(|it| matches!(it, Cause::User(_)));
        for cause in command.after.iter() {
            if let (Cause::User(user), Some(gated)) = (cause, &mut host.gated) {
                gated.push((user.clone(), command.id));
            }
            host.gated.take_if(|gated| gated.len() > MAX_GATES);
        }
        let waits = matches!(command.op, Op::HostFn | Op::WaitValue(_));
        if is_gated || waits || (known.is_none() && !is_launch) {
            host.openings.push(command.id);
        }
        let (job, mut sides) = match (command.op, known) {
            (_, Some(known)) => known,
            (Op::Launch(launch), _) if !host.places.is_empty() => {
                (Job::Kernel(launch.kernel.name().into()), Vec::new())
            }
            (Op::Launch(_), _) => return,
            _ => return host.snapshots.clear(),
        };
        // A second map of the same bytes takes nothing from the first.
        sides.retain(|side| match host.places.maps_of(&side.hull) {
            _ if !side.is_pageable => true,
            0 => !command.owns_host_memory,
            maps => maps == 1 || !(command.call.contains("Map") || command.call.contains("Unmap")),
        });
        let Some(node) = history
            .node(command.id)
            .filter(|node| is_launch || !(sides.is_empty() || node.is_dangling))
        else {
            return;
        };
        let mut flight = Flight {
            origin: node.origin,
            job,
            since: host.serial,
            planned: Vec::new(),
            done: Default::default(),
            results: Default::default(),
            watches: Vec::new(),
            suspects: Vec::new(),
            is_strict: false,
            has_begun: false,
            is_reported: false,
            writer: None,
            has_polled: false,
            is_in_order: command.is_in_order,
        };
        for side in &sides {
            let rows = side.rows.iter().map(|row| (side.manner, row.clone()));
            flight.planned.extend(rows);
        }
        if flight.job == Job::Signal {
            host.relax(|_| true);
        }
        let is_strict = host.openings.is_empty() && flight.job != Job::Signal;
        let mut watches = Vec::new();
        for side in &sides {
            let watch = |bytes| host.places.watch(bytes, side.manner.writes());
            watches.extend(side.watched().iter().filter(|it| !it.is_empty()).map(watch));
            if is_strict && let [bytes] = &side.rows[..] {
                host.snapshots
                    .take(command.id, side.manner, bytes, &host.watcher);
            }
        }
        flight.is_strict = is_strict;
        self.retire(command.id);
        let host = &mut *self.host;
        host.flights.insert(command.id, flight);
        host.watch(command.id, watches);
        if is_launch {
            host.kernels.insert(command.id);
            host.places.watch_reachable(&host.watcher);
        } else if is_strict {
            host.strict.push(command.id);
        }
        self.make_room(command.id.queue);
    }

    fn make_room(&mut self, queue: u64) {
        let first = CommandId { queue, sequence: 0 };
        if self.host.flights.len() > MAX_FLIGHTS
            && let Some((&oldest, _)) = self.host.flights.range(first..).next()
            && !self.is_unfinished(oldest)
        {
            self.host.watcher.note_overspending();
            self.retire(oldest);
        }
        if self.host.seen.len() > self.host.prune_at {
            let unfinished = self
                .host
                .flights
                .iter()
                .filter(|it| self.is_unfinished(*it.0));
            let since = unfinished.map(|(_, it)| it.since).min().unwrap_or(u64::MAX);
            let host = &mut *self.host;
            host.seen
                .retain(|it| it.serials[1] > since || rules::is_poll(it));
            host.prune_at = 2 * host.seen.len() + host.flights.len() + 1024;
        }
    }

    fn is_unfinished(&self, id: CommandId) -> bool {
        (self.history.node(id)).is_some_and(|node| node.stage < Stage::Ended)
    }

    fn retire_known(&mut self) {
        let mut next = CommandId::default();
        while let Some((&id, flight)) = self.host.flights.range(next..).next() {
            let is_in_order = flight.is_in_order;
            let is_known = self.history.is_known(id);
            if is_known {
                self.compare(id);
                self.retire(id);
            }
            next = match !is_known && (is_in_order || self.is_unfinished(id)) {
                true => CommandId {
                    queue: id.queue + 1,
                    sequence: 0,
                },
                false => CommandId {
                    sequence: id.sequence + 1,
                    ..id
                },
            };
        }
    }

    fn retire(&mut self, id: CommandId) {
        let host = &mut *self.host;
        host.unwatch(id, &(0..u64::MAX));
        host.end_kernel(id);
        let Some(flight) = host.flights.remove(&id) else {
            return;
        };
        self.judge_suspects(flight);
        let host = &mut *self.host;
        host.snapshots.retain(|other| other != id);
        if host.strict.len() > 2 * host.flights.len() {
            host.strict.retain(|id| host.flights.contains_key(id));
        }
        if host.flights.is_empty() {
            host.seen.clear();
            host.gates.retain(|(_, during)| during.end == u64::MAX);
        }
    }

    pub fn has_doubts(&mut self) -> bool {
        self.catch_up();
        !self.host.seen.is_empty() || !self.host.deferred.is_empty()
    }

    /// Ends the run: judges the commands that have not run by what they would do.
    pub fn close(&mut self) {
        let _paused = ironwave_trap::pause();
        self.catch_up();
        let ids: Vec<CommandId> = self.host.flights.keys().copied().collect();
        for id in ids {
            if !self.host.openings.iter().any(|it| self.is_unfinished(*it)) {
                self.begin(id);
            }
            self.retire(id);
        }
        self.report_deferred(&(0..u64::MAX));
    }
}
