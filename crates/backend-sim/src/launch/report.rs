//! The errors of a running kernel. None holds an address of the host's, so each can be a snapshot.

use std::time::Duration;

use ironwave_amdgpu_isa::{InstructionError, Space};
use ironwave_core::{Error, FaultKind};

use super::Dispatch;
use super::group::Group;
use super::hostcall::Denial;
use super::spin::Watch;
use crate::config::LARGEST_STACK;
use crate::program::demangle;
use ironwave_amdgpu_memory::{AddressSpace, LAUNCH_ZONE};
use ironwave_observe::Mode;
use ironwave_observe::Refusal;
use ironwave_observe::WaveId;
use ironwave_observe::absent_feature;
use ironwave_observe::launch::KERNARG;
use ironwave_observe::launch::NULL_PAGES;
use ironwave_observe::launch::SEGMENT;
use ironwave_observe::waiting::NO_OTHER;

pub(super) fn fault(
    dispatch: &Dispatch,
    space: &AddressSpace,
    group: &Group,
    wave: usize,
    pc: u64,
    refusal: Option<Refusal>,
) -> Error {
    let at = instruction_at(dispatch, pc);
    let Some(refusal) = refusal else {
        let who = first_item(dispatch, group, wave);
        let detail = format!("{who} made an access that memory cannot serve, {at}");
        return error(dispatch, FaultKind::Memory, detail);
    };
    let who = item(dispatch, group, wave, refusal.lane);
    if let Some(feature) = absent_feature(refusal.address) {
        let kernel = &dispatch.entry.name;
        return Error::Unsupported(format!(
            "{who} of kernel `{kernel}` uses {feature}, which the simulator does not have"
        ));
    }
    let detail = format!("{who} {}, {at}", describe_access(dispatch, space, &refusal));
    error(dispatch, FaultKind::Memory, detail)
}

/// The warning about an access that strays and goes on.
pub(super) fn overrun(
    dispatch: &Dispatch,
    space: &AddressSpace,
    wave: WaveId,
    (pc, stray): (u64, Refusal),
) -> String {
    let index = dispatch.entry.item_index(wave.index, stray.lane);
    let (who, name) = (
        dispatch.grid.name_item(wave.group, index),
        &dispatch.entry.name,
    );
    let kernel = demangle(name).unwrap_or_else(|| name.clone());
    let (what, at) = (
        describe_access(dispatch, space, &stray),
        instruction_at(dispatch, pc),
    );
    format!(
        "kernel `{kernel}` goes out of bounds: {who} {what}, {at}; it goes on, as on hardware, \
         and `ironwave check` lists each such access"
    )
}

/// What a stray lane does, and where.
pub(super) fn describe_access(
    dispatch: &Dispatch,
    space: &AddressSpace,
    refusal: &Refusal,
) -> String {
    let Refusal { address, width, .. } = *refusal;
    let verb = Mode::of(refusal.kind).verb();
    let place = match refusal.space {
        Space::Global => global_place(dispatch, space, address, width.into()),
        Space::Local => format!(
            "at offset {} of local memory, which has {}",
            address as i32,
            bytes(dispatch.local_size as u64)
        ),
        Space::Private => private_place(dispatch, address),
    };
    format!("{verb} {} {place}", bytes(width.into()))
}

pub(super) fn trap(
    dispatch: &Dispatch,
    group: &Group,
    wave: usize,
    pc: u64,
    complaint: Option<String>,
) -> Error {
    let (who, at) = (
        first_item(dispatch, group, wave),
        instruction_at(dispatch, pc),
    );
    let detail = match complaint {
        // The lanes that complained need not be active any longer.
        Some(text) => format!("{} aborts: {text}", dispatch.grid.name_group(group.id)),
        None => format!("{who} aborts {at}"),
    };
    error(dispatch, FaultKind::Trap, detail)
}

pub(super) fn dropped_atomic(dispatch: &Dispatch) -> String {
    let name = &dispatch.entry.name;
    format!(
        "kernel `{}` uses a hardware floating-point atomic on fine-grained memory, where a {} \
         ignores it; use `safeAtomicAdd`, or memory that is coarse-grained",
        demangle(name).unwrap_or_else(|| name.clone()),
        dispatch.entry.model.processor
    )
}

