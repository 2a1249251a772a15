//! Bringing the host's accesses and the devices' together.

use std::ops::Range;

use ironwave_amdgpu_isa::{AccessKind, AtomicOp, Pattern, Space};
use ironwave_core::backend::observer::{Call, CommandId};
use ironwave_report::Severity;
use ironwave_trap::{Access, Action, Sight};

use super::Judge;
use super::flight::{Job, Manner};
use super::ranges::common;
use super::report::{Race, after_unmap};
use super::rules::{Meeting, Verdict, is_poll, is_sure_poll, starts_with_word};
use crate::meant_width;
use ironwave_amdgpu_memory::is_host;

/// How many accesses of one command wait for a poll.
const MAX_SUSPECTS: usize = 32;

/// The bytes that an access surely meant.
fn meant(access: &Access) -> Range<u64> {
    access.bytes.start..access.meant
}

fn sets(access: &Access, flag: &Range<u64>) -> bool {
    access.action != Action::Load && common(&access.bytes, flag).is_some()
}

/// Whether a lapse can have hidden an access that conflicts with one of this manner.
fn hides(lapse: &Access, manner: Manner) -> bool {
    manner.writes() || (lapse.action != Action::Load && matches!(lapse.sight, Sight::Unknown))
}

impl Judge<'_> {
    /// Judges what the host has done since the last call. This comes before every other change.
    #[inline]
    pub fn catch_up(&mut self) {
        let (polled, accesses) = (self.host.polled.take(), self.host.watcher.take());
        // A device's last load came after the last look at the log, so it may have seen these.
        let polled = polled.filter(|(_, flag)| accesses.iter().any(|it| sets(it, flag)));
        for access in accesses {
            self.host.serial = self.host.serial.max(access.serials[1]);
            self.host_access(access);
        }
        polled.inspect(|(id, flag)| self.acquire(*id, flag));
    }

    fn host_access(&mut self, mut access: Access) {
        self.acquit(&access);
        if let Sight::Delayed = access.sight {
            let ids = self.host.flights_at(&access.bytes);
            return ids.iter().for_each(|id| self.confirm_poll(*id, &access));
        }
        if let Some(map) = self.host.places.closed(&access) {
            self.host.snapshots.spoil(&map);
            return after_unmap(&access, &map, &self.host.places, self.findings);
        }
        let is_same = |old: &Access| {
            (old.action, old.callers, old.is_lapse()) == (access.action, access.callers, false)
        };
        if !access.is_lapse()
            && let Some(old) = self.host.seen.remove(&access.bytes, is_same)
        {
            access.repeats += old.repeats + 1;
        }
        // The latest comes first, since it may be the flag that clears the others.
        let ids = self.host.flights_at(&access.bytes);
        if access.is_lapse() {
            ids.iter().for_each(|id| self.allow_for_lapse(*id, &access));
        } else if access.action != Action::Store && starts_with_word(&access) {
            ids.iter().for_each(|id| self.confirm_poll(*id, &access));
        }
        let mut meetings = Vec::new();
        for (id, flight) in ids
            .iter()
            .filter_map(|id| self.host.flights.get_key_value(id))
        {
            let meets = |manner: Manner| {
                let mut done = flight.done[manner as usize].within(&access.bytes);
                Some((*id, manner, done.find_map(|it| access.first_in(&it))?))
            };
            meetings.extend(Manner::ALL.into_iter().filter_map(meets));
        }
        for (id, manner, bytes) in meetings {
            if !(access.follows_gap && self.may_have_signalled(id)) {
                self.meet(id, &access, manner, bytes, true);
            }
        }
        self.host.seen.insert(&access.bytes.clone(), access);
    }

    /// Takes a word for a flag if the host has loaded it before a device's store, and now after.
    fn confirm_poll(&mut self, id: CommandId, access: &Access) {
        let word = access.bytes.start..access.bytes.start + access.width;
        let is_polled = |race: &mut Race| race.host.as_ref().is_some_and(|it| it.bytes == word);
        let flight = self.host.flights.get_mut(&id);
        if flight.is_some_and(|it| it.suspects.extract_if(.., is_polled).count() > 0) {
            self.publish(id);
        }
    }

    /// In a lapse the host may have read a flag that the command has set.
    fn allow_for_lapse(&mut self, id: CommandId, lapse: &Access) {
        let Some(flight) = self.host.flights.get_mut(&id) else {
            return;
        };
        let has_used = |it: &Manner| flight.done[*it as usize].first_in(&lapse.bytes).is_some();
        let used = Vec::from_iter(Manner::ALL.into_iter().filter(has_used));
        if used.iter().any(|manner| hides(lapse, *manner)) {
            self.host.watcher.note_overspending();
        }
        if flight.can_signal() && used.iter().any(|manner| manner.writes()) {
            flight
                .suspects
                .retain(|it| !lapse.bytes.contains(&it.bytes.start));
            self.publish(id);
        }
    }

    /// Whether a flag that the host may have read unseen was set by this command or after it.
    fn may_have_signalled(&self, id: CommandId) -> bool {
        let flights = self.host.flights.iter();
        let mut signals = flights.filter(|(_, it)| it.can_signal() && it.has_written());
        signals.any(|(other, _)| *other == id || self.precedes(id, *other))
    }

    fn precedes(&self, earlier: CommandId, later: CommandId) -> bool {
        let node = self.history.node(later);
        node.is_some_and(|node| self.history.precedes(earlier, &node.clock))
    }

    /// Notes that the host has seen a store of the command, and so knows of all before it.
    fn publish(&mut self, id: CommandId) {
        if let Some(node) = self.history.node(id) {
            let clock = node.clock.clone();
            self.history.teach(&clock);
        }
        if let Some(flight) = self.host.flights.get_mut(&id) {
            flight.done = Default::default();
            if flight.suspects.is_empty() && matches!(flight.job, Job::Kernel(_)) {
                self.host.unwatch(id, &(0..u64::MAX));
            }
        }
        self.host.snapshots.clear();
        let is_known = |it: &&CommandId| **it != id && self.history.is_known(**it);
        let known: Vec<CommandId> = self.host.flights.keys().filter(is_known).copied().collect();
        known.into_iter().for_each(|it| self.retire(it));
    }

    fn meet(
        &mut self,
        id: CommandId,
        host: &Access,
        manner: Manner,
        bytes: Range<u64>,
        late: bool,
    ) {
        let Some(flight) = self.host.flights.get(&id) else {
            return;
        };
        if late && flight.done[manner as usize].is_empty() {
            return;
        }
        // Another thread's wait has run it, and either the command or that wait still goes on.
        let is_beside = |(thread, waits): (u64, u64)| {
            thread != host.thread && (waits == self.host.waits || self.host.running.contains(&id))
        };
        let meeting = Meeting {
            host,
            flight,
            manner,
            is_late: late,
            is_blocked: self.host.blocked > 0 && host.is_own(),
            is_eager: self.host.is_eager || flight.writer.is_some_and(is_beside),
        };
        let verdict = meeting.verdict();
        let mut severity = match verdict {
            Verdict::Race(severity) | Verdict::Suspect(severity) => severity,
            Verdict::Flag { is_doubtful: true } => Severity::Warning,
            Verdict::Flag { .. } => return self.publish(id),
            Verdict::Silent => return,
        };
        let serial = host.serials[0];
        let gates = self
            .host
            .gates
            .iter()
            .filter(|it| serial < it.1.end && !late);
        for (_, during) in gates.filter(|(gate, _)| *gate == id || self.precedes(*gate, id)) {
            if during.contains(&serial) {
                return;
            }
            // The host function may have waited for this thread.
            if host.action != Action::Load {
                severity = Severity::Warning;
            }
        }
        let Some(flight) = self.host.flights.get_mut(&id) else {
            return;
        };
        let race = Race {
            host: Some(host.clone()),
            manner,
            bytes,
            severity,
        };
        flight.is_reported = true;
        match verdict {
            Verdict::Suspect(_) if flight.suspects.iter().any(|it| it.bytes == race.bytes) => {}
            Verdict::Suspect(_) if flight.suspects.len() == MAX_SUSPECTS => {}
            Verdict::Suspect(_) => flight.suspects.push(race),
            _ => race.report(flight, &self.host.places, self.findings),
        }
        if let Verdict::Flag { .. } = verdict {
            self.publish(id);
        }
    }

    /// Reports the stores to a command's bytes that no trap saw.
    pub(super) fn compare(&mut self, id: CommandId) {
        let host = &mut *self.host;
        if let Some(flight) = host.flights.get_mut(&id).filter(|it| !it.is_reported)
            && let Some((manner, bytes)) = host.snapshots.changes(id, &host.watcher)
        {
            let race = Race {
                host: None,
                manner,
                bytes,
                severity: Severity::Error,
            };
            flight.is_reported = true;
            race.report(flight, &host.places, self.findings);
        }
    }

    /// Notes that a slice of the command is about to run.
    pub fn begin(&mut self, id: CommandId) {
        let flight = self.host.flights.get_mut(&id);
        let Some(flight) = flight.filter(|flight| !flight.has_begun) else {
            return;
        };
        flight.has_begun = true;
        let planned = flight.planned.clone();
        if self.host.kernels.contains(&id) {
            self.host.running.insert(id);
        }
        self.catch_up();
        for (manner, bytes) in &planned {
            self.meet_seen(id, *manner, bytes);
        }
        self.compare(id);
        for (manner, bytes) in planned {
            self.note(id, manner, bytes);
        }
    }

    /// Notes that a command has run.
    pub fn end(&mut self, id: CommandId) {
        let host = &mut *self.host;
        let Some(flight) = host.flights.get(&id) else {
            return;
        };
        if flight.suspects.is_empty() && flight.done.iter().all(|done| done.is_empty()) {
            self.retire(id);
        } else if host.kernels.contains(&id) {
            // Now that its bytes are known, only they need a watch.
            let watches = |it: Manner| host.places.watches(&flight.done[it as usize], it.writes());
            host.watch(id, Manner::ALL.into_iter().flat_map(watches).collect());
            host.end_kernel(id);
        } else if let [(Manner::Write, bytes)] = &flight.planned[..]
            && flight.is_strict
            && host.openings.is_empty()
        {
            host.snapshots.take(id, Manner::Write, bytes, &host.watcher);
        }
    }

    /// Notes a wave's access, before it is made.
    #[inline]
    pub fn wave_access(&mut self, id: CommandId, access: &ironwave_amdgpu_isa::Access<'_>) {
        if self.host.kernels.is_empty() || access.space != Space::Global {
            return;
        }
        if !is_host(access.start) || !is_host(access.end) {
            return;
        }
        use AtomicOp::{CompareSwap, Or, Swap};
        let manner = match (access.kind, access.can_poll) {
            (AccessKind::Store, _) => Manner::Write,
            (AccessKind::Atomic(Swap | CompareSwap | Or), true) => Manner::Exchange,
            (AccessKind::Atomic(_), true) => Manner::Fetch,
            (AccessKind::Atomic(_), false) => Manner::Update,
            (_, true) => Manner::Poll,
            (_, false) => Manner::Read,
        };
        self.catch_up();
        // The access is yet to be checked, so a lane may point at the last bytes of all.
        let lane = |start: u64| start..start.saturating_add(meant_width(access).into());
        match access.pattern {
            Pattern::Uniform => self.touch(id, manner, lane(access.start)),
            Pattern::Contiguous => self.touch(id, manner, access.start..access.end),
            Pattern::Scattered => {
                for (_, start) in access.addresses() {
                    self.touch(id, manner, lane(start));
                }
            }
        }
    }

    /// Notes that a kernel uses `bytes`.
    pub fn touch(&mut self, id: CommandId, manner: Manner, bytes: Range<u64>) {
        self.meet_seen(id, manner, &bytes);
        self.note(id, manner, bytes);
    }

    /// Judges a device's access against the host's earlier ones.
    fn meet_seen(&mut self, id: CommandId, manner: Manner, bytes: &Range<u64>) {
        let Some(flight) = self.host.flights.get(&id) else {
            return;
        };
        let (done, mut met) = (&flight.done[manner as usize], Vec::new());
        for access in self.host.seen.overlapping(bytes) {
            if access.serials[1] <= flight.since {
                continue;
            }
            if access.is_lapse() && hides(access, manner) {
                self.host.watcher.note_overspending();
            }
            // Each pair counts once, however often a kernel comes back to the bytes.
            let is_new = |both: &Range<u64>| match access.is_lapse() {
                true => done.first_in(both).is_none(),
                // Each store of a polled flag hands something over.
                false if is_sure_poll(access) && manner.writes() => true,
                false => done.first_in(&meant(access)).is_none(),
            };
            met.extend((access.first_in(bytes).filter(is_new)).map(|both| (access.clone(), both)));
        }
        met.sort_by_key(|(access, _)| access.serials);
        for (access, both) in met {
            self.meet(id, &access, manner, both, false);
        }
    }

    /// Orders all that the host did up to its store of a flag before the device's next step.
    fn acquire(&mut self, id: CommandId, flag: &Range<u64>) {
        let (host, history) = (&mut *self.host, &*self.history);
        let stores = host.seen.overlapping(flag).filter(|it| sets(it, flag));
        let set = stores.map(|it| it.serials[1]).max();
        if let Some(flight) = host.flights.get_mut(&id) {
            flight.has_polled |= set.is_some_and(|set| set > flight.since);
        }
        let set = set.unwrap_or(u64::MAX);
        if std::mem::replace(&mut host.acquired, [set, host.serial]) != [set, host.serial] {
            host.seen
                .retain(|it| is_poll(it) || (it.serials[0] > set && !it.follows_gap));
        }
        host.relax(|other| history.clock(other).is_none());
    }

    fn note(&mut self, id: CommandId, manner: Manner, bytes: Range<u64>) {
        if manner.acquires() {
            self.acquire(id, &bytes);
            self.host.polled = Some((id, bytes.clone()));
        }
        let (host, history) = (&mut *self.host, &*self.history);
        let Some(flight) = host.flights.get_mut(&id) else {
            return;
        };
        let is_signal = manner.writes() && flight.can_signal() && !flight.has_written();
        flight.done[manner as usize].add(bytes.clone());
        if manner == Manner::Write && bytes.end - bytes.start > 16 {
            flight.results.add(bytes.clone());
        }
        if manner.writes() {
            let is_asked = host.blocked > 0 || Call::current().is_some();
            let thread = ironwave_trap::own_thread().filter(|_| is_asked);
            flight.writer = thread.map(|thread| (thread, host.waits));
            host.snapshots.spoil(&bytes);
        }
        if is_signal && let Some(node) = history.node(id) {
            host.relax(|other| history.precedes(other, &node.clock));
        }
    }
}
