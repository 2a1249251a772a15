//! An in-order native queue, and the translation of each operation into its commands.

mod bus;
mod copy;
mod fence;
mod fill;
mod image;
mod launch;
mod map;
mod reach;
mod steps;

use std::sync::{Arc, Mutex};

use ironwave_core::backend::{Fence, Op, Queue, QueueDesc, Submission};
use ironwave_core::{Error, Result};

use self::copy::Side;
use self::fence::ClFence;
use self::steps::Steps;
use crate::context::Shared;
use crate::device::Driver;
use crate::sys::{self, call};

/// The longest copy for which a submission keeps the queue until the end.
const LONGEST_AWAITED: usize = 16 << 20;

pub(crate) struct ClQueue {
    native: sys::Queue,
    device: usize,
    profiling: bool,
    /// The last submission waited for its end, so a flush has nothing to do.
    is_drained: bool,
    spares: Mutex<image::Spares>,
    context: Arc<Shared>,
}

impl ClQueue {
    pub fn new(context: &Arc<Shared>, desc: &QueueDesc) -> Result<Self> {
        let native = context.new_queue(desc.device, desc.profiling)?;
        context.traffic.add(&native);
        Ok(Self {
            native,
            device: desc.device,
            profiling: desc.profiling,
            is_drained: false,
            spares: Mutex::default(),
            context: context.clone(),
        })
    }

    /// NVIDIA's driver ends a pageable read a third sooner if the call blocks, and any short copy
    /// sooner if it has no event.
    fn ends_sooner_in_call(&self, op: &Op) -> bool {
        matches!(op, Op::Copy(it) if it.extent.iter().product::<usize>() < LONGEST_AWAITED)
            && self.context.driver == Driver::Nvidia
            && !self.profiling
    }

    /// Waits for the queue. A driver that has lost its device says so here at the latest.
    fn drain(&self) -> Result<()> {
        // SAFETY: the queue is alive.
        let drained = unsafe { call!(clFinish(self.native.raw())) };
        drained.map_err(|refusal| self.context.lose(refusal))
    }
}

impl Drop for ClQueue {
    fn drop(&mut self) {
        self.context.traffic.remove(&self.native);
    }
}

impl Queue for ClQueue {
    unsafe fn submit(&mut self, submission: &Submission<'_>) -> Result<Option<Arc<dyn Fence>>> {
        self.is_drained = false;
        // Core takes this error to mean that the queue's earlier commands have ended too.
        self.context
            .usable()
            .or_else(|lost| self.drain().and(Err(lost)))?;
        // On NVIDIA a launch with offsets may move a buffer to SVM, and its sub-buffers, which live
        // only during the submission, must not overlap those of another.
        let traffic = &self.context.traffic;
        let turn = (self.context.driver == Driver::Nvidia).then(|| match submission.op {
            Op::Launch(op) if reach::has_offsets(op) => (None, Some(traffic.stop())),
            _ => (Some(traffic.pass()), None),
        });
        let mut steps = Steps::new(self, submission)?;
        // SAFETY: the caller's promise.
        let translated = unsafe {
            match submission.op {
                Op::Launch(op) => launch::launch(&mut steps, op),
                op => translate(&mut steps, op),
            }
        };
        drop(turn);
        match translated {
            Ok(()) if steps.blocks => {
                let has_ended = steps.has_ended;
                drop(steps);
                let outcome = if has_ended { Ok(()) } else { self.drain() };
                self.is_drained = true;
                Ok(Some(Arc::new(ClFence::ended(
                    self.context.clone(),
                    outcome,
                ))))
            }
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
        if self.is_drained {
            return Ok(());
        }
        // SAFETY: the queue is alive.
        let flushed = unsafe { call!(clFlush(self.native.raw())) };
        flushed.or_else(|refusal| self.drain().and(Err(refusal.into())))
    }
}

/// Everything but a launch.
///
/// # Safety
/// `op` must be valid, and everything in it must stay so until its commands have finished.
#[inline(never)]
unsafe fn translate(steps: &mut Steps<'_>, op: &Op) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe {
        match op {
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
            Op::Map(region) => map::map(steps, region),
            Op::Unmap(region) => map::unmap(steps, region),
            Op::Bus(on, op) => bus::bus(steps, on, *op),
            Op::Marker | Op::HostFn | Op::WaitValue(_) => steps.mark(),
            other => Err(Error::Unsupported(format!("`{other}` on OpenCL"))),
        }
    }
}
