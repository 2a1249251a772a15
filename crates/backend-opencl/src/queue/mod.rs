//! An in-order native queue, and the translation of each operation into its commands.

mod copy;
mod fence;
mod fill;
mod launch;
mod steps;

use std::sync::Arc;

use ironwave_core::backend::{Fence, Op, Queue, QueueDesc, Region, Submission};
use ironwave_core::{Error, Result};
use opencl_sys as cl;

use self::copy::Side;
use self::steps::{Steps, enqueue};
use crate::context::Shared;
use crate::memory::{Block, ClMemory};
use crate::sys::{self, call};

pub(crate) struct ClQueue {
    native: sys::Queue,
    device: usize,
    profiling: bool,
    context: Arc<Shared>,
}

impl ClQueue {
    pub fn new(context: &Arc<Shared>, desc: &QueueDesc) -> Result<Self> {
        Ok(Self {
            native: context.new_queue(desc.device, desc.profiling)?,
            device: desc.device,
            profiling: desc.profiling,
            context: context.clone(),
        })
    }

    /// Waits for the queue. A driver that has lost its device says so here at the latest.
    fn drain(&self) -> Result<()> {
        // SAFETY: the queue is alive.
        let drained = unsafe { call!(clFinish(self.native.raw())) };
        drained.map_err(|refusal| self.context.lose(refusal))
    }
}

impl Queue for ClQueue {
    unsafe fn submit(&mut self, submission: &Submission<'_>) -> Result<Option<Arc<dyn Fence>>> {
        self.context.usable()?;
        let mut steps = Steps::new(self, submission)?;
        // SAFETY: the caller's promise.
        match unsafe { translate(&mut steps, submission.op) } {
            Ok(()) => Ok(steps.into_fence()),
            Err(error) => {
                // Earlier steps hold the caller's pointers. And a driver's own refusal may be its
                // first word of an earlier fault.
                if steps.started() || matches!(error, Error::Driver { .. } | Error::Launch { .. }) {
                    self.drain()?;
                }
                Err(error)
            }
        }
    }

    fn flush(&mut self) -> Result<()> {
        // SAFETY: the queue is alive.
        let flushed = unsafe { call!(clFlush(self.native.raw())) };
        flushed.or_else(|refusal| self.drain().and(Err(refusal.into())))
    }
}

/// # Safety
/// `op` must be valid, and everything in it must stay so until its commands have finished.
unsafe fn translate(steps: &mut Steps<'_>, op: &Op) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe {
        match op {
            Op::Launch(launch) => launch::launch(steps, launch),
            Op::Copy(copy) => {
                let (src, dst) = (Side::of(&copy.src)?, Side::of(&copy.dst)?);
                copy::copy(steps, src, dst, copy.extent)
            }
            Op::Fill(fill) => fill::fill(steps, Side::of(&fill.dst)?, fill.extent, fill.pattern()),
            Op::WriteValue(write) => {
                let (dst, len) = (Side::of_region(&write.dst)?, write.dst.len);
                let (narrow, wide) = (
                    (write.value as u32).to_ne_bytes(),
                    write.value.to_ne_bytes(),
                );
                let value: &[u8] = if len == narrow.len() { &narrow } else { &wide };
                fill::fill(steps, dst, [len, 1, 1], value)
            }
            Op::Map(region) => match coarse_grained(region)? {
                Some((block, pointer)) => {
                    let (wait, access) = (cl::CL_NON_BLOCKING, cl::CL_MAP_READ | cl::CL_MAP_WRITE);
                    enqueue!(steps, clEnqueueSVMMap(wait, access, pointer, region.len))?;
                    block.note_map(region.offset);
                    Ok(())
                }
                None => steps.mark(),
            },
            Op::Unmap(region) => match coarse_grained(region)? {
                Some((block, pointer)) if block.take_map(region.offset) => {
                    Ok(enqueue!(steps, clEnqueueSVMUnmap(pointer))?)
                }
                _ => steps.mark(),
            },
            Op::Marker | Op::HostFn | Op::WaitValue(_) => steps.mark(),
            other => Err(Error::Unsupported(format!("`{other}` on OpenCL"))),
        }
    }
}

/// The block and address of a region that the driver must map. Other host-visible memory is
/// current whenever its commands have finished.
fn coarse_grained(region: &Region) -> Result<Option<(&Block, *mut std::ffi::c_void)>> {
    Ok(match ClMemory::of(&region.allocation)? {
        ClMemory::Shared(block) if block.needs_map() => {
            block.pointer(region.offset).map(|pointer| (block, pointer))
        }
        _ => None,
    })
}
