//! The driver's own `cl_amd_bus_addressable_memory`: its buffers and its entry points.

use std::ffi::{CStr, c_void};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use ironwave_core::backend::MemoryDesc;
use ironwave_core::{BusAddress, Error, Result};
use opencl_sys::{cl_command_queue as Queue, cl_event as Event, cl_mem as Mem};

use super::Block;
use crate::context::Shared;
use crate::sys::raw;

pub(crate) const EXTENSION: &str = "cl_amd_bus_addressable_memory";
const CL_MEM_BUS_ADDRESSABLE_AMD: u64 = 1 << 30;
const CL_MEM_EXTERNAL_PHYSICAL_AMD: u64 = 1 << 31;

type MakeResident =
    unsafe extern "C" fn(Queue, u32, *mut Mem, u32, *mut u64, u32, *const Event, *mut Event) -> i32;
type WaitSignal = unsafe extern "C" fn(Queue, Mem, u32, u32, *const Event, *mut Event) -> i32;
type WriteSignal = unsafe extern "C" fn(Queue, Mem, u32, u64, u32, *const Event, *mut Event) -> i32;

pub(crate) struct BusMemory {
    pub block: Block,
    /// The surface and the marker. The driver fills them in when the buffer becomes resident.
    pub address: Box<[AtomicU64; 2]>,
    pub make_resident: MakeResident,
    pub wait_signal: WaitSignal,
    pub write_signal: WriteSignal,
}

impl BusMemory {
    pub fn new(context: &Arc<Shared>, desc: &MemoryDesc) -> Result<Self> {
        let platform = context.devices[desc.device].platform.0;
        let entry = |name: &CStr| {
            // SAFETY: the platform is alive, and the name ends with a zero.
            let found = unsafe {
                raw!(clGetExtensionFunctionAddressForPlatform(
                    platform,
                    name.as_ptr()
                ))
            }?;
            let absent = || Error::Unsupported(format!("the driver has no {name:?}"));
            Some(found).filter(|at| !at.is_null()).ok_or_else(absent)
        };
        let known = desc.external.unwrap_or_default();
        let address = Box::new([known.surface, known.marker].map(AtomicU64::new));
        let (flags, host) = match desc.external {
            Some(_) => {
                let flags = CL_MEM_EXTERNAL_PHYSICAL_AMD | opencl_sys::CL_MEM_WRITE_ONLY;
                (flags, address.as_ptr().cast_mut().cast())
            }
            None => (CL_MEM_BUS_ADDRESSABLE_AMD, std::ptr::null_mut()),
        };
        use std::mem::transmute;
        // SAFETY: these are the extension's signatures, and `host` is what its flag calls for.
        unsafe {
            Ok(Self {
                make_resident: transmute::<*mut c_void, MakeResident>(entry(
                    c"clEnqueueMakeBuffersResidentAMD",
                )?),
                wait_signal: transmute::<*mut c_void, WaitSignal>(entry(
                    c"clEnqueueWaitSignalAMD",
                )?),
                write_signal: transmute::<*mut c_void, WriteSignal>(entry(
                    c"clEnqueueWriteSignalAMD",
                )?),
                block: Block::with_flags(context, desc, flags, host)?,
                address,
            })
        }
    }

    pub fn bus_address(&self) -> Option<BusAddress> {
        let [surface, marker] = [0, 1].map(|index| self.address[index].load(SeqCst));
        (surface != 0).then_some(BusAddress { surface, marker })
    }
}
