//! HIP's `printf`, `assert`, `malloc` and `free`.

use ironwave_amdgpu::Language::Hip;
use ironwave_backend_sim::Config;
use ironwave_core::{FaultKind, Grid, Null};
use libtest_mimic::Trial;

use crate::gpus::Gpu;
use crate::support::{Build, Rig, assert_fault, for_builds};

const BUILDS: [Build; 4] = [
    Build::Committed,
    Build::Hipcc("-O3"),
    Build::Compiled(Hip, "-O0"),
    Build::Compiled(Hip, "-mcode-object-version=6"),
];
const BUFFERED: [Build; 1] = [Build::Compiled(Hip, "-mprintf-kind=buffered")];

pub fn trials() -> Vec<Trial> {
    let mut trials = Vec::from_iter(for_builds![
        BUILDS, on Gpu::has_hip;
        printf_formats_as_c_does,
        every_work_item_prints_a_whole_line,
        a_failed_assertion_is_named,
        blocks_outlast_their_kernel,
        large_blocks_are_checked,
    ]);
    trials.extend(
        for_builds![BUFFERED, on |gpu| ["gfx90a", "gfx1100"].contains(&gpu.0) && gpu.has_hip(); printf_formats_as_c_does, every_work_item_prints_a_whole_line],
    );
    trials
}

fn printf_formats_as_c_does(build: Build) {
    let rig = build.rig("hostcall.hip");
    let length = rig.zeros::<i32>(1);
    rig.run("formats", 1, &length).unwrap();
    let expected = "-7| 2.50|a string that is longer than the fifty-six bytes of one packet|\
                    9   |123456789abc|x|%|abc|1\n";
    assert_eq!(rig.sim.take_output(), expected);
    let result = if build == BUFFERED[0] {
        0
    } else {
        expected.len() as i32
    };
    assert_eq!(rig.read(&length), [result]);
}

fn every_work_item_prints_a_whole_line(build: Build) {
    let rig = build.rig("hostcall.hip");
    let format = rig.upload(b"item %03u\n\0");
    rig.run("count", Grid::groups(5, 150), &format).unwrap();
    let output = rig.sim.take_output();
    let mut lines = Vec::from_iter(output.lines());
    lines.sort();
    assert_eq!(
        lines,
        Vec::from_iter((0..750).map(|i| format!("item {i:03}")))
    );
}

fn a_failed_assertion_is_named(build: Build) {
    let rig = build.rig("hostcall.hip");
    rig.run("insist", Grid::groups(1, 128), (128u32,)).unwrap();
    let result = rig.run("insist", Grid::groups(1, 128), (70u32,));
    let text = "Device-side assertion `threadIdx.x != bad' failed.";
    assert_fault(result, FaultKind::Trap, &["hostcall.hip:14", text]);
    assert_eq!(rig.sim.take_output().matches(text).count(), 1);
}

fn blocks_outlast_their_kernel(build: Build) {
    let rig = build.rig("hostcall.hip");
    let (blocks, seen) = (rig.zeros::<u64>(256), rig.zeros::<u8>(256));
    for size in [24u64, 10_000] {
        rig.run("take", Grid::groups(2, 128), (&blocks, size))
            .unwrap();
        let mut addresses = rig.read(&blocks);
        addresses.sort();
        assert!(addresses[0] != 0 && addresses.is_sorted_by(|a, b| a + size <= *b));
        let args = (&blocks, size - 1, &seen);
        rig.run("give", Grid::groups(4, 64), args).unwrap();
        assert_eq!(rig.read(&seen), Vec::from_iter(0..=255));
    }
}

fn large_blocks_are_checked(build: Build) {
    let config = Config::default().with_memory(8 << 20);
    let rig = Rig::new(config, build.source("hostcall.hip"));
    let (blocks, seen) = (rig.zeros::<u64>(3), rig.zeros::<u8>(1));
    let (list, size) = (&blocks, 3u64 << 20);
    rig.run("take", Grid::groups(1, 3), (list, size)).unwrap();
    assert_eq!(
        rig.read(&blocks)
            .iter()
            .filter(|block| **block == 0)
            .count(),
        1
    );

    let result = rig.run("give", 1, (list, size, &seen));
    assert_fault(
        result,
        FaultKind::Memory,
        &["of a block of the device heap"],
    );
    rig.run("give", 1, (list, 0u64, Null)).unwrap();
    let result = rig.run("give", 1, (list, 0u64, Null));
    assert_fault(result, FaultKind::Memory, &["work-item 0 frees", "twice"]);
}
