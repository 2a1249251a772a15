//! Execution contexts: a device, or as a green context some of its compute units.
//!
//! A green context groups streams. Like a mask of compute units, its share restricts nothing.

use ironwave_core::backend::observer::Call;

use crate::backlog::Waiter;
use crate::error::require;
use crate::event::Record;
use crate::order::Events;
use crate::state::State;
use crate::{ErrorCode, Event, ExecutionCtx, Hip, Result, Stream, StreamFlags};

pub(crate) struct ExecutionCtxState {
    device: usize,
    compute_units: u32,
    is_green: bool,
    /// Holds the context's own waits, which its new streams follow.
    own: Option<Stream>,
}

impl State {
    /// The live streams of a context.
    fn members(&self, ctx: ExecutionCtx) -> Result<Vec<Stream>> {
        let ExecutionCtxState {
            device, is_green, ..
        } = *self.execution_ctxs.get(ctx)?;
        let streams = self.streams.0.iter();
        let members = streams.filter(|(_, it)| {
            it.device == device && !it.is_detached && (!is_green || it.ctx == Some(ctx))
        });
        Ok(members.map(|(&stream, _)| stream).collect())
    }

    /// The context's own stream. A reset of the device destroys it.
    fn own_stream(&mut self, ctx: ExecutionCtx) -> Result<Stream> {
        let ExecutionCtxState { device, own, .. } = *self.execution_ctxs.get(ctx)?;
        if let Some(own) = own.filter(|own| self.streams.0.contains_key(own)) {
            return Ok(own);
        }
        let own = self.new_stream(device, StreamFlags::NON_BLOCKING)?;
        self.stream(own)?.ctx = Some(ctx);
        Ok(*self.execution_ctxs.get_mut(ctx)?.own.insert(own))
    }

    /// The last command of each stream of a context.
    fn ctx_tails(&mut self, ctx: ExecutionCtx) -> Result<Events> {
        let ExecutionCtxState {
            device, is_green, ..
        } = *self.execution_ctxs.get(ctx)?;
        let tails = self.members(ctx)?.into_iter();
        let mut tails: Events = tails
            .map(|it| Ok(self.route(it)?.queue.last_event()))
            .collect::<Result<_>>()?;
        if !is_green {
            tails.extend(self.tails(device, Waiter::Host).0);
        }
        Ok(tails)
    }
}

impl Hip {
    fn new_execution_ctx(
        &self,
        state: &mut State,
        device: usize,
        share: Option<u32>,
    ) -> Result<ExecutionCtx> {
        let all = self.info(device)?.compute_units;
        let compute_units = share.unwrap_or(all);
        require(
            (1..=all).contains(&compute_units),
            "the device has fewer compute units",
        )?;
        let ctx = ExecutionCtxState {
            device,
            compute_units,
            is_green: share.is_some(),
            own: None,
        };
        Ok(state.execution_ctxs.add(&mut state.mint, ctx))
    }

    /// `hipDeviceGetExecutionCtx`: the context of all of the device's streams.
    ///
    /// # Errors
    /// `InvalidDevice` if there is no such device.
    pub fn device_get_execution_ctx(&self, device: usize) -> Result<ExecutionCtx> {
        self.info(device)?;
        let state = &mut *self.state();
        if let Some(known) = state.devices[device].execution_ctx {
            return Ok(known);
        }
        let ctx = self.new_execution_ctx(state, device, None)?;
        Ok(*state.devices[device].execution_ctx.insert(ctx))
    }

    /// `hipGreenCtxCreate`
    ///
    /// # Errors
    /// `InvalidDevice`, and `InvalidValue` if `compute_units` is 0 or more than the device has.
    pub fn green_ctx_create(&self, device: usize, compute_units: u32) -> Result<ExecutionCtx> {
        let _call = Call::enter("hipGreenCtxCreate");
        let state = &mut *self.state();
        let ctx = self.new_execution_ctx(state, device, Some(compute_units))?;
        state.track("green context", ctx.0, 0);
        Ok(ctx)
    }

    /// `hipExecutionCtxDestroy`. Its streams take no more work, and are still to be destroyed.
    ///
    /// # Errors
    /// `InvalidValue` if the context is stale, or is a device's own.
    pub fn execution_ctx_destroy(&self, ctx: ExecutionCtx) -> Result {
        let mut state = self.state();
        let is_green = state.execution_ctxs.get(ctx)?.is_green;
        require(is_green, "a device's own context cannot be destroyed")?;
        for stream in state.members(ctx)? {
            state.stream(stream)?.is_detached = true;
        }
        state.untrack("green context", ctx.0);
        if let Some(own) = state.execution_ctxs.remove(ctx)?.own {
            state.retire_stream(own);
        }
        Ok(())
    }

