//! Packs a kernel's arguments on the stack, and launches it.

use std::ffi::c_void;
use std::ptr::{null_mut, without_provenance_mut};

use ironwave_core::backend::{Arg, LaunchOp, Op};
use ironwave_core::{Error, MemoryKind, Result, bytemuck};
use smallvec::SmallVec;

use super::Lane;
use crate::memory::HipMemory;
use crate::program::{Entry, HipKernel};
use crate::sys::table::*;
use crate::sys::{Refusal, call, cuda};

/// The arguments of most kernels fit this many words, which are quick to clear.
const FEW_WORDS: usize = 16;

/// A launch in the runtime's terms.
struct Prepared {
    groups: [u32; 3],
    group: [u32; 3],
    local: u32,
    /// The packed arguments, and the list that gives them to the runtime.
    segment: *mut c_void,
    extra: *mut *mut c_void,
}

/// Whether the last work-group of some dimension is smaller than the others.
#[inline]
pub(super) fn has_partial_groups(op: &LaunchOp) -> bool {
    op.kernel.info().partial_groups
        && (0..3).any(|axis| !op.size[axis].is_multiple_of(op.group[axis]))
}

/// Whether a kernel that comes straight after `op` may start early.
pub(super) fn is_plain_kernel(op: &Op) -> bool {
    matches!(op, Op::Launch(launch) if !launch.cooperative)
}

impl Lane {
    /// # Safety
    /// As for [`Lane::run`].
    #[inline(always)]
    pub(super) unsafe fn launch(&self, op: &LaunchOp, follows_kernel: bool) -> Result<()> {
        let kernel = HipKernel::of(&op.kernel)?;
        // SAFETY: the caller's promise.
        unsafe {
            match &kernel.entries[self.device].layout.printf {
                None => self.launch_kernel(op, kernel, follows_kernel, 0),
                Some((_, formats)) => {
                    self.print(formats, |at| self.launch_kernel(op, kernel, false, at))
                }
            }
        }
    }

    /// `printf` is the address of the printf buffer, for a kernel that takes one of ours.
    #[inline(always)]
    unsafe fn launch_kernel(
        &self,
        op: &LaunchOp,
        kernel: &HipKernel,
        follows_kernel: bool,
        printf: u64,
    ) -> Result<()> {
        let (gpu, stream) = (&*self.stream.gpu, self.stream.raw());
        let (api, entry) = (&*gpu.api, &kernel.entries[self.device]);
        if op.multi_grid.is_some() || !self.context.strangers.is_empty() {
            self.check_reach(op)?;
        }
        let mut groups = [1; 3];
        for axis in (0..3).take(op.dimensions) {
            groups[axis] = op.size[axis].div_ceil(op.group[axis]);
            if groups[axis] > gpu.max_groups[axis] {
                return Err(too_many_groups(op, gpu.max_groups));
            }
        }

        let mut len = entry.layout.len;
        let (mut few, mut many) = ([0_u64; FEW_WORDS], SmallVec::<[u64; 512]>::new());
        let words = match len.div_ceil(8) {
            ..=FEW_WORDS => &mut few[..],
            count => {
                many.resize(count, 0);
                &mut many[..]
            }
        };
        let segment: &mut [u8] = bytemuck::cast_slice_mut(words);
        if op.pack(segment).is_none() || entry.layout.write_hidden(op, printf, segment).is_none() {
            return Err(impossible(op, "its arguments do not fit their metadata"));
        }
        let mut list = [
            without_provenance_mut(HIP_LAUNCH_PARAM_BUFFER_POINTER),
            segment.as_mut_ptr().cast(),
            without_provenance_mut(HIP_LAUNCH_PARAM_BUFFER_SIZE),
            (&raw mut len).cast(),
            without_provenance_mut(match api.cuda {
                Some(_) => cuda::LAUNCH_PARAM_END,
                None => HIP_LAUNCH_PARAM_END,
            }),
        ];
        let launch = Prepared {
            groups: groups.map(|n| n as u32),
            group: op.group.map(|n| n as u32),
            local: (op.local_memory() - kernel.info.local_memory) as u32,
            segment: list[1],
            extra: if entry.layout.len == 0 {
                null_mut()
            } else {
                list.as_mut_ptr()
            },
        };
        if op.cooperative || has_partial_groups(op) {
            // SAFETY: the caller's promise.
            return unsafe { self.launch_special(op, entry, launch) };
        }
        let Prepared {
            groups,
            group,
            local,
            extra,
            ..
        } = launch;
        let (function, none) = (entry.function.0, null_mut());
        let early = api.cuda.filter(|_| follows_kernel && entry.may_start_early);
        // SAFETY: the caller's promise. The runtime copies the arguments during the call.
        let launched = unsafe {
            if let Some(launch) = early.and_then(|cuda| cuda.cuLaunchKernelEx) {
                let config = cuda::LaunchConfig::early(groups, group, local, stream);
                api.check(
                    "cuLaunchKernelEx",
                    launch(&raw const config, function, none, extra),
                )
            } else {
                let ([x, y, z], [w, h, d]) = (groups, group);
                call!(
                    api,
                    hipModuleLaunchKernel(function, x, y, z, w, h, d, local, stream, none, extra)
                )
            }
        };
        launched.map_err(|refusal| refused(op, refusal))
    }

