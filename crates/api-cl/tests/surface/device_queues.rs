//! Device-side queues, and the kernels that enqueue on them.

use ironwave_api_cl::{DeviceQueue, Info, Object};

use crate::*;

cases! {
    Both: the_capability_and_the_queues_agree;
    Sim: there_is_one_default_and_it_can_be_replaced, the_limit_counts_live_queues_of_one_device;
    SimWithClang: children_obey_their_flags_and_events, a_full_queue_gives_the_specified_error,
        each_bad_request_has_its_error, a_family_that_cannot_complete_fails;
}

const ON_DEVICE: u64 = CL_QUEUE_ON_DEVICE | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
const DEFAULT: u64 = ON_DEVICE | CL_QUEUE_ON_DEVICE_DEFAULT;

impl Fixture {
    fn device_queue(&self, device: usize, flags: u64, size: u64) -> Result<Arc<DeviceQueue>> {
        let list = [(CL_QUEUE_PROPERTIES, flags), (CL_QUEUE_SIZE, size)];
        let list = list.map(|(name, value)| (name.into(), value));
        DeviceQueue::new(&self.context, &self.devices[device], &list)
    }

    fn device_number(&self, name: u32) -> u64 {
        self.devices[0].info(name).unwrap().number().unwrap() as u64
    }

    /// What one work-item of the kernel leaves in `len` zeroed words.
    fn outcome(&self, kernel: &Kernel, len: usize) -> Vec<i32> {
        let out = self.buffer(&vec![0; len]);
        self.launch(kernel, &out, NdRange::new(&[1])).unwrap();
        self.read(&out).into_iter().map(u32::cast_signed).collect()
    }
}

fn the_capability_and_the_queues_agree(s: &Fixture) {
    let capabilities = s.device_number(CL_DEVICE_DEVICE_ENQUEUE_CAPABILITIES);
    if capabilities == 0 {
        assert_eq!(s.device_number(CL_DEVICE_MAX_ON_DEVICE_QUEUES), 0);
        let refused = code(s.device_queue(0, DEFAULT, 0));
        assert_eq!(refused, CL_INVALID_QUEUE_PROPERTIES);
        let replaced = s.context.set_default_device_queue(&s.devices[0], None);
        assert_eq!(code(replaced), CL_INVALID_OPERATION);
        return;
    }
    let size = s.device_queue(0, ON_DEVICE, 0).unwrap().info(CL_QUEUE_SIZE);
    let preferred = s.device_number(CL_DEVICE_QUEUE_ON_DEVICE_PREFERRED_SIZE);
    assert_eq!(size.unwrap().number(), Some(preferred.into()));
    let most = s.device_number(CL_DEVICE_QUEUE_ON_DEVICE_MAX_SIZE);
    for (flags, size) in [(ON_DEVICE, most + 1), (CL_QUEUE_ON_DEVICE, 0)] {
        assert_eq!(code(s.device_queue(0, flags, size)), CL_INVALID_VALUE);
    }
}

fn there_is_one_default_and_it_can_be_replaced(s: &Fixture) {
    let default = || match s.queue.info(CL_QUEUE_DEVICE_DEFAULT).unwrap() {
        Info::Object(queue) => queue.map(|it| it.handle()),
        other => panic!("{other:?}"),
    };
    let other = s.device_queue(0, ON_DEVICE, 0).unwrap();
    assert_eq!(default(), None);
    let first = s.device_queue(0, DEFAULT, 0).unwrap();
    assert!(Arc::ptr_eq(&first, &s.device_queue(0, DEFAULT, 0).unwrap()));
    assert_eq!(default(), Some(first.handle()));

    let replace = |device: usize| {
        code((s.context).set_default_device_queue(&s.devices[device], Some(&other)))
    };
    assert_eq!([1, 0].map(replace), [CL_INVALID_COMMAND_QUEUE, CL_SUCCESS]);
    assert_eq!(default(), Some(other.handle()));
    drop(other);
    assert_eq!(default(), None);
}

