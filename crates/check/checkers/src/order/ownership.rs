//! Uses of memory that is freed, not yet allocated, or another device's.

use std::ops::Range;
use std::sync::Arc;

use ironwave_core::backend::observer::{Call, CommandId};
use ironwave_report::{Finding, Kind, Side};

use super::Order;
use super::actor::{Use, is_hip, name, queue_name};
use super::bits::{Mask, Piece};
use super::clock::Clock;
use super::footprint::UseKind;
use super::history::Stage;
use super::memories::{Act, Area};
use crate::{Findings, Origin};

impl Act {
    fn side(&self, action: &str) -> Side {
        let mut side = self
            .origin
            .map_or_else(|| Side::new(action), |it| it.side(action));
        (side.call, side.caller) = (Some(self.call.into()), crate::side::line(self.site));
        side
    }

    fn name(&self) -> String {
        self.origin
            .map_or_else(|| self.call.into(), |origin| name(&origin, None))
    }
}

/// From the first to the last byte of `pieces`.
fn hull(pieces: &[Piece]) -> Option<Range<u64>> {
    let exact = |(range, mask): &Piece| Mask::overlap(mask.as_deref(), None, range);
    Some(exact(pieces.first()?)?.start..exact(pieces.last()?)?.end)
}

impl Order {
    fn act(&self, at: Option<CommandId>) -> Act {
        let call = Call::current().unwrap_or("the program");
        let node = at.and_then(|at| self.history.node(at));
        Act {
            call,
            site: crate::side::here(),
            at,
            origin: node.map(|node| node.origin).filter(|it| it.call == call),
            serial: self.history.serial(),
            tick: self.history.strands.tick(),
        }
    }

    pub(super) fn allocated(
        &mut self,
        memory: u64,
        at: Option<CommandId>,
        findings: &mut Findings,
    ) {
        let (birth, spent) = (self.act(at), self.history.spent_serial());
        findings.context.allocated(memory, birth.site);
        self.memories.renew(memory, birth, spent);
    }

    pub(super) fn freed(&mut self, memory: u64, at: Option<CommandId>, findings: &mut Findings) {
        self.pools.remove(memory);
        let free = self.act(at);
        let Some(life) = self.memories.free(memory, free) else {
            return;
        };
        let is_pending = |at: &CommandId| {
            self.history
                .node(*at)
                .is_some_and(|it| it.stage < Stage::Ended)
        };
        match at.filter(is_pending) {
            Some(at) => self.frees.entry(at).or_default().push((memory, life, free)),
            None => self.end_life((memory, life, free), findings),
        }
    }

    /// Lets a free take effect, and reports the uses so far that it does not follow.
    pub(super) fn end_life(
        &mut self,
        (memory, life, free): (u64, u64, Act),
        findings: &mut Findings,
    ) {
        let Some(record) = self.memories.get_mut(memory) else {
            return;
        };
        let after = record.lives.partition_point(|it| it.birth.serial <= life);
        let mut born = record.lives.range_mut(..after).rev();
        if let Some(ended) = born.find(|it| it.free.is_some_and(|it| it.serial == free.serial)) {
            ended.is_over = true;
        }
        let (area, mut clock) = (record.area, Clock::of_host(free.tick));
        if let Some(own) = free.at.and_then(|at| self.history.clock(at)) {
            clock.join(&own);
        }
        let mut late: Vec<(Arc<Use>, Range<u64>)> = Vec::new();
        self.shadow
            .visit(&area.all_keys(), UseKind::Poll, |by, keys| {
                let actor = &by.actor;
                let is_kept_alive = actor.is_automatic && actor.serial <= free.serial;
                if by.life != life
                    || is_kept_alive
                    || self.history.strands.precedes(actor.epoch, &clock)
                {
                    return;
                }
                match late
                    .iter_mut()
                    .find(|(it, _)| it.actor.serial == actor.serial)
                {
                    Some((it, all)) if Arc::ptr_eq(it, by) => all.start = keys.start,
                    Some(_) => {}
                    None => late.push((by.clone(), keys)),
                }
            });
        for (by, keys) in late {
            self.report_late(&by, &area, &keys, &free, findings);
        }
    }

