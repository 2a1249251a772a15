//! The Rust surface, on the simulator and on an OpenCL driver.

use std::sync::mpsc::channel;

use ironwave_amdgpu::{Compiler, Language, Target};
use ironwave_api_hip::{
    DevicePtr, ErrorCode, Extent, Function, Hip, HostMallocFlags, KernelNodeParams, Memcpy3DParms,
    MemcpyKind, MemsetParams, NodeParams, Result, Stream, StreamCaptureMode, StreamFlags,
    WaitValue,
};
use ironwave_backend_opencl::OpenCl;
use ironwave_backend_sim::closure::{Closures, Item, Out};
use ironwave_backend_sim::{Config, Simulator};
use ironwave_core::{Runtime, Source};
use libtest_mimic::{Arguments, Trial};

const OPENCL: &str = "
    kernel void append(global uint* x, uint digit) {
        x[get_global_id(0)] = x[get_global_id(0)] * 10 + digit;
    }
    typedef struct { global uint* target; } Link;
    kernel void follow(global Link* link) { *link->target = 77; }";

/// A runtime, and a kernel that appends a digit to each element.
struct Rig {
    hip: Hip,
    step: Function,
}

impl Rig {
    fn new(runtime: &Runtime, source: &Source) -> Result<Self> {
        let hip = Hip::new(runtime)?;
        let step = hip.module_get_function(hip.module_load_data(source)?, "append")?;
        Ok(Self { hip, step })
    }

    fn simulated(seed: u64) -> Result<Self> {
        let step = |item: Item, x: Out<u32>, digit: u32| {
            x.update(item.global_id(0), |old| old * 10 + digit);
        };
        let runtime = Runtime::new(Simulator::new(Config::default().with_seed(seed)))?;
        Self::new(&runtime, &Closures::new().with("append", step).into())
    }

    fn words(&self, values: &[u32]) -> Result<DevicePtr> {
        let ptr = self.hip.malloc(size_of_val(values))?;
        self.hip.memcpy_htod(ptr, values).map(|()| ptr)
    }

    fn read<const N: usize>(&self, ptr: DevicePtr) -> Result<[u32; N]> {
        let mut values = [0; N];
        self.hip.memcpy_dtoh(&mut values, ptr).map(|()| values)
    }

    fn step(&self, x: DevicePtr, digit: u32, stream: Stream) -> Result {
        // SAFETY: one thread writes one element.
        unsafe {
            self.hip
                .launch_kernel(self.step, 1, 1, &[&x, &digit], 0, stream)
        }
    }

    fn free_stream(&self) -> Result<Stream> {
        self.hip.stream_create_with_flags(StreamFlags::NON_BLOCKING)
    }
}

fn code<T>(result: Result<T>) -> Option<ErrorCode> {
    result.err().map(|error| error.code())
}

fn streams_and_events_order_work(rig: &Rig) -> Result {
    let (hip, base) = (&rig.hip, rig.words(&[9, 0])?);
    let (x, blocking, free) = (base.byte_add(4), hip.stream_create()?, rig.free_stream()?);
    let (start, stop) = (hip.event_create()?, hip.event_create()?);
    hip.event_record(start, blocking)?;
    rig.step(x, 1, blocking)?;
    rig.step(x, 2, Stream::NULL)?;
    rig.step(x, 3, Stream::PER_THREAD)?;
    hip.event_record(stop, Stream::PER_THREAD)?;
    hip.stream_wait_event(free, stop)?;
    rig.step(x, 4, free)?;
    hip.stream_destroy(free)?;
    hip.device_synchronize()?;
    assert_eq!(rig.read(base)?, [9, 1234]);
    assert!(hip.event_elapsed_time(start, stop)? > 0.0);
    Ok(())
}

fn callbacks_and_values_order_work(rig: &Rig) -> Result {
    let (hip, x) = (&rig.hip, rig.words(&[0, 0])?);
    let (a, b, flag) = (rig.free_stream()?, rig.free_stream()?, x.byte_add(4));
    let (tell, told) = channel();
    hip.stream_wait_value32(b, flag, 1, WaitValue::Eq, u32::MAX)?;
    rig.step(x, 2, b)?;
    hip.stream_add_callback(b, move |result| tell.send(result).unwrap())?;
    assert!(!hip.stream_query(b)?);
    rig.step(x, 1, a)?;
    hip.stream_write_value32(a, flag, 1)?;
    told.recv().unwrap()?;
    assert_eq!(rig.read(x)?, [12, 1]);
    Ok(())
}

