//! The `host-race` check: the host's own loads and stores, against commands in flight.
//!
//! A command is in flight from its enqueue until the host knows that it has finished. Commands run
//! late, so the host's accesses are remembered, and each pair is judged when its second half comes.

mod closure;
mod compare;
mod flight;
mod judge;
mod places;
mod ranges;
mod report;
mod rules;

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::{Arc, Weak};

use ironwave_core::backend::Op;
use ironwave_core::backend::witness::{Cause, CommandId, Enqueued, Fact};
use ironwave_trap::{Access, Pause, Watcher};

pub(crate) use self::closure::Touched;
use self::compare::Snapshots;
pub(crate) use self::flight::Manner;
use self::flight::{Flight, Footprint, Job};
use self::places::Places;
use self::ranges::common;
use super::order::{History, Stage};
use super::{Checker, Findings};
use crate::memory::{Key, is_host};
use crate::simulator::Shared;

/// Beyond this many commands in flight, the oldest of a queue counts as finished once it has run.
const MAX_FLIGHTS: usize = 8192;
/// How many ended host functions are told apart.
const MAX_GATES: usize = 16;

pub(crate) struct Host {
    watcher: Arc<Watcher>,
    places: Places,
    flights: BTreeMap<CommandId, Flight>,
    /// How many of them are kernels.
    kernels: usize,
    /// Those whose bytes no thread may touch.
    strict: Vec<CommandId>,
    /// The accesses that commands which have yet to run may race with, oldest first.
    seen: VecDeque<Access>,
    /// The number of the latest access.
    serial: u64,
    /// Unfinished commands through which the host can still hand data to later ones.
    openings: Vec<CommandId>,
    /// Host functions, each with the numbers of the accesses that were made while it ran.
    gates: VecDeque<(CommandId, Range<u64>)>,
    snapshots: Snapshots,
    /// The threads that are in a blocking call.
    blocked: usize,
    /// Whether commands can run before the host waits.
    pub is_eager: bool,
}

/// The check with the rest of what it works on.
pub(crate) struct Judge<'a> {
    host: &'a mut Host,
    history: &'a mut History,
    findings: &'a mut Findings,
}

impl Checker {
    pub fn host(&mut self) -> Judge<'_> {
        Judge {
            host: &mut self.host,
            history: &mut self.order.history,
            findings: &mut self.findings,
        }
    }
}

impl Shared {
    /// Hides the simulator's own accesses from the check.
    pub(crate) fn pause(&self) -> Option<Pause> {
        self.watcher.as_ref().map(|watcher| watcher.pause())
    }
}

impl Host {
    pub fn new() -> Self {
        Self {
            watcher: Arc::default(),
            places: Places::default(),
            flights: BTreeMap::new(),
            kernels: 0,
            strict: Vec::new(),
            seen: VecDeque::new(),
            serial: 0,
            openings: Vec::new(),
            gates: VecDeque::new(),
            snapshots: Snapshots::default(),
            blocked: 0,
            is_eager: false,
        }
    }

    /// The watcher of the simulator `shared`, which judges what is pending if the program aborts.
    pub fn watcher(&self, shared: Weak<Shared>) -> Arc<Watcher> {
        self.watcher.on_death(move || {
            if let Some(shared) = shared.upgrade()
                && shared.check(|checker| checker.host().has_doubts()) == Some(true)
            {
                shared.run_out();
            }
        });
        self.watcher.clone()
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
            let flight = self.flights.get_mut(&id).into_iter();
            for watch in flight.flat_map(|flight| &mut flight.watches) {
                self.watcher.remove(*watch);
                watch.forbidden = false;
                self.watcher.add(*watch);
            }
        }
    }

    /// Forgets memory that is about to be freed, since its addresses can come back as anything.
    fn forget(&mut self, bytes: &Range<u64>) {
        self.places.forget_maps(bytes, &self.watcher);
        self.snapshots.spoil(bytes);
        self.seen.retain(|it| common(&it.bytes, bytes).is_none());
        for flight in self.flights.values_mut() {
            flight.planned.retain(|it| common(&it.1, bytes).is_none());
            flight.done.iter_mut().for_each(|done| done.remove(bytes));
            let inside =
                (flight.watches).extract_if(.., |it| common(&(it.start..it.end), bytes).is_some());
            inside.for_each(|watch| self.watcher.remove(watch));
        }
        self.watcher.release(bytes);
    }
}

