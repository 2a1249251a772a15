//! Streams, and the commands that only order or signal.

use std::sync::{Arc, Mutex};

use ironwave_core::backend::observer::Call;
use ironwave_core::{Queue, QueueOptions};

use crate::error::{invalid, require};
use crate::handle::c_enum;
use crate::state::{State, lock};
use crate::work::Work;
use crate::{
    DevicePtr, ErrorCode, ExecutionCtx, Graph, Hip, HostFn, LaunchHints, NodeParams, Result, Stream,
};

bitflags::bitflags! {
    /// The flags of a stream. The empty set is `hipStreamDefault`.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct StreamFlags: u32 {
        /// `hipStreamNonBlocking`: it neither waits for the null stream nor is waited for by it.
        const NON_BLOCKING = 1;
    }
}

c_enum! {
    /// The test of [`Hip::stream_wait_value32`], on the masked value in memory.
    WaitValue: "hipStreamWaitValue" {
        Gte = 0,
        Eq = 1,
        And = 2,
        Nor = 3,
    }
}

pub(crate) const LEAST_PRIORITY: i32 = 1;
pub(crate) const GREATEST_PRIORITY: i32 = -1;

pub(crate) struct StreamState {
    pub device: usize,
    pub queue: Queue,
    /// The graph that its commands go into.
    pub capture: Option<Graph>,
    flags: StreamFlags,
    pub hints: LaunchHints,
    /// The green context that made it.
    pub ctx: Option<ExecutionCtx>,
    /// Whether that is destroyed.
    pub is_detached: bool,
    cu_mask: Option<Vec<u32>>,
}

impl StreamState {
    pub fn is_blocking(&self) -> bool {
        !self.flags.contains(StreamFlags::NON_BLOCKING)
    }
}

impl State {
    pub fn new_stream(&mut self, device: usize, flags: StreamFlags) -> Result<Stream> {
        self.new_stream_with_priority(device, flags, 0)
    }

    pub fn new_stream_with_priority(
        &mut self,
        device: usize,
        flags: StreamFlags,
        priority: i32,
    ) -> Result<Stream> {
        let priority = priority.clamp(GREATEST_PRIORITY, LEAST_PRIORITY);
        let options = QueueOptions::new()
            .with_device(device)
            .with_priority(-priority);
        let options = options.with_manual_order().with_timed_markers();
        let stream = StreamState {
            device,
            queue: self.context.queue_with(options)?,
            capture: None,
            flags,
            hints: LaunchHints {
                priority,
                ..LaunchHints::default()
            },
            ctx: None,
            is_detached: false,
            cu_mask: None,
        };
        Ok(self.streams.add(&mut self.mint, stream))
    }

    /// The live stream that a handle means to this thread. Implicit ones are made on first use.
    pub fn resolve(&mut self, stream: Stream) -> Result<Stream> {
        if stream > Stream::PER_THREAD {
            return self.streams.get(stream).map(|_| stream);
        }
        let device = self.activate();
        if stream != Stream::PER_THREAD {
            return self.null_stream(device);
        }
        if let Some(&known) = self.thread().streams.get(&device) {
            return Ok(known);
        }
        let made = self.new_stream(device, StreamFlags::empty())?;
        self.thread().streams.insert(device, made);
        Ok(made)
    }

    /// The null stream of `device`, which is made on first use.
    pub fn null_stream(&mut self, device: usize) -> Result<Stream> {
        if let Some(known) = self.devices[device].null_stream {
            return Ok(known);
        }
        let made = self.new_stream(device, StreamFlags::empty())?;
        Ok(*self.devices[device].null_stream.insert(made))
    }

    pub fn stream(&mut self, stream: Stream) -> Result<&mut StreamState> {
        let stream = self.resolve(stream)?;
        self.streams.get_mut(stream)
    }

    /// Removes a stream. Its work goes on, and still counts as the device's.
    pub fn retire_stream(&mut self, handle: Stream) {
        self.leave_capture(handle);
        self.untrack("stream", handle.0);
        if let Some(stream) = self.streams.0.remove(&handle) {
            let backlog = &self.devices[stream.device].backlog;
            lock(backlog).retire(handle, &stream.queue.last_event());
        }
    }
}

impl Hip {
    /// `hipStreamCreate`: a blocking stream on the current device.
    ///
    /// # Errors
    /// `Unknown` if the driver cannot make a queue.
    pub fn stream_create(&self) -> Result<Stream> {
        self.stream_create_with_flags(StreamFlags::empty())
    }

    /// `hipStreamCreateWithFlags`
    ///
    /// # Errors
    /// `Unknown` if the driver cannot make a queue.
    pub fn stream_create_with_flags(&self, flags: StreamFlags) -> Result<Stream> {
        self.stream_create_with_priority(flags, 0)
    }

