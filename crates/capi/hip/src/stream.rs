//! Streams and events.

use std::ffi::c_void;

use ironwave_api_hip::{DevicePtr, ErrorCode, Event, HostFn, Result, Stream};

use crate::entry::{code_of, entry_points};
use crate::param::{CStream, In, Opt, Out, flags, int, invalid, require};
use crate::process::{hip, hip_outside_capture};

pub(crate) type CHostFn = Option<unsafe extern "C" fn(*mut c_void)>;
type Callback = Option<unsafe extern "C" fn(Stream, i32, *mut c_void)>;

/// `hipEventRecordExternal` and `hipEventWaitExternal`
const EXTERNAL: u32 = 1;
/// `hipMemAttachSingle`
const ATTACH_SINGLE: u32 = 4;

pub(crate) fn host_fn(function: CHostFn, data: DevicePtr) -> Result<HostFn> {
    let function = function.ok_or_else(|| invalid("the function is null"))?;
    // SAFETY: HIP's contract is that the function can be called with its data on any thread.
    Ok(unsafe { HostFn::from_c(function, data.as_ptr()) })
}

fn ready(is_done: bool) -> Result {
    ErrorCode::NotReady.unless(is_done, "the work has not finished")
}

entry_points! {
    "Streams and events";

    fn hipStreamCreate(stream: Out<Stream>) {
        stream.set(hip()?.stream_create()?)
    }

    fn hipStreamCreateWithFlags(stream: Out<Stream>, bits: u32) {
        stream.set(hip()?.stream_create_with_flags(flags(bits)?)?)
    }

    /// The priority promises no order. See [hip.md](hip.md#order).
    fn hipStreamCreateWithPriority(stream: Out<Stream>, bits: u32, priority: i32) {
        stream.set(hip()?.stream_create_with_priority(flags(bits)?, priority)?)
    }

    fn hipDeviceGetStreamPriorityRange(least: Opt<i32>, greatest: Opt<i32>) {
        let range = hip()?.device_get_stream_priority_range();
        least.set(range.0).and(greatest.set(range.1))
    }

    /// The mask is kept, and restricts nothing.
    fn hipExtStreamCreateWithCUMask(stream: Opt<Stream>, words: u32, mask: Opt<u32>) {
        ErrorCode::InvalidHandle.unless(!stream.is_null(), "`stream` is null")?;
        stream.set(hip()?.ext_stream_create_with_cu_mask(&mask.list(words as usize)?)?)
    }

    fn hipExtStreamGetCUMask(stream: CStream, words: u32, mask: Out<u32>) {
        let found = hip()?.ext_stream_get_cu_mask(stream.get())?;
        require(found.len() <= words as usize, "the mask is too small for the device")?;
        mask.set_all(found)
    }

    fn hipStreamDestroy(stream: CStream) {
        hip()?.stream_destroy(stream.0)
    }

    fn hipStreamGetFlags | hipStreamGetFlags_spt(stream: CStream, bits: Out<u32>) {
        bits.set(hip()?.stream_get_flags(stream.get())?.bits())
    }

    fn hipStreamGetPriority | hipStreamGetPriority_spt(stream: CStream, priority: Out<i32>) {
        priority.set(hip()?.stream_get_priority(stream.get())?)
    }

    fn hipStreamGetDevice(stream: CStream, device: Out<i32>) {
        device.set(int(hip()?.stream_get_device(stream.get())?))
    }

    fn hipGetStreamDeviceId(stream: CStream) -> i32 {
        Ok(hip()?.stream_get_device(stream.get()).map_or(-1, int))
    }

    fn hipStreamGetId(stream: CStream, id: Out<u64>) {
        id.set(hip()?.stream_get_id(stream.get())?)
    }

    fn hipStreamQuery | hipStreamQuery_spt(stream: CStream) {
        ready(hip()?.stream_query(stream.get())?)
    }

    fn hipStreamSynchronize | hipStreamSynchronize_spt(stream: CStream) {
        hip()?.stream_synchronize(stream.get())
    }

    fn hipStreamWaitEvent | hipStreamWaitEvent_spt(stream: CStream, event: Event, bits: u32) {
        match bits {
            0 => hip()?.stream_wait_event(stream.get(), event),
            EXTERNAL => hip()?.stream_wait_event_external(stream.get(), event),
            _ => Err(invalid("the flags are unknown")),
        }
    }

    fn hipStreamAddCallback | hipStreamAddCallback_spt(
        stream: CStream, callback: Callback, data: DevicePtr, bits: u32,
    ) {
        require(bits == 0, "the flags are not zero")?;
        let callback = callback.ok_or_else(|| invalid("the callback is null"))?;
        hip()?.stream_add_callback(stream.get(), move |result| {
            // SAFETY: HIP's contract is that it can be called with its data on any thread.
            unsafe { callback(stream.0, code_of(&result), data.as_ptr()) }
        })
    }

    fn hipLaunchHostFunc | hipLaunchHostFunc_spt(
        stream: CStream, function: CHostFn, data: DevicePtr,
    ) {
        hip()?.launch_host_func(stream.get(), host_fn(function, data)?)
    }

    fn hipStreamWriteValue32(stream: CStream, ptr: DevicePtr, value: u32, _flags: u32) {
        hip()?.stream_write_value32(stream.get(), ptr, value)
    }

    fn hipStreamWriteValue64(stream: CStream, ptr: DevicePtr, value: u64, _flags: u32) {
        hip()?.stream_write_value64(stream.get(), ptr, value)
    }

    fn hipStreamWaitValue32(stream: CStream, ptr: DevicePtr, value: u32, test: u32, mask: u32) {
        hip()?.stream_wait_value32(stream.get(), ptr, value, test.try_into()?, mask)
    }

    fn hipStreamWaitValue64(stream: CStream, ptr: DevicePtr, value: u64, test: u32, mask: u64) {
        hip()?.stream_wait_value64(stream.get(), ptr, value, test.try_into()?, mask)
    }

    fn hipStreamAttachMemAsync(stream: CStream, ptr: In<u8>, len: usize, bits: u32) {
        require(matches!(bits, 1 | 2 | ATTACH_SINGLE), "the flags are unknown")?;
        let is_possible = bits != ATTACH_SINGLE || stream.get() != Stream::NULL;
        require(is_possible, "memory cannot be attached to the null stream alone")?;
        hip()?.stream_attach_mem_async(stream.get(), ptr.address(), len)
    }

    fn hipEventCreate(event: Out<Event>) {
        event.set(hip()?.event_create()?)
    }

    fn hipEventCreateWithFlags(event: Out<Event>, bits: u32) {
        event.set(hip()?.event_create_with_flags(flags(bits)?)?)
    }

    /// A second call gives `hipErrorContextIsDestroyed`, which does not become the last error.
    fn hipEventDestroy(event: Event) {
        hip()?.event_destroy(event).map_err(|error| match event == Event::NULL {
            true => error,
            false => ErrorCode::ContextIsDestroyed.because(error.reason().to_owned()),
        })
    }

    fn hipEventRecord | hipEventRecord_spt(event: Event, stream: CStream) {
        hip()?.event_record(event, stream.get())
    }

    fn hipEventRecordWithFlags(event: Event, stream: CStream, bits: u32) {
        match bits {
            0 => hip()?.event_record(event, stream.get()),
            EXTERNAL => hip()?.event_record_external(event, stream.get()),
            _ => Err(invalid("the flags are unknown")),
        }
    }

    fn hipEventQuery(event: Event) {
        let is_done = hip()?.event_query(event)?;
        hip_outside_capture().and(ready(is_done))
    }

    fn hipEventSynchronize(event: Event) {
        hip()?.event_synchronize(event)
    }

    /// The simulator's time is virtual.
    fn hipEventElapsedTime(milliseconds: Out<f32>, start: Event, stop: Event) {
        milliseconds.set(hip()?.event_elapsed_time(start, stop)?)
    }
}