    /// `hipExecutionCtxGetDevice` and `hipExecutionCtxGetDevResource`: the device, and the number
    /// of compute units.
    ///
    /// # Errors
    /// `InvalidValue` if the context is stale.
    pub fn execution_ctx_get_resource(&self, ctx: ExecutionCtx) -> Result<(usize, u32)> {
        let state = self.state();
        let ctx = state.execution_ctxs.get(ctx)?;
        Ok((ctx.device, ctx.compute_units))
    }

    /// `hipStreamGetDevResource`: the same for the context of a stream.
    ///
    /// # Errors
    /// `ContextIsDestroyed` if the stream is stale, and `InvalidValue` if its context is.
    pub fn stream_get_resource(&self, stream: Stream) -> Result<(usize, u32)> {
        let ctx = self.state().stream(stream)?.ctx;
        let whole = || self.device_get_execution_ctx(self.stream_get_device(stream)?);
        self.execution_ctx_get_resource(ctx.map_or_else(whole, Ok)?)
    }

    /// `hipExecutionCtxStreamCreate`
    ///
    /// # Errors
    /// `InvalidValue` if the context is stale, and the [work errors](Self#work-errors).
    pub fn execution_ctx_stream_create(
        &self,
        ctx: ExecutionCtx,
        flags: StreamFlags,
        priority: i32,
    ) -> Result<Stream> {
        let _call = Call::enter("hipExecutionCtxStreamCreate");
        let mut state = self.state();
        let ExecutionCtxState { device, own, .. } = *state.execution_ctxs.get(ctx)?;
        let stream = state.new_stream_with_priority(device, flags, priority)?;
        state.track("stream", stream.0, 0);
        state.stream(stream)?.ctx = Some(ctx);
        let earlier = own.and_then(|own| Some(state.streams.0.get(&own)?.queue.last_event()));
        drop(state);
        if let Some(earlier) = earlier {
            let mut route = self.state().route(stream)?;
            route.after.push(earlier);
            route.mark()?;
        }
        Ok(stream)
    }

    /// `hipExecutionCtxSynchronize`
    ///
    /// # Errors
    /// The [work errors](Self#work-errors) of each of its streams, and the
    /// [wait errors](Self#wait-errors).
    pub fn execution_ctx_synchronize(&self, ctx: ExecutionCtx) -> Result {
        let _call = Call::enter("hipExecutionCtxSynchronize");
        let tails = self.state().ctx_tails(ctx)?;
        self.wait(self.execution_ctx_get_resource(ctx)?.0, &tails)
    }

    /// `hipExecutionCtxRecordEvent`: the event stands for the work of all the context's streams.
    ///
    /// # Errors
    /// `InvalidHandle` if the two are of different devices, and the
    /// [work errors](Self#work-errors).
    pub fn execution_ctx_record_event(&self, ctx: ExecutionCtx, event: Event) -> Result {
        let _call = Call::enter("hipExecutionCtxRecordEvent");
        let mut state = self.state();
        let device = state.execution_ctxs.get(ctx)?.device;
        let cause = "the event and the context are of different devices";
        ErrorCode::InvalidHandle.unless(state.events.get(event)?.device == device, cause)?;
        let tails = state.ctx_tails(ctx)?;
        // A stream of its own orders nothing else behind the record.
        let stream = state.new_stream(device, StreamFlags::NON_BLOCKING)?;
        let route = state.route(stream);
        drop(state);
        let marker = route.and_then(|mut route| {
            route.after = tails;
            route.mark()
        });
        let mut state = self.state();
        state.retire_stream(stream);
        state.events.get_mut(event)?.record = Record::Live(marker?);
        Ok(())
    }

    /// `hipExecutionCtxWaitEvent`: each of the context's streams waits for the event, and so does
    /// each that it makes later.
    ///
    /// # Errors
    /// Those of [`Hip::stream_wait_event`], for each of its streams.
    pub fn execution_ctx_wait_event(&self, ctx: ExecutionCtx, event: Event) -> Result {
        let _call = Call::enter("hipExecutionCtxWaitEvent");
        self.state().own_stream(ctx)?;
        let members = self.state().members(ctx)?;
        members
            .into_iter()
            .try_for_each(|stream| self.stream_wait_event(stream, event))
    }
}