fn the_limit_counts_live_queues_of_one_device(s: &Fixture) {
    let most = s.device_number(CL_DEVICE_MAX_ON_DEVICE_QUEUES);
    let make = |device| s.device_queue(device, ON_DEVICE, 0);
    let mut queues: Vec<_> = (0..most).map(|_| make(0).unwrap()).collect();
    assert_eq!([0, 1].map(make).map(code), [CL_OUT_OF_RESOURCES, 0]);
    queues.pop();
    assert_eq!(code(make(0)), CL_SUCCESS);
}

fn children_obey_their_flags_and_events(s: &Fixture) {
    let text = "
        void descend(global int *out, int depth) {
            out[0] += 1;
            if (depth) enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_WAIT_KERNEL,
                                      ndrange_1D(1), ^{ descend(out, depth - 1); });
        }
        kernel void k(global int *out, queue_t q, global ulong *times) {
            int id = get_global_id(0), group = get_group_id(0);
            global int *data = out + 16;
            if (get_local_id(0) == 0)
                enqueue_kernel(q, CLK_ENQUEUE_FLAGS_WAIT_WORK_GROUP, ndrange_1D(128, 128), ^(local void *p) {
                    local int *mine = p;
                    mine[get_local_id(0)] = data[group * 128 + get_local_id(0)];
                    barrier(CLK_LOCAL_MEM_FENCE);
                    atomic_add(out + 4 + group, mine[127 - get_local_id(0)]);
                }, 512u);
            if (id == 0) {
                clk_event_t gate = create_user_event(), first, marker;
                size_t offset[2] = {1, 2}, size[2] = {5, 3}, shape[2] = {2, 2};
                enqueue_kernel(q, CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1), 1, &gate, &first,
                               ^{ descend(out, out[2]); });
                capture_event_profiling_info(first, CLK_PROFILING_COMMAND_EXEC_TIME, times);
                enqueue_marker(q, 1, &first, &marker);
                enqueue_kernel(q, CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_2D(offset, size, shape), 1, &marker, 0,
                               ^{ atomic_add(out + 1, out[0] * get_global_id(0) * get_global_id(1)); });
                retain_event(first);
                enqueue_kernel(q, CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1), 1, &first, 0, ^{
                    capture_event_profiling_info(first, CLK_PROFILING_COMMAND_EXEC_TIME, times + 2);
                    out[8] = times[2] == times[0] && times[3] == times[1];
                    release_event(first);
                });
                enqueue_kernel(q, CLK_ENQUEUE_FLAGS_WAIT_KERNEL, ndrange_1D(512),
                               ^{ atomic_add(out + 3, data[get_global_id(0)]); });
                out[2] = 9;
                set_user_event_status(gate, CL_COMPLETE);
                release_event(gate), release_event(first), release_event(marker);
            }
            for (volatile int i = 0; i < 50; i++) {}
            data[id] = group + 1;
        }";
    let program = Program::with_source(&s.context, text);
    program.build(&[], "-cl-std=CL3.0").unwrap();
    assert_eq!(program.kernel_names().unwrap(), ["k"]);
    for seed in 0..8 {
        let s = Fixture::new(simulator(seed));
        let kernel = s.kernel(
            text,
            ["-cl-std=CL3.0", "-cl-std=CL2.0 -cl-opt-disable"][seed as usize / 7],
        );
        let queues = [DEFAULT, ON_DEVICE].map(|flags| s.device_queue(0, flags, 0).unwrap());
        let (out, times) = (s.buffer(&[0; 16 + 512]), s.buffer(&[0; 8]));
        kernel.set_arg(1, KernelArg::Queue(&queues[1])).unwrap();
        kernel.set_arg(2, KernelArg::Mem(Some(&times))).unwrap();
        let range = NdRange::new(&[512]).with_local(&[128][..]);
        s.launch(&kernel, &out, range).unwrap();
        drop(queues);
        let expected = [10, 10 * 15 * 9, 9, 1280, 128, 256, 384, 512, 1];
        assert_eq!(s.read(&out)[..9], expected, "seed {seed}");
        let times = s.read(&times);
        assert!(0 < times[0] && times[0] < times[2], "{times:?}");
    }
}

