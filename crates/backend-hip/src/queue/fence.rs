//! A fence over a native event.

use std::any::Any;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use ironwave_core::backend::{Fence, Op};
use ironwave_core::{Error, Result, Status, Timestamps};

use super::Lane;
use crate::context::Shared;
use crate::handles::{Event, Stream};
use crate::sys::{Call, lock};

/// The most events that a context keeps for one device's later fences.
const SPARE_EVENTS: usize = 256;

pub(super) struct HipFence {
    /// `None` if the command had ended by the time of its fence, and on drop.
    end: Option<Arc<Event>>,
    timing: Option<Timing>,
    outcome: OnceLock<Result<()>>,
    context: Arc<Shared>,
    device: usize,
}

/// What a command on a profiling queue notes before it starts.
pub(super) struct Timing {
    submitted: u64,
    /// A marker starts when it ends.
    start: Option<Event>,
    /// Keeps rounding from putting a queue's commands out of order.
    floor: Arc<AtomicU64>,
}

impl Timing {
    pub fn begin(lane: &Lane, floor: &Arc<AtomicU64>, op: &Op) -> Call<Self> {
        let submitted = lane.context.devices[lane.device].clock.now();
        let start = (!matches!(op, Op::Marker)).then(|| Event::new(&lane.stream.gpu, true));
        let start = start.transpose()?;
        start.iter().try_for_each(|it| lane.stream.record(it))?;
        Ok(Self {
            submitted,
            start,
            floor: floor.clone(),
        })
    }
}

impl HipFence {
    /// A fence behind all that `lane` has.
    pub fn record(lane: &Lane, timing: Option<Timing>) -> Call<Self> {
        let spare = || lock(&lane.context.spare_events[lane.device]).pop();
        let end = match timing.is_none().then(spare).flatten() {
            Some(spare) => spare,
            None => Event::new(&lane.stream.gpu, timing.is_some())?,
        };
        lane.stream.record(&end)?;
        Ok(Self {
            end: Some(Arc::new(end)),
            timing,
            outcome: OnceLock::new(),
            context: lane.context.clone(),
            device: lane.device,
        })
    }

    /// The fence of a lane that was seen to have done all that it has.
    pub fn ended(lane: &Lane) -> Self {
        Self {
            end: None,
            timing: None,
            outcome: lane.context.usable().into(),
            context: lane.context.clone(),
            device: lane.device,
        }
    }

    pub fn of(fence: &dyn Fence) -> Result<&Self> {
        let foreign = || Error::invalid("event", "it belongs to another backend");
        (fence as &dyn Any).downcast_ref().ok_or_else(foreign)
    }

    /// Has `stream` wait for it.
    pub fn precede(&self, stream: &Stream) -> Call {
        self.end.iter().try_for_each(|end| stream.wait_for(end))
    }

    fn settle(&self, ended: Call) {
        self.outcome.get_or_init(|| match ended {
            // Another device goes on after the fault of one that it waited for.
            Ok(()) => self.context.usable(),
            Err(refusal) => Err(self.context.lose(refusal)),
        });
    }
}

impl Fence for HipFence {
    fn status(&self) -> Status {
        if let (None, Some(end)) = (self.outcome.get(), &self.end) {
            match end.is_complete() {
                Ok(false) => {}
                ended => self.settle(ended.map(drop)),
            }
        }
        match self.outcome.get() {
            None => Status::Submitted,
            Some(Ok(())) => Status::Complete,
            Some(Err(error)) => Status::Failed(error.clone()),
        }
    }

    fn wait(&self) {
        if let (None, Some(end)) = (self.outcome.get(), &self.end) {
            self.settle(end.synchronize());
        }
    }

    fn timestamps(&self) -> Option<Timestamps> {
        let (timing, end) = (self.timing.as_ref()?, self.end.as_ref()?);
        let took = timing.start.as_ref().map_or(Ok(0), |it| it.until(end));
        let took = took.ok()?.max(0).unsigned_abs();
        let ended = self.context.devices[self.device].clock.time_of(end)?;
        let started = ended.saturating_sub(took).max(timing.floor.load(Relaxed));
        timing.floor.store(started + took, Relaxed);
        let submitted = timing.submitted.min(started);
        Some(Timestamps::new(submitted, started, started + took))
    }
}

impl Drop for HipFence {
    fn drop(&mut self) {
        if let (None, Some(end)) = (&self.timing, self.end.take().and_then(Arc::into_inner)) {
            let mut spare = lock(&self.context.spare_events[self.device]);
            if spare.len() < SPARE_EVENTS {
                spare.push(end);
            }
        }
    }
}
