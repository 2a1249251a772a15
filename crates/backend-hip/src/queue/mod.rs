//! A stream, and the translation of each operation into calls on it.

mod fence;
mod flag;
mod graph;
mod launch;
mod printf;
mod transfer;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use ironwave_core::backend::{Fence, Op, Queue, QueueDesc, Submission};
use ironwave_core::{Error, Result};

use self::fence::{HipFence, Timing};
pub(crate) use self::flag::Flags;
pub(crate) use self::graph::compile_graph;
use self::launch::is_plain_kernel;
use crate::context::Shared;
use crate::handles::Stream;

pub(crate) struct HipQueue {
    pub lane: Lane,
    /// On a profiling queue, the end of the latest command whose times were read.
    latest_end: Option<Arc<AtomicU64>>,
    /// The last thing that this put on the stream is a kernel.
    follows_kernel: bool,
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
            follows_kernel: false,
        })
    }

    /// # Safety
    /// As for [`Queue::submit`], and the device must be current.
    #[inline(never)]
    unsafe fn start(
        &self,
        submission: &Submission<'_>,
        follows_kernel: bool,
    ) -> Result<Option<Arc<dyn Fence>>> {
        let lane = &self.lane;
        for fence in submission.after {
            HipFence::of(&**fence)?.precede(&lane.stream)?;
        }
        let timed = self.latest_end.as_ref().filter(|_| submission.fence);
        let timing = timed.map(|floor| Timing::begin(lane, floor, submission.op));
        let timing = timing.transpose()?;
        let follows_kernel = follows_kernel && submission.after.is_empty() && timing.is_none();
        // SAFETY: the caller's promise.
        unsafe { lane.run(submission.op, follows_kernel) }?;
        if !submission.fence {
            return Ok(None);
        }
        let fence = match submission.may_block && timing.is_none() && lane.sees_end(submission.op) {
            true => HipFence::ended(lane),
            false => HipFence::record(lane, timing)?,
        };
        Ok(Some(Arc::new(fence)))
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
        let follows_kernel = std::mem::take(&mut self.follows_kernel);
        let _scope = self.lane.stream.gpu.enter_stream()?;
        let is_bare = submission.after.is_empty() && !submission.fence;
        // SAFETY: the caller's promise.
        let started = unsafe {
            match (self.lane.context.usable(), submission.op) {
                (Err(lost), _) => Err(lost),
                (_, Op::Launch(op)) if is_bare => {
                    self.lane.launch(op, follows_kernel).and(Ok(None))
                }
                _ => self.start(submission, follows_kernel),
            }
        };
        let fence = started.map_err(|error| self.after_refusal(error))?;
        self.follows_kernel = fence.is_none() && is_plain_kernel(submission.op);
        Ok(fence)
    }

    /// A stream starts its work by itself.
    fn flush(&mut self) -> Result<()> {
        Ok(())
    }
}

impl Lane {
    /// # Safety
    /// `op` must be valid, and everything in it must stay so until it has finished. The device must
    /// be current. `follows_kernel` says that nothing lies between a kernel and `op` on the stream.
    unsafe fn run(&self, op: &Op, follows_kernel: bool) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            match op {
                Op::Launch(launch) => self.launch(launch, follows_kernel),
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