fn a_full_queue_gives_the_specified_error(s: &Fixture) {
    let text = "kernel void k(global int *out) {
        while (!(out[0] = enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_WAIT_KERNEL,
                                         ndrange_1D(1), ^{ atomic_inc(out + 2); })))
            out[1]++;
    }";
    let _queue = s.device_queue(0, DEFAULT, 16 << 10).unwrap();
    // A packet of 64 bytes and a block of 24.
    let fit = (16 << 10) / 88;
    for (options, error) in [("-cl-std=CL3.0", -101), ("-cl-std=CL3.0 -g", -161)] {
        assert_eq!(s.outcome(&s.kernel(text, options), 3), [error, fit, fit]);
    }
}

fn each_bad_request_has_its_error(s: &Fixture) {
    let text = "kernel void k(global int *out) {
        queue_t q = get_default_queue();
        void (^nothing)(void) = ^{};
        ndrange_t one = ndrange_1D(1), wide = ndrange_1D(4096, 4096), two = ndrange_1D(200, 100);
        clk_event_t none = CLK_NULL_EVENT, event;
        out[0] = enqueue_kernel(q, 0, one, nothing);
        out[1] = enqueue_kernel(q, 0, wide, nothing);
        out[2] = enqueue_kernel(q, 0, one, 1, &none, 0, nothing);
        out[3] = enqueue_kernel(q, 0, one, ^(local void *p) {}, 0u);
        out[4] = enqueue_kernel(q, 0, one, ^(local void *p) {}, 1u << 20);
        while (is_valid_event(create_user_event())) out[5]++;
        out[6] = enqueue_kernel(q, 0, one, 0, 0, &event, nothing);
        out[7] = get_kernel_sub_group_count_for_ndrange(two, nothing);
    }";
    let kernel = s.kernel(text, "-cl-std=CL2.0 -g");
    assert_eq!(
        s.outcome(&kernel, 8),
        [-102, -102, -102, -102, -102, 0, -102, 2]
    );
    let _queue = s.device_queue(0, DEFAULT, 0).unwrap();
    let events = s.device_number(CL_DEVICE_MAX_ON_DEVICE_EVENTS) as i32;
    for _ in 0..2 {
        assert_eq!(
            s.outcome(&kernel, 8),
            [0, -160, -57, -51, -5, events, -100, 2]
        );
    }
}

fn a_family_that_cannot_complete_fails(_: &Fixture) {
    let text = "
        void again(void) { enqueue_kernel(get_default_queue(), 0, ndrange_1D(1), ^{ again(); }); }
        kernel void k(global int *out) {
            clk_event_t gate = create_user_event();
            int mode = out[0];
            enqueue_kernel(get_default_queue(), 0, ndrange_1D(1), 1, &gate, 0,
                           ^{ if (mode == 3) again(); else out[1000] = 1; });
            if (mode) set_user_event_status(gate, mode == 1 ? -7 : CL_COMPLETE);
        }";
    let causes = ["no running kernel", "status -7", "offset 4000", "children"];
    for (mode, cause) in causes.into_iter().enumerate() {
        let config = Config::default().with_step_limit(100_000);
        let s = Fixture::new(Runtime::new(Simulator::new(config)).unwrap());
        let _queue = s.device_queue(0, DEFAULT, 0).unwrap();
        let (kernel, out) = (s.kernel(text, "-cl-std=CL3.0"), s.buffer(&[mode as u32]));
        s.launch(&kernel, &out, NdRange::new(&[1])).unwrap();
        let error = s.queue.finish().unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
