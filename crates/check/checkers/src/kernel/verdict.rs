//! Decides whether two unordered accesses are an error, may be correct, or are.

use ironwave_amdgpu_isa::{Access, Pattern, Space};
use ironwave_report::Kind;

use super::code::{Fate, Polling, Site, Update};
use super::fences::Missing;
use super::map::Map;
use super::run::LaunchChecks;
use super::shadow::{Conflict, Record, Touch};
use super::{CheckContext, wording};
use crate::findings::hash;
use ironwave_observe::Mode;
use ironwave_observe::mask::bits;

/// Why a race may be none.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Doubt {
    SameValue,
    /// The load, or the store, may be an atomic one.
    Atomic,
    /// The load seems to test whether an atomic is needed.
    Pretest,
    /// The source may not ask for the load.
    Unused,
    /// The stored values are overwritten before any use.
    Unread,
    /// The load only tests whether the store is needed.
    Redundant,
    /// The store writes back what it found in these bytes.
    Rewritten,
    /// The wave that loads may only have a spare copy of a small tensor.
    Spare,
}

/// Why two accesses have no order, where the program seems to mean one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Cause {
    /// An access has the scope of a work-group.
    Scope,
    Fence(Missing),
    /// The earlier was not complete at the barrier between them. This wait would cover it.
    Wait(&'static str),
    /// Another wave of the earlier one's work-group has handed over, with no barrier before that.
    EarlySignal,
}

enum Verdict {
    Correct,
    /// Both may be atomic, as far as the code shows, and nothing speaks against that.
    Undecided,
    Doubtful(Doubt),
    Race,
}

#[derive(Clone, Copy)]
pub(super) struct Race {
    pub conflict: Conflict,
    pub space: Space,
    pub doubt: Option<Doubt>,
    pub cause: Option<Cause>,
}

impl Race {
    pub fn kind(&self) -> Kind {
        match self.cause {
            Some(Cause::Wait(_)) => Kind::MissingWait,
            _ => Kind::KernelRace,
        }
    }
}

/// The warnings of a launch wait for its end, because the same lines may yet give an error.
#[derive(Default)]
pub(super) struct Verdicts {
    /// The place of each site's warning, or `None` if it has given an error.
    sites: Map<u64, Option<usize>>,
    warnings: Vec<(u64, Race, u64)>,
}

impl Verdicts {
    pub fn add(&mut self, cx: &mut CheckContext<'_>, site: u64, race: Race, hits: u64) {
        if race.doubt.is_none() {
            self.sites.insert(site, None);
            return report(cx, site, race, hits);
        }
        let place = self.sites.entry(site).or_insert_with(|| {
            self.warnings.push((site, race, 0));
            Some(self.warnings.len() - 1)
        });
        if let Some(place) = *place {
            self.warnings[place].2 += hits;
        }
    }

    pub fn flush(&mut self, cx: &mut CheckContext<'_>) {
        for (site, race, hits) in self.warnings.drain(..) {
            if self.sites[&site].is_some() {
                report(cx, site, race, hits);
            }
        }
    }
}

fn report(cx: &mut CheckContext<'_>, site: u64, race: Race, hits: u64) {
    let (dispatch, origin, space) = (cx.dispatch, cx.origin, cx.space);
    let site = (&dispatch.entry.name, site, race.doubt.is_some());
    let describe = || wording::race(dispatch, origin, space, &race);
    cx.findings.report(race.kind(), site, hits, describe);
}

