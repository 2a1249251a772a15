//! Maps and unmaps. Pinned memory needs neither: it is current once its commands have finished.

use std::ffi::c_void;

use ironwave_core::Result;
use ironwave_core::backend::Region;
use opencl_sys as cl;

use super::steps::{Steps, enqueue};
use crate::device::Driver;
use crate::memory::{Block, ClMemory};
use crate::sys::create;

const ACCESS: u64 = cl::CL_MAP_READ | cl::CL_MAP_WRITE;

/// The block and the host's address of a region that the driver must map.
fn mappable(region: &Region) -> Result<Option<(&Block, *mut c_void)>> {
    Ok(match ClMemory::of(&region.allocation)? {
        ClMemory::Shared(block) if block.needs_map() => {
            Some(block).zip(block.pointer(region.offset))
        }
        ClMemory::Host(host) => host.block().zip(Some(host.pointer(region.offset))),
        _ => None,
    })
}

/// Whether one map of all of `block` serves every map of a part. AMD's driver refuses to map the
/// SVM of a single device from any address but its first.
fn is_mapped_whole(steps: &Steps<'_>, block: &Block) -> bool {
    let context = steps.context();
    block.needs_map() && context.driver == Driver::Amd && context.devices.len() == 1
}

/// # Safety
/// The region must stay valid until it is unmapped.
pub(super) unsafe fn map(steps: &mut Steps<'_>, region: &Region) -> Result<()> {
    let Some((block, address)) = mappable(region)? else {
        return steps.mark();
    };
    let (wait, offset, len) = (cl::CL_NON_BLOCKING, region.offset, region.len);
    // SAFETY: the caller's promise.
    unsafe {
        if is_mapped_whole(steps, block) {
            let (start, size) = (address.byte_sub(offset), region.allocation.size());
            match block.is_mapped() {
                true => steps.mark()?,
                false => enqueue!(steps, clEnqueueSVMMap(wait, ACCESS, start, size))?,
            }
        } else if block.needs_map() {
            enqueue!(steps, clEnqueueSVMMap(wait, ACCESS, address, len))?;
        } else {
            let buffer = block.buffer();
            // A buffer over the host's memory is mapped at that memory's address.
            steps.add(|queue, count, waits, event| {
                create!(clEnqueueMapBuffer(
                    queue, buffer, wait, ACCESS, offset, len, count, waits, event
                ))
                .map(drop)
            })?;
        }
    }
    block.note_map(offset);
    Ok(())
}

/// # Safety
/// The region must stay valid until the steps have finished.
pub(super) unsafe fn unmap(steps: &mut Steps<'_>, region: &Region) -> Result<()> {
    let mapped = mappable(region)?.filter(|(block, _)| block.take_map(region.offset));
    let Some((block, address)) = mapped else {
        return steps.mark();
    };
    // SAFETY: the caller's promise, and `map` mapped this address.
    unsafe {
        if is_mapped_whole(steps, block) {
            let start = address.byte_sub(region.offset);
            match block.is_mapped() {
                true => steps.mark()?,
                false => enqueue!(steps, clEnqueueSVMUnmap(start))?,
            }
        } else if block.needs_map() {
            enqueue!(steps, clEnqueueSVMUnmap(address))?;
        } else {
            let buffer = block.buffer();
            enqueue!(steps, clEnqueueUnmapMemObject(buffer, address))?;
        }
    }
    Ok(())
}