    /// `hipStreamCreateWithPriority`. The priority is clamped to the range, and promises no order.
    ///
    /// # Errors
    /// `Unknown` if the driver cannot make a queue.
    pub fn stream_create_with_priority(&self, flags: StreamFlags, priority: i32) -> Result<Stream> {
        let _call = Call::enter("hipStreamCreate");
        let mut state = self.state();
        let device = state.activate();
        let stream = state.new_stream_with_priority(device, flags, priority)?;
        state.track("stream", stream.0, 0);
        Ok(stream)
    }

    /// `hipDeviceGetStreamPriorityRange`: the least priority and the greatest.
    pub fn device_get_stream_priority_range(&self) -> (i32, i32) {
        (LEAST_PRIORITY, GREATEST_PRIORITY)
    }

    /// `hipExtStreamCreateWithCUMask`. The mask is kept, and restricts nothing.
    ///
    /// # Errors
    /// `InvalidValue` if the mask is empty, and those of [`Hip::stream_create`].
    pub fn ext_stream_create_with_cu_mask(&self, mask: &[u32]) -> Result<Stream> {
        require(!mask.is_empty(), "the mask is empty")?;
        let given = mask.iter().chain(std::iter::repeat(&0));
        let all = self.all_units(self.get_device())?;
        let mask: Vec<u32> = all
            .iter()
            .zip(given)
            .map(|(all, bits)| all & bits)
            .collect();
        let stream = self.stream_create()?;
        self.state().stream(stream)?.cu_mask = mask.iter().any(|&bits| bits != 0).then_some(mask);
        Ok(stream)
    }

    /// `hipExtStreamGetCUMask`
    ///
    /// # Errors
    /// `ContextIsDestroyed` if the stream is stale.
    pub fn ext_stream_get_cu_mask(&self, stream: Stream) -> Result<Vec<u32>> {
        let mask = self.state().stream(stream)?.cu_mask.clone();
        mask.map_or_else(|| self.all_units(self.stream_get_device(stream)?), Ok)
    }

    fn all_units(&self, device: usize) -> Result<Vec<u32>> {
        let units = self.info(device)?.compute_units;
        let word = |first: u32| u32::MAX >> 32u32.saturating_sub(units - first);
        Ok((0..units).step_by(32).map(word).collect())
    }

    /// `hipStreamDestroy`. It does not wait: the stream's work goes on.
    ///
    /// # Errors
    /// `InvalidHandle` for the null or the per-thread stream, `ContextIsDestroyed` for a stale one.
    pub fn stream_destroy(&self, stream: Stream) -> Result {
        let cause = "the null and per-thread streams cannot be destroyed";
        ErrorCode::InvalidHandle.unless(stream > Stream::PER_THREAD, cause)?;
        let mut state = self.state();
        state.streams.get(stream)?;
        state.retire_stream(stream);
        Ok(())
    }

    /// `hipStreamGetFlags`
    ///
    /// # Errors
    /// `ContextIsDestroyed` if the stream is stale.
    pub fn stream_get_flags(&self, stream: Stream) -> Result<StreamFlags> {
        Ok(self.state().stream(stream)?.flags)
    }

    /// `hipStreamGetPriority`
    ///
    /// # Errors
    /// `ContextIsDestroyed` if the stream is stale.
    pub fn stream_get_priority(&self, stream: Stream) -> Result<i32> {
        Ok(self.state().stream(stream)?.hints.priority)
    }

    /// `hipStreamGetDevice`
    ///
    /// # Errors
    /// `ContextIsDestroyed` if the stream is stale.
    pub fn stream_get_device(&self, stream: Stream) -> Result<usize> {
        Ok(self.state().stream(stream)?.device)
    }

    /// `hipStreamGetId`: a number that no other stream has had.
    ///
    /// # Errors
    /// `ContextIsDestroyed` if the stream is stale.
    pub fn stream_get_id(&self, stream: Stream) -> Result<u64> {
        Ok(self.state().resolve(stream)?.0 as u64)
    }

    /// `hipStreamQuery`: `false` is `hipErrorNotReady`.
    ///
    /// # Errors
    /// The [work errors](Self#work-errors), and the [fault](Self#faults) of its work.
    pub fn stream_query(&self, stream: Stream) -> Result<bool> {
        let _call = Call::enter("hipStreamQuery");
        let route = self.state().route(stream)?;
        let is_done = self.query(route.device, &route.tails())?;
        if is_done {
            route.cover();
        }
        Ok(is_done)
    }

    /// `hipStreamSynchronize`
    ///
    /// # Errors
    /// The [work errors](Self#work-errors) and the [wait errors](Self#wait-errors).
    pub fn stream_synchronize(&self, stream: Stream) -> Result {
        let _call = Call::enter("hipStreamSynchronize");
        let route = self.state().route(stream)?;
        self.wait_for_route(&route)?;
        self.release_pools(route.device);
        Ok(())
    }

