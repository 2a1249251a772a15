//! The bytes that an operation uses, and how.

use std::ops::Range;

use crate::backend::{Allocation, Arg, LaunchOp, Op, Place, Region, Storage};

/// In ascending order of what a later command must wait for.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Access {
    /// A wait for a value. A later write must not wait for it: it may be the awaited one.
    Poll,
    Read,
    Write,
}

/// Visits each allocation that `op` names, and says whether `op` may write it.
pub(crate) fn allocations(op: &Op, mut visit: impl FnMut(&Allocation, bool)) {
    let is_bus = matches!(op, Op::Bus(..));
    accesses(op, |allocation, _, access| {
        visit(allocation, is_bus || access == Access::Write)
    });
}

/// Visits each range of bytes that `op` uses, and says whether `op` may write it.
pub(crate) fn ranges(op: &Op, mut visit: impl FnMut(&Allocation, Range<usize>, bool)) {
    accesses(op, |allocation, range, access| {
        visit(allocation, range, access == Access::Write)
    });
}

/// The buffers that a kernel is given.
#[inline]
pub(super) fn arguments(launch: &LaunchOp) -> impl Iterator<Item = (&Region, Access)> {
    launch.args().iter().filter_map(|arg| match arg {
        Arg::Memory { region, writes } if *writes => Some((region, Access::Write)),
        Arg::Memory { region, .. } => Some((region, Access::Read)),
        _ => None,
    })
}

pub(super) fn accesses(op: &Op, mut visit: impl FnMut(&Allocation, Range<usize>, Access)) {
    let mut place = |place: &Place, extent: [usize; 3], access: Access| {
        if let Storage::Allocation(allocation) = &place.storage {
            visit(allocation, place.span(extent), access);
        }
    };
    match op {
        Op::Marker | Op::HostFn => {}
        Op::Copy(copy) => {
            place(&copy.src, copy.extent, Access::Read);
            place(&copy.dst, copy.extent, Access::Write);
        }
        Op::Fill(fill) => place(&fill.dst, fill.extent, Access::Write),
        Op::Launch(launch) => {
            for (region, access) in arguments(launch) {
                visit(&region.allocation, region.range(), access);
            }
        }
        Op::Native(op) => {
            for (region, writes) in op.regions() {
                let access = if *writes { Access::Write } else { Access::Read };
                visit(&region.allocation, region.range(), access);
            }
        }
        Op::WriteValue(op) => visit(&op.dst.allocation, op.dst.range(), Access::Write),
        Op::WaitValue(op) => visit(&op.src.allocation, op.src.range(), Access::Poll),
        // These touch none of the bytes, and are entered to keep the allocation alive.
        Op::Bus(allocation, _) => visit(allocation, 0..0, Access::Poll),
        // A driver may move the whole allocation to map a part of it.
        Op::Map(Region { allocation, .. }) | Op::Unmap(Region { allocation, .. }) => {
            visit(allocation, 0..allocation.size(), Access::Write);
        }
    }
}
