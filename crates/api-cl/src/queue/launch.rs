//! Enqueueing kernels.

use std::sync::Arc;

use ironwave_core::backend::observer::{Call, RuntimeEvent};
use ironwave_core::command::{Dims, Launch, Raw};
use ironwave_core::{self as core, Grid, KernelInfo};
use smallvec::SmallVec;

use super::issue::{Placed, call_name};
use super::{Queue, WaitList};
use crate::consts::*;
use crate::error::{bail, ensure};
use crate::kernel::{Bound, Bounds};
use crate::{Device, Event, Kernel, Mem, Result};

/// The work-items of a launch. All its lists have one to three sizes, and equally many.
#[derive(Clone, Copy, Debug)]
pub struct NdRange<'a> {
    global: &'a [usize],
    local: Option<&'a [usize]>,
    offset: Option<&'a [usize]>,
}

impl<'a> NdRange<'a> {
    /// `global` work-items, in work-groups that the runtime chooses.
    pub fn new(global: &'a [usize]) -> Self {
        let (local, offset) = (None, None);
        Self {
            global,
            local,
            offset,
        }
    }

    /// Sets the work-group.
    #[must_use]
    pub fn with_local(self, local: impl Into<Option<&'a [usize]>>) -> Self {
        let local = local.into();
        Self { local, ..self }
    }

    /// Sets the global id of the first work-item.
    #[must_use]
    pub fn with_offset(self, offset: impl Into<Option<&'a [usize]>>) -> Self {
        let offset = offset.into();
        Self { offset, ..self }
    }

    /// The grid, once each fault has been given its own code.
    fn check(self, kernel: &KernelInfo, device: &Device) -> Result<Grid> {
        let Self {
            global,
            local,
            offset,
        } = self;
        let facts = device.facts();
        let mut grid = Grid::new(dims(global, global.len())?);
        if let Some(offset) = offset {
            grid = grid.with_offset(dims(offset, global.len())?);
            let fits = (offset.iter().zip(global)).all(|(at, len)| at.checked_add(*len).is_some());
            ensure!(
                fits,
                CL_INVALID_GLOBAL_OFFSET,
                "{global:?} from {offset:?} on exceeds a size_t"
            );
        }
        let fits = (global.iter().zip(facts.max_grid_dims)).all(|(&len, most)| len as u64 <= most);
        ensure!(
            fits,
            CL_INVALID_GLOBAL_WORK_SIZE,
            "{global:?} exceeds the device's {:?}",
            facts.max_grid_dims
        );

        let total = (global.iter()).try_fold(1, |total: usize, &len| total.checked_mul(len));
        ensure!(
            total.is_some() || global.contains(&0),
            CL_INVALID_GLOBAL_WORK_SIZE,
            "{global:?} are more work-items than a size_t counts"
        );

        let mut group = kernel.required_group.unwrap_or([1; 3]);
        if let Some(local) = local {
            grid = grid.with_group(dims(local, global.len())?);
            group = std::array::from_fn(|axis| local.get(axis).copied().unwrap_or(1));
        }
        let (name, most) = (&kernel.name, kernel.max_group_size);
        let items = group
            .iter()
            .fold(1, |items: usize, &len| items.saturating_mul(len));
        if let Some(required) = kernel.required_group {
            let fits = required == group && group[global.len()..].iter().all(|&len| len == 1);
            ensure!(
                fits,
                CL_INVALID_WORK_GROUP_SIZE,
                "kernel `{name}` requires work-groups of {required:?}"
            );
        }
        let fits = (group.iter().zip(facts.max_group_dims)).all(|(&len, most)| len <= most);
        ensure!(
            fits,
            CL_INVALID_WORK_ITEM_SIZE,
            "the work-group {group:?} exceeds the device's {:?}",
            facts.max_group_dims
        );
        ensure!(
            (1..=most).contains(&items),
            CL_INVALID_WORK_GROUP_SIZE,
            "the work-group has {items} work-items, and kernel `{name}` takes 1 to {most}"
        );
        ensure!(
            kernel.partial_groups
                || global
                    .iter()
                    .zip(group)
                    .all(|(len, by)| len.is_multiple_of(by)),
            CL_INVALID_WORK_GROUP_SIZE,
            "the work-group {group:?} does not divide {global:?}, as kernel `{name}` needs"
        );
        Ok(grid)
    }
}

fn dims(sizes: &[usize], count: usize) -> Result<Dims> {
    Ok(match (sizes, count) {
        (&[x], 1) => x.into(),
        (&[x, y], 2) => [x, y].into(),
        (&[x, y, z], 3) => [x, y, z].into(),
        _ => bail!(
            CL_INVALID_WORK_DIMENSION,
            "{sizes:?} are not the 1 to 3 dimensions of the range"
        ),
    })
}

