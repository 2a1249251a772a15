//! Value waits on a device that has none of its own: core reads the value until it passes.
//!
//! Memory that only this runtime's commands can write is read again only after one has run, so
//! such a wait costs nothing while the runtime is idle.

use std::ptr::NonNull;
use std::sync::Arc;

use super::stream::State;
use super::{Engine, Pass, Stream};
use crate::backend::{CopyOp, Fence, HostPtr, Op, Place, Storage, WaitValueOp};
use crate::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use crate::sync::lock;
use crate::{MemoryKind, Result, Status};

/// What a runtime's sleeping value waits go by.
#[derive(Default)]
pub(super) struct Sleepers {
    /// Counts the times that commands retired.
    pub(super) retirements: AtomicU64,
    may_exist: AtomicBool,
}

impl Sleepers {
    /// Whether a wait may be asleep, and needs a turn to see what the caller has done.
    #[inline]
    pub(super) fn need_turn(&self) -> bool {
        self.may_exist.load(SeqCst) && self.may_exist.swap(false, SeqCst)
    }
}

/// One wait's reads.
#[derive(Default)]
pub(super) struct Sampler {
    /// Where they land.
    cell: Arc<std::sync::atomic::AtomicU64>,
    read: Option<Arc<dyn Fence>>,
    /// The count of retirements before the latest read, if no device was busy then.
    quiet_at: Option<u64>,
}

impl Engine {
    /// Has sleeping value waits look again, since others can now write some memory.
    pub(crate) fn rouse_sleepers(self: &Arc<Self>) {
        if self.sleepers.need_turn() {
            self.request_turn();
        }
    }

    /// The count of retirements, unless a device is busy. Its end is then asked for.
    fn quiet_point(&self) -> Option<u64> {
        let mut is_busy = false;
        for stream in lock(&self.active).values() {
            if stream.timeline.is_in_flight() {
                stream.timeline.want(stream.timeline.submitted());
                is_busy = true;
            }
        }
        (!is_busy).then(|| self.sleepers.retirements.load(SeqCst))
    }
}

impl Sampler {
    /// Starts or checks a read for the command `sequence`, and gives the wait's result once there
    /// is one.
    pub(super) fn sample(
        &mut self,
        stream: &Stream,
        state: &mut State,
        (wait, sequence): (&WaitValueOp, u64),
        pass: &mut Pass,
    ) -> Option<Result<()>> {
        match self.read.as_ref().map(|fence| fence.status()) {
            Some(Status::Failed(error)) => return Some(Err(error)),
            Some(Status::Complete) if wait.is_met(u64::from_le(self.cell.load(SeqCst))) => {
                return Some(Ok(()));
            }
            Some(Status::Complete) | None => {
                let (engine, memory) = (stream.engine(), &wait.src.allocation);
                let is_private = || memory.kind() == MemoryKind::Device && !memory.is_exposed();
                let mut now = None;
                if is_private() && engine.stepping.is_none() {
                    // Whoever changes anything after the checks below sees this.
                    engine.sleepers.may_exist.store(true, SeqCst);
                    now = engine.quiet_point().filter(|_| is_private());
                }
                if now.is_some() && now == self.quiet_at {
                    return None;
                }
                self.quiet_at = now;
                self.read = Some(state.submit_own(&self.read_of(wait), sequence - 1));
            }
            Some(_) => {}
        }
        pass.turn.watching = true;
        None
    }

    /// The copy of an awaited value to the host.
    fn read_of(&self, wait: &WaitValueOp) -> Op {
        let len = wait.src.len;
        let host = Storage::Host(HostPtr::new(NonNull::from(&*self.cell).cast()));
        let device = Storage::Allocation(wait.src.allocation.clone());
        Op::Copy(CopyOp {
            src: Place::linear(device, wait.src.offset, len),
            dst: Place::linear(host, 0, len),
            extent: [len, 1, 1],
        })
    }
}