    /// Checks that the memory was the command's to use.
    pub(super) fn check_ownership(
        &self,
        by: &Use,
        area: &Area,
        pieces: &[Piece],
        findings: &mut Findings,
    ) {
        let (Some(memory), actor) = (self.memories.get(area.name), &by.actor) else {
            return;
        };
        let keys = || hull(pieces).unwrap_or(area.all_keys());
        if let Some(life) = memory.life(actor.serial) {
            if let Some(free) = life.free.filter(|_| life.is_over)
                && !(actor.is_automatic && actor.serial <= free.serial)
            {
                self.report_late(by, area, &keys(), &free, findings);
            }
            if let Some(at) = life.birth.at
                && !actor.is_automatic
                && (self.history.node(at).is_some() || self.history.clock(at).is_some())
                && !self.history.precedes(at, &actor.clock)
            {
                self.report_early(by, area, &keys(), &life.birth, findings);
            }
        }
        if let Some(granted) = memory.granted {
            self.check_grant(granted, by, area, keys, findings);
        }
        // A graph's nodes all run on its stream's device, whichever they were made for.
        if let Some(guests) = memory.confined
            && guests.of_command(actor.serial) >> actor.origin.device & 1 == 0
            && memory.device != actor.origin.device
            && (actor.kernel().is_some() && actor.is_in_order && !actor.is_automatic)
        {
            let plan = self
                .history
                .node(actor.origin.id())
                .and_then(|it| it.plan.as_ref());
            let (then, now) = (
                plan.map_or(0, |it| it.peers),
                self.peers(actor.origin.device),
            );
            if (then | now) >> memory.device & 1 == 0 {
                self.report_foreign(by, area, &keys(), memory.device, findings);
            }
        }
    }

    pub(super) fn peers(&self, device: usize) -> u64 {
        self.peers.get(&device).copied().unwrap_or_default()
    }

    pub(super) fn finding(
        &self,
        kind: Kind,
        rest: String,
        by: &Use,
        area: &Area,
        keys: &Range<u64>,
    ) -> Finding {
        let message = format!(
            "{} {} {}{rest}",
            by.actor.name(),
            by.kind.verb(),
            area.title()
        );
        let mut finding = Finding::new(kind, message);
        finding.sides.push(by.side(keys.start));
        self.memories
            .describe(&mut finding, area, keys, by.actor.serial);
        finding
    }

    fn report_late(
        &self,
        by: &Use,
        area: &Area,
        keys: &Range<u64>,
        free: &Act,
        findings: &mut Findings,
    ) {
        let actor = &by.actor;
        findings.report(Kind::UseAfterFree, (actor.site(), free.call), 1, || {
            let is_later = actor.serial > free.serial;
            let rest = match is_later {
                true => format!(" after {} has freed it", free.name()),
                false => format!(", and {} frees it without waiting for that", free.name()),
            };
            let mut finding = self.finding(Kind::UseAfterFree, rest, by, area, keys);
            finding
                .sides
                .insert(usize::from(!is_later), free.side("frees it"));
            let user = queue_name(&actor.origin);
            finding.help = Some(match free.origin {
                _ if is_later => "free the memory after its last use".into(),
                Some(origin) => format!(
                    "make {} wait for an event of {user} before the free, or free on {user}",
                    queue_name(&origin)
                ),
                None => format!("wait for {user} before the free"),
            });
            finding
        });
    }

