//! Operations as agents see them: plain data that keeps nothing alive.

use super::ArgumentValue;
use crate::MemoryKind;
use crate::backend::{Arg, LaunchOp, Op, Place, Storage};

/// The kind of a command, as agents see it: a launch, a copy, a fill or another.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "a variant's sentence covers its fields")]
pub enum Work {
    /// It launches the kernel of this number and name. `size` and `group` count the work-items of
    /// the grid and of a work-group.
    #[non_exhaustive]
    Launch {
        kernel: u64,
        name: String,
        size: [usize; 3],
        group: [usize; 3],
    },
    /// It copies this many bytes.
    #[non_exhaustive]
    Copy {
        bytes: usize,
        from: Endpoint,
        to: Endpoint,
    },
    /// It fills this many bytes.
    #[non_exhaustive]
    Fill { bytes: usize },
    /// It calls a host function.
    HostFn,
    /// It maps memory.
    Map,
    /// It ends a map.
    Unmap,
    /// It only orders.
    Marker,
    /// Something else, which its description names.
    Other,
}

/// The source or the destination of a copy: the host or a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Endpoint {
    /// The host's memory: pageable, pinned or registered.
    Host,
    /// A device's memory, or managed memory.
    Device,
}

impl Work {
    pub(super) fn of(op: &Op) -> Self {
        match op {
            Op::Launch(launch) => Self::Launch {
                kernel: launch.kernel.id(),
                name: launch.kernel.name().to_owned(),
                size: launch.size,
                group: launch.group,
            },
            Op::Copy(copy) => Self::Copy {
                bytes: copy.extent.iter().product(),
                from: Endpoint::of(&copy.src),
                to: Endpoint::of(&copy.dst),
            },
            Op::Fill(fill) => Self::Fill {
                bytes: fill.extent.iter().product(),
            },
            Op::HostFn => Self::HostFn,
            Op::Map(_) => Self::Map,
            Op::Unmap(_) => Self::Unmap,
            Op::Marker => Self::Marker,
            _ => Self::Other,
        }
    }
}

impl Endpoint {
    fn of(place: &Place) -> Self {
        match &place.storage {
            Storage::Allocation(allocation) => match allocation.kind() {
                MemoryKind::Pinned | MemoryKind::Registered => Self::Host,
                _ => Self::Device,
            },
            Storage::Host(_) => Self::Host,
        }
    }
}

impl ArgumentValue {
    pub(super) fn of(launch: &LaunchOp, arg: &Arg) -> Self {
        match arg {
            Arg::Memory { region, .. } => Self::Memory {
                memory: region.allocation.id(),
                offset: region.offset,
            },
            Arg::Null => Self::Address(0),
            Arg::Address(address) => Self::Address(*address),
            Arg::Local(size) => Self::Local(*size),
            Arg::Value(range) => Self::Bytes(launch.values()[range.clone()].to_vec()),
            Arg::Queue(_) | Arg::Sampler(_) => Self::Object,
        }
    }
}
