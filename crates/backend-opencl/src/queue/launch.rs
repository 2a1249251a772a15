//! Sets a kernel's arguments and launches it.

use std::ffi::c_void;
use std::ptr::null;

use ironwave_core::backend::{Arg, LaunchOp, Region};
use ironwave_core::{Error, MemoryKind, Result};
use opencl_sys as cl;
use smallvec::SmallVec;

use super::image::Objects;
use super::reach::{self, Direction, Reach, stage};
use super::steps::{Steps, enqueue};
use crate::context::Shared;
use crate::device::Driver;
use crate::device_queue::ClDeviceQueue;
use crate::memory::{ClMemory, Exposed};
use crate::program::{ClKernel, Held, Native};
use crate::sys::{self, Call, Refusal, call};

/// # Safety
/// `op` must be valid, and everything in it must stay so until the steps have finished.
#[inline(always)]
pub(super) unsafe fn launch(steps: &mut Steps<'_>, op: &LaunchOp) -> Result<()> {
    let foreign = || Error::invalid("kernel", "it belongs to another backend");
    let kernel = op.kernel.native::<ClKernel>().ok_or_else(foreign)?;
    // SAFETY: the caller's promise.
    unsafe {
        match op.images().is_empty() && op.args().iter().all(is_plain) {
            true => launch_plain(steps, op, kernel),
            false => launch_staged(steps, op, kernel),
        }
    }
}

/// Whether the kernel takes `arg` as it is, with no sub-buffer, shadow or native object.
fn is_plain(arg: &Arg) -> bool {
    match arg {
        Arg::Memory { region, .. } => {
            region.offset == 0 && region.allocation.kind() == MemoryKind::Device
        }
        other => !matches!(other, Arg::Sampler(_)),
    }
}

/// # Safety
/// As for [`launch`], here and below.
#[inline(always)]
unsafe fn launch_plain(steps: &mut Steps<'_>, op: &LaunchOp, kernel: &ClKernel) -> Result<()> {
    let passes_pointers = steps.context().passes_pointers();
    // Arguments are state of the kernel, so the lock is held until the driver has copied them.
    let mut natives = kernel.lock();
    let native = natives.for_pointers(&[])?;
    for (index, arg) in op.args().iter().enumerate() {
        if let Arg::Memory { region, .. } = arg
            && let ClMemory::Device(block) = ClMemory::of(&region.allocation)?
        {
            let slot = Slot(native.kernel.raw(), index as u32);
            let set = match block.pointer(0).filter(|_| passes_pointers) {
                Some(pointer) => native.set(index, None, || slot.set_pointer(pointer)),
                None => {
                    let (allocation, buffer) = (region.allocation.id(), block.buffer());
                    let handle = buffer.addr();
                    let held = Held::Buffer { allocation, handle };
                    native.set(index, Some(held), || slot.set_buffer(buffer))
                }
            };
            set.map_err(|refusal| bad_argument(steps, op, index, refusal))?;
        }
    }
    // SAFETY: the caller's promise.
    unsafe { start(steps, op, native) }
}

