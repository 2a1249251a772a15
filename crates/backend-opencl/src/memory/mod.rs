//! The four kinds of memory, made of what the driver offers.
//!
//! An allocation lives in one of two places. A [`Block`] is memory that kernels reach directly.
//! [`HostMemory`] is pinned or registered memory that they cannot reach: the host's bytes are the
//! only lasting copy, transfers use them in place, and a launch works on a shadow block.

mod block;
mod host;
mod ledger;

use std::ptr::NonNull;
use std::sync::Arc;

use ironwave_core::backend::{Allocation, Memory, MemoryDesc};
use ironwave_core::{Error, MemoryKind, Result};
use opencl_sys as cl;

pub(crate) use self::block::{Block, buffer};
pub(crate) use self::host::HostMemory;
pub(crate) use self::ledger::{Exposed, Ledger};
use crate::context::Shared;
use crate::device::Svm;
use crate::sys::Refusal;

pub(crate) enum ClMemory {
    Device(Block),
    /// SVM that the host uses too.
    Shared(Block),
    Host(HostMemory),
}

impl ClMemory {
    /// # Safety
    /// Registered memory must stay valid until the result is dropped.
    pub unsafe fn new(context: &Arc<Shared>, desc: &MemoryDesc) -> Result<Self> {
        let block = |svm: Svm| Block::new(context, desc.device, desc.size, svm);
        match (desc.kind, context.svm, desc.host) {
            (MemoryKind::Device, svm, _) => block(svm.min(Svm::Coarse)).map(Self::Device),
            (MemoryKind::Managed, Svm::None, _) => Err(Error::Unsupported(
                "managed memory needs shared virtual memory, which this OpenCL context lacks"
                    .into(),
            )),
            (MemoryKind::Managed, ..) => block(Svm::Coarse).map(Self::Shared),
            (MemoryKind::Pinned, Svm::Fine, _) => block(Svm::Fine).map(Self::Shared),
            (MemoryKind::Pinned, ..) => HostMemory::pinned(context, desc).map(Self::Host),
            (MemoryKind::Registered, _, Some(host)) => {
                // SAFETY: the caller's promise.
                let memory = unsafe { HostMemory::registered(context, desc, host) };
                Ok(Self::Host(memory))
            }
            (kind, ..) => Err(Error::Unsupported(format!("{kind:?} memory on OpenCL"))),
        }
    }

    pub fn of(allocation: &Allocation) -> Result<&Self> {
        let foreign = || Error::invalid("buffer", "it belongs to another backend");
        allocation.native().ok_or_else(foreign)
    }
}

impl Memory for ClMemory {
    fn device_address(&self) -> Option<u64> {
        match self {
            Self::Device(block) | Self::Shared(block) => block.expose(),
            Self::Host(_) => None,
        }
    }

    fn host_address(&self) -> Option<NonNull<u8>> {
        match self {
            Self::Device(_) => None,
            Self::Shared(block) => NonNull::new(block.pointer(0)?.cast()),
            Self::Host(host) => NonNull::new(host.pointer(0).cast()),
        }
    }
}

/// The error for a refused allocation of `requested` bytes.
pub(crate) fn exhausted(refusal: Refusal, requested: usize) -> Error {
    match refusal.code {
        cl::CL_MEM_OBJECT_ALLOCATION_FAILURE
        | cl::CL_OUT_OF_RESOURCES
        | cl::CL_OUT_OF_HOST_MEMORY
        | cl::CL_INVALID_BUFFER_SIZE
        | cl::CL_MAP_FAILURE => Error::OutOfMemory { requested },
        _ => refusal.into(),
    }
}
