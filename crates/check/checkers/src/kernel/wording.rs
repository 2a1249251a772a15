//! The texts of findings about races.

use std::ops::Range;

use ironwave_amdgpu_isa::{Space, WaveSize};
use ironwave_report::{Bytes, Finding, Kind, Severity};

use super::fences::Missing;
use super::lanes::Clash;
use super::shadow::Record;
use super::verdict::{Cause, Doubt, Race};
use crate::Origin;
use crate::side::LaunchSide;
use ironwave_amdgpu_memory::AddressSpace;
use ironwave_observe::LaunchInfo;
use ironwave_observe::Mode;
use ironwave_observe::WaveId;
use ironwave_observe::unflatten;
use ironwave_programs::signature::demangle;

/// The symbol and the addresses of the variable of the kernel's program that holds `address`.
pub(super) fn variable(dispatch: &LaunchInfo, address: u64) -> Option<(&str, Range<u64>)> {
    let entry = &dispatch.entry;
    let offset = address.wrapping_sub(entry.base);
    let mut variables = entry.object.variables().iter();
    let variable = variables.find(|it| offset.wrapping_sub(it.offset) < it.size)?;
    let start = entry.base + variable.offset;
    Some((&variable.name, start..start + variable.size))
}

/// Some bytes of a memory, and what a sentence calls that memory.
pub(super) fn memory(
    dispatch: &LaunchInfo,
    addresses: &AddressSpace,
    space: Space,
    span: Range<u64>,
) -> Option<(Bytes, String)> {
    let len = (span.end.wrapping_sub(span.start)) as i64;
    let bytes =
        |name: &str, size: u64, start: i64| Bytes::new(name, Some(size), start..start + len);
    let own = |name: &str, size| Some((bytes(name, size, (span.start as i32).into()), name.into()));
    let near = match space {
        Space::Local => return own("local memory", dispatch.local_size as u64),
        Space::Private => return own("private memory", dispatch.private_size),
        Space::Global => addresses.nearest(span.start)?,
    };
    let (mut name, mut range) = (near.label.to_string(), near.range);
    if let Some((symbol, addresses)) = variable(dispatch, span.start) {
        let plain = demangle(symbol).unwrap_or_else(|| symbol.into());
        (name, range) = (format!("the variable `{plain}`"), addresses);
    }
    let start = span.start.wrapping_sub(range.start) as i64;
    let bytes = bytes(&name, range.end - range.start, start);
    if let Some(given) = dispatch.buffer_in(near.label) {
        name += &format!(" ({})", dispatch.argument(given.index));
    }
    Some((bytes, name))
}

/// What two parties, such as `waves`, do to `memory` with nothing between them.
pub(super) fn unordered(kernel: &str, parties: &str, modes: [Mode; 2], memory: &str) -> String {
    let accesses = match (modes[0].min(modes[1]), modes[0].max(modes[1])) {
        (Mode::Read, Mode::Write) => "read and write",
        (Mode::Read, _) => "read and atomically update",
        (Mode::Update, Mode::Update) => "atomically update",
        (Mode::Update, _) => "write and atomically update",
        (Mode::Write, _) => "write",
    };
    format!(
        "two {parties} of kernel `{kernel}` {accesses} the same bytes of {memory} in no set order"
    )
}

pub(super) fn help(modes: [Mode; 2], in_group: bool) -> &'static str {
    match in_group {
        true if modes == [Mode::Write; 2] => {
            "give each work-item its own bytes, or put a barrier between the writes"
        }
        true => "put a barrier between the two accesses",
        false if modes.contains(&Mode::Update) && modes.contains(&Mode::Write) => {
            "the store can overwrite other work-groups' updates: make it in a separate command"
        }
        false => {
            "a barrier does not order work-groups: use atomics, another buffer or two launches"
        }
    }
}

pub(super) fn race(
    dispatch: &LaunchInfo,
    origin: &Origin,
    addresses: &AddressSpace,
    race: &Race,
) -> Finding {
    let conflict = &race.conflict;
    let (records, byte) = (
        [conflict.earlier, conflict.later],
        conflict.bytes.trailing_zeros(),
    );
    let common = |record: Record| u32::from(record.lanes.width) - record.lanes.at(byte).1;
    let len = (conflict.bytes >> byte).trailing_ones();
    let len = records.map(common).into_iter().fold(len, u32::min);
    let span = conflict.address()..conflict.address() + u64::from(len);
    let (bytes, name) = memory(dispatch, addresses, race.space, span).unzip();
    let in_group = records[0].point().group == records[1].point().group;
    let parties = if in_group { "waves" } else { "work-groups" };
    let (modes, name) = (records.map(|it| it.mode), name.unwrap_or("memory".into()));
    let message = unordered(&dispatch.entry.name, parties, modes, &name);
    let mut finding = Finding::new(race.kind(), message);
    finding.sides.extend(records.map(|record| {
        let wave = WaveId {
            group: unflatten(record.point().group as usize, dispatch.grid.groups()),
            index: record.point().wave as usize,
        };
        let lane = record.lanes.at(byte).0;
        dispatch.side(
            origin,
            record.mode.verb(),
            dispatch.entry.pc_of_site(record.site),
            (wave, lane),
        )
    }));
    (finding.bytes, finding.help) = (bytes, Some(help(modes, in_group).into()));
    if let Some(cause) = race.cause {
        let (note, help) = explain(cause, in_group);
        finding.notes.extend(note.map(String::from));
        finding.help = Some(help);
    }
    let [one, other] = records.map(|it| it.point().wave);
    if in_group
        && dispatch.entry.wave_size == WaveSize::Wave32
        && one ^ other == 1
        && race.cause.is_none()
    {
        let note = "its waves have 32 lanes; in waves of 64 these work-items would run in lockstep";
        finding.notes.push(note.into());
    }
    if conflict.shift != 0 {
        let note = "the memory is mapped, so the two may reach these bytes at different addresses";
        finding.notes.push(note.into());
    }
    doubted(finding, race.doubt)
}

