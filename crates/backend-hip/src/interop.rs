//! Sharing streams, events and memory with another library, such as rocBLAS.
//!
//! | | Export ours | Borrow or adopt theirs |
//! |---|---|---|
//! | Stream | [`share`] | [`queue_from_stream`] |
//! | Event | [`record_event`] | [`wait_for_event`] |
//! | Memory | [`Buffer::device_address`] | [`buffer_from_pointer`] |
//!
//! A handle is HIP's on ROCm and CUDA's on NVIDIA, in the device's primary context. Both sides must
//! use the same copy of the runtime: see [`library`].

use std::ffi::c_void;
use std::fmt;
use std::path::Path;
use std::ptr::null_mut;
use std::sync::Arc;

use ironwave_core::backend::embed;
use ironwave_core::{
    Arguments, Buffer, Context, Error, Event, Kernel, MemoryKind, Pod, Queue, QueueOptions, Result,
};

use crate::context::{HipContext, Shared};
use crate::device::Gpu;
use crate::handles;
use crate::memory::HipMemory;
use crate::program::HipKernel;
use crate::queue::HipQueue;
use crate::sys::call;

/// Who destroys a native object that Ironwave is given. If the call fails, the caller still does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ownership {
    /// The caller does, once Ironwave's handle is dropped and its commands have finished.
    Borrowed,
    /// Ironwave does.
    Adopted,
}

fn other_backend() -> Error {
    Error::Unsupported("native HIP objects on another backend than `hip`".into())
}

fn shared(context: &Context) -> Result<&Arc<Shared>> {
    let native = embed::context::<HipContext>(context);
    native.map(|it| &it.0).ok_or_else(other_backend)
}

fn gpu(context: &Context, device: usize) -> Result<&Arc<Gpu>> {
    let absent = || Error::invalid("device", format!("the context has no device {device}"));
    Ok(&shared(context)?.devices.get(device).ok_or_else(absent)?.gpu)
}

/// The file of the libamdhip64 or libcuda that `context` calls.
///
/// # Errors
/// [`Error::Unsupported`] if the context is not of the `hip` backend.
pub fn library(context: &Context) -> Result<&Path> {
    Ok(&gpu(context, 0)?.api.file)
}

/// The `hipFunction_t` of `kernel` on its context's `device`. It lives as long as `kernel`.
///
/// # Errors
/// [`Error::Unsupported`] if the kernel is not of the `hip` backend, and [`Error::Invalid`] if
/// there is no such device.
pub fn function(kernel: &Kernel, device: usize) -> Result<*mut c_void> {
    let entries = &HipKernel::of(kernel).map_err(|_| other_backend())?.entries;
    let absent = || Error::invalid("device", format!("the context has no device {device}"));
    Ok(entries.get(device).ok_or_else(absent)?.function.0)
}

/// Calls `work` with the `hipStream_t` of `queue`, and with its device current. What `work` puts on
/// that stream counts as one command of the queue, which uses the buffers in `uses` as a kernel
/// would: it is ordered against other queues, and keeps them alive. Gives that command's event.
///
/// It first blocks while core holds the queue back: behind a user event, a host function, a value
/// wait or a transfer of pageable memory. The handle stays valid for as long as `queue`, but work
/// belongs on it only during this call.
///
/// # Errors
/// [`Error::Unsupported`] if the queue is not of the `hip` backend, and those of [`embed::claim`].
/// That is called before `work` and after it, so `work` may have run.
///
/// # Safety
/// The work must keep to the buffers in `uses`, as a kernel must, and must not wait for the host.
pub unsafe fn share<R>(
    queue: &Queue,
    uses: impl Arguments,
    work: impl FnOnce(*mut c_void) -> R,
) -> Result<(R, Event)> {
    let look = |it: &mut HipQueue| (it.lane.stream.raw(), it.lane.stream.gpu.clone());
    let (stream, gpu) = embed::with_queue(queue, look).ok_or_else(other_backend)?;
    embed::claim(queue, &uses)?;
    let value = gpu.enter_stream().map(|_scope| work(stream))?;
    Ok((value, embed::claim(queue, &uses)?))
}

/// A queue over another library's `hipStream_t`, which may be the null stream if it is borrowed.
///
/// # Errors
/// [`Error::Unsupported`] if the context is not of the `hip` backend, and [`Error::Invalid`] if
/// there is no such device or the null stream is to be adopted.
///
/// # Safety
/// `stream` must be a stream of the device that `options` name, and stay one as `ownership` says.
/// It must not be capturing, nor hold work that waits for the host.
pub unsafe fn queue_from_stream(
    context: &Context,
    options: QueueOptions,
    stream: *mut c_void,
    ownership: Ownership,
) -> Result<Queue> {
    let (shared, is_owned) = (shared(context)?, ownership == Ownership::Adopted);
    if is_owned && stream.is_null() {
        return Err(Error::invalid(
            "stream",
            "the null stream can only be borrowed",
        ));
    }
    // SAFETY: the caller's promise.
    unsafe {
        embed::adopt_queue(context, options, |desc| {
            let stream = handles::Stream::wrap(&shared.devices[desc.device].gpu, stream, false);
            let mut queue = HipQueue::new(shared, desc, stream)?;
            queue.lane.stream.is_owned = is_owned;
            Ok(Box::new(queue))
        })
    }
}