    fn report_early(
        &self,
        by: &Use,
        area: &Area,
        keys: &Range<u64>,
        birth: &Act,
        findings: &mut Findings,
    ) {
        findings.report(Kind::UseAfterFree, (birth.call, by.actor.site()), 1, || {
            let rest = format!(" without waiting for {} to allocate it", birth.name());
            let mut finding = self.finding(Kind::UseAfterFree, rest, by, area, keys);
            finding.sides.insert(0, birth.side("allocates it"));
            finding
                .notes
                .push("until then the memory may be its last owner's".into());
            let user = queue_name(&by.actor.origin);
            finding.help = Some(format!(
                "make {user} wait for an event that is recorded after the allocation"
            ));
            finding
        });
    }

    fn report_foreign(
        &self,
        by: &Use,
        area: &Area,
        keys: &Range<u64>,
        owner: usize,
        findings: &mut Findings,
    ) {
        let device = by.actor.origin.device;
        findings.report(Kind::WrongDevice, (by.actor.site(), device, owner), 1, || {
            let rest = format!(" of device {owner} from device {device}, with no peer access");
            let mut finding = self.finding(Kind::WrongDevice, rest, by, area, keys);
            let note = "hipMalloc uses its thread's current device, which is 0 in a new thread";
            finding.notes.extend((owner == 0).then(|| note.into()));
            finding.help = Some(format!(
                "call hipSetDevice({device}) before allocating, or hipDeviceEnablePeerAccess({owner}, 0) on device {device}"
            ));
            finding
        });
    }

    /// Whether [`Order::check_stale`] reports a use of `address`.
    pub(crate) fn is_stale(&self, address: u64) -> bool {
        self.memories.dead_at(address).is_some()
    }

    /// Reports a use of `len` bytes at `address` if they have been freed. `user` describes it.
    pub(crate) fn check_stale(
        &self,
        (address, len): (u64, u64),
        (origin, kernel): (Option<&Origin>, Option<&str>),
        user: impl FnOnce() -> Side,
        findings: &mut Findings,
    ) {
        let Some(memory) = self.memories.dead_at(address) else {
            return;
        };
        let (area, free) = (&memory.area, memory.lives.back().and_then(|it| it.free));
        let call = origin.map_or(Call::current().unwrap_or("the program"), |it| it.call);
        let site = ((call, kernel), free.map_or("", |it| it.call));
        findings.report(Kind::UseAfterFree, site, 1, || {
            let mut side = user();
            side.call = Some(call.into());
            let user = origin.map_or_else(|| call.into(), |it| name(it, kernel));
            let freer = free.map_or_else(|| "the program".into(), |it| it.name());
            let (action, title) = (&side.action, area.title());
            let message = format!("{user} {action} {title} after {freer} has freed it");
            let mut finding = Finding::new(Kind::UseAfterFree, message);
            finding.sides.extend(free.map(|it| it.side("frees it")));
            finding.sides.push(side);
            self.memories
                .describe(&mut finding, area, &area.keys(address, len), u64::MAX);
            finding.help = Some(match is_hip(call) && call.contains("Free") {
                true => "free the memory once".into(),
                false => "free the memory after its last use".into(),
            });
            finding
        });
    }

    /// Notes that an allocation is gone, so that its addresses may come to mean something else.
    pub fn released(&mut self, memory: u64) {
        self.pools.remove(memory);
        let area = self.memories.release(memory);
        if let Some(area) = area.filter(|it| it.key == it.address) {
            self.shadow.forget(area.all_keys());
        }
    }
}

/// Reports a call that is given an object after its release.
pub(super) fn report_released(noun: &str, findings: &mut Findings) {
    let call = Call::current().unwrap_or("the program");
    findings.report(Kind::UseAfterFree, (call, noun), 1, || {
        let message = format!("{call} is given a {noun} that has been released");
        let (mut finding, mut side) = (
            Finding::new(Kind::UseAfterFree, message),
            Side::new("is given"),
        );
        side.call = Some(call.into());
        finding.sides.push(side);
        finding.help = Some(
            "release it once, after its last use: being a kernel's argument does not retain it"
                .into(),
        );
        finding
    });
}
