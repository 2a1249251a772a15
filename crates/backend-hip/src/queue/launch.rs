//! Packs a kernel's arguments on the stack, and launches it.

use std::ffi::c_void;
use std::ptr::{null_mut, without_provenance_mut};

use ironwave_core::backend::{Arg, LaunchOp};
use ironwave_core::{Error, MemoryKind, Result, bytemuck};
use smallvec::{SmallVec, smallvec};

use super::Lane;
use crate::memory::HipMemory;
use crate::program::HipKernel;
use crate::sys::table::*;
use crate::sys::{Refusal, call, cuda};

/// Whether the last work-group of some dimension is smaller than the others.
pub(super) fn has_partial_groups(op: &LaunchOp) -> bool {
    op.kernel.info().partial_groups
        && (0..3).any(|axis| !op.size[axis].is_multiple_of(op.group[axis]))
}

impl Lane {
    /// # Safety
    /// As for [`Lane::run`].
    pub(super) unsafe fn launch(&self, op: &LaunchOp) -> Result<()> {
        let (gpu, stream) = (&*self.stream.gpu, self.stream.raw());
        let kernel = HipKernel::of(&op.kernel)?;
        let (api, entry) = (&*gpu.api, &kernel.entries[self.device]);
        if op.multi_grid.is_some() {
            let reason = "a cooperative launch on several devices, on the HIP backend";
            return Err(Error::Unsupported(reason.into()));
        }
        if !self.context.strangers.is_empty() {
            self.check_reach(op)?;
        }
        let groups: [usize; 3] = std::array::from_fn(|axis| match op.group[axis] {
            1 => op.size[axis],
            group => op.size[axis].div_ceil(group),
        });
        if (0..3).any(|axis| groups[axis] > gpu.max_groups[axis]) {
            let most = gpu.max_groups;
            let reason = format!("it has {groups:?} work-groups, and the device takes {most:?}");
            return Err(impossible(op, reason));
        }

        let mut len = entry.layout.len;
        let mut words: SmallVec<[u64; 64]> = smallvec![0; len.div_ceil(8)];
        let segment: &mut [u8] = bytemuck::cast_slice_mut(&mut words);
        let unfit = || impossible(op, "its arguments do not fit their metadata".into());
        let packed = op.pack(segment);
        (packed.and_then(|()| entry.layout.write_grid(op, segment))).ok_or_else(unfit)?;
        let start: *mut c_void = segment.as_mut_ptr().cast();
        let mut list = [
            without_provenance_mut(HIP_LAUNCH_PARAM_BUFFER_POINTER),
            start,
            without_provenance_mut(HIP_LAUNCH_PARAM_BUFFER_SIZE),
            (&raw mut len).cast(),
            without_provenance_mut(match api.cuda {
                Some(_) => cuda::LAUNCH_PARAM_END,
                None => HIP_LAUNCH_PARAM_END,
            }),
        ];
        let extra = match entry.layout.len {
            0 => null_mut(),
            _ => list.as_mut_ptr(),
        };

        let (function, local) = (
            entry.function.0,
            op.local_memory() - kernel.info.local_memory,
        );
        let ([x, y, z], [w, h, d]) = (groups.map(|n| n as u32), op.group.map(|n| n as u32));
        let (none, no_event) = (null_mut(), null_mut());
        // SAFETY: the caller's promise. The runtime copies the arguments during the call.
        let launched = unsafe {
            if op.cooperative {
                if has_partial_groups(op) {
                    let reason = "the work-group of a cooperative grid must divide it";
                    return Err(impossible(op, reason.into()));
                }
                let offsets = entry.layout.offsets.iter();
                let mut each: SmallVec<[_; 32]> = offsets.map(|&at| start.byte_add(at)).collect();
                let (local, each) = (local as u32, each.as_mut_ptr());
                call!(
                    api,
                    hipModuleLaunchCooperativeKernel?(
                        function, x, y, z, w, h, d, local, stream, each
                    )
                )
            } else if has_partial_groups(op) {
                let [x, y, z] = op.size.map(|n| n as u32);
                call!(
                    api,
                    hipExtModuleLaunchKernel?(
                        function, x, y, z, w, h, d, local, stream, none, extra, no_event, no_event,
                        0
                    )
                )
            } else {
                let local = local as u32;
                call!(
                    api,
                    hipModuleLaunchKernel(function, x, y, z, w, h, d, local, stream, none, extra)
                )
            }
        };
        launched.map_err(|refusal| refused(op, refusal))
    }

    /// Refuses an argument in the memory of a device that this one has no path to.
    fn check_reach(&self, op: &LaunchOp) -> Result<()> {
        for (index, arg) in op.args().iter().enumerate() {
            if let Arg::Memory { region, .. } = arg
                && region.allocation.kind() == MemoryKind::Device
                && let home = HipMemory::of(&region.allocation)?.device
                && self.context.strangers.contains(&(self.device, home))
            {
                return Err(Error::Argument {
                    kernel: op.kernel.name().into(),
                    index,
                    name: op.kernel.info().params[index].label(index),
                    reason: format!(
                        "it is on device {home}, which device {} cannot reach: copy it over",
                        self.device
                    ),
                });
            }
        }
        Ok(())
    }
}

#[cold]
fn impossible(op: &LaunchOp, reason: String) -> Error {
    let kernel = op.kernel.name().to_owned();
    Error::Launch { kernel, reason }
}

#[cold]
fn refused(op: &LaunchOp, refusal: Refusal) -> Error {
    let cause = if refusal.code == hipErrorCooperativeLaunchTooLarge {
        "the device cannot hold all its work-groups at once"
    } else if refusal.code == hipErrorLaunchOutOfResources {
        "it needs more registers or local memory than there are"
    } else {
        "the runtime refuses it"
    };
    let (size, group) = (&op.size[..op.dimensions], &op.group[..op.dimensions]);
    let error = Error::from(refusal);
    let reason = format!("{cause}, for a grid of {size:?} in groups of {group:?}: {error}");
    impossible(op, reason)
}
