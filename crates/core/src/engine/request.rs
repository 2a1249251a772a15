//! A validated command, whether a queue may take it, and what it must then follow.

use std::any::Any;
use std::sync::Arc;

use super::accesses;
use super::hazards::Points;
use super::stream::State;
use super::{Point, Stream};
use crate::agent::Agents;
use crate::backend::Op;
use crate::command::SharedCall;
use crate::sync::lock;
use crate::{Error, Event, Features, MemoryKind, Result};

pub(crate) type HostCall = Box<dyn FnOnce() + Send>;

/// A validated command.
pub(crate) struct Request {
    pub(crate) op: Op,
    /// Owns the host memory that `op` points to.
    pub(crate) keep: Option<Arc<dyn Any + Send + Sync>>,
    /// The body of an [`Op::HostFn`].
    pub(crate) call: Option<HostCall>,
    /// The same body, if it can run again.
    pub(crate) repeat: Option<SharedCall>,
    /// It is a map that neither follows the memory's other uses nor refuses them.
    pub(crate) is_raw_map: bool,
    /// The caller lends it memory and is about to wait for it, so the driver may block in its submission.
    pub(crate) may_block: bool,
}

impl Request {
    pub(crate) fn repeatable(function: SharedCall) -> Self {
        Self {
            repeat: Some(function.clone()),
            call: Some(Box::new(move || function())),
            ..Op::HostFn.into()
        }
    }
}

impl From<Op> for Request {
    fn from(op: Op) -> Self {
        Self {
            op,
            keep: None,
            call: None,
            repeat: None,
            is_raw_map: false,
            may_block: false,
        }
    }
}

impl Stream {
    /// Checks that everything in `op` belongs to this queue's context.
    pub(crate) fn check_context(&self, op: &Op) -> Result<()> {
        let foreign = |what| Error::invalid(what, "it belongs to another context than the queue");
        if let Op::Launch(launch) = op
            && !Arc::ptr_eq(launch.kernel.context(), &self.context)
        {
            return Err(foreign("kernel"));
        }
        let mut result = Ok(());
        accesses::allocations(op, |allocation, writes| {
            if !Arc::ptr_eq(allocation.context(), &self.context) {
                result = Err(foreign("buffer"));
            } else if !writes && allocation.kind() == MemoryKind::External {
                result = Err(Error::invalid("buffer", "external memory cannot be read"));
            }
        });
        result
    }

    /// Whether it is on hardware, and nobody is told of its commands or their times.
    #[inline]
    pub(super) fn is_unwatched(&self) -> bool {
        let engine = self.engine();
        let is_observed = engine.observer.is_some() || engine.agents.want(Agents::ENQUEUE);
        !is_observed && engine.stepping.is_none() && !self.options.profiling
    }

    /// Whether a new command must take a failure into account.
    #[inline]
    pub(super) fn has_failed(&self, state: &State) -> bool {
        state.doubts_followed || self.timeline.is_poisoned()
    }

    /// Those of `after` that a new command has yet to wait for. The queue's lock must be held.
    pub(super) fn unmet(&self, after: &[Event]) -> Result<Points> {
        let mut deps = Points::new();
        for point in after.iter().map(Event::point) {
            if !Arc::ptr_eq(&point.timeline.engine, self.engine()) {
                return Err(Error::invalid("event", "it belongs to another runtime"));
            }
            // What the device has of this queue comes first anyway, and fails what is behind it.
            let is_ahead =
                point.is_on(&self.timeline) && point.sequence <= self.timeline.submitted();
            let is_met = is_ahead || point.is_retired();
            if !is_met || point.timeline.failure(point.sequence).is_some() {
                deps.push(point.clone());
            }
        }
        Ok(deps)
    }

    /// Whether core, and not the device, carries out `request` or says when it starts.
    pub(super) fn is_gated(&self, request: &Request) -> bool {
        let features = || self.context.devices[self.options.device].info().features;
        match &request.op {
            Op::HostFn => true,
            Op::Copy(copy) => self.holds_transfer(request, copy),
            Op::WaitValue(_) => !features().contains(Features::NATIVE_VALUE_WAIT),
            _ => false,
        }
    }

    /// Enters the command `at` in the hazard table, and adds what it must follow to `deps`.
    pub(super) fn add_hazards(
        &self,
        state: &mut State,
        request: &Request,
        at: &Point,
        after: &[Event],
        deps: &mut Points,
    ) -> Result<()> {
        if state.doubts_followed {
            state.doubts_followed = self.timeline.is_poisoned();
            state.followed.retain(|point| point.is_retired());
        }
        let automatic = self.options.automatic_order;
        let (observer, mut users) = (self.engine().observer.as_deref(), Points::new());
        lock(&self.engine().hazards).enter(request, at, automatic, observer, |point| {
            if observer.is_some() {
                users.push(point.clone());
                if point.is_settled() {
                    return;
                }
            }
            let covers = |p: &Point| p.is_on(&point.timeline) && p.sequence >= point.sequence;
            if !state.followed.iter().chain(deps.iter()).any(covers) {
                deps.push(point.clone());
            }
        })?;
        if let Some(observer) = observer {
            self.emit_enqueued(observer, (request, at), after, &users);
        }
        Ok(())
    }
}
