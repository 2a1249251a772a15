//! Finds waves of one work-group that meet at different barriers.

use ironwave_amdgpu_isa::Wave;
use ironwave_report::{Finding, Kind, Severity};

use super::CheckContext;
use super::code::Facts;
use super::group::Group;
use crate::side::LaunchSide;
use ironwave_observe::WaveId;

/// The first of the two scalar registers in which a function gets its return address.
const RETURN_ADDRESS: u8 = 30;

/// Where a wave waits, as far as that is known.
#[derive(Clone, Copy)]
struct Stand {
    wave: usize,
    lane: u32,
    /// The barrier; the call of its function; and the call in the kernel that led there.
    places: [Option<u64>; 3],
}

pub(super) fn check<'a>(
    cx: &mut CheckContext<'_>,
    facts: &mut Facts,
    (id, group): ([usize; 3], &Group),
    waiting: impl Iterator<Item = (usize, &'a Wave)>,
) {
    let mut first = None;
    for (index, wave) in waiting {
        let pc = wave.pc().wrapping_sub(4);
        let mut stand = Stand {
            wave: index,
            lane: wave.exec().trailing_zeros() % 64,
            places: [Some(pc), None, None],
        };
        if !facts.body.contains(&pc) {
            let [low, high] = [0, 1].map(|n| u64::from(wave.sgpr(RETURN_ADDRESS + n)));
            let entry = &cx.dispatch.entry;
            let function = |pc: u64| {
                let module = entry.module.at(pc);
                Some(
                    module.base
                        + module
                            .object
                            .function_at(pc.wrapping_sub(module.base))?
                            .offset,
                )
            };
            // A function that has made a call of its own holds that one's return address.
            let call = facts.call_before(high << 32 | low);
            stand.places[1] = call.filter(|call| function(*call) != function(pc));
            stand.places[2] = facts.call_after(group.waves[index].last_pc);
        }
        let first: Stand = *first.get_or_insert(stand);
        let mut pairs = first.places.into_iter().zip(stand.places);
        if pairs.any(|(one, other)| one.zip(other).is_some_and(|(one, other)| one != other)) {
            return report(cx, facts, id, [first, stand]);
        }
    }
}

#[cold]
fn report(cx: &mut CheckContext<'_>, facts: &mut Facts, group: [usize; 3], stands: [Stand; 2]) {
    let (dispatch, origin) = (cx.dispatch, cx.origin);
    let entry = &dispatch.entry;
    // The outermost place is the one in the program's own source.
    let pcs = stands.map(|stand| {
        let own = stand
            .places
            .into_iter()
            .flatten()
            .find(|pc| facts.body.contains(pc));
        own.or(stand.places[1])
            .or(stand.places[0])
            .unwrap_or_default()
    });
    let lines = pcs.map(|pc| facts.site(entry, pc).line);
    let site = (&entry.name, lines[0].min(lines[1]), lines[0].max(lines[1]));
    cx.findings.report(Kind::BarrierDivergence, site, 1, || {
        let (group_name, kernel) = (dispatch.grid.name_group(group), &entry.name);
        let message =
            format!("the waves of {group_name} of kernel `{kernel}` meet at different barriers");
        let mut finding = Finding::new(Kind::BarrierDivergence, message);
        for (stand, pc) in stands.into_iter().zip(pcs) {
            let who = (
                WaveId {
                    group,
                    index: stand.wave,
                },
                stand.lane,
            );
            finding
                .sides
                .push(dispatch.side(origin, "waits at a barrier", pc, who));
        }
        let help = "make every work-item of a work-group reach the same barriers, equally often";
        finding.help = Some(help.into());
        let [one, other] = pcs.map(|pc| entry.object.source_places(pc.wrapping_sub(entry.base)));
        let is_merged = one.iter().chain(&other).any(|place| place.line == 0);
        if pcs[0] != pcs[1] && !one.is_empty() && (one == other || is_merged) {
            finding.severity = Severity::Warning;
            let note = "the two may be the compiler's copies of one barrier in the source";
            finding.notes.push(note.into());
        }
        finding
    });
}
