//! Queues as core sees them: they turn operations into the machine's commands.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use ironwave_core::backend::{self, Allocation, LaunchOp, Op, Place, QueueDesc, Region};
use ironwave_core::backend::{Storage, Submission};
use ironwave_core::{Error, Result};

use crate::closure::{self, Call};
use crate::context::{Backing, Context};
use crate::fabric;
use crate::launch::{Dispatch, NestedLaunch};
use crate::machine::{Command, Fence, Side, Transfer, Wait, Work};
use crate::program;
use crate::simulator::Shared;
use ironwave_amdgpu_memory::{Pages, Site};

pub(crate) struct Queue {
    shared: Arc<Shared>,
    key: u64,
    /// The position of its device in the context.
    device: usize,
    profiling: bool,
    default_queues: crate::device_queue::Defaults,
}

impl Queue {
    pub fn new(context: &Context, desc: &QueueDesc) -> Self {
        let mut machine = context.shared.machine.lock();
        Self {
            shared: context.shared.clone(),
            key: machine.add_queue(desc, context.devices[desc.device]),
            device: desc.device,
            profiling: desc.profiling,
            default_queues: context.default_queues.clone(),
        }
    }

    fn launch(&self, op: &LaunchOp, sequence: u64) -> Result<Work> {
        if let Some(kernel) = op.kernel.native::<program::Kernel>() {
            let entry = kernel.entries[self.device].clone();
            let dispatch = Dispatch::new(entry, op, sequence, &self.shared.config)?;
            let default = self.default_queues.get(self.device);
            return NestedLaunch::or_launch(dispatch, op, self.device, default);
        }
        let kernel = op.kernel.native::<closure::Kernel>();
        let call = Call::new(
            kernel.ok_or_else(|| foreign("kernel"))?,
            op,
            self.shared.observe(|it| it.on_closure(op)).flatten(),
        )?;
        Ok(Work::Closure(Box::new(call)))
    }
}

impl backend::Queue for Queue {
    #[expect(unsafe_code, reason = "the caller vouches for the host's memory")]
    unsafe fn submit(
        &mut self,
        submission: &Submission<'_>,
    ) -> Result<Option<Arc<dyn backend::Fence>>> {
        self.shared.admit_command(self.key, submission.op)?;
        let side = |place: &Place, extent| {
            let site = match &place.storage {
                Storage::Allocation(allocation) => site(allocation)?,
                Storage::Host(host) => {
                    // SAFETY: the caller keeps the bytes valid until the command has finished, and
                    // the machine drops a command's work before it says so.
                    let pages = unsafe { Pages::borrowed(host.get(), place.span(extent).end) };
                    Site::new(Arc::new(pages))
                }
            };
            Ok::<_, Error>(Side::new(site, place))
        };
        let work = match submission.op {
            op if let Err(stray) = fabric::check_writes(&self.shared, op) => Work::fault(stray),
            Op::Bus(on, op) => fabric::work(&self.shared, on, *op)?,
            Op::Marker | Op::HostFn | Op::Map(_) | Op::Unmap(_) => Work::Nothing,
            Op::Copy(op) => {
                let (src, dst) = (side(&op.src, op.extent)?, side(&op.dst, op.extent)?);
                Work::Transfer(Box::new(Transfer::copy(src, dst, op.extent)))
            }
            Op::Fill(op) => {
                let dst = side(&op.dst, op.extent)?;
                Work::Transfer(Box::new(Transfer::fill(op.pattern(), dst, op.extent)))
            }
            Op::Launch(op) => self.launch(op, submission.sequence)?,
            Op::WriteValue(op) => Work::Write {
                site: region_site(&op.dst)?,
                width: op.dst.len,
                value: op.value,
            },
            Op::WaitValue(op) => Work::Wait(Wait::new(region_site(&op.src)?, op)),
            op => return Err(Error::Unsupported(format!("the simulator cannot {op}"))),
        };
        let own = |fence: &Arc<dyn backend::Fence>| {
            let fence: Arc<dyn Any + Send + Sync> = fence.clone();
            fence.downcast::<Fence>().map_err(|_| foreign("event"))
        };
        let mut after = Vec::new();
        for fence in submission.after {
            after.push(own(fence)?);
        }
        let text = self.shared.config.trace.then(|| submission.op.to_string());

        let mut machine = self.shared.machine.lock();
        let fence = Arc::new(Fence::new(machine.world.now, self.profiling));
        let mut command = Command::new(work, after, fence.clone(), submission.sequence, text);
        command.is_marker = matches!(submission.op, Op::Marker);
        machine.submit(self.key, command);
        if machine.needs_backpressure() {
            self.shared.congested.store(true, Relaxed);
        }
        Ok(Some(fence))
    }

    fn flush(&mut self) -> Result<()> {
        Ok(())
    }

    fn recover(&mut self) {
        self.shared.machine.lock().recover(self.key);
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        self.shared.machine.lock().remove_queue(self.key);
    }
}

/// Where the first byte of `region` is stored.
pub(crate) fn region_site(region: &Region) -> Result<Site> {
    Ok(site(&region.allocation)?.advanced(region.offset))
}

fn site(allocation: &Allocation) -> Result<Site> {
    let memory = allocation.native::<Backing>();
    Ok(memory.ok_or_else(|| foreign("buffer"))?.site.clone())
}

fn foreign(what: &'static str) -> Error {
    Error::invalid(what, "it does not belong to the simulator")
}
