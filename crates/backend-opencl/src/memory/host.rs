//! Pinned and registered memory that has no device address.

use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::{Arc, OnceLock};

use ironwave_core::Result;
use ironwave_core::backend::{HostPtr, MemoryDesc};
use opencl_sys as cl;

use super::{Block, buffer, exhausted};
use crate::context::Shared;
use crate::sys::{self, Raw, call, create};

pub(crate) struct HostMemory {
    home: Home,
    address: Raw,
    size: usize,
    device: usize,
    shadow: OnceLock<Block>,
    context: Arc<Shared>,
}

/// Where the lasting copy of the bytes is.
enum Home {
    /// At the host's address, where transfers use it in place. Kernels cannot reach it.
    Pinned { _lock: PageLock },
    /// In a buffer over the host's memory, which the driver may cache between maps. Transfers
    /// cannot use the address: drivers copy pageable memory when the command is enqueued.
    Registered(Block),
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
        let lock = PageLock::new(context, desc)?;
        let address = lock.address;
        Ok(Self::new(
            context,
            desc,
            address,
            Home::Pinned { _lock: lock },
        ))
    }

    /// # Safety
    /// `host` must stay valid for `desc.size` bytes until the result is dropped.
    pub unsafe fn registered(
        context: &Arc<Shared>,
        desc: &MemoryDesc,
        host: HostPtr,
    ) -> Result<Self> {
        let host: *mut c_void = host.get().as_ptr().cast();
        // SAFETY: the caller's promise.
        let block = unsafe { Block::with_flags(context, desc, cl::CL_MEM_USE_HOST_PTR, host) }?;
        Ok(Self::new(context, desc, Raw(host), Home::Registered(block)))
    }

    fn new(context: &Arc<Shared>, desc: &MemoryDesc, address: Raw, home: Home) -> Self {
        Self {
            address,
            size: desc.size,
            device: desc.device,
            shadow: OnceLock::new(),
            home,
            context: context.clone(),
        }
    }

    pub fn pointer(&self, offset: usize) -> *mut c_void {
        self.address.0.wrapping_byte_add(offset)
    }

    /// The block that holds it, unless the host's address does.
    pub fn block(&self) -> Option<&Block> {
        match &self.home {
            Home::Pinned { .. } => None,
            Home::Registered(block) => Some(block),
        }
    }

    /// The block that stands in for it during a launch. There is one for the whole allocation, so
    /// that arguments which overlap on the host overlap on the device.
    pub fn shadow(&self) -> Result<&Block> {
        if let Some(shadow) = self.shadow.get() {
            return Ok(shadow);
        }
        let svm = self.context.svm_for_arguments();
        let shadow = Block::new(&self.context, self.device, self.size, svm)?;
        Ok(self.shadow.get_or_init(|| shadow))
    }
}

impl PageLock {
    fn new(context: &Shared, desc: &MemoryDesc) -> Result<Self> {
        // SAFETY: the driver provides the memory.
        let buffer = unsafe { buffer(context, cl::CL_MEM_ALLOC_HOST_PTR, desc.size, null_mut()) }?;
        let queue = context.new_queue(desc.device, false)?;
        // SAFETY: the range is the whole buffer, and the call blocks.
        let address = unsafe {
            create!(clEnqueueMapBuffer(
                queue.raw(),
                buffer.raw(),
                cl::CL_BLOCKING,
                cl::CL_MAP_WRITE_INVALIDATE_REGION,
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
