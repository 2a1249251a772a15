//! Stray accesses that the hardware lets pass, with lenient bounds.

use ironwave_backend_sim::Config;
use ironwave_core::{FaultKind, Grid, Local, MemoryKind, Source};
use ironwave_report::{Finding, Kind};
use libtest_mimic::Trial;

use crate::support::{Build, OPENCL, Rig, assert_fault, for_builds};

pub fn trials() -> Vec<Trial> {
    Vec::from_iter(for_builds![
        OPENCL[1..];
        the_last_page_is_memory_and_the_next_is_not,
        a_lane_may_straddle_the_end,
        the_hosts_bytes_beside_a_registration_stay_out_of_reach,
        local_memory_gives_zeros_and_drops_stores,
        the_checks_report_an_overrun_and_go_on,
        a_masked_local_access_is_no_error,
    ])
}

const KERNELS: &str = "
#define ID get_global_id(0)
kernel void put(global uint *to, uint at) { to[at + ID] = 7 + ID; }
kernel void get(global const uint *from, global uint *to, uint at) { to[ID] = from[at + ID]; }
kernel void get_one(global const uint *restrict from, global uint *restrict to, uint at) {
    *to = from[at];
}
kernel void count(global uint *at, global uint *old) { *old = atomic_add(at + 100, 5); }
kernel void wide(ulong address, global uint4 *to) {
    global volatile uint4 *data = (global uint4 *)address;
    *data = (uint4)(1, 2, 3, 4);
    *to = *data;
}
kernel void tile(local volatile uint *tile, global uint *to, uint at) {
    uint index = get_local_id(0) < 32 ? get_local_id(0) : at;
    tile[index] = ID + 1;
    barrier(CLK_LOCAL_MEM_FENCE);
    to[ID] = atomic_add(tile + index, 1) + tile[index];
}
kernel void collide(global uint *data, uint last) { data[last - get_local_id(0)] = ID; }
";

fn rig(build: Build, checks: bool) -> Rig {
    let Build::Compiled(_, options) = build else {
        unreachable!("the kernels are source");
    };
    let source = (options.split(' ')).fold(Source::opencl(KERNELS), Source::with_option);
    let config = Config::default().with_lenient_bounds(true);
    Rig::new(config.with_checks(checks), source)
}

fn errors(rig: &Rig) -> Vec<Kind> {
    let errors = rig.sim.findings().into_iter().filter(Finding::is_error);
    errors.map(|it| it.kind).collect()
}

fn the_last_page_is_memory_and_the_next_is_not(build: Build) {
    for checks in [false, true] {
        let rig = rig(build, checks);
        for kind in [MemoryKind::Device, MemoryKind::Pinned, MemoryKind::Managed] {
            let data = rig.context.buffer_in::<u32>(kind, 0, 10).unwrap();
            let out = rig.upload(&[9u32; 4]);
            rig.run("get", 4, (&data, &out, 1020u32)).unwrap();
            assert_eq!(rig.read(&out), [0; 4]);
            rig.run("put", 1024, (&data, 0u32)).unwrap();
            rig.run("get", 4, (&data, &out, 8u32)).unwrap();
            assert_eq!(rig.read(&out), [15, 16, 17, 18]);
            rig.run("count", 1, (&data, &out)).unwrap();
            assert_eq!(rig.read(&out)[0], 107);
            rig.run("get_one", 1, (&data, &out, 100u32)).unwrap();
            assert_eq!(rig.read(&out)[0], 112);
            let beyond = rig.run("put", 1, (&data, 1024u32));
            assert_fault(beyond, FaultKind::Memory, &["at offset 4096"]);
        }
        let output = rig.sim.take_output();
        let warnings = output.matches("warning: kernel `get` goes out of bounds");
        assert_eq!(warnings.count(), usize::from(!checks), "{output}");
    }
}

fn a_lane_may_straddle_the_end(build: Build) {
    for checks in [false, true] {
        let rig = rig(build, checks);
        let (short, out) = (rig.zeros::<u32>(3), rig.zeros::<[u32; 4]>(1));
        let address = short.device_address().unwrap();
        rig.run("wide", 1, (address, &out)).unwrap();
        assert_eq!(rig.read(&short), [1, 2, 3]);
        assert_eq!(rig.read(&out), [[1, 2, 3, 4]]);
        assert_eq!(errors(&rig).contains(&Kind::OutOfBounds), checks);
    }
}

fn the_hosts_bytes_beside_a_registration_stay_out_of_reach(build: Build) {
    let rig = rig(build, false);
    let mut words = vec![3u32; 2048];
    let first = words.as_ptr().align_offset(4096);
    let start = std::ptr::NonNull::from(&mut words[first..]).cast::<u32>();
    // SAFETY: the vector outlives the buffer, and is not used meanwhile.
    let part = unsafe { rig.context.register_raw(start, 2) }.unwrap();
    rig.run("put", 4, (&part, 0u32)).unwrap();
    drop(part);
    assert_eq!(words[first..first + 4], [7, 8, 3, 3]);
}

/// Runs `tile` with its upper 32 lanes at `index`.
fn run_tile(rig: &Rig, index: u32) {
    let out = rig.zeros::<u32>(64);
    let args = (Local::<u32>::new(32), &out, index);
    rig.run("tile", Grid::groups(1, 64), args).unwrap();
    let expected = (0..64).map(|lane| if lane < 32 { 2 * lane + 3 } else { 0 });
    assert_eq!(rig.read(&out), Vec::from_iter(expected));
}

fn local_memory_gives_zeros_and_drops_stores(build: Build) {
    for index in [32, 1 << 16, u32::MAX >> 2] {
        run_tile(&rig(build, false), index);
        let checked = rig(build, true);
        run_tile(&checked, index);
        let mut kinds = errors(&checked);
        kinds.dedup();
        assert_eq!(kinds, [Kind::OutOfBounds]);
    }
}

fn the_checks_report_an_overrun_and_go_on(build: Build) {
    let rig = rig(build, true);
    let data = rig.zeros::<u32>(60);
    // The first lanes are the stray ones, and the others race.
    rig.run("collide", Grid::groups(2, 64), (&data, 63u32))
        .unwrap();
    assert_eq!(errors(&rig), [Kind::OutOfBounds, Kind::KernelRace]);
    assert_eq!(rig.sim.findings()[0].count, 8);
}

fn a_masked_local_access_is_no_error(build: Build) {
    for checks in [false, true] {
        let rig = rig(build, checks);
        run_tile(&rig, 0xf0_0000 / 4);
        assert_eq!(errors(&rig), []);
        assert_eq!(rig.sim.take_output(), "");
    }
}
