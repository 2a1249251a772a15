//! Accesses outside their memory: those that fail the launch, and those that the device lets pass.

use std::ops::Range;

use ironwave_amdgpu_isa::{Access, AccessKind, Space, Underrun};
use ironwave_report::{Bytes, Finding, Kind, Severity};

use super::code::{Facts, Fate};
use super::regions::Region;
use super::{CheckContext, wording};
use crate::side::LaunchSide;
use ironwave_amdgpu_memory::LAUNCH_ZONE;
use ironwave_observe::Mode;
use ironwave_observe::WaveId;
use ironwave_observe::launch::NULL_PAGES;
use ironwave_observe::launch::is_masked;
use ironwave_observe::mask::bits;
use ironwave_observe::{Refusal, Stray};

/// Reports an access outside all memory.
pub(crate) fn refused(cx: &mut CheckContext<'_>, stray: &Stray<'_>) {
    let (dispatch, origin, addresses) = (cx.dispatch, cx.origin, cx.space);
    let Refusal {
        address,
        space,
        width,
        ..
    } = stray.refusal;
    let is_nowhere = address < NULL_PAGES || LAUNCH_ZONE.contains(&address);
    // The lane's bytes, unless they lie near no memory.
    let span = (space != Space::Global || !is_nowhere)
        .then(|| address..address.wrapping_add(width.into()));
    let global = span
        .clone()
        .filter(|_| space == Space::Global && stray.is_fatal);
    let near = global.and_then(|span| addresses.nearest(span.start));
    let is_freed = near.is_some_and(|near| near.context.is_none());
    let kind = match is_freed {
        true => Kind::UseAfterFree,
        false => Kind::OutOfBounds,
    };
    let (kernel, offset) = (
        &dispatch.entry.name,
        stray.pc.wrapping_sub(dispatch.entry.base),
    );
    cx.findings.report(
        kind,
        (kernel, offset),
        stray.refusal.strays.max(1).into(),
        || {
            let mut finding = Finding::new(
                kind,
                format!("kernel `{kernel}` {}", (stray.describe)(addresses)),
            );
            let (verb, who) = (
                Mode::of(stray.refusal.kind).verb(),
                (stray.wave, stray.refusal.lane),
            );
            finding
                .sides
                .push(dispatch.side(origin, verb, stray.pc, who));
            let memory = |span| wording::memory(dispatch, addresses, space, span);
            finding.bytes = span.and_then(memory).map(|(bytes, _)| bytes);
            (finding.notes).extend(stray.is_fatal.then(|| "the launch failed here".into()));
            finding.help = Some(match (is_freed, &finding.bytes) {
                (true, _) => "free the memory only after its last use".into(),
                (_, Some(bytes)) => crate::help::local_size(dispatch, bytes).unwrap_or(HELP.into()),
                (_, None) => "check where the pointer comes from".into(),
            });
            finding
        },
    );
}

const HELP: &str = "guard the access by the memory's size, or pad the memory to what is accessed";

/// The lanes that stray, and the dwords of their values that do.
struct Strays {
    lanes: u64,
    dwords: u16,
    is_widened: bool,
}

/// `allowed` is in ascending order.
fn strays(access: &Access<'_>, lanes: u64, allowed: &[Range<u64>]) -> Strays {
    let mut strays = Strays {
        lanes: 0,
        dwords: 0,
        is_widened: false,
    };
    let next = |start: u64| allowed.get(allowed.partition_point(|it| it.end <= start));
    let holds = |start, end| next(start).is_some_and(|it| it.start <= start && end <= it.end);
    if holds(access.start, access.end) {
        return strays;
    }
    for lane in bits(lanes) {
        for dword in 0..access.width.div_ceil(4) {
            let start = access.address(lane).saturating_add(u64::from(4 * dword));
            let end = start.saturating_add(access.width.min(4).into());
            // A scalar load cannot be narrower than a dword.
            let is_inside = match access.kind {
                AccessKind::ScalarLoad => next(start).is_some_and(|it| it.start < end),
                _ => holds(start, end),
            };
            strays.lanes |= u64::from(!is_inside) << lane;
            strays.dwords |= u16::from(!is_inside) << dword;
        }
    }
    strays
}

/// Checks an access that leaves local memory, and gives the lanes that do.
#[cold]
pub(super) fn local(
    cx: &mut CheckContext<'_>,
    facts: &mut Facts,
    wave: WaveId,
    access: &Access<'_>,
) -> u64 {
    let allowed = 0..cx.local.len() as u64;
    let masked = bits(access.lanes).filter(|lane| is_masked(access.address(*lane)));
    let masked = masked.fold(0, |all, lane| all | 1 << lane);
    if masked == access.lanes {
        facts.masked.insert(access.pc, ());
    }
    let mut outside = 0;
    for lanes in [access.lanes & !masked, masked] {
        let strays = strays(access, lanes, std::slice::from_ref(&allowed));
        report(cx, facts, (wave, access), &strays, None);
        outside |= strays.lanes;
    }
    outside
}