    /// `hipLaunchHostFunc`: calls `function` on another thread when the stream reaches it.
    ///
    /// # Errors
    /// The [work errors](Self#work-errors).
    pub fn launch_host_func(&self, stream: Stream, function: impl Into<HostFn>) -> Result {
        let _call = Call::enter("hipLaunchHostFunc");
        self.submit_params(stream, NodeParams::Host(function.into()))
    }

    /// `hipStreamAddCallback`: like a host function, but it is called after a failure too.
    ///
    /// # Errors
    /// The [work errors](Self#work-errors). It cannot be captured.
    pub fn stream_add_callback(
        &self,
        stream: Stream,
        callback: impl FnOnce(Result) + Send + 'static,
    ) -> Result {
        let _call = Call::enter("hipStreamAddCallback");
        let route = self.state().route(stream)?;
        let callback = Arc::new(Mutex::new(Some(callback)));
        let call = move |result: Result| {
            let callback = lock(&callback).take();
            if let Some(callback) = callback {
                callback(result);
            }
        };
        let on_time = call.clone();
        let work = Work::from(NodeParams::Host(HostFn::from(move || on_time(Ok(())))));
        let event = route.follow(|queue, after| self.run(&work, queue, after))?;
        event.on_finish(move |result| call(result.map_err(Into::into)));
        Ok(())
    }

    /// `hipStreamWriteValue32`
    ///
    /// # Errors
    /// `InvalidValue` unless `ptr` is aligned for the value and in a HIP allocation that allows the
    /// access, and the [work errors](Self#work-errors).
    pub fn stream_write_value32(&self, stream: Stream, ptr: DevicePtr, value: u32) -> Result {
        let _call = Call::enter("hipStreamWriteValue32");
        self.write_value(stream, ptr, 4, value.into())
    }

    /// `hipStreamWriteValue64`
    ///
    /// # Errors
    /// As for [`Hip::stream_write_value32`].
    pub fn stream_write_value64(&self, stream: Stream, ptr: DevicePtr, value: u64) -> Result {
        let _call = Call::enter("hipStreamWriteValue64");
        self.write_value(stream, ptr, 8, value)
    }

    fn write_value(&self, stream: Stream, ptr: DevicePtr, width: usize, value: u64) -> Result {
        self.submit_params(stream, NodeParams::WriteValue { ptr, width, value })
    }

    /// `hipStreamWaitValue32`
    ///
    /// # Errors
    /// As for [`Hip::stream_write_value32`].
    pub fn stream_wait_value32(
        &self,
        stream: Stream,
        ptr: DevicePtr,
        value: u32,
        test: WaitValue,
        mask: u32,
    ) -> Result {
        let _call = Call::enter("hipStreamWaitValue32");
        let wait = NodeParams::WaitValue {
            ptr,
            width: 4,
            value: value.into(),
            test,
            mask: mask.into(),
        };
        self.submit_params(stream, wait)
    }

    /// `hipStreamWaitValue64`
    ///
    /// # Errors
    /// As for [`Hip::stream_write_value32`].
    pub fn stream_wait_value64(
        &self,
        stream: Stream,
        ptr: DevicePtr,
        value: u64,
        test: WaitValue,
        mask: u64,
    ) -> Result {
        let _call = Call::enter("hipStreamWaitValue64");
        let wait = NodeParams::WaitValue {
            ptr,
            width: 8,
            value,
            test,
            mask,
        };
        self.submit_params(stream, wait)
    }

    /// `hipStreamBatchMemOp`: each of `ops`, which write values and wait for them, in turn.
    ///
    /// # Errors
    /// `InvalidValue` unless there are 1 to 256, each a value write or a value wait, and those of
    /// [`Hip::stream_write_value32`].
    pub fn stream_batch_mem_op(&self, stream: Stream, ops: Vec<NodeParams>) -> Result {
        let _call = Call::enter("hipStreamBatchMemOp");
        self.submit_params(stream, NodeParams::BatchMemOp(ops))
    }

    /// `hipStreamAttachMemAsync`. Every stream can always use managed memory, so this only checks.
    ///
    /// # Errors
    /// `InvalidValue` unless the memory is managed, and `len` is 0 or the whole allocation.
    pub fn stream_attach_mem_async(&self, stream: Stream, ptr: DevicePtr, len: usize) -> Result {
        let mut state = self.state();
        state.resolve(stream)?;
        let (block, offset) = state.find_managed(ptr, len)?;
        match len == 0 || (offset == 0 && len == block.size()) {
            true => Ok(()),
            false => Err(invalid("the length is neither zero nor the allocation's")),
        }
    }
}