#[inline(never)]
unsafe fn launch_staged(steps: &mut Steps<'_>, op: &LaunchOp, kernel: &ClKernel) -> Result<()> {
    let context = steps.context();
    let mut memory: SmallVec<[Reach<'_>; 12]> = SmallVec::new();
    reach::plan(steps, op, |argument| memory.push(argument))?;
    let objects = Objects::of(steps, op)?;
    // SAFETY: the caller's promise.
    unsafe {
        stage(steps, &memory, Direction::In)?;
        objects.stage(steps, Direction::In)?;
    }

    // NVIDIA's driver takes neither a buffer nor null for a parameter that once had a pointer.
    let mut pointers: SmallVec<[usize; 12]> = SmallVec::new();
    if context.driver == Driver::Nvidia {
        pointers.extend(memory.iter().filter_map(|it| it.pointer.map(|_| it.index)));
    }
    let mut natives = kernel.lock();
    let native = natives.for_pointers(&pointers)?;
    native.forget_arguments();
    let slot = |index: usize| Slot(native.kernel.raw(), index as u32);
    let mut views: SmallVec<[sys::Mem; 12]> = SmallVec::new();
    for argument in &memory {
        let view = slot(argument.index).set_memory(argument);
        views.extend(view.map_err(|refusal| bad_argument(steps, op, argument.index, refusal))?);
    }
    for &(index, handle) in &objects.handles {
        let set = slot(index).set_value(&handle.to_ne_bytes());
        set.map_err(|refusal| bad_argument(steps, op, index, refusal))?;
    }
    // SAFETY: the caller's promise.
    unsafe {
        start(steps, op, native)?;
        drop((views, natives));
        objects.stage(steps, Direction::Out)?;
        stage(steps, &memory, Direction::Out)?;
    }
    objects.leave(steps);
    Ok(())
}

/// Sets the arguments that are neither memory nor samplers, and enqueues the kernel.
#[inline(always)]
unsafe fn start(steps: &mut Steps<'_>, op: &LaunchOp, native: &mut Native) -> Result<()> {
    let context = steps.context();
    for (index, arg) in op.args().iter().enumerate() {
        let slot = Slot(native.kernel.raw(), index as u32);
        let set = match arg {
            Arg::Queue(queue) if let Some(queue) = queue.native::<ClDeviceQueue>() => {
                slot.set_value(&queue.native.raw().expose_provenance().to_ne_bytes())
            }
            Arg::Memory { .. } | Arg::Sampler(_) => continue,
            Arg::Null => native.set(index, None, || slot.set_unbacked(size_of::<cl::cl_mem>())),
            Arg::Local(size) => slot.set_unbacked(*size),
            Arg::Value(range) => {
                let bytes = &op.values()[range.clone()];
                native.set(index, Held::value(bytes), || slot.set_value(bytes))
            }
            _ => {
                let reason = "OpenCL takes only pointers into the context's own allocations";
                return Err(argument_error(op, index, reason.into()));
            }
        };
        set.map_err(|refusal| bad_argument(steps, op, index, refusal))?;
    }

    let exposed = context.passes_pointers().then(|| context.ledger.exposed());
    if let Some(exposed) = &exposed {
        declare(steps.context(), native, exposed)?;
    }
    let (raw, dimensions) = (native.kernel.raw(), op.dimensions as u32);
    let (size, group) = (op.size.as_ptr(), op.group.as_ptr());
    let offset = match op.offset {
        [0, 0, 0] => null(),
        _ => op.offset.as_ptr(),
    };
    // SAFETY: the caller's promise, and each array has an element for each dimension.
    let launched = unsafe {
        enqueue!(
            steps,
            clEnqueueNDRangeKernel(raw, dimensions, offset, size, group)
        )
    };
    launched.map_err(|refusal| bad_launch(steps, op, refusal))
}

/// One parameter of a kernel whose lock is held.
#[derive(Clone, Copy)]
struct Slot(cl::cl_kernel, u32);

impl Slot {
    /// Passes a memory argument. A sub-buffer made for it must outlive the enqueue.
    fn set_memory(self, argument: &Reach<'_>) -> Call<Option<sys::Mem>> {
        let (block, offset, len) = (argument.block, argument.region.offset, argument.region.len);
        if let Some(pointer) = argument.pointer {
            return self.set_pointer(pointer).and(Ok(None));
        }
        let view = (offset != 0).then(|| block.view(offset, len)).transpose()?;
        self.set_buffer(view.as_ref().map_or(block.buffer(), sys::Mem::raw))?;
        Ok(view)
    }

    #[inline(always)]
    fn set_pointer(self, pointer: *mut c_void) -> Call {
        // SAFETY: the pointer lies in an SVM allocation of the kernel's context.
        unsafe { call!(clSetKernelArgSVMPointer(self.0, self.1, pointer)) }
    }

    #[inline(always)]
    fn set_buffer(self, buffer: cl::cl_mem) -> Call {
        self.set_value(&buffer.expose_provenance().to_ne_bytes())
    }

    /// Passes a null pointer, or `size` bytes of local memory.
    fn set_unbacked(self, size: usize) -> Call {
        // SAFETY: the driver reads nothing.
        unsafe { call!(clSetKernelArg(self.0, self.1, size, null())) }
    }

    #[inline(always)]
    fn set_value(self, bytes: &[u8]) -> Call {
        let (size, value) = (bytes.len(), bytes.as_ptr().cast());
        // SAFETY: the parameter takes plain bytes, or a live handle, and the driver copies them.
        unsafe { call!(clSetKernelArg(self.0, self.1, size, value)) }
    }
}

/// Tells the driver which allocations the kernel may reach without receiving them as arguments.
#[inline(never)]
fn declare(context: &Shared, native: &mut Native, exposed: &Exposed) -> Call {
    if native.declared == exposed.revision {
        return Ok(());
    }
    let (kernel, what) = (native.kernel.raw(), cl::CL_KERNEL_EXEC_INFO_SVM_PTRS);
    // Only recent revisions of the specification allow an empty list. A driver that refuses one
    // keeps the list before, with pointers that have been freed.
    let pointers = match &exposed.pointers[..] {
        [] => context.placeholder(),
        pointers => pointers,
    };
    let (size, list) = (size_of_val(pointers), pointers.as_ptr().cast::<c_void>());
    // SAFETY: the list holds pointers to live SVM allocations of the kernel's context.
    unsafe { call!(clSetKernelExecInfo(kernel, what, size, list)) }?;
    native.declared = exposed.revision;
    Ok(())
}

#[cold]
fn bad_argument(steps: &Steps<'_>, op: &LaunchOp, index: usize, refusal: Refusal) -> Error {
    let param = &op.kernel.info().params[index];
    let reason = match (&op.args()[index], refusal.code) {
        (Arg::Memory { region, .. }, cl::CL_MISALIGNED_SUB_BUFFER_OFFSET) => {
            unfit_slice(steps, region)
        }
        (Arg::Value(range), cl::CL_INVALID_ARG_SIZE) => format!(
            "the driver says that `{param}` is not {} bytes, the size of the value given",
            range.len()
        ),
        _ => Error::from(refusal).to_string(),
    };
    argument_error(op, index, reason)
}

#[cold]
pub(super) fn argument_error(op: &LaunchOp, index: usize, reason: String) -> Error {
    Error::Argument {
        kernel: op.kernel.name().to_owned(),
        index,
        name: op.kernel.info().params[index].label(index),
        reason,
    }
}

pub(super) fn unfit_slice(steps: &Steps<'_>, region: &Region) -> String {
    format!(
        "the slice starts at byte {} of its buffer, and without shared virtual memory this \
         device needs slices that start at a multiple of {} and do not overlap; pass the whole \
         buffer, and the offset as a value",
        region.offset,
        steps.device().alignment
    )
}

#[cold]
fn bad_launch(steps: &Steps<'_>, op: &LaunchOp, refusal: Refusal) -> Error {
    let cause = match refusal.code {
        cl::CL_MISALIGNED_SUB_BUFFER_OFFSET => {
            let alignment = steps.device().alignment;
            let at_fault = |arg: &Arg| match arg {
                Arg::Memory { region, .. } => !region.offset.is_multiple_of(alignment),
                _ => false,
            };
            return match op.args().iter().position(at_fault) {
                Some(index) => bad_argument(steps, op, index, refusal),
                None => refusal.into(),
            };
        }
        cl::CL_INVALID_WORK_GROUP_SIZE | cl::CL_INVALID_WORK_ITEM_SIZE => "its work-group",
        cl::CL_INVALID_GLOBAL_WORK_SIZE | cl::CL_INVALID_GLOBAL_OFFSET => "its grid",
        cl::CL_OUT_OF_RESOURCES => "the registers, local or constant memory that it needs",
        _ => return refusal.into(),
    };
    let (size, group) = (&op.size[..op.dimensions], &op.group[..op.dimensions]);
    Error::Launch {
        kernel: op.kernel.name().to_owned(),
        reason: format!(
            "the driver refuses {cause}, for a grid of {size:?} in groups of {group:?}: {}",
            Error::from(refusal)
        ),
    }
}
