//! Pinned and registered memory that kernels cannot reach.

use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::{Arc, OnceLock};

use ironwave_core::Result;
use ironwave_core::backend::{HostPtr, MemoryDesc};
use opencl_sys as cl;

use super::{Block, buffer, exhausted};
use crate::context::Shared;
use crate::device::{Driver, Svm};
use crate::sys::{self, Raw, call, create};

/// Locking pages takes longer than a transfer of fewer bytes than this.
const WORTH_LOCKING: usize = 1 << 20;

pub(crate) struct HostMemory {
    address: Raw,
    size: usize,
    device: usize,
    shadow: OnceLock<Block>,
    _lock: Option<PageLock>,
    context: Arc<Shared>,
}

/// A buffer that is mapped for its whole life and named in no other command. That is how OpenCL
/// asks for page-locked memory, which drivers recognise by its address in a read or a write.
struct PageLock {
    address: Raw,
    buffer: sys::Mem,
    queue: sys::Queue,
}

impl HostMemory {
    pub fn pinned(context: &Arc<Shared>, desc: &MemoryDesc) -> Result<Self> {
        // SAFETY: no memory of the caller's is involved.
        let lock = unsafe { PageLock::new(context, desc, None) }?;
        Ok(Self::new(context, desc, lock.address, Some(lock)))
    }

    /// # Safety
    /// `host` must stay valid for `desc.size` bytes until the result is dropped.
    pub unsafe fn registered(context: &Arc<Shared>, desc: &MemoryDesc, host: HostPtr) -> Self {
        let address = Raw(host.get().as_ptr().cast());
        // Only NVIDIA's driver is known to lock the pages, and they work unlocked as well.
        let lock = (context.driver == Driver::Nvidia && desc.size >= WORTH_LOCKING)
            // SAFETY: the caller's promise.
            .then(|| unsafe { PageLock::new(context, desc, Some(address)) }.ok());
        Self::new(context, desc, address, lock.flatten())
    }

    fn new(context: &Arc<Shared>, desc: &MemoryDesc, address: Raw, lock: Option<PageLock>) -> Self {
        Self {
            address,
            size: desc.size,
            device: desc.device,
            shadow: OnceLock::new(),
            _lock: lock,
            context: context.clone(),
        }
    }

    pub fn pointer(&self, offset: usize) -> *mut c_void {
        self.address.0.wrapping_byte_add(offset)
    }

    /// The block that stands in for it during a launch. There is one for the whole allocation, so
    /// that arguments which overlap on the host overlap on the device.
    pub fn shadow(&self) -> Result<&Block> {
        if let Some(shadow) = self.shadow.get() {
            return Ok(shadow);
        }
        let svm = if self.context.passes_pointers() {
            Svm::Coarse
        } else {
            Svm::None
        };
        let shadow = Block::new(&self.context, self.device, self.size, svm)?;
        Ok(self.shadow.get_or_init(|| shadow))
    }
}

impl PageLock {
    /// # Safety
    /// `host`, if given, must stay valid for `desc.size` bytes until the result is dropped.
    unsafe fn new(context: &Shared, desc: &MemoryDesc, host: Option<Raw>) -> Result<Self> {
        let (flags, access, host) = match host {
            // The buffer's own contents are never used, so the unmap need not upload anything.
            Some(Raw(host)) => (cl::CL_MEM_USE_HOST_PTR, cl::CL_MAP_READ, host),
            None => {
                let access = cl::CL_MAP_WRITE_INVALIDATE_REGION;
                (cl::CL_MEM_ALLOC_HOST_PTR, access, null_mut())
            }
        };
        // SAFETY: the caller's promise.
        let buffer = unsafe { buffer(context, flags, desc.size, host) }?;
        let queue = context.new_queue(desc.device, false)?;
        // SAFETY: the range is the whole buffer, and the call blocks.
        let address = unsafe {
            create!(clEnqueueMapBuffer(
                queue.raw(),
                buffer.raw(),
                cl::CL_BLOCKING,
                access,
                0,
                desc.size,
                0,
                null(),
                null_mut(),
            ))
        };
        Ok(Self {
            address: Raw(address.map_err(|refusal| exhausted(refusal, desc.size))?),
            buffer,
            queue,
        })
    }
}

impl Drop for PageLock {
    fn drop(&mut self) {
        let (queue, buffer, address) = (self.queue.raw(), self.buffer.raw(), self.address.0);
        let (waits, event) = (null(), null_mut());
        // SAFETY: this ends the map that `new` made, and waits until the driver has let go.
        let unmapped = unsafe {
            call!(clEnqueueUnmapMemObject(
                queue, buffer, address, 0, waits, event
            ))
            .and_then(|()| call!(clFinish(queue)))
        };
        if let Err(refusal) = unmapped {
            tracing::debug!(?refusal, "the driver did not unmap host memory");
        }
    }
}