    /// Launches a cooperative grid, or one with partial work-groups.
    #[inline(never)]
    unsafe fn launch_special(&self, op: &LaunchOp, entry: &Entry, launch: Prepared) -> Result<()> {
        if op.cooperative && has_partial_groups(op) {
            return Err(impossible(
                op,
                "the work-group of a cooperative grid must divide it",
            ));
        }
        let (api, stream, function) = (&self.stream.gpu.api, self.stream.raw(), entry.function.0);
        let ([w, h, d], local) = (launch.group, launch.local);
        // SAFETY: the caller's promise. The runtime copies the arguments during the call.
        let launched = unsafe {
            if op.cooperative {
                let offsets = entry.layout.offsets.iter();
                let mut each: SmallVec<[_; 32]> =
                    offsets.map(|&at| launch.segment.byte_add(at)).collect();
                let ([x, y, z], each) = (launch.groups, each.as_mut_ptr());
                call!(
                    api,
                    hipModuleLaunchCooperativeKernel?(
                        function, x, y, z, w, h, d, local, stream, each
                    )
                )
            } else {
                let ([x, y, z], local) = (op.size.map(|n| n as u32), local as usize);
                let (none, extra, no_event) = (null_mut(), launch.extra, null_mut());
                call!(
                    api,
                    hipExtModuleLaunchKernel?(
                        function, x, y, z, w, h, d, local, stream, none, extra, no_event, no_event,
                        0
                    )
                )
            }
        };
        launched.map_err(|refusal| refused(op, refusal))
    }

    /// Refuses a launch on several devices, or with memory that this one has no path to.
    #[inline(never)]
    fn check_reach(&self, op: &LaunchOp) -> Result<()> {
        if op.multi_grid.is_some() {
            let reason = "a cooperative launch on several devices, on the HIP backend";
            return Err(Error::Unsupported(reason.into()));
        }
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
fn impossible(op: &LaunchOp, reason: &str) -> Error {
    let (kernel, reason) = (op.kernel.name().to_owned(), reason.to_owned());
    Error::Launch { kernel, reason }
}

#[cold]
fn too_many_groups(op: &LaunchOp, most: [usize; 3]) -> Error {
    let groups: [usize; 3] = std::array::from_fn(|axis| op.size[axis].div_ceil(op.group[axis]));
    impossible(
        op,
        &format!("it has {groups:?} work-groups, and the device takes {most:?}"),
    )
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
    impossible(op, &reason)
}