fn doubted(mut finding: Finding, doubt: Option<Doubt>) -> Finding {
    if let Some(doubt) = doubt {
        finding.severity = Severity::Warning;
        finding.notes.push(reason(doubt).into());
    }
    finding
}

/// A note on why the order that the program seems to mean does not hold, and the fix.
fn explain(cause: Cause, in_group: bool) -> (Option<&'static str>, String) {
    let (scope, hip, opencl) = match in_group {
        true => (
            "work-group",
            "__threadfence_block()",
            "memory_scope_work_group",
        ),
        false => ("device", "__threadfence()", "memory_scope_device"),
    };
    let fence = |what: &str| {
        format!(
            "put {what}, with the {scope}'s scope: `{hip}`, or `atomic_work_item_fence` with `{opencl}`"
        )
    };
    match cause {
        Cause::Scope => {
            let help = "a plain store, or an atomic of a work-group's scope, need not reach other \
                        work-groups: use atomics of the device's scope";
            (None, help.into())
        }
        Cause::Fence(Missing::Release) => (
            Some(
                "a flag or an atomic hands over between them, but it can overtake the first access",
            ),
            fence("a release fence between the first access and the hand-off"),
        ),
        Cause::Fence(Missing::Acquire) => (
            Some(
                "a flag or an atomic hands over between them, but the second access does not wait for it",
            ),
            fence("an acquire fence between the hand-off and the second access"),
        ),
        Cause::Fence(Missing::Both) => (
            Some(
                "a flag or an atomic hands over between them, but without fences that orders nothing else",
            ),
            fence("a release fence before the hand-off and an acquire fence after it"),
        ),
        Cause::Wait(wait) => (
            Some(
                "a barrier lies between them, but the first access is not complete when its wave reaches it",
            ),
            format!(
                "put `{wait}` before the barrier, or use a barrier that has a fence for this memory"
            ),
        ),
        Cause::EarlySignal => (
            Some(
                "another wave of the first work-group has handed over with an atomic, and did not wait for this one",
            ),
            "put a barrier between the first access and the atomic that hands over".into(),
        ),
    }
}

pub(super) fn reason(doubt: Doubt) -> &'static str {
    match doubt {
        Doubt::SameValue => {
            "the writers stored the same value, so this run did not depend on their order"
        }
        Doubt::Atomic => {
            "this is correct if both accesses are atomic, which the instructions do not show"
        }
        Doubt::Pretest => "this is harmless if the load only decides whether to try the atomic",
        Doubt::Unread => "nothing else read the bytes before they were overwritten or lost",
        Doubt::Redundant => "this is harmless if the load only decides whether to make this store",
        Doubt::Rewritten => {
            "the store is a wide one, and writes back what was loaded from these bytes"
        }
        Doubt::Unused => "the compiler may have added the load, and its value may go unused",
        Doubt::Spare => {
            "Triton has several waves load a small tensor, and one store it; if the loaded value has \
             another use than that store, put `tl.debug_barrier()` between the two"
        }
    }
}

pub(super) fn clash(
    dispatch: &LaunchInfo,
    origin: &Origin,
    addresses: &AddressSpace,
    clash: Clash,
    doubt: Option<Doubt>,
) -> Finding {
    let ([low, high], lanes) = (clash.addresses, clash.pair.lanes);
    // Lanes that are far apart meet through two mappings.
    let (width, apart) = (u64::from(clash.width), high.wrapping_sub(low));
    let span = high..high.wrapping_add(if apart < width { width - apart } else { width });
    let (bytes, name) = memory(dispatch, addresses, clash.space, span).unzip();
    let (kernel, name) = (&dispatch.entry.name, name.unwrap_or("memory".into()));
    let message = format!(
        "two lanes of kernel `{kernel}` write different values to the same bytes of {name}"
    );
    let mut finding = Finding::new(Kind::KernelRace, message);
    let side = |lane| dispatch.side(origin, "writes", clash.pc, (clash.wave, lane));
    finding.sides.extend(lanes.map(side));
    finding.bytes = bytes;
    let help = "give each work-item its own bytes";
    finding.help = Some(match lanes[0].max(lanes[1]) >= 32 {
        true => format!("{help}; a wave has 64 lanes, so a ballot or a lane mask needs 64 bits"),
        false => format!("{help}, or let one of them write"),
    });
    doubted(finding, doubt)
}
