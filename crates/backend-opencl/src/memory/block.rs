//! Memory that kernels reach directly: a buffer object, with or without SVM beneath it.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::{Arc, Mutex, Once};

use ironwave_core::{Error, Result};
use opencl_sys as cl;

use super::exhausted;
use crate::context::Shared;
use crate::device::Svm;
use crate::sys::{self, Call, Raw, create, lock, raw};

/// A buffer made over an SVM allocation uses it as its storage. So every block has a buffer
/// object, and SVM gains the rectangular transfers that OpenCL defines only for buffers.
pub(crate) struct Block {
    // Fields drop in this order, and the buffer must go before its storage.
    buffer: sys::Mem,
    storage: Storage,
    /// The offsets at which the host has it mapped.
    maps: Mutex<Vec<usize>>,
}

struct Storage {
    context: Arc<Shared>,
    device: usize,
    size: usize,
    svm: Svm,
    pointer: Option<Raw>,
    exposure: Once,
}

/// Makes a buffer object.
///
/// # Safety
/// `host` must be what `flags` call for, and stay valid for as long as they require.
pub(crate) unsafe fn buffer(
    context: &Shared,
    flags: u64,
    size: usize,
    host: *mut c_void,
) -> Result<sys::Mem> {
    let flags = flags | cl::CL_MEM_READ_WRITE;
    // SAFETY: the caller's promise.
    unsafe {
        let buffer = create!(clCreateBuffer(context.raw(), flags, size, host));
        Ok(sys::Mem::adopt(buffer.map_err(|it| exhausted(it, size))?))
    }
}

impl Block {
    pub fn new(context: &Arc<Shared>, device: usize, size: usize, svm: Svm) -> Result<Self> {
        context.ledger.reserve(device, size)?;
        let mut storage = Storage {
            context: context.clone(),
            device,
            size,
            svm,
            pointer: None,
            exposure: Once::new(),
        };
        let (flags, host) = if svm == Svm::None {
            (0, null_mut())
        } else {
            let grain = u64::from(svm == Svm::Fine) * cl::CL_MEM_SVM_FINE_GRAIN_BUFFER;
            let flags = cl::CL_MEM_READ_WRITE | grain;
            // SAFETY: the context is alive, and has this level of SVM.
            let pointer = unsafe { raw!(clSVMAlloc(context.raw(), flags, size, 0)) }?;
            if pointer.is_null() {
                return Err(Error::OutOfMemory { requested: size });
            }
            storage.pointer = Some(Raw(pointer));
            (cl::CL_MEM_USE_HOST_PTR, pointer)
        };
        Ok(Self {
            // SAFETY: the storage has `size` bytes, and outlives the buffer.
            buffer: unsafe { buffer(context, flags, size, host) }?,
            storage,
            maps: Mutex::default(),
        })
    }

    pub fn buffer(&self) -> cl::cl_mem {
        self.buffer.raw()
    }

    /// The SVM address of the byte at `offset`.
    pub fn pointer(&self, offset: usize) -> Option<*mut c_void> {
        Some(self.storage.pointer?.0.wrapping_byte_add(offset))
    }

    /// The SVM address, which kernels may from now on find in memory.
    pub fn expose(&self) -> Option<u64> {
        let (storage, pointer) = (&self.storage, self.storage.pointer?);
        if storage.context.passes_pointers() {
            let ledger = &storage.context.ledger;
            let add = || ledger.change_exposed(|pointers| pointers.push(pointer));
            storage.exposure.call_once(add);
        }
        Some(pointer.0 as u64)
    }

    /// Whether the host must map it before touching it.
    pub fn needs_map(&self) -> bool {
        self.storage.svm == Svm::Coarse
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

    /// A buffer object for the bytes from `origin` to the block's end.
    pub fn tail(&self, origin: usize) -> Call<sys::Mem> {
        let size = self.storage.size - origin;
        let region = cl::cl_buffer_region { origin, size };
        let (kind, region) = (cl::CL_BUFFER_CREATE_TYPE_REGION, &raw const region);
        // SAFETY: `region` is what this type of sub-buffer is described by.
        unsafe {
            create!(clCreateSubBuffer(self.buffer(), 0, kind, region.cast()))
                .map(|buffer| sys::Mem::adopt(buffer))
        }
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        let ledger = &self.context.ledger;
        if let Some(pointer) = self.pointer {
            if self.exposure.is_completed() {
                ledger.change_exposed(|pointers| pointers.retain(|&it| it != pointer));
            }
            // SAFETY: this context allocated it, and core drops memory that no command uses.
            let _ = unsafe { raw!(clSVMFree(self.context.raw(), pointer.0)) };
        }
        ledger.release(self.device, self.size);
    }
}