/// A hostcall that has no answer.
pub(super) fn denied(
    dispatch: &Dispatch,
    group: &Group,
    wave: usize,
    (lane, denial): (u32, Denial),
) -> Error {
    let index = dispatch.entry.item_index(wave, lane);
    let (who, kernel) = (
        dispatch.grid.name_item(group.id, index),
        &dispatch.entry.name,
    );
    let detail = match denial {
        Denial::Service(service) => {
            return Error::Unsupported(format!(
                "{who} of kernel `{kernel}` uses hostcall service {service}; the simulator has only printf and device memory"
            ));
        }
        Denial::NotAllocated => format!("{who} frees memory that `malloc` did not give, or twice"),
        Denial::Corrupt => format!("{who} makes a hostcall, and its buffer has been overwritten"),
    };
    error(dispatch, FaultKind::Memory, detail)
}

pub(super) fn not_cooperative(dispatch: &Dispatch, group: &Group, wave: usize, pc: u64) -> Error {
    let (who, at) = (
        first_item(dispatch, group, wave),
        instruction_at(dispatch, pc),
    );
    let detail = format!("{who} synchronises the grid {at}, which needs a cooperative launch");
    error(dispatch, FaultKind::Endless, detail)
}

/// Groups at the grid barrier, when all the others have ended.
pub(super) fn deserted(dispatch: &Dispatch, arrived: usize) -> Error {
    let groups = dispatch.groups();
    let detail = format!(
        "{arrived} of its {groups} work-groups synchronise the grid, and the others have ended"
    );
    error(dispatch, FaultKind::Endless, detail)
}

pub(super) fn instruction(
    dispatch: &Dispatch,
    group: &Group,
    wave: usize,
    cause: &InstructionError,
) -> Error {
    let who = first_item(dispatch, group, wave);
    let detail = match dispatch.entry.location(cause.pc()) {
        Some(location) => format!("{who} at {location}: {cause}"),
        None => format!("{who}: {cause}"),
    };
    error(dispatch, FaultKind::Instruction, detail)
}

/// A group that spins and reads nothing that others can write.
pub(super) fn closed_loop(dispatch: &Dispatch, group: &Group) -> Error {
    let detail = format!(
        "{} repeats a loop that nothing can end",
        running(dispatch, group)
    );
    error(dispatch, FaultKind::Endless, detail)
}

pub(super) fn over_limit(dispatch: &Dispatch, group: &Group, limit: u64) -> Error {
    let detail = format!(
        "{} is still running after its work-group has taken {limit} steps; if the kernel needs \
         more, raise the limit with the simulator's `Config::with_step_limit`",
        running(dispatch, group)
    );
    error(dispatch, FaultKind::Endless, detail)
}

/// A kernel that spins on memory which nobody wrote in time. `capacity` is the number of resident
/// groups, if others are waiting for their room.
pub(super) fn abandoned(
    dispatch: &Dispatch,
    space: &AddressSpace,
    parked: Option<&(Box<Group>, Watch)>,
    waited: Option<Duration>,
    capacity: Option<usize>,
) -> Error {
    let mut detail = String::new();
    if let Some((group, watch)) = parked {
        // Host addresses have no stable order, so the place is chosen by its text.
        let places = watch
            .addresses()
            .map(|at| global_place(dispatch, space, at, 1));
        let place = places.min().unwrap_or_default();
        detail = format!("{} spins on the value {place}; ", running(dispatch, group));
    }
    detail += &match waited {
        Some(waited) => format!("{NO_OTHER}, and the host did not act within {waited:?}"),
        None => format!("{NO_OTHER}, and no thread of the host is left to act"),
    };
    if let Some(groups) = capacity {
        detail += &format!(
            "; the device holds {groups} of these work-groups at once, and the rest cannot start \
             until one ends"
        );
    } else if waited.is_some() {
        detail += "; if it needs longer, use the simulator's `Config::with_host_timeout`";
    }
    error(dispatch, FaultKind::Endless, detail)
}