impl LaunchChecks {
    /// Judges a conflict whose later side is `touch`, which has not happened yet.
    pub(super) fn judge(
        &mut self,
        cx: &mut CheckContext<'_>,
        touch: &mut Touch,
        access: &Access<'_>,
        conflict: Conflict,
        missing: Option<Missing>,
    ) {
        let entry = &cx.dispatch.entry;
        let Conflict { earlier, later, .. } = conflict;
        let pc = |record: &Record| entry.pc_of_site(record.site);
        let [first, second] = [earlier, later].map(|it| self.facts.site(entry, pc(&it)));
        let in_group = earlier.point().group == later.point().group;
        let verdict = match (earlier.mode, later.mode) {
            (Mode::Read, _) => self.of_read(
                (&conflict, access.space),
                (earlier, first, pc(&earlier)),
                (later, second, pc(&later)),
            ),
            (_, Mode::Read) => {
                if in_group && (second.is_atomic == Some(true) || second.polling != Polling::No) {
                    self.acquire_in_group(touch, Some(earlier.point()));
                }
                self.of_read(
                    (&conflict, access.space),
                    (later, second, pc(&later)),
                    (earlier, first, pc(&earlier)),
                )
            }
            (Mode::Write, Mode::Write) => self.of_writes(cx, access, &conflict, [first, second]),
            _ if [first, second].iter().any(|it| it.is_atomic == Some(true)) => {
                Verdict::Doubtful(Doubt::Atomic)
            }
            _ => Verdict::Race,
        };
        let is_narrow = !in_group && (first.is_narrow || second.is_narrow);
        let are_atomic = [first, second].iter().all(|it| it.is_atomic == Some(true));
        let are_updates = [earlier.mode, later.mode] == [Mode::Update; 2];
        let is_polled = later.mode == Mode::Read && access.can_poll;
        let is_scoped = is_narrow && (are_atomic || are_updates || is_polled);
        let doubt = match verdict {
            Verdict::Correct if is_narrow && are_atomic && earlier.mode == later.mode => None,
            Verdict::Doubtful(Doubt::Atomic) if is_narrow => None,
            Verdict::Correct => return,
            Verdict::Undecided if missing.is_none() => return,
            Verdict::Undecided => Some(Doubt::Atomic),
            Verdict::Doubtful(doubt) => Some(doubt),
            Verdict::Race => None,
        };
        // An unrolled loop has many instructions for one bug. Without lines, the memory tells bugs apart.
        let space = access.space;
        let site = match (first.line, second.line) {
            (Some(first), Some(second)) => first.wrapping_add(second) ^ space as u64,
            _ => {
                let argument = self.argument(cx, space, conflict.address());
                let (one, other) = (earlier.mode, later.mode);
                hash((space, argument, one.min(other), one.max(other)))
            }
        };
        let hits = conflict.bytes.count_ones() / u32::from(later.lanes.width);
        let (point, unawaited) = (earlier.point(), self.tables.groups[self.place].unawaited);
        let is_new = !self.verdicts.sites.contains_key(&site);
        let mut is_early = || {
            self.tables
                .edges
                .is_after_others(point, (touch.point, touch.barrier))
        };
        let cause = match missing {
            Some(missing) => Some(Cause::Fence(missing)),
            None if is_scoped => Some(Cause::Scope),
            None if in_group && point.time == unawaited => {
                Some(Cause::Wait(self.facts.pipeline.wait_for(pc(&earlier))))
            }
            None if !in_group && touch.has_acquired && is_new && is_early() => {
                Some(Cause::EarlySignal)
            }
            None => None,
        };
        let race = Race {
            conflict,
            space,
            doubt,
            cause,
        };
        let hits = hits.max(1).into();
        if !(self.spare.as_mut()).is_some_and(|spare| spare.defers(site, race, hits)) {
            self.verdicts.add(cx, site, race, hits);
        }
    }

    pub(super) fn argument(
        &mut self,
        cx: &mut CheckContext<'_>,
        space: Space,
        address: u64,
    ) -> Option<usize> {
        let address = (space == Space::Global).then_some(address)?;
        self.tables.regions.find(cx, address)?.argument
    }

