//! Allocations, copies and fills.

use ironwave_backend_sim::closure::Closures;
use ironwave_backend_sim::{Config, Simulator};
use ironwave_core::command::{CopyBuffer, FillBuffer};
use ironwave_core::{Error, Grid, Layout, MemoryKind, Runtime, Source};
use libtest_mimic::Trial;

use crate::support::{OPENCL, Rig, assert_says, name, plain, trial};

pub fn trials() -> Vec<Trial> {
    let mut trials = plain![
        each_device_has_its_own_capacity,
        device_addresses_repeat_and_have_gaps,
        host_visible_memory_is_at_its_host_address,
        long_fills_and_copies_keep_their_phase,
        clearing_stops_at_its_edges,
        rectangles_touch_only_their_rows,
        the_device_count_is_checked,
    ];
    let missing = (!cfg!(target_os = "linux")).then_some("Linux");
    let test = untouched_memory_costs_nothing;
    trials.push(trial(name!(untouched_memory_costs_nothing), missing, test));
    let (name, test) = (
        name!(what_a_kernel_clears_costs_nothing),
        what_a_kernel_clears_costs_nothing,
    );
    trials.push(trial(name, missing.or(OPENCL[2].missing()), test));
    trials
}

fn rig(config: Config) -> Rig {
    Rig::new(config, Closures::new())
}

fn resident_bytes() -> usize {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status
        .lines()
        .find_map(|line| line.strip_prefix("VmRSS:"))
        .unwrap();
    line.trim_end_matches("kB").trim().parse::<usize>().unwrap() << 10
}

fn untouched_memory_costs_nothing() {
    let (rig, len) = (rig(Config::default()), 10_000_000_000);
    let kinds = [MemoryKind::Device, MemoryKind::Pinned, MemoryKind::Managed];
    for buffer in kinds.map(|kind| rig.context.buffer_in::<u8>(kind, 0, len).unwrap()) {
        rig.queue.fill(&buffer, 0).unwrap();
        rig.queue
            .fill(&buffer.slice(len - 1..).unwrap(), 9)
            .unwrap();
        assert_eq!(rig.read(&buffer.slice(len - 2..).unwrap()), [0, 9]);
        assert!(resident_bytes() < len / 4);
    }
}

/// Measures in a process of its own, where no other test allocates.
fn what_a_kernel_clears_costs_nothing() {
    const CHILD: &str = "IRONWAVE_TEST_CLEARING_CHILD";
    const KERNEL: &str = "kernel void clear(global uint4 *to) {
        size_t id = get_global_id(0);
        to[id] = (uint4)(0, 0, 0, id % 1000003 == 7);
    }";
    if std::env::var_os(CHILD).is_none() {
        let mut child = std::process::Command::new(std::env::current_exe().unwrap());
        child.args(["--exact", name!(what_a_kernel_clears_costs_nothing)]);
        let output = child.env(CHILD, "1").output().unwrap();
        let text = String::from_utf8_lossy(&output.stdout);
        return assert!(text.contains("ok. 1 passed"), "{output:?}");
    }
    for threads in [1, 2] {
        let rig = Rig::new(
            Config::default().with_threads(threads),
            Source::opencl(KERNEL),
        );
        let buffer = rig.context.buffer::<[u32; 4]>(64 << 20).unwrap();
        let (items, before) = (16 << 20, resident_bytes());
        rig.queue
            .fill(&buffer.slice(items..items + 1).unwrap(), [9; 4])
            .unwrap();
        rig.run("clear", Grid::from(items).with_group(256), (&buffer,))
            .unwrap();
        let grown = resident_bytes().saturating_sub(before);
        assert!(grown < 16 * items / 2, "{grown} bytes on {threads}");
        let at = |index: usize| rig.read(&buffer.slice(index..index + 1).unwrap())[0];
        for marked in (7..items).step_by(1_000_003) {
            assert_eq!([at(marked), at(marked + 1)], [[0, 0, 0, 1], [0; 4]]);
        }
        assert_eq!(at(items), [9; 4]);
    }
}