/// A buffer over `len` elements of device memory that another library allocated on the context's
/// `device`. The range is checked against the runtime's own record of the allocation.
///
/// # Errors
/// - [`Error::Unsupported`] if the context is not of the `hip` backend.
/// - [`Error::Invalid`] if there is no such device, or the range is empty, misaligned or not within
///   one allocation. Only the start of an allocation can be adopted.
///
/// # Safety
/// The memory must stay allocated as `ownership` says; adopted memory is freed with `hipFree`. The
/// other library's uses of it must be ordered against Ironwave's, by a shared stream or by events.
pub unsafe fn buffer_from_pointer<T: Pod>(
    context: &Context,
    device: usize,
    pointer: *mut T,
    len: usize,
    ownership: Ownership,
) -> Result<Buffer<T>> {
    let (gpu, is_owned) = (gpu(context, device)?, ownership == Ownership::Adopted);
    let invalid = |reason: &str| Error::invalid("pointer", reason);
    let make = || {
        let (_scope, start, mut base, mut size) = (gpu.enter()?, pointer.cast(), null_mut(), 0);
        // SAFETY: it only looks the address up.
        unsafe {
            call!(
                gpu.api,
                hipMemGetAddressRange(&raw mut base, &raw mut size, start)
            )
        }
        .map_err(|_| invalid("it is not in memory that the runtime allocated"))?;
        let room = (base.addr() + size).saturating_sub(start.addr());
        if !pointer.is_aligned() {
            Err(invalid("it is not aligned for its elements"))
        } else if len * size_of::<T>() > room {
            Err(invalid(&format!(
                "its allocation ends {room} bytes after it"
            )))
        } else if is_owned && base != start {
            Err(invalid("only the start of an allocation can be adopted"))
        } else {
            Ok(Box::new(HipMemory::foreign(gpu, device, start, is_owned)) as _)
        }
    };
    // SAFETY: the caller's promise.
    unsafe { embed::adopt_memory(context, MemoryKind::Device, len, make) }
}

/// A `hipEvent_t` of Ironwave's, from [`record_event`]. Dropping it destroys it.
pub struct NativeEvent {
    event: handles::Event,
    /// AMD's runtime reads an event's stream whenever it is asked about the event.
    _queue: Queue,
}

impl NativeEvent {
    /// The handle, for as long as this lives.
    pub fn as_raw(&self) -> *mut c_void {
        self.event.raw()
    }

    /// The handle, for the caller to destroy. On AMD the caller must keep its queue until then.
    pub fn into_raw(mut self) -> *mut c_void {
        self.event.is_owned = false;
        self.event.raw()
    }
}

impl fmt::Debug for NativeEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("NativeEvent").field(&self.as_raw()).finish()
    }
}

/// A new native event behind all that `queue` has so far. It blocks as [`share`] does.
///
/// # Errors
/// As for [`share`].
pub fn record_event(queue: &Queue) -> Result<NativeEvent> {
    let gpu = embed::with_queue(queue, |it: &mut HipQueue| it.lane.stream.gpu.clone());
    let event = handles::Event::new(&gpu.ok_or_else(other_backend)?, true)?;
    // SAFETY: both are alive, and a record touches no memory.
    let record = |stream| unsafe { call!(event.gpu.api, hipEventRecord(event.raw(), stream)) };
    // SAFETY: as above.
    unsafe { share(queue, (), record) }?.0?;
    Ok(NativeEvent {
        event,
        _queue: queue.clone(),
    })
}

/// Holds `queue` until the latest record of another library's `hipEvent_t`, and gives an event for
/// that moment. It blocks as [`share`] does, and needs a borrowed event no longer than that.
///
/// # Errors
/// As for [`share`], and [`Error::Driver`] if the driver refuses `event`.
///
/// # Safety
/// `event` must be an event of the same runtime, whose stream does not wait for the host.
pub unsafe fn wait_for_event(
    queue: &Queue,
    event: *mut c_void,
    ownership: Ownership,
) -> Result<Event> {
    let gpu = gpu(queue.context(), 0)?;
    // SAFETY: the caller's promise, and a wait touches no memory.
    unsafe {
        let wait = |stream| call!(gpu.api, hipStreamWaitEvent(stream, event, 0));
        let (waited, done) = share(queue, (), wait)?;
        waited?;
        // A runtime keeps a destroyed event's record for those that wait for it.
        drop(handles::Event::wrap(
            gpu,
            event,
            ownership == Ownership::Adopted,
        ));
        Ok(done)
    }
}
