//! How a launch reaches each of its memory arguments.
//!
//! A slice is an SVM pointer where its block has one, and otherwise a sub-buffer. But sub-buffers
//! must be aligned and must not overlap, so other slices get SVM: device memory moves there, and
//! host memory is copied to a shadow and back. NVIDIA's driver does accept such sub-buffers, and
//! then crashes or loses their writes.

use std::ffi::c_void;

use ironwave_core::Result;
use ironwave_core::backend::{Arg, LaunchOp, Region};

use super::copy::{Base, Side, copy};
use super::launch::{argument_error, unfit_slice};
use super::steps::Steps;
use crate::device::{Driver, Svm};
use crate::memory::{Block, ClMemory};

/// One memory argument.
pub(super) struct Reach<'a> {
    /// Its position among all arguments.
    pub index: usize,
    pub region: &'a Region,
    pub block: &'a Block,
    /// The SVM pointer to pass, in place of a buffer.
    pub pointer: Option<*mut c_void>,
    is_shadow: bool,
    writes: bool,
}

/// The memory arguments but images: their positions, and whether the kernel may write each.
fn regions(op: &LaunchOp) -> impl Iterator<Item = (usize, &Region, bool)> {
    let args = op.args().iter().enumerate();
    let args = args.filter(|(index, _)| op.images().iter().all(|it| it.0 != *index));
    args.filter_map(|(index, arg)| match arg {
        Arg::Memory { region, writes } => Some((index, region, *writes)),
        _ => None,
    })
}

/// Whether any argument starts past the start of its allocation.
#[inline]
pub(super) fn has_offsets(op: &LaunchOp) -> bool {
    let is_slice = |arg: &Arg| matches!(arg, Arg::Memory { region, .. } if region.offset != 0);
    op.args().iter().any(is_slice) && regions(op).any(|(_, region, _)| region.offset != 0)
}

/// The first of the launch's slices of the allocation of `region` that cannot be a sub-buffer.
fn unfit<'a>(op: &'a LaunchOp, region: &Region, alignment: usize) -> Option<(usize, &'a Region)> {
    let siblings = || regions(op).filter(|(_, it, _)| it.allocation == region.allocation);
    let mut views = siblings().filter(|(_, it, _)| it.offset != 0);
    let found = views.find(|&(index, view, _)| {
        let (start, end) = (view.offset, view.offset + view.len);
        !start.is_multiple_of(alignment)
            || siblings().any(|(other, it, _)| {
                other != index && it.offset < end && start < it.offset + it.len
            })
    });
    found.map(|(index, view, _)| (index, view))
}

/// Finds a way to each memory argument, before any step of the launch is enqueued.
pub(super) fn plan<'a>(
    steps: &Steps<'_>,
    op: &'a LaunchOp,
    mut take: impl FnMut(Reach<'a>),
) -> Result<()> {
    let context = steps.context();
    for (index, region, writes) in regions(op) {
        let unfit = unfit(op, region, steps.device().alignment);
        let needs_svm = unfit.is_some() && context.svm != Svm::None;
        // Other drivers take such a sub-buffer correctly, or refuse it themselves.
        if let Some((index, view)) =
            unfit.filter(|_| !needs_svm && context.driver == Driver::Nvidia)
        {
            return Err(argument_error(op, index, unfit_slice(steps, view)));
        }
        let memory = ClMemory::of(&region.allocation)?;
        let (block, is_shadow) = match memory {
            ClMemory::Device(block) | ClMemory::Shared(block) => (block, false),
            ClMemory::Bus(bus) => (&bus.block, false),
            ClMemory::Host(host) => match host.block().filter(|_| !needs_svm) {
                Some(block) => (block, false),
                None => (host.shadow()?, true),
            },
        };
        if needs_svm && !matches!(memory, ClMemory::Bus(_)) {
            // SAFETY: only on NVIDIA do these blocks lack SVM, and there a launch with offsets is
            // submitted with traffic stopped. No step has named a buffer yet.
            unsafe { block.move_to_svm() }?;
        }
        let takes_pointer = context.passes_pointers() || region.offset != 0;
        take(Reach {
            index,
            region,
            block,
            pointer: block.pointer(region.offset).filter(|_| takes_pointer),
            is_shadow,
            writes,
        });
    }
    Ok(())
}

#[derive(Clone, Copy)]
pub(super) enum Direction {
    In,
    Out,
}

/// Copies the arguments that have shadows into them, or what the kernel wrote back out.
///
/// # Safety
/// The arguments must stay valid until the steps have finished.
pub(super) unsafe fn stage(
    steps: &mut Steps<'_>,
    arguments: &[Reach<'_>],
    direction: Direction,
) -> Result<()> {
    for argument in arguments.iter().filter(|it| it.is_shadow) {
        let home = Side::of_region(argument.region)?;
        let base = Base::Buffer(argument.block.buffer());
        let (src, dst) = match direction {
            Direction::In => (home, Side { base, ..home }),
            Direction::Out if argument.writes => (Side { base, ..home }, home),
            Direction::Out => continue,
        };
        // SAFETY: the caller's promise, and a shadow is as large as its allocation.
        unsafe { copy(steps, src, dst, [argument.region.len, 1, 1]) }?;
    }
    Ok(())
}
