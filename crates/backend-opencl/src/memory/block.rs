//! Memory that kernels reach directly: a buffer object, with or without SVM beneath it.

use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use ironwave_core::Result;
use ironwave_core::backend::MemoryDesc;
use opencl_sys as cl;

use super::exhausted;
use super::svm::SvmBytes;
use crate::context::Shared;
use crate::device::Svm;
use crate::sys::{self, Call, call, create, lock};

/// A buffer made over an SVM allocation uses it as its storage. So every block has a buffer
/// object, and SVM gains the rectangular transfers that OpenCL defines only for buffers.
pub(crate) struct Block {
    // Fields drop in this order, and the buffer must go before its storage.
    buffer: Mutex<sys::Mem>,
    /// The handle in `buffer`, for submissions to read with no lock.
    handle: AtomicPtr<c_void>,
    svm: OnceLock<SvmBytes>,
    /// Whether any command has named it.
    is_used: AtomicBool,
    /// The offsets at which the host has it mapped.
    maps: Mutex<Vec<usize>>,
    room: Room,
}

/// A block's entry in the ledger.
struct Room {
    context: Arc<Shared>,
    device: usize,
    size: usize,
}

/// Makes a buffer object. Kernels may read and write it unless `flags` say otherwise.
///
/// # Safety
/// `host` must be what `flags` call for, and stay valid for as long as they require.
pub(crate) unsafe fn buffer(
    context: &Shared,
    flags: u64,
    size: usize,
    host: *mut c_void,
) -> Result<sys::Mem> {
    // SAFETY: the caller's promise.
    unsafe {
        let buffer = create!(clCreateBuffer(context.raw(), flags, size, host));
        Ok(sys::Mem::adopt(buffer.map_err(|it| exhausted(it, size))?))
    }
}

impl Block {
    pub fn new(context: &Arc<Shared>, device: usize, size: usize, svm: Svm) -> Result<Self> {
        let room = Room::reserve(context, device, size)?;
        if svm == Svm::None {
            // SAFETY: no host memory is involved.
            let buffer = unsafe { buffer(context, 0, size, null_mut()) }?;
            return Ok(Self::assemble(buffer, OnceLock::new(), room));
        }
        let (bytes, buffer) = over_svm(context, size, svm)?;
        Ok(Self::assemble(buffer, bytes.into(), room))
    }

    /// A block with no SVM, made with special flags.
    ///
    /// # Safety
    /// As for [`buffer`].
    pub unsafe fn with_flags(
        context: &Arc<Shared>,
        desc: &MemoryDesc,
        flags: u64,
        host: *mut c_void,
    ) -> Result<Self> {
        let room = Room::reserve(context, desc.device, desc.size)?;
        // SAFETY: the caller's promise.
        let buffer = unsafe { buffer(context, flags, desc.size, host) }?;
        Ok(Self::assemble(buffer, OnceLock::new(), room))
    }

    fn assemble(buffer: sys::Mem, svm: OnceLock<SvmBytes>, room: Room) -> Self {
        Self {
            handle: AtomicPtr::new(buffer.raw()),
            buffer: Mutex::new(buffer),
            svm,
            is_used: AtomicBool::new(false),
            maps: Mutex::default(),
            room,
        }
    }

    /// The buffer object, which stays the same until the current submission ends.
    pub fn buffer(&self) -> cl::cl_mem {
        self.is_used.store(true, Relaxed);
        self.handle.load(Relaxed)
    }

    /// The SVM address of the byte at `offset`.
    pub fn pointer(&self, offset: usize) -> Option<*mut c_void> {
        Some(self.svm.get()?.pointer.0.wrapping_byte_add(offset))
    }

    /// The SVM address, which kernels may from now on find in memory. A block that has none moves
    /// to SVM if the context has any.
    pub fn expose(&self) -> Option<u64> {
        let context = &self.room.context;
        if self.svm.get().is_none() && context.svm != Svm::None {
            let _stopped = context.traffic.stop();
            // SAFETY: traffic is stopped.
            if let Err(error) = unsafe { self.move_to_svm() } {
                tracing::error!(%error, "cannot give a buffer a device address");
            }
        }
        self.svm.get().map(SvmBytes::expose)
    }

    /// Puts the block's contents in SVM, behind a new buffer object, unless they are there.
    ///
    /// # Safety
    /// If they are not, no submission may hold the old buffer object, or start during this call.
    pub unsafe fn move_to_svm(&self) -> Result<()> {
        if self.svm.get().is_some() {
            return Ok(());
        }
        let (context, size) = (&self.room.context, self.room.size);
        let (bytes, new) = over_svm(context, size, Svm::Coarse)?;
        let mut buffer = lock(&self.buffer);
        if self.is_used.load(Relaxed) {
            context.traffic.drain().map_err(|it| context.lose(it))?;
            let owner = context.new_queue(self.room.device, false)?;
            let (queue, src, dst) = (owner.raw(), buffer.raw(), new.raw());
            let (waits, event) = (null(), null_mut());
            // SAFETY: both buffers have `size` bytes, and outlive the wait.
            unsafe {
                call!(clEnqueueCopyBuffer(
                    queue, src, dst, 0, 0, size, 0, waits, event
                ))
                .and_then(|()| call!(clFinish(queue)))
            }?;
        }
        self.handle.store(new.raw(), Relaxed);
        *buffer = new;
        self.svm.get_or_init(|| bytes);
        Ok(())
    }

    /// Whether the host must map its SVM before touching it.
    pub fn needs_map(&self) -> bool {
        self.svm.get().is_some_and(|it| it.level == Svm::Coarse)
    }

    pub fn is_mapped(&self) -> bool {
        !lock(&self.maps).is_empty()
    }

    pub fn note_map(&self, offset: usize) {
        lock(&self.maps).push(offset);
    }

    /// Forgets a map at `offset`, and says whether there was one.
    pub fn take_map(&self, offset: usize) -> bool {
        let mut maps = lock(&self.maps);
        let found = maps.iter().position(|&start| start == offset);
        found.map(|index| maps.swap_remove(index)).is_some()
    }

    /// A buffer object for `size` bytes from `origin`.
    pub fn view(&self, origin: usize, size: usize) -> Call<sys::Mem> {
        let region = cl::cl_buffer_region { origin, size };
        let (kind, region) = (cl::CL_BUFFER_CREATE_TYPE_REGION, &raw const region);
        // SAFETY: `region` is what this type of sub-buffer is described by.
        unsafe {
            create!(clCreateSubBuffer(self.buffer(), 0, kind, region.cast()))
                .map(|buffer| sys::Mem::adopt(buffer))
        }
    }
}

/// New SVM, and a buffer object over it that must be dropped first.
fn over_svm(context: &Arc<Shared>, size: usize, level: Svm) -> Result<(SvmBytes, sys::Mem)> {
    let bytes = SvmBytes::new(context, size, level)?;
    // SAFETY: the storage has `size` bytes, and its callers keep it for longer than the buffer.
    let buffer = unsafe { buffer(context, cl::CL_MEM_USE_HOST_PTR, size, bytes.pointer.0) }?;
    Ok((bytes, buffer))
}

impl Room {
    fn reserve(context: &Arc<Shared>, device: usize, size: usize) -> Result<Self> {
        context.ledger.reserve(device, size)?;
        Ok(Self {
            context: context.clone(),
            device,
            size,
        })
    }
}

impl Drop for Room {
    fn drop(&mut self) {
        self.context.ledger.release(self.device, self.size);
    }
}
