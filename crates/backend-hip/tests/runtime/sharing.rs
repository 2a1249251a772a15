//! Sharing native objects with another library, which is played by calls of the runtime itself.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::time::Duration;

use ironwave_backend_hip::interop::{self, Ownership};
use ironwave_backend_sim::Simulator;
use ironwave_core::{Context, Error, QueueOptions, Runtime};
use libtest_mimic::Failed;

use crate::{add, kernel, open};

crate::tests! { "sharing":
    shared_work_is_ordered_like_a_kernel,
    sharing_waits_for_a_held_queue_and_gives_its_failure,
    a_callback_can_share_a_held_queue,
    their_stream_and_memory_are_borrowed_and_adopted,
    events_go_both_ways,
    bad_pointers_and_other_backends_are_refused,
    the_threads_device_is_put_back,
}

/// Tests that change what every thread of the process may call.
pub const ALONE: &[(&str, crate::Test)] =
    &[("sharing::their_capture_goes_on", their_capture_goes_on)];

/// The other library.
struct Theirs {
    library: libloading::Library,
    is_cuda: bool,
}

impl Theirs {
    fn new(context: &Context) -> Result<Self, Failed> {
        // On NVIDIA this leaves the thread with the first device's context.
        drop(context.queue()?);
        Ok(Self {
            // SAFETY: it is loaded already.
            library: unsafe { libloading::Library::new(interop::library(context)?) }?,
            is_cuda: context.devices()[0].info().driver.starts_with("CUDA"),
        })
    }

    /// Calls a function whose arguments are all integers or pointers, by HIP's or CUDA's name.
    fn try_call(&self, names: [&str; 2], [a, b, c, d]: [usize; 4]) -> i32 {
        type Function = extern "C" fn(usize, usize, usize, usize) -> i32;
        let name = names[usize::from(self.is_cuda)].as_bytes();
        // SAFETY: the tests pass what each function takes, and surplus arguments are ignored.
        unsafe { self.library.get::<Function>(name) }.unwrap()(a, b, c, d)
    }

    fn call(&self, names: [&str; 2], args: [usize; 4]) {
        assert_eq!(self.try_call(names, args), 0, "{names:?}");
    }

    fn make(&self, names: [&str; 2], argument: usize) -> *mut c_void {
        let mut made: *mut c_void = null_mut();
        self.call(names, [(&raw mut made).expose_provenance(), argument, 0, 0]);
        made
    }

    fn stream(&self) -> *mut c_void {
        self.make(["hipStreamCreateWithFlags", "cuStreamCreate"], 1)
    }

    fn memory(&self, len: usize) -> *mut u32 {
        self.make(["hipMalloc", "cuMemAlloc_v2"], 4 * len).cast()
    }

    fn fill(&self, stream: *mut c_void, address: u64, value: usize, len: usize) {
        let args = [address as usize, value, len, stream.addr()];
        self.call(["hipMemsetD32Async", "cuMemsetD32Async"], args);
    }

    fn is_allocated(&self, pointer: *mut u32) -> bool {
        let mut range = [0_usize; 2];
        let base = range.as_mut_ptr().expose_provenance();
        let names = ["hipMemGetAddressRange", "cuMemGetAddressRange_v2"];
        self.try_call(names, [base, base + 8, pointer.addr(), 0]) == 0
    }
}

fn shared_work_is_ordered_like_a_kernel() -> Result<(), Failed> {
    let context = open()?;
    let (theirs, kernel) = (Theirs::new(&context)?, kernel(&context, "add")?);
    let [before, middle, after] = [context.queue()?, context.queue()?, context.queue()?];
    let data = before.zeros::<u32>(4)?;
    add(&before, &kernel, &data, 1)?;
    let address = data.device_address().ok_or("no address")?;
    // SAFETY: it fills half of the buffer.
    unsafe { interop::share(&middle, &data, |stream| theirs.fill(stream, address, 7, 2)) }?;
    add(&after, &kernel, &data, 10)?;
    assert_eq!(after.download(&data)?.wait()?, [17, 17, 11, 11]);
    Ok(())
}

fn sharing_waits_for_a_held_queue_and_gives_its_failure() -> Result<(), Failed> {
    let context = open()?;
    let (theirs, queue) = (Theirs::new(&context)?, context.queue()?);
    let data = queue.zeros::<u32>(2)?;
    let address = data.device_address().ok_or("no address")?;
    queue.host_fn(|| std::thread::sleep(Duration::from_millis(20)))?;
    queue.fill(&data, 1)?;
    // SAFETY: it fills half of the buffer.
    unsafe { interop::share(&queue, &data, |stream| theirs.fill(stream, address, 7, 1)) }?;
    assert_eq!(queue.download(&data)?.wait()?, [7, 1]);

    let gate = context.runtime().user_event();
    queue.wait_for(&gate.event())?;
    gate.fail("no");
    // SAFETY: it is never called.
    let shared = unsafe { interop::share::<()>(&queue, (), |_| unreachable!()) };
    assert_eq!(shared.err(), Some(Error::UserEvent("no".into())));
    Ok(())
}

fn a_callback_can_share_a_held_queue() -> Result<(), Failed> {
    let (queue, (sender, receiver)) = (open()?.queue()?, std::sync::mpsc::channel());
    queue.record()?.on_finish(move |_| {
        let held = queue.host_fn(|| std::thread::sleep(Duration::from_millis(20)));
        let shared = held.and_then(|_| ironwave_core::backend::embed::claim(&queue, &()));
        let _ = sender.send(shared.map(drop));
    });
    Ok(receiver.recv_timeout(Duration::from_secs(60))??)
}

