//! The four kinds of memory, and views of memory that others own.

use std::ffi::c_void;
use std::ptr::{NonNull, null_mut};
use std::sync::Arc;

use ironwave_core::backend::{Allocation, Memory, MemoryDesc};
use ironwave_core::{Error, Features, MemoryKind, Result};

use crate::context::Shared;
use crate::device::Gpu;
use crate::sys::table::*;
use crate::sys::{Raw, Refusal, call};

pub(crate) struct HipMemory {
    /// Where kernels see it.
    pub address: Raw,
    pub host: Option<Raw>,
    /// The position in the context of the device that it belongs to.
    pub device: usize,
    /// What it was allocated as, or `None` if somebody else frees it.
    owned_as: Option<MemoryKind>,
    gpu: Arc<Gpu>,
}

impl HipMemory {
    /// # Safety
    /// Registered memory must stay valid for as long as commands use it.
    pub unsafe fn new(context: &Shared, desc: &MemoryDesc) -> Result<Self> {
        let (gpu, size) = (&context.devices[desc.device].gpu, desc.size);
        let (_scope, api, mut start) = (gpu.enter()?, &gpu.api, null_mut());
        let mut infos = context.devices.iter().map(|device| &device.gpu.info);
        let out = &raw mut start;
        // SAFETY: these only write the address, and the caller vouches for registered memory.
        let made = unsafe {
            match (desc.kind, desc.host) {
                (MemoryKind::Device, _) => call!(api, hipMalloc(out, size)),
                (MemoryKind::Pinned, _) => {
                    let flags = hipHostMallocPortable | hipHostMallocMapped;
                    call!(api, hipHostMalloc(out, size, flags))
                }
                (MemoryKind::Managed, _) => {
                    let lacks = |it: &&ironwave_core::DeviceInfo| {
                        !it.features.contains(Features::MANAGED_MEMORY)
                    };
                    if let Some(info) = infos.find(lacks) {
                        let reason = format!("{} has no managed memory", info.name);
                        return Err(Error::Unsupported(reason));
                    }
                    call!(api, hipMallocManaged(out, size, hipMemAttachGlobal))
                }
                (MemoryKind::Registered, Some(host)) => {
                    let flags = hipHostRegisterPortable | hipHostRegisterMapped;
                    *out = host.get().as_ptr().cast();
                    call!(api, hipHostRegister(*out, size, flags))
                }
                (kind, _) => return Err(Error::Unsupported(format!("{kind:?} memory on HIP"))),
            }
        };
        made.map_err(|refusal| explain(refusal, size))?;
        let mut memory = Self {
            address: Raw(start),
            host: (desc.kind != MemoryKind::Device).then_some(Raw(start)),
            device: desc.device,
            owned_as: Some(desc.kind),
            gpu: gpu.clone(),
        };
        if matches!(desc.kind, MemoryKind::Pinned | MemoryKind::Registered) {
            let address = &raw mut memory.address.0;
            // SAFETY: it only writes the address.
            unsafe { call!(api, hipHostGetDevicePointer(address, start, 0)) }?;
        }
        Ok(memory)
    }

    /// Device memory that was allocated elsewhere. If `is_owned`, dropping this frees it.
    pub fn foreign(gpu: &Arc<Gpu>, device: usize, address: *mut c_void, is_owned: bool) -> Self {
        Self {
            address: Raw(address),
            host: None,
            device,
            owned_as: is_owned.then_some(MemoryKind::Device),
            gpu: gpu.clone(),
        }
    }

    pub fn of(allocation: &Allocation) -> Result<&Self> {
        let foreign = || Error::invalid("buffer", "it belongs to another backend");
        allocation.native().ok_or_else(foreign)
    }
}

fn explain(refusal: Refusal, requested: usize) -> Error {
    if refusal.code == hipErrorOutOfMemory {
        Error::OutOfMemory { requested }
    } else if refusal.code == hipErrorHostMemoryAlreadyRegistered {
        Error::invalid("host memory", "some of it is registered already")
    } else {
        refusal.into()
    }
}

impl Memory for HipMemory {
    fn device_address(&self) -> Option<u64> {
        Some(self.address.0.addr() as u64)
    }

    fn host_address(&self) -> Option<NonNull<u8>> {
        NonNull::new(self.host?.0.cast())
    }
}

impl Drop for HipMemory {
    fn drop(&mut self) {
        let (start, Some(kind)) = (self.host.unwrap_or(self.address).0, self.owned_as) else {
            return;
        };
        // SAFETY: the memory is ours, and core drops it when no command uses it.
        self.gpu.release(|api| unsafe {
            match kind {
                MemoryKind::Pinned => call!(api, hipHostFree(start)),
                MemoryKind::Registered => call!(api, hipHostUnregister(start)),
                _ => call!(api, hipFree(start)),
            }
        });
    }
}
