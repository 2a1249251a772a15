//! The four kinds of memory, made of what the driver offers.
//!
//! A [`Block`] is memory that kernels reach directly. [`HostMemory`] is pinned or registered memory
//! with no device address, which a launch may have to copy to a shadow block and back.

mod block;
mod bus;
mod host;
mod ledger;
mod svm;

use std::ptr::NonNull;
use std::sync::Arc;

use ironwave_core::backend::{Allocation, Memory, MemoryDesc};
use ironwave_core::{BusAddress, Error, MemoryKind, Result};
use opencl_sys as cl;

pub(crate) use self::block::{Block, buffer};
pub(crate) use self::bus::{BusMemory, EXTENSION as BUS_EXTENSION};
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
    Bus(BusMemory),
}

impl ClMemory {
    /// # Safety
    /// Registered memory must stay valid until the result is dropped.
    pub unsafe fn new(context: &Arc<Shared>, desc: &MemoryDesc) -> Result<Self> {
        let block = |svm: Svm| Block::new(context, desc.device, desc.size, svm);
        match (desc.kind, context.svm, desc.host) {
            // NVIDIA's SVM is slow to allocate and takes as much of the host's memory, so there a
            // block moves to it only when it needs an address.
            (MemoryKind::Device, ..) => block(context.svm_for_arguments()).map(Self::Device),
            (MemoryKind::Managed, Svm::None, _) => Err(Error::Unsupported(
                "managed memory needs shared virtual memory, which this OpenCL context lacks"
                    .into(),
            )),
            (MemoryKind::Managed, ..) => block(Svm::Coarse).map(Self::Shared),
            (MemoryKind::Pinned, Svm::Fine, _) => block(Svm::Fine).map(Self::Shared),
            (MemoryKind::Pinned, ..) => HostMemory::pinned(context, desc).map(Self::Host),
            (MemoryKind::Registered, _, Some(host)) => {
                // SAFETY: the caller's promise.
                unsafe { HostMemory::registered(context, desc, host) }.map(Self::Host)
            }
            (MemoryKind::BusAddressable | MemoryKind::External, ..) => {
                BusMemory::new(context, desc).map(Self::Bus)
            }
            (kind, ..) => Err(Error::Unsupported(format!("{kind:?} memory on OpenCL"))),
        }
    }

    #[inline]
    pub fn of(allocation: &Allocation) -> Result<&Self> {
        let foreign = || Error::invalid("buffer", "it belongs to another backend");
        allocation.native().ok_or_else(foreign)
    }
}

impl Memory for ClMemory {
    fn device_address(&self) -> Option<u64> {
        match self {
            Self::Device(block) | Self::Shared(block) => block.expose(),
            Self::Host(_) | Self::Bus(_) => None,
        }
    }

    fn bus_address(&self) -> Option<BusAddress> {
        match self {
            Self::Bus(memory) => memory.bus_address(),
            _ => None,
        }
    }

    fn host_address(&self) -> Option<NonNull<u8>> {
        match self {
            Self::Device(_) | Self::Bus(_) => None,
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