impl Judge<'_> {
    /// Hears from core, after the history has.
    pub(super) fn hear(&mut self, fact: &Fact<'_>) {
        let host = &mut *self.host;
        match *fact {
            Fact::Enqueued(ref command) => self.enqueue(command),
            Fact::Learnt(_) => self.retire_known(),
            Fact::Blocked(true) => {
                host.blocked += 1;
                host.watcher.attend();
            }
            Fact::Blocked(false) => host.blocked = host.blocked.saturating_sub(1),
            // The event's commands follow all that the host has done.
            Fact::Set(_) => host.seen.clear(),
            Fact::JobBegan(command) => {
                let start = host.serial + 1;
                host.gates.extend(command.map(|id| (id, start..u64::MAX)));
                if host.gates.len() > MAX_GATES
                    && let Some((_, during)) = host.gates.pop_front()
                {
                    host.seen.retain(|it| it.serials[0] >= during.end);
                }
                host.watcher.attend();
                self.retire_known();
            }
            Fact::JobEnded(command) => {
                let own = host.gates.iter_mut().filter(|it| Some(it.0) == command);
                own.for_each(|(_, during)| during.end = host.serial + 1);
                host.watcher.leave();
            }
            Fact::Mapped(ref bytes) => host.places.open(bytes, &host.watcher),
            Fact::Unmapped { ref bytes, is_gone } => {
                host.places.close(bytes, is_gone, &host.watcher);
            }
            Fact::Unmappable(ref bytes) => host.forget(bytes),
            _ => {}
        }
    }

    /// Notes that the mapping `key` is about to go.
    pub fn remove_memory(&mut self, key: Key) {
        if !is_host(key.address()) {
            return;
        }
        let _paused = self.host.watcher.pause();
        self.catch_up();
        if let Some(bytes) = self.host.places.remove(key, &self.host.watcher) {
            self.host.forget(&bytes);
        }
    }

    fn enqueue(&mut self, command: &Enqueued<'_>) {
        let (host, history) = (&mut *self.host, &*self.history);
        let is_open = |id: &CommandId| history.node(*id).is_some_and(|it| it.stage < Stage::Ended);
        let spent = host.openings.iter().take_while(|id| !is_open(id)).count();
        host.openings.drain(..spent);
        host.watcher.attend();

        let known = Footprint::of(command.op);
        let is_launch = matches!(command.op, Op::Launch(_));
        let is_gated = command.after.iter().any(|it| matches!(it, Cause::User(_)));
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
            .filter(|_| is_launch || !sides.is_empty())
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
            has_begun: false,
            is_reported: false,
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
        for side in &sides {
            let ((ranges, is_exact), loads) = (side.watched(), side.manner.writes());
            let watch = |bytes| host.places.watch(bytes, loads, is_strict && is_exact);
            flight.watches.extend(ranges.iter().map(watch));
            if is_strict && let [bytes] = &side.rows[..] {
                host.snapshots
                    .take(command.id, side.manner, bytes, &host.watcher);
            }
        }
        flight.watches.iter().for_each(|it| host.watcher.add(*it));
        if is_launch {
            host.kernels += 1;
            host.places.watch_reachable(true, &host.watcher);
        } else if is_strict {
            host.strict.push(command.id);
        }
        self.retire(command.id);
        self.host.flights.insert(command.id, flight);
        self.make_room(command.id.queue);
    }

    fn make_room(&mut self, queue: u64) {
        let first = CommandId { queue, sequence: 0 };
        if self.host.flights.len() > MAX_FLIGHTS
            && let Some((&oldest, _)) = self.host.flights.range(first..).next()
            && !self.is_unfinished(oldest)
        {
            self.retire(oldest);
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
        let Some(flight) = host.flights.remove(&id) else {
            return;
        };
        for race in &flight.suspects {
            race.report(&flight, &host.places, self.findings);
        }
        flight
            .watches
            .iter()
            .for_each(|it| host.watcher.remove(*it));
        host.snapshots.retain(|other| other != id);
        if let Job::Kernel(_) = flight.job {
            host.kernels -= 1;
            if host.kernels == 0 {
                host.places.watch_reachable(false, &host.watcher);
            }
        }
        if host.strict.len() > 2 * host.flights.len() {
            host.strict.retain(|id| host.flights.contains_key(id));
        }
        if host.flights.is_empty() {
            host.seen.clear();
            host.gates.retain(|(_, during)| during.end == u64::MAX);
        }
    }

    fn has_doubts(&mut self) -> bool {
        self.catch_up();
        !self.host.seen.is_empty()
    }

    /// Ends the run: judges the commands that have not run by what they would do.
    pub fn close(&mut self) {
        let _paused = self.host.watcher.pause();
        self.catch_up();
        let ids: Vec<CommandId> = self.host.flights.keys().copied().collect();
        for id in ids {
            if !self.host.openings.iter().any(|it| self.is_unfinished(*it)) {
                self.begin(id);
            }
            self.retire(id);
        }
    }
}