fn memory_of_each_kind(rig: &Rig) -> Result {
    let (hip, stream) = (&rig.hip, rig.hip.stream_create()?);
    let pinned = hip.host_malloc(8, HostMallocFlags::empty())?;
    let pooled = hip.malloc_async(8, stream)?;
    hip.memcpy_htod_async(pooled, &[1u32, 2], stream)?;
    hip.memcpy_dtod_async(pinned, pooled, 8, stream)?;
    hip.free_async(pooled, stream)?;
    rig.step(pinned.byte_add(4), 5, stream)?;
    assert_eq!(rig.read(pinned)?, [1, 25]);

    let pitched = hip.malloc_3d(Extent::new(4, 2, 1))?;
    hip.memset_3d(&MemsetParams::new(pitched, 1, Extent::new(4, 2, 1)))?;
    hip.memset_d32(pitched.ptr.byte_add(pitched.pitch), 6, 1)?;
    let rows = Memcpy3DParms::rows(
        (pinned, 4),
        (pitched.ptr, pitched.pitch),
        4,
        2,
        MemcpyKind::Default,
    );
    // SAFETY: both pointers are into HIP allocations, and the copy has finished before the read.
    let copied = unsafe {
        hip.memcpy_3d(&rows)
            .map(|()| pinned.as_ptr::<[u32; 2]>().read())?
    };
    assert_eq!(copied, [0x0101_0101, 6]);
    hip.host_free(pinned)
}

fn graphs_repeat_work(rig: &Rig) -> Result {
    let (hip, x, stream) = (&rig.hip, rig.words(&[0])?, rig.hip.stream_create()?);
    hip.stream_begin_capture(stream, StreamCaptureMode::Global)?;
    rig.step(x, 1, stream)?;
    rig.step(x, 2, stream)?;
    let graph = hip.stream_end_capture(stream)?;
    let (exec, nodes) = (hip.graph_instantiate(graph)?, hip.graph_get_nodes(graph)?);
    hip.graph_launch(exec, stream)?;
    let changed = NodeParams::Kernel(KernelNodeParams::new(rig.step, 1, 1, &[&x, &7u32]));
    // SAFETY: one thread writes one element.
    unsafe { hip.graph_exec_node_set_params(exec, nodes[1], changed) }?;
    hip.graph_launch(exec, stream)?;
    hip.graph_node_set_enabled(exec, nodes[0], false)?;
    hip.graph_launch(exec, stream)?;
    assert_eq!(rig.read(x)?, [12177]);
    Ok(())
}

fn safe_calls_never_reach_the_hosts_own_memory(rig: &Rig) -> Result {
    let (hip, x, stream) = (&rig.hip, rig.words(&[1])?, rig.hip.stream_create()?);
    let mut own = [5u32];
    let (ours, invalid) = (
        DevicePtr::from(own.as_mut_ptr()),
        Some(ErrorCode::InvalidValue),
    );
    assert_eq!(code(hip.memcpy_dtod(ours, x, 4)), invalid);
    assert_eq!(code(hip.memcpy_htod(ours, &[0u32])), invalid);
    assert_eq!(code(hip.memset(ours, 0, 4)), invalid);
    assert_eq!(code(hip.memcpy_dtoh(&mut [0u32; 2], x)), invalid);

    hip.stream_begin_capture(stream, StreamCaptureMode::Relaxed)?;
    let borrowed = hip.memcpy_dtoh_async(&mut own, x, stream);
    assert_eq!(code(borrowed), Some(ErrorCode::StreamCaptureUnsupported));
    assert!(hip.stream_end_capture(stream).is_err());

    let gone = rig.words(&[2])?;
    hip.stream_begin_capture(stream, StreamCaptureMode::Relaxed)?;
    hip.memcpy_dtod_async(gone, x, 4, stream)?;
    let exec = hip.graph_instantiate(hip.stream_end_capture(stream)?)?;
    hip.free(gone)?;
    assert_eq!(code(hip.graph_launch(exec, stream)), invalid);

    let (inner, (tell, told)) = (hip.clone(), channel());
    let waits_for_itself = move || {
        tell.send(inner.memcpy_dtoh_async(&mut [0u32], x, stream))
            .unwrap()
    };
    hip.launch_host_func(stream, waits_for_itself)?;
    hip.stream_synchronize(stream)?;
    assert_eq!(code(told.recv().unwrap()), Some(ErrorCode::IllegalState));
    assert_eq!(own, [5]);
    Ok(())
}

fn closures_may_call_hip_as_they_drop() -> Result {
    struct Owned(Hip, DevicePtr);
    impl Drop for Owned {
        fn drop(&mut self) {
            self.0.free(self.1).unwrap();
        }
    }
    let hip = Rig::simulated(0)?.hip;
    let memory = [hip.malloc(4)?, hip.malloc(4)?, hip.malloc(4)?];
    let [captured, refused, unplaced] = memory.map(|ptr| {
        let owned = Owned(hip.clone(), ptr);
        move || _ = std::hint::black_box(&owned)
    });
    let stream = hip.stream_create()?;
    hip.stream_begin_capture(stream, StreamCaptureMode::Relaxed)?;
    hip.launch_host_func(stream, captured)?;
    assert!(hip.stream_synchronize(stream).is_err());
    assert!(hip.launch_host_func(stream, refused).is_err());
    hip.stream_destroy(stream)?;
    let absent = [ironwave_api_hip::GraphNode::NULL];
    let added = hip.graph_add_host_node(hip.graph_create(), &absent, unplaced);
    assert!(added.is_err());
    for ptr in memory {
        assert!(hip.pointer_get_attributes(ptr).is_err());
    }
    Ok(())
}