    fn of_read(
        &mut self,
        (conflict, space): (&Conflict, Space),
        (read, load, pc): (Record, Site, u64),
        (other, rival, rival_pc): (Record, Site, u64),
    ) -> Verdict {
        let offsets = bits(conflict.bytes).map(|byte| read.lanes.at(byte).1);
        let value = offsets.fold(0u64, |all, offset| all | 1 << (offset % 64));
        // A scalar load cannot be narrower than a dword.
        let least = if load.is_scalar { 4 } else { 1 };
        let is_hit = |dword: &u32| (value >> (4 * dword) & 15).count_ones() >= least;
        let dwords = (0..16)
            .filter(is_hit)
            .fold(0, |all, dword| all | 1 << dword);
        let fate = load.fate(dwords, read.lanes.width.into());
        // An atomic load of a wider scope than the work-group would have bypassed the cache.
        let in_group = read.point().group == other.point().group;
        let is_plain = !in_group || load.is_scalar || load.is_atomic == Some(false);
        let polls = load.is_atomic == Some(true) || load.polling == Polling::Yes;
        if dwords == 0 || fate == Fate::Dead || in_group && polls || load.polls_with_fence {
            return Verdict::Correct;
        }
        if load.is_coherent && space == Space::Global {
            let is_cached = rival.is_narrow && !in_group;
            let is_plain = rival.is_volatile || rival.is_atomic == Some(false);
            if other.mode == Mode::Update {
                return Verdict::Correct;
            } else if !is_cached && (!is_plain || load.is_atomic == Some(true)) {
                return Verdict::Undecided;
            }
        }
        if other.mode == Mode::Update {
            let role = self.facts.role(pc);
            match rival.update {
                Some(Update::CompareSwap) if role.decides || role.seeds => return Verdict::Correct,
                Some(Update::Extreme | Update::Flag) if role.decides => {
                    return Verdict::Doubtful(Doubt::Pretest);
                }
                _ if !is_plain => return Verdict::Doubtful(Doubt::Atomic),
                _ => {}
            }
        }
        let is_wide_scalar = load.is_scalar && read.lanes.width > 4;
        if fate == Fate::Selected || fate == Fate::Carried && is_wide_scalar {
            Verdict::Doubtful(Doubt::Unused)
        } else if other.echoes {
            Verdict::Doubtful(Doubt::SameValue)
        } else if other.mode == Mode::Write && load.guards == Some(rival_pc) {
            Verdict::Doubtful(Doubt::Redundant)
        } else if other.mode == Mode::Write
            && self.is_rewritten(conflict, (read, &load), (other, rival_pc))
        {
            Verdict::Doubtful(Doubt::Rewritten)
        } else if !is_plain && (load.polling == Polling::Perhaps || rival.is_atomic == Some(true)) {
            Verdict::Doubtful(Doubt::Atomic)
        } else {
            Verdict::Race
        }
    }

    /// Whether all that a load uses of a wide store is what that store's wave has loaded from there.
    fn is_rewritten(
        &mut self,
        conflict: &Conflict,
        (read, load): (Record, &Site),
        (write, pc): (Record, u64),
    ) -> bool {
        let kept = self.facts.rewritten_dwords(pc);
        kept != 0
            && bits(conflict.bytes).all(|byte| {
                let [loaded, stored] = [read, write].map(|it| it.lanes.at(byte).1 / 4 % 16);
                kept >> stored & 1 == 1
                    || load.fate(1 << loaded, read.lanes.width.into()) != Fate::Used
            })
    }

    fn of_writes(
        &mut self,
        cx: &mut CheckContext<'_>,
        access: &Access<'_>,
        conflict: &Conflict,
        sites: [Site; 2],
    ) -> Verdict {
        // A byte keeps only its last write, so memory still holds what the earlier one stored.
        let is_same = bits(conflict.bytes).all(|byte| {
            let (lane, offset) = conflict.later.lanes.at(byte);
            let old = cx.peek(access.space, conflict.address_of(byte), 1);
            let new = access
                .written(lane, 0)
                .map(|new| new >> (8 * offset) & 0xff);
            old.map(u128::from) == new
        });
        let shadow = self.shadow(access.space);
        if is_same {
            shadow.mark_echo(conflict);
        }
        let atomics = sites.map(|site| site.is_atomic == Some(true));
        let is_word = access.pattern == Pattern::Uniform && access.width <= 8;
        let may_be_atomic = sites.iter().all(|site| site.is_atomic != Some(false));
        match (is_same, shadow.is_polled(conflict)) {
            _ if atomics == [true; 2] => Verdict::Correct,
            (true, true) => Verdict::Correct,
            (true, false) => Verdict::Doubtful(Doubt::SameValue),
            (false, true) => Verdict::Doubtful(Doubt::Atomic),
            _ if access.space == Space::Local && is_word && may_be_atomic => {
                Verdict::Doubtful(Doubt::Atomic)
            }
            (false, false) => Verdict::Race,
        }
    }
}