fn each_device_has_its_own_capacity() {
    let rig = rig(Config::default().with_memory(1000));
    let allocate = |device| rig.context.buffer_in::<u8>(MemoryKind::Device, device, 600);
    let first = allocate(0).unwrap();
    assert_eq!(
        allocate(0).unwrap_err(),
        Error::OutOfMemory { requested: 600 }
    );
    allocate(1).unwrap();
    drop(first);
    allocate(0).unwrap();
}

fn device_addresses_repeat_and_have_gaps() {
    let addresses = |seed| {
        let rig = rig(Config::default().with_seed(seed));
        [4096, 1 << 30, 1].map(|len| {
            rig.context
                .buffer::<u8>(len)
                .unwrap()
                .device_address()
                .unwrap()
        })
    };
    let [a, b, c] = addresses(1);
    assert_eq!([a, b, c], addresses(2));
    assert!(a >= 1 << 47 && c < 1 << 48);
    assert!(b - a > 1 << 21 && c - b >= 2 << 30);
}

fn host_visible_memory_is_at_its_host_address() {
    let context = rig(Config::default()).context;
    let kinds = [MemoryKind::Pinned, MemoryKind::Managed];
    let mut buffers = kinds
        .map(|kind| context.buffer_in::<u8>(kind, 0, 3).unwrap())
        .to_vec();
    buffers.push(context.register(vec![0; 3]).unwrap());
    for buffer in buffers {
        assert_eq!(
            buffer.device_address(),
            Some(buffer.host_ptr().unwrap().as_ptr() as u64)
        );
    }
}

fn long_fills_and_copies_keep_their_phase() {
    let (rig, len) = (rig(Config::default()), 3_000_001);
    let (from, to) = (rig.zeros::<[u8; 3]>(len), rig.zeros::<[u8; 3]>(len));
    rig.queue.fill(&from, [1, 2, 3]).unwrap();
    rig.queue.copy(&from, &to).unwrap();
    assert!(rig.read(&to) == vec![[1, 2, 3]; len]);
}

fn clearing_stops_at_its_edges() {
    let (rig, len) = (rig(Config::default()), 3 << 20);
    let (buffer, mut expected) = (rig.upload(&vec![1u8; len]), vec![1u8; len]);
    rig.queue
        .fill(&buffer.slice(5..len - 7).unwrap(), 0)
        .unwrap();
    expected[5..len - 7].fill(0);
    assert!(rig.read(&buffer) == expected);
}

fn rectangles_touch_only_their_rows() {
    let rig = rig(Config::default());
    let (from, to) = (rig.upload(&Vec::from_iter(1..=8u8)), rig.zeros::<u8>(18));
    let (whole, big) = (Layout::new([2, 2, 2]), Layout::new([3, 3, 2]));
    let copy = CopyBuffer::new(&from, &to).with_rect([2, 2, 2], whole, big.at([1, 1, 0]));
    rig.queue.enqueue(copy).unwrap();
    rig.queue
        .enqueue(FillBuffer::new(&to, 9).with_rect([1, 2, 2], big))
        .unwrap();
    assert_eq!(
        rig.read(&to),
        [9, 0, 0, 9, 1, 2, 0, 3, 4, 9, 0, 0, 9, 5, 6, 0, 7, 8]
    );
}

fn the_device_count_is_checked() {
    let open = |count| Runtime::new(Simulator::new(Config::default().with_devices(count)));
    assert_eq!(
        Runtime::new(Simulator::default()).unwrap().devices().len(),
        2
    );
    assert_eq!(open(5).unwrap().devices().len(), 5);
    for count in [0, usize::MAX] {
        assert_says(&open(count).unwrap_err(), &["1 to 64 devices"]);
    }
}