fn their_stream_and_memory_are_borrowed_and_adopted() -> Result<(), Failed> {
    let context = open()?;
    let (theirs, kernel) = (Theirs::new(&context)?, kernel(&context, "add")?);
    // A size of its own, so that no other test's memory takes its place.
    let (stream, memory) = (theirs.stream(), theirs.memory(3 << 20));
    theirs.fill(stream, memory.addr() as u64, 5, 4);
    for (ownership, expected) in [(Ownership::Borrowed, 6), (Ownership::Adopted, 7)] {
        assert!(theirs.is_allocated(memory));
        // SAFETY: both are of the first device, and nothing else uses them.
        let (queue, data) = unsafe {
            let queue =
                interop::queue_from_stream(&context, QueueOptions::new(), stream, ownership);
            (
                queue?,
                interop::buffer_from_pointer(&context, 0, memory, 4, ownership)?,
            )
        };
        add(&queue, &kernel, &data, 1)?;
        assert_eq!(queue.download(&data)?.wait()?, [expected; 4]);
    }
    let mut tries = (0..6000).inspect(|_| std::thread::sleep(Duration::from_millis(10)));
    assert!(
        tries.any(|_| !theirs.is_allocated(memory)),
        "adopted memory stays"
    );
    Ok(())
}

fn events_go_both_ways() -> Result<(), Failed> {
    let context = open()?;
    let (theirs, kernel) = (Theirs::new(&context)?, kernel(&context, "add")?);
    let (queue, stream) = (context.queue()?, theirs.stream());
    let data = queue.zeros::<u32>(2)?;
    add(&queue, &kernel, &data, 1)?;
    let ours = interop::record_event(&queue)?;
    let names = ["hipStreamWaitEvent", "cuStreamWaitEvent"];
    theirs.call(names, [stream.addr(), ours.as_raw().addr(), 0, 0]);
    theirs.fill(stream, data.device_address().ok_or("no address")?, 7, 1);
    let event = ours.into_raw();
    theirs.call(
        ["hipEventRecord", "cuEventRecord"],
        [event.addr(), stream.addr(), 0, 0],
    );
    // SAFETY: the event is alive, and is not used again.
    unsafe { interop::wait_for_event(&queue, event, Ownership::Adopted) }?;
    add(&queue, &kernel, &data, 10)?;
    assert_eq!(queue.download(&data)?.wait()?, [17, 11]);
    Ok(())
}

fn bad_pointers_and_other_backends_are_refused() -> Result<(), Failed> {
    let context = open()?;
    let (memory, simulated) = (
        Theirs::new(&context)?.memory(64),
        Runtime::new(Simulator::default())?,
    );
    for (context, pointer, len, cause) in [
        (&context, std::ptr::dangling_mut(), 1, "not in memory"),
        (&context, memory, 1 << 30, "allocation ends"),
        (&context, memory, 0, "empty"),
        (&context, memory.wrapping_byte_add(1), 1, "aligned"),
        (&context, memory.wrapping_add(1), 1, "only the start"),
        (&simulated.context()?, memory, 1, "another backend"),
    ] {
        // SAFETY: each is refused.
        let made =
            unsafe { interop::buffer_from_pointer(context, 0, pointer, len, Ownership::Adopted) };
        let error = made.unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    assert!(interop::record_event(&simulated.queue()?).is_err());
    Ok(())
}

fn the_threads_device_is_put_back() -> Result<(), Failed> {
    let context = open()?;
    let theirs = Theirs::new(&context)?;
    let current = || theirs.make(["hipGetDevice", "cuCtxGetCurrent"], 0).addr();
    if theirs.is_cuda {
        // A context of their own, which the call makes current.
        theirs.make(["", "cuCtxCreate_v2"], 0);
    } else {
        theirs.call(["hipSetDevice", ""], [context.devices().len() - 1, 0, 0, 0]);
    }
    let (before, queue) = (current(), context.queue()?);
    let data = queue.zeros::<u32>(1)?;
    add(&queue, &kernel(&context, "add")?, &data, 3)?;
    assert_eq!(queue.download(&data)?.wait()?, [3]);
    // SAFETY: it puts nothing on the stream.
    let (inside, _) = unsafe { interop::share(&queue, (), |_| current()) }?;
    assert_eq!(current(), before);
    assert_eq!(
        inside == before,
        !theirs.is_cuda && context.devices().len() == 1
    );
    if theirs.is_cuda {
        theirs.call(["", "cuCtxDestroy_v2"], [before, 0, 0, 0]);
    }
    Ok(())
}

fn their_capture_goes_on() -> Result<(), Failed> {
    const GLOBAL: usize = 0;
    let context = open()?;
    let (theirs, kernel) = (Theirs::new(&context)?, kernel(&context, "add")?);
    let (queue, stream) = (context.queue()?, theirs.stream().addr());
    let begin = ["hipStreamBeginCapture", "cuStreamBeginCapture_v2"];
    theirs.call(begin, [stream, GLOBAL, 0, 0]);

    let data = queue.zeros::<u32>(4)?;
    add(&queue, &kernel, &data, 1)?.wait()?;
    queue.write_blocking(&data.slice(..1)?, &[7])?;
    assert_eq!(queue.download(&data)?.wait()?, [7, 1, 1, 1]);
    drop(data);

    let mut graph: *mut c_void = null_mut();
    let end = ["hipStreamEndCapture", "cuStreamEndCapture"];
    theirs.call(end, [stream, (&raw mut graph).expose_provenance(), 0, 0]);
    Ok(())
}
