//! Bus operations, passed through to the driver.

use ironwave_core::backend::{Allocation, BusOp};
use ironwave_core::{Error, Result};
use opencl_sys as cl;

use super::steps::Steps;
use crate::memory::ClMemory;
use crate::sys::check;

/// # Safety
/// `on` must stay alive until the command has finished.
pub(super) unsafe fn bus(steps: &mut Steps<'_>, on: &Allocation, op: BusOp) -> Result<()> {
    let unsupported = || Err(Error::Unsupported(format!("{op:?} of {on:?} on OpenCL")));
    let ClMemory::Bus(memory) = ClMemory::of(on)? else {
        return unsupported();
    };
    let mut buffer = memory.block.buffer();
    // SAFETY: the buffer and the place for its address live as long as `on`.
    let added = unsafe {
        match op {
            BusOp::MakeResident => steps.add(|queue, count, waits, event| {
                let (buffers, out) = (&raw mut buffer, memory.address.as_ptr().cast_mut().cast());
                let block = cl::CL_NON_BLOCKING;
                let code =
                    (memory.make_resident)(queue, 1, buffers, block, out, count, waits, event);
                check("clEnqueueMakeBuffersResidentAMD", code)
            }),
            BusOp::WaitSignal { value } => steps.add(|queue, count, waits, event| {
                let code = (memory.wait_signal)(queue, buffer, value, count, waits, event);
                check("clEnqueueWaitSignalAMD", code)
            }),
            BusOp::WriteSignal { value, offset } => steps.add(|queue, count, waits, event| {
                let code = (memory.write_signal)(queue, buffer, value, offset, count, waits, event);
                check("clEnqueueWriteSignalAMD", code)
            }),
            _ => return unsupported(),
        }
    };
    Ok(added?)
}