fn runtimes_share_nothing() -> Result {
    let (first, second) = (Rig::simulated(0)?.hip, Rig::simulated(0)?.hip);
    first.set_device(1)?;
    assert_eq!((first.get_device(), second.get_device()), (1, 0));
    let (event, _) = (first.event_create()?, second.event_create()?);
    assert_eq!(
        code(second.event_query(event)),
        Some(ErrorCode::InvalidHandle)
    );
    Ok(())
}

/// The surface must add no order of its own: some seed runs a later command first.
fn a_missing_wait_shows() -> Result {
    let mut seen = std::collections::BTreeSet::new();
    for seed in 0..16 {
        let rig = Rig::simulated(seed)?;
        let (x, free) = (rig.words(&[0])?, rig.free_stream()?);
        rig.hip.memset_d32(x, 1, 1)?;
        rig.step(x, 2, free)?;
        rig.hip.device_synchronize()?;
        let [value] = rig.read(x)?;
        assert!(seed != 0 || value == 12, "seed 0 starts a fill at once");
        seen.insert(value);
    }
    assert_eq!(seen, [1, 12].into());
    Ok(())
}

fn pointers_in_memory_are_followed(rig: &Rig) -> Result {
    let (hip, x) = (&rig.hip, rig.words(&[0, 0])?);
    let link = hip.malloc(8)?;
    hip.memcpy_htod(link, &[x.byte_add(4)])?;
    let follow =
        hip.module_get_function(hip.module_load_data(&Source::opencl(OPENCL))?, "follow")?;
    // SAFETY: the kernel writes the element that the link points to.
    unsafe { hip.launch_kernel(follow, 1, 1, &[&link], 0, Stream::NULL) }?;
    assert_eq!(rig.read(x)?, [0, 77]);
    Ok(())
}

type Test = (&'static str, fn(&Rig) -> Result);

/// MIOpen launches such grids.
fn a_grid_of_threads_may_be_smaller_than_the_required_block() -> Result {
    let text = "__attribute__((reqd_work_group_size(4, 1, 1)))
        kernel void append(global uint* x) { x[get_global_id(0)] = 7; }";
    let rig = Rig::new(
        &Runtime::new(Simulator::new(Config::default()))?,
        &Source::opencl(text),
    )?;
    let x = rig.words(&[0; 4])?;
    let launch = |threads: u32, block: u32| {
        let mut params = KernelNodeParams::new(rig.step, 1, block, &[&x]);
        params.global_size = Some(threads.into());
        // SAFETY: each thread writes one element.
        unsafe { rig.hip.launch_kernel_ex(params, Stream::NULL) }
    };
    assert_eq!(code(launch(4, 2)), Some(ErrorCode::InvalidConfiguration));
    launch(3, 3)?;
    assert_eq!(rig.read(x)?, [7, 7, 7, 0]);
    Ok(())
}

fn main() {
    macro_rules! tests {
        ($($name:ident),*) => { [$((stringify!($name), $name as _)),*] };
    }
    let everywhere: [Test; 5] = tests![
        streams_and_events_order_work,
        callbacks_and_values_order_work,
        memory_of_each_kind,
        graphs_repeat_work,
        safe_calls_never_reach_the_hosts_own_memory
    ];
    let mut trials = vec![
        Trial::test("sim::runtimes_share_nothing", || {
            Ok(runtimes_share_nothing()?)
        }),
        Trial::test("sim::closures_may_call_hip_as_they_drop", || {
            Ok(closures_may_call_hip_as_they_drop()?)
        }),
        Trial::test("sim::a_missing_wait_shows", || Ok(a_missing_wait_shows()?)),
    ];
    trials.extend(everywhere.map(|(name, test)| {
        let seeded = move || (0..8).try_for_each(|seed| test(&Rig::simulated(seed)?));
        Trial::test(format!("sim::{name}"), move || Ok(seeded()?))
    }));
    let has_clang = Compiler::new()
        .find(Language::OpenCl, &Target::gfx90a())
        .is_ok();
    let small = Trial::test(
        "sim::a_grid_of_threads_may_be_smaller_than_the_required_block",
        || Ok(a_grid_of_threads_may_be_smaller_than_the_required_block()?),
    );
    let kind = if has_clang { "" } else { "needs clang" };
    trials.push(small.with_kind(kind).with_ignored_flag(!has_clang));
    let driver = Runtime::new(OpenCl::new().with_platform("Portable"));
    let on_driver: [Test; 1] = tests![pointers_in_memory_are_followed];
    trials.extend(everywhere.into_iter().chain(on_driver).map(|(name, test)| {
        let (is_absent, driver) = (driver.is_err(), driver.clone());
        let run = move || Ok(test(&Rig::new(&driver?, &Source::opencl(OPENCL))?)?);
        let kind = if is_absent { "needs PoCL" } else { "" };
        let trial = Trial::test(format!("pocl::{name}"), run);
        trial.with_kind(kind).with_ignored_flag(is_absent)
    }));
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
