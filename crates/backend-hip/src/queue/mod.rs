//! A stream, and the translation of each operation into calls on it.

mod fence;
mod graph;
mod launch;
mod transfer;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use ironwave_core::backend::{Fence, Op, Queue, QueueDesc, Submission};
use ironwave_core::{Error, Result};

use self::fence::{HipFence, Timing};
pub(crate) use self::graph::compile_graph;
use crate::context::Shared;
use crate::handles::Stream;

pub(crate) struct HipQueue {
    pub lane: Lane,
    /// On a profiling queue, the end of the latest command whose times were read.
    latest_end: Option<Arc<AtomicU64>>,
}

/// A stream, and where it belongs.
pub(crate) struct Lane {
    pub stream: Stream,
    context: Arc<Shared>,
    device: usize,
}

impl HipQueue {
    pub fn new(context: &Arc<Shared>, desc: &QueueDesc, stream: Stream) -> Result<Self> {
        if desc.profiling {
            let device = &context.devices[desc.device];
            match stream.is_owned {
                true => device.clock.start(&stream)?,
                false => device.clock.start(&Stream::new(&device.gpu)?)?,
            }
        }
        Ok(Self {
            lane: Lane {
                stream,
                context: context.clone(),
                device: desc.device,
            },
            latest_end: desc.profiling.then(Arc::default),
        })
    }

    /// # Safety
    /// As for [`Queue::submit`], and the device must be current.
    unsafe fn start(&self, submission: &Submission<'_>) -> Result<Option<Arc<dyn Fence>>> {
        let lane = &self.lane;
        for fence in submission.after {
            HipFence::of(&**fence)?.precede(&lane.stream)?;
        }
        let timed = self.latest_end.as_ref().filter(|_| submission.fence);
        let timing = timed.map(|floor| Timing::begin(lane, floor, submission.op));
        let timing = timing.transpose()?;
        // SAFETY: the caller's promise.
        unsafe { lane.run(submission.op) }?;
        Ok(match submission.fence {
            true => Some(Arc::new(HipFence::record(lane, timing)?)),
            false => None,
        })
    }

    /// Waits for the stream, which may hold pointers of a command that was refused halfway. A
    /// refusal may also be the runtime's first word of an earlier fault, which this then gives.
    #[cold]
    fn after_refusal(&self, error: Error) -> Error {
        match self.lane.stream.synchronize() {
            Ok(()) => error,
            Err(refusal) => self.lane.context.lose(refusal),
        }
    }
}

impl Queue for HipQueue {
    unsafe fn submit(&mut self, submission: &Submission<'_>) -> Result<Option<Arc<dyn Fence>>> {
        let _scope = self.lane.stream.gpu.enter()?;
        // SAFETY: the caller's promise.
        let start = |()| unsafe { self.start(submission) };
        let started = self.lane.context.usable().and_then(start);
        started.map_err(|error| self.after_refusal(error))
    }

    /// A stream starts its work by itself.
    fn flush(&mut self) -> Result<()> {
        Ok(())
    }
}

impl Lane {
    /// # Safety
    /// `op` must be valid, and everything in it must stay so until it has finished. The device must
    /// be current.
    #[inline]
    unsafe fn run(&self, op: &Op) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            match op {
                Op::Launch(launch) => self.launch(launch),
                Op::Copy(copy) => self.copy(copy),
                Op::Fill(fill) => self.fill(fill),
                Op::WriteValue(write) => self.write_value(write),
                Op::Native(native) => native.graph().map_or(Ok(()), |it| self.launch_graph(it)),
                // Host-visible memory is current once the commands before a map have finished.
                Op::Marker | Op::HostFn | Op::WaitValue(_) | Op::Map(_) | Op::Unmap(_) => Ok(()),
                other => Err(Error::Unsupported(format!("`{other}` on HIP"))),
            }
        }
    }
}