impl Queue {
    /// `clEnqueueNDRangeKernel`, with the arguments that the kernel has now.
    ///
    /// # Errors
    /// - `CL_INVALID_PROGRAM_EXECUTABLE` if the kernel is not built for the queue's device.
    /// - `CL_INVALID_KERNEL_ARGS` if an argument is unset or does not suit its parameter, and
    ///   `CL_INVALID_MEM_OBJECT` or `CL_INVALID_DEVICE_QUEUE` if one has been dropped.
    /// - `CL_INVALID_WORK_DIMENSION`, `CL_INVALID_GLOBAL_OFFSET`, `CL_INVALID_GLOBAL_WORK_SIZE`,
    ///   `CL_INVALID_WORK_GROUP_SIZE` or `CL_INVALID_WORK_ITEM_SIZE` for that part of `range`.
    /// - `CL_OUT_OF_RESOURCES` if it needs more local memory than the device has.
    ///
    /// # Safety
    /// As for [`Launch::new`]: the kernel must keep to the memory that it is given.
    pub unsafe fn enqueue_nd_range(
        self: &Arc<Self>,
        kernel: &Kernel,
        range: NdRange<'_>,
        wait: WaitList<'_>,
    ) -> Result<Arc<Event>> {
        let kind = CL_COMMAND_NDRANGE_KERNEL;
        // SAFETY: the caller's promise.
        Ok(unsafe { self.launch(kind, kernel, range, wait) }?.into_event(self, kind))
    }

    /// The same with no event, which saves an allocation.
    ///
    /// # Safety
    /// As for [`Queue::enqueue_nd_range`].
    #[doc(hidden)]
    pub unsafe fn enqueue_nd_range_without_event(
        self: &Arc<Self>,
        kernel: &Kernel,
        range: NdRange<'_>,
        wait: WaitList<'_>,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.launch(CL_COMMAND_NDRANGE_KERNEL, kernel, range, wait) }.map(drop)
    }

    /// `clEnqueueTask`.
    ///
    /// # Errors
    /// As for [`Queue::enqueue_nd_range`].
    ///
    /// # Safety
    /// As for [`Queue::enqueue_nd_range`].
    pub unsafe fn enqueue_task(
        self: &Arc<Self>,
        kernel: &Kernel,
        wait: WaitList<'_>,
    ) -> Result<Arc<Event>> {
        let range = NdRange::new(&[1]).with_local(&[1][..]);
        // SAFETY: the caller's promise.
        let placed = unsafe { self.launch(CL_COMMAND_TASK, kernel, range, wait) }?;
        Ok(placed.into_event(self, CL_COMMAND_TASK))
    }

    /// # Safety
    /// As for [`Queue::enqueue_nd_range`].
    unsafe fn launch(
        self: &Arc<Self>,
        kind: u32,
        kernel: &Kernel,
        range: NdRange<'_>,
        wait: WaitList<'_>,
    ) -> Result<Placed> {
        let _call = Call::enter(call_name(kind));
        let mut bound = Bounds::new();
        let mut check = || {
            self.context
                .check_same(kernel.program().context(), "the kernel")?;
            let Some(native) = kernel.on(&self.device) else {
                bail!(
                    CL_INVALID_PROGRAM_EXECUTABLE,
                    "the program is not built for the queue's device"
                );
            };
            let grid = range.check(native.info(), &self.device)?;
            kernel.bind(&mut bound).map(|()| (native, grid))
        };
        // Core tells the checks of its own refusals.
        let (native, grid) = check().inspect_err(|error: &crate::Error| {
            let (kernel, reason) = (&*kernel.signature().name, &*error.to_string());
            self.context.runtime().emit(|| match error.code() {
                CL_INVALID_MEM_OBJECT => RuntimeEvent::StaleObject("memory object"),
                _ => RuntimeEvent::RefusedLaunch { kernel, reason },
            });
        })?;
        kernel.note_launch();
        let (mut args, mut mems) = (
            SmallVec::<[Raw<'_>; 16]>::new(),
            SmallVec::<[&Mem; 16]>::new(),
        );
        for arg in &bound {
            args.push(arg.raw());
            if let Bound::Mem(mem) = arg {
                mems.push(mem);
            }
        }
        self.place(kind, wait, &mems, |set, after| {
            // SAFETY: the caller's promise.
            let launch = unsafe { Launch::new(native, grid, &args[..]) };
            set.enqueue_after(after, launch).inspect_err(|error| {
                // Its code alone would not say which resource is short.
                if matches!(error, core::Error::Launch { .. }) {
                    self.context.report(error);
                }
            })
        })
    }
}