/// Why a C program waits, once one of its work-groups has passed the step limit of Rust programs.
pub(super) fn long_run(dispatch: &Dispatch, group: &Group) -> String {
    let name = &dispatch.entry.name;
    format!(
        "{} of kernel `{}` has run more than a billion steps, and may never end",
        dispatch.grid.name_group(group.id),
        demangle(name).unwrap_or_else(|| name.clone())
    )
}

fn error(dispatch: &Dispatch, kind: FaultKind, detail: String) -> Error {
    let kernel = dispatch.entry.name.clone();
    Error::Kernel {
        kernel,
        kind,
        detail,
    }
}

fn bytes(count: u64) -> String {
    format!("{count} byte{}", if count == 1 { "" } else { "s" })
}

/// A scalar access comes as lane 0, which need not be one of those that ask for it.
pub(super) fn active_lane(group: &Group, wave: usize, lane: u32) -> u32 {
    let lanes = group.slots[wave].wave.exec();
    if lanes != 0 && lanes >> lane & 1 == 0 {
        lanes.trailing_zeros()
    } else {
        lane
    }
}

fn item(dispatch: &Dispatch, group: &Group, wave: usize, lane: u32) -> String {
    let lane = active_lane(group, wave, lane);
    let index = dispatch.entry.item_index(wave, lane);
    dispatch.grid.name_item(group.id, index)
}

fn first_item(dispatch: &Dispatch, group: &Group, wave: usize) -> String {
    item(dispatch, group, wave, 0)
}

/// One work-item of a group that has not ended, and where it is.
fn running(dispatch: &Dispatch, group: &Group) -> String {
    let wave = (group.ready.trailing_zeros() % 32) as usize;
    let who = first_item(dispatch, group, wave);
    match dispatch.entry.location(group.slots[wave].wave.pc()) {
        Some(location) => format!("{who}, at {location},"),
        None => who,
    }
}

fn instruction_at(dispatch: &Dispatch, pc: u64) -> String {
    let location = dispatch.entry.location(pc).unwrap_or_default();
    match dispatch
        .entry
        .module
        .at(pc)
        .code
        .disassemble_for(pc, dispatch.entry.wave_size)
    {
        Ok(instruction) => format!("with `{}` at {location}", instruction.text),
        Err(_) => format!("at {location}"),
    }
}

fn private_place(dispatch: &Dispatch, address: u64) -> String {
    let (offset, size) = (address as i32, bytes(dispatch.private_size));
    let place = format!("at offset {offset} of its private memory, which has {size}");
    match dispatch.entry.has_dynamic_stack() && offset > 0 {
        true if dispatch.private_size >= LARGEST_STACK.into() => place + " (a stack overflow?)",
        true => place + " (a stack overflow? the simulator's `Config::with_stack_size` gives more)",
        false => place,
    }
}

fn global_place(dispatch: &Dispatch, space: &AddressSpace, address: u64, width: u64) -> String {
    if address < NULL_PAGES {
        return format!("at offset {address} from a null pointer");
    }
    if LAUNCH_ZONE.contains(&address) {
        let offset = address.wrapping_sub(SEGMENT + KERNARG as u64) as i64;
        let size = bytes(dispatch.entry.kernel().kernarg_size.into());
        return format!("at offset {offset} of its arguments, which are read-only and have {size}");
    }
    let Some(near) = space.nearest(address) else {
        return "at an address near no allocation (a wild pointer, or host memory that is not \
                registered)"
            .into();
    };
    let offset = address.wrapping_sub(near.range.start) as i64;
    let argument = dispatch.buffer_in(near.label);
    let argument = argument.map(|it| format!(" ({})", dispatch.argument(it.index)));
    let inside = offset >= 0 && address.saturating_add(width) <= near.range.end;
    let state = match near.context {
        None => "was freed".into(),
        Some(crate::reserved::NO_ACCESS) => "is mapped with no access (see hipMemSetAccess)".into(),
        Some(context) if context != dispatch.entry.context => "belongs to another context".into(),
        _ if inside && !near.writable => "cannot be written".into(),
        _ => format!("has {}", bytes(near.range.end - near.range.start)),
    };
    let (label, argument) = (near.label, argument.unwrap_or_default());
    format!("at offset {offset} of {label}{argument}, which {state}")
}