/// Checks `lanes`, which start in `region`, against the parts of it that the kernel was given. It
/// says whether it has dealt with a widened atomic, which needs no other report.
#[cold]
pub(super) fn global(
    cx: &mut CheckContext<'_>,
    facts: &mut Facts,
    wave: WaveId,
    (access, lanes): (&Access<'_>, u64),
    region: &Region,
) -> bool {
    let next = region.range.end..region.range.end + 1;
    let (allowed, slices) = match (&region.slices[..], access.kind) {
        ([], AccessKind::ScalarLoad) if cx.mapping_of(&next).is_some() => {
            return false;
        }
        ([], AccessKind::ScalarLoad) => (std::slice::from_ref(&region.range), None),
        ([], _) if lanes == access.lanes && is_widened(facts, access, lanes, region) => {
            (std::slice::from_ref(&region.range), None)
        }
        // Any other access that leaves its allocation is reported as its bytes move.
        ([], _) => return false,
        (slices, _) => (slices, Some(region)),
    };
    let mut strays = strays(access, lanes, allowed);
    strays.is_widened = strays.lanes != 0 && is_widened(facts, access, strays.lanes, region);
    report(cx, facts, (wave, access), &strays, slices);
    strays.is_widened && lanes == access.lanes
}

/// Whether `lanes` may be those of an atomic on 8 or 16 bits that are in bounds. The compiler makes
/// that an atomic on the dword around them, which leaves the rest as it is.
fn is_widened(facts: &mut Facts, access: &Access<'_>, lanes: u64, region: &Region) -> bool {
    let allowed = match &region.slices[..] {
        [] => std::slice::from_ref(&region.range),
        slices => slices,
    };
    let is_partly_inside = |start: u64| {
        let next = allowed.get(allowed.partition_point(|it| it.end <= start));
        start.is_multiple_of(4) && next.is_some_and(|it| it.start < start + 4)
    };
    let mut is_of_atomic = || match access.kind {
        AccessKind::Load => facts.role(access.pc).seeds,
        kind => matches!(kind, AccessKind::Atomic(_)),
    };
    access.width == 4
        && bits(lanes).all(|it| is_partly_inside(access.address(it)))
        && is_of_atomic()
}

/// Reports lanes whose negative offsets a buffer instruction takes for huge ones.
#[cold]
pub(super) fn underrun(cx: &mut CheckContext<'_>, facts: &mut Facts, wave: WaveId, it: Underrun) {
    let (dispatch, origin, addresses) = (cx.dispatch, cx.origin, cx.space);
    let (kernel, verb) = (&dispatch.entry.name, Mode::of(it.kind).verb());
    let key = (kernel, facts.site(&dispatch.entry, it.pc).line, "underrun");
    cx.findings.report(Kind::OutOfBounds, key, it.lanes.count_ones().into(), || {
        let span = it.base..it.base + u64::from(it.width);
        let (mut bytes, name) = wording::memory(dispatch, addresses, Space::Global, span).unzip();
        let (name, offset) = (name.unwrap_or("memory".into()), i64::from(it.offset));
        if let Some(bytes) = &mut bytes {
            bytes.range = bytes.range.start + offset..bytes.range.end + offset;
        }
        let message = format!("kernel `{kernel}` {verb} at offset {offset} from its pointer into {name}");
        let mut finding = Finding::new(Kind::OutOfBounds, message);
        let who = (wave, it.lanes.trailing_zeros());
        finding.sides.push(dispatch.side(origin, verb, it.pc, who));
        let note = "a buffer instruction has no negative offsets, so a load gives zero and a store is lost";
        finding.notes.push(note.into());
        let help = "mask the work-items whose index is below zero";
        (finding.bytes, finding.help) = (bytes, Some(help.into()));
        finding
    });
}

/// Reports `lanes`, which write to the constant data in `region`.
#[cold]
pub(super) fn constant(
    cx: &mut CheckContext<'_>,
    facts: &mut Facts,
    wave: WaveId,
    (access, lanes): (&Access<'_>, u64),
    region: &Region,
) {
    let (dispatch, origin, addresses) = (cx.dispatch, cx.origin, cx.space);
    let entry = &dispatch.entry;
    // Programs fill a constant by giving its address to a kernel that does not read it.
    let words = dispatch.arguments().as_chunks().0.iter();
    let pointers = words.map(|word| u64::from_le_bytes(*word));
    let pointers = pointers.filter(|pointer| region.range.contains(pointer));
    let mut given: Vec<_> = pointers
        .filter_map(|it| Some(wording::variable(dispatch, it)?.1))
        .collect();
    given.sort_by_key(|it| it.start);
    let others = strays(access, lanes, &given).lanes;
    let is_given = others == 0;
    let lanes = if is_given { lanes } else { others };
    let key = (
        &entry.name,
        facts.site(entry, access.pc).line,
        "constant",
        is_given,
    );
    cx.findings
        .report(Kind::OutOfBounds, key, lanes.count_ones().into(), || {
            let (lane, verb) = (lanes.trailing_zeros(), Mode::of(access.kind).verb());
            let span = access.address(lane)..access.address(lane) + u64::from(access.width);
            let variable = wording::variable(dispatch, span.start);
            let (bytes, name) = wording::memory(dispatch, addresses, access.space, span).unzip();
            let tail = if variable.is_some() {
                ", which is constant"
            } else {
                ""
            };
            let name = name.unwrap_or("constant data".into());
            let message = format!("kernel `{}` {verb} {name}{tail}", entry.name);
            let mut finding = Finding::new(Kind::OutOfBounds, message);
            (finding.sides).push(dispatch.side(origin, verb, access.pc, (wave, lane)));
            let help = "set a constant from the host, or make it a variable";
            (finding.bytes, finding.help) = (bytes, Some(help.into()));
            if is_given {
                finding.severity = Severity::Warning;
                let note =
                    "the kernel was given its address, and only later launches see the change";
                finding.notes.push(note.into());
            }
            finding
        });
}

fn report(
    cx: &mut CheckContext<'_>,
    facts: &mut Facts,
    (wave, access): (WaveId, &Access<'_>),
    strays: &Strays,
    sliced: Option<&Region>,
) {
    if strays.lanes == 0 {
        return;
    }
    let (dispatch, origin, addresses) = (cx.dispatch, cx.origin, cx.space);
    let site = facts.site(&dispatch.entry, access.pc);
    let (lane, is_local) = (strays.lanes.trailing_zeros(), access.space == Space::Local);
    let doubt = match (site.fate(strays.dwords, access.width), access.kind) {
        (Fate::Dead, _) | (Fate::Selected | Fate::Carried, AccessKind::ScalarLoad) => return,
        _ if strays.is_widened => {
            Some("this is harmless if the compiler has widened an atomic on 8 or 16 bits")
        }
        _ if is_local && is_masked(access.address(lane)) => {
            Some("Tensile's kernels use this address to turn off a lane's access")
        }
        (fate, _) => (fate == Fate::Selected || is_local && site.is_guarded)
            .then_some("the value is used only under a condition, which may discard it"),
    };
    let (kernel, hits) = (&dispatch.entry.name, strays.lanes.count_ones().into());
    let key = (
        kernel,
        site.line,
        access.space,
        sliced.map(|it| it.argument),
        doubt,
    );
    cx.findings.report(Kind::OutOfBounds, key, hits, || {
        let (start, verb) = (access.address(lane), Mode::of(access.kind).verb());
        let span = start..start + u64::from(access.width);
        let memory = wording::memory(dispatch, addresses, access.space, span);
        let (bytes, name) = memory.unwrap_or((Bytes::new("memory", None, 0..0), "memory".into()));
        let bounds = match sliced {
            Some(region) => {
                let offset = |address: u64| address - region.range.start;
                // A strided view has a slice for each row.
                let after = region.slices.partition_point(|it| it.end <= start);
                let (shown, tail) = match region.slices.len() {
                    ..=4 => (&region.slices[..], String::new()),
                    all => {
                        let near = &region.slices[after.clamp(1, all - 1) - 1..][..2];
                        (near, format!(", and {} more ranges", all - 2))
                    }
                };
                let slices = shown.iter();
                let slices = slices.map(|it| format!("{}..{}", offset(it.start), offset(it.end)));
                format!(
                    "of which it was given bytes {}{tail}",
                    Vec::from_iter(slices).join(" and ")
                )
            }
            None => format!("which has {} bytes", bytes.size.unwrap_or(0)),
        };
        let (width, offset) = (access.width, bytes.range.start);
        let plural = if width == 1 { "" } else { "s" };
        let message = format!(
            "kernel `{kernel}` {verb} {width} byte{plural} at offset {offset} of {name}, {bounds}"
        );
        let mut finding = Finding::new(Kind::OutOfBounds, message);
        finding
            .sides
            .push(dispatch.side(origin, verb, access.pc, (wave, lane)));
        let help = crate::help::local_size(dispatch, &bytes).unwrap_or(HELP.into());
        (finding.bytes, finding.help) = (Some(bytes), Some(help));
        if let Some(note) = doubt {
            finding.severity = Severity::Warning;
            finding.notes.push(note.into());
        }
        finding
    });
}
