//! Finds lanes that skip a barrier which the rest of their wave reaches.
//!
//! The hardware counts waves, so it lets that pass. Lanes that have left the kernel for good are no bug.

use ironwave_amdgpu_isa::{Access, AccessKind, Space, Wave};
use ironwave_observe::{Mode, WaveId};
use ironwave_report::{Finding, Kind, Severity};
use smallvec::SmallVec;

use super::CheckContext;
use super::run::LaunchChecks;
use crate::side::LaunchSide;

/// How many barriers of a loop are remembered.
const REMEMBERED: usize = 16;

/// The barriers that a wave has been at.
#[derive(Default)]
pub(super) struct Skips {
    /// The lanes that skipped the last one.
    pub lanes: u64,
    pc: u64,
    /// Some recent barriers, and the lanes that skipped each the last time.
    recent: SmallVec<[(u64, u64); 4]>,
}

/// Lanes that have left a loop with a barrier before the others.
#[derive(Clone, Copy)]
pub(super) struct Departure {
    wave: usize,
    lanes: u64,
    pc: u64,
    /// When the barrier opened.
    time: u32,
    /// Others have left in a later round.
    is_repeated: bool,
    /// Those that stayed have read local memory since.
    pub is_followed: bool,
}

impl LaunchChecks {
    /// A wave of the running work-group stands at a barrier that opens at `time`.
    pub(super) fn check_skips(
        &mut self,
        cx: &mut CheckContext<'_>,
        id: WaveId,
        wave: &Wave,
        time: u32,
    ) {
        let (pc, lanes) = (wave.pc().wrapping_sub(4), wave.inactive());
        let group = &mut self.tables.groups[self.place];
        let skips = &mut group.waves[id.index].skips;
        let (last, before) = (skips.pc, skips.lanes);
        (skips.pc, skips.lanes) = (pc, lanes);
        // A barrier in a function may stand for several in the source.
        match skips.recent.iter_mut().find(|it| it.0 == pc) {
            Some((_, earlier)) => {
                let lanes = lanes & !before & !std::mem::replace(earlier, lanes);
                if lanes != 0 {
                    let first = group.departure.get_or_insert(Departure {
                        wave: id.index,
                        lanes,
                        pc,
                        time,
                        is_repeated: false,
                        is_followed: false,
                    });
                    first.is_repeated |= first.time != time;
                }
            }
            None if self.facts.body.contains(&pc) => {
                if skips.recent.len() == REMEMBERED {
                    skips.recent.remove(0);
                }
                skips.recent.push((pc, lanes));
            }
            None => {}
        }
        if before & !lanes != 0 {
            let next = ("waits at a later barrier", pc);
            self.report_skip(cx, (id, before & !lanes), last, Some(next), None);
        }
    }

    /// A wave with lanes that have skipped its last barrier makes an access.
    #[cold]
    pub(super) fn check_after_skip(
        &mut self,
        cx: &mut CheckContext<'_>,
        wave: WaveId,
        access: &Access<'_>,
    ) {
        let skips = &self.tables.groups[self.place].waves[wave.index].skips;
        let (lanes, barrier) = (skips.lanes & access.lanes, skips.pc);
        let depends = access.space == Space::Local && access.kind != AccessKind::Store;
        // Compilers may put the code of an early return after all the rest.
        let has_joined = lanes != access.lanes;
        if lanes != 0 && access.kind != AccessKind::ScalarLoad && (depends || has_joined) {
            let doubt = (!depends).then_some("they were not seen to depend on the barrier");
            let next = (Mode::of(access.kind).verb(), access.pc);
            self.report_skip(cx, (wave, lanes), barrier, Some(next), doubt);
            if depends {
                self.tables.groups[self.place].waves[wave.index].skips.lanes = 0;
            }
        }
    }

    /// The running work-group has ended.
    pub(super) fn check_departure(&mut self, cx: &mut CheckContext<'_>, group: [usize; 3]) {
        if let Some(it) = self.tables.groups[self.place].departure.take() {
            let doubt = match it {
                _ if !it.is_followed => Some("the others read no local memory afterwards"),
                _ if it.is_repeated => {
                    Some("lanes leave in several rounds, which is harmless in a tree's reduction")
                }
                _ => None,
            };
            let lanes = (
                WaveId {
                    group,
                    index: it.wave,
                },
                it.lanes,
            );
            self.report_skip(cx, lanes, it.pc, None, doubt);
        }
    }

    #[cold]
    fn report_skip(
        &mut self,
        cx: &mut CheckContext<'_>,
        (wave, lanes): (WaveId, u64),
        barrier: u64,
        next: Option<(&str, u64)>,
        doubt: Option<&str>,
    ) {
        let (dispatch, origin) = (cx.dispatch, cx.origin);
        let kernel = &dispatch.entry.name;
        let site = (
            kernel,
            self.facts.site(&dispatch.entry, barrier).line,
            doubt,
        );
        let hits = lanes.count_ones().into();
        cx.findings.report(Kind::BarrierDivergence, site, hits, || {
            let what = match next {
                Some(_) => "skip a barrier that the rest of their wave reaches, and go on",
                None => "leave a loop with a barrier before the rest of their wave",
            };
            let message = format!("some work-items of kernel `{kernel}` {what}");
            let mut finding = Finding::new(Kind::BarrierDivergence, message);
            let who = (wave, lanes.trailing_zeros());
            let sides = [("skips the barrier", barrier)].into_iter().chain(next);
            (finding.sides).extend(sides.map(|(action, pc)| dispatch.side(origin, action, pc, who)));
            let help = "move the barrier out of the condition, or give the loop the same rounds in every work-item";
            finding.help = Some(help.into());
            if let Some(note) = doubt {
                finding.severity = Severity::Warning;
                finding.notes.push(note.into());
            }
            finding
        });
    }
}
