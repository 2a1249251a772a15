//! What a launch sets up for OpenCL C kernels.

use std::io::Read;
use std::process::{Command, Stdio};

use ironwave_amdgpu::Language;
use ironwave_backend_sim::Simulator;
use ironwave_core::{FaultKind, Grid, Local, MemoryKind, Runtime, Source};
use libtest_mimic::Trial;

use crate::support::{
    Build, OPENCL, OPENCL_ABIS, Rig, assert_fault, assert_says, for_builds, plain,
};

pub const PRINTING_CHILD: &str = "IRONWAVE_TEST_PRINTING_CHILD";

pub fn trials() -> Vec<Trial> {
    let mut trials = plain![printf_goes_to_stdout, printf_survives_a_closed_pipe];
    trials.extend(for_builds![
        [&OPENCL[..], &OPENCL_ABIS].concat();
        adds_vectors,
        ids_are_right_in_every_dimension,
        values_of_every_size_arrive,
        local_memory_and_barriers,
        ended_waves_leave_the_barrier,
        atomics_count_exactly,
        scratch_and_calls,
        program_constants,
        lanes_follow_pointers_into_every_kind_of_memory,
        widened_scalar_loads_do_not_fault,
        local_memory_reads_zero_past_its_end,
        printf_is_captured,
        printf_outlives_a_fault,
    ]);
    let cl2 = ["-O0 -cl-std=CL2.0", "-O3 -cl-std=CL2.0"];
    let cl2 = cl2.map(|options| Build::Compiled(Language::OpenCl, options));
    trials.extend(for_builds![[cl2[0], cl2[1], OPENCL_ABIS[0]]; last_groups_may_be_partial]);
    trials.extend(for_builds![cl2[1..]; a_full_printf_buffer_is_reported]);
    trials.extend(for_builds![cl2; each_device_has_its_own_variables]);
    trials.extend(for_builds![[Build::Committed, OPENCL_ABIS[1]]; opencl_1_needs_whole_groups]);
    trials
}

fn adds_vectors(build: Build) {
    let rig = build.rig("features.cl");
    let a: Vec<f32> = (0..1000).map(|i| i as f32).collect();
    let (input, out) = (rig.upload(&a), rig.zeros::<f32>(1000));
    rig.run("add", 1000, (&input, &input, &out)).unwrap();
    assert_eq!(rig.read(&out), a.iter().map(|x| x + x).collect::<Vec<_>>());
}

fn check_ids(rig: &Rig, grid: Grid, dimensions: usize, [size, group, offset]: [[usize; 3]; 3]) {
    let out = rig.zeros::<u32>(size.iter().product::<usize>() * 24);
    rig.run("ids", grid, &out).unwrap();
    for (index, row) in rig.read(&out).chunks(8).enumerate() {
        let (item, d) = (index / 3, index % 3);
        let at = [
            item % size[0],
            item / size[0] % size[1],
            item / size[0] / size[1],
        ][d];
        let (size, group, offset) = (size[d], group[d], offset[d]);
        let own_size = group.min(size - at / group * group);
        let count = size.div_ceil(group);
        let expected = [
            at + offset,
            at % group,
            at / group,
            own_size,
            size,
            count,
            offset,
            dimensions,
        ];
        assert_eq!(
            row,
            expected.map(|n| n as u32),
            "item {item}, dimension {d}"
        );
    }
}

fn ids_are_right_in_every_dimension(build: Build) {
    let rig = build.rig("features.cl");
    let grid = Grid::new(200).with_group(100).with_offset(7);
    check_ids(&rig, grid, 1, [[200, 1, 1], [100, 1, 1], [7, 0, 0]]);
    let grid = Grid::new([32, 32]).with_group([16, 16]);
    check_ids(&rig, grid, 2, [[32, 32, 1], [16, 16, 1], [0; 3]]);
    let shape @ [size, group, offset] = [[10, 9, 14], [5, 3, 7], [1, 20, 300]];
    check_ids(
        &rig,
        Grid::new(size).with_group(group).with_offset(offset),
        3,
        shape,
    );
}

fn last_groups_may_be_partial(build: Build) {
    let shape @ [size, group, offset] = [[13, 9, 5], [8, 4, 3], [2, 0, 1]];
    let grid = Grid::new(size).with_group(group).with_offset(offset);
    check_ids(&build.rig("features.cl"), grid, 3, shape);
}

fn opencl_1_needs_whole_groups(build: Build) {
    let rig = build.rig("features.cl");
    let result = rig.run("primes", Grid::new(10).with_group(4), &rig.zeros::<u32>(10));
    assert_says(&result.unwrap_err(), &["cannot launch kernel `primes`"]);
}

fn values_of_every_size_arrive(build: Build) {
    let rig = build.rig("features.cl");
    let out = rig.zeros::<i64>(5);
    let args = (
        -3i8,
        &out,
        60_000u16,
        -1i64 << 40,
        [1, 2, 3, 4],
        [5, 6, 7, 8, 9],
        4u8,
    );
    rig.run("values", 1, args).unwrap();
    assert_eq!(rig.read(&out), [-3, 60_000, -1 << 40, 4, 9]);
}

fn local_memory_and_barriers(build: Build) {
    let rig = build.rig("features.cl");
    let data: Vec<u32> = (0..256 * 9).map(|i| i * 7 + 1).collect();
    let out = rig.zeros::<u32>(18);
    let args = (
        rig.upload(&data),
        &out,
        Local::<u8>::new(257),
        Local::<u64>::new(256),
    );
    rig.run("reduce", Grid::groups(9, 256), args).unwrap();
    let expected = data
        .chunks(256)
        .flat_map(|group| [group.iter().sum(), group[0]]);
    assert_eq!(rig.read(&out), expected.collect::<Vec<u32>>());
}

fn ended_waves_leave_the_barrier(build: Build) {
    let rig = build.rig("features.cl");
    let out = rig.zeros::<u32>(128);
    rig.run("leave_early", Grid::groups(20, 256), &out).unwrap();
    assert_eq!(rig.read(&out), (0..128).rev().collect::<Vec<_>>());
}

fn atomics_count_exactly(build: Build) {
    let rig = build.rig("features.cl");
    let data: Vec<u8> = (0..4096u32).map(|i| (i * i / 7) as u8).collect();
    let mut expected = [0; 64];
    data.iter()
        .for_each(|byte| expected[usize::from(byte % 64)] += 1);
    for kind in [MemoryKind::Device, MemoryKind::Pinned] {
        let bins = rig.context.buffer_in::<u32>(kind, 0, 64).unwrap();
        rig.queue.fill(&bins, 0).unwrap();
        rig.run(
            "histogram",
            Grid::groups(16, 256),
            (rig.upload(&data), &bins),
        )
        .unwrap();
        assert_eq!(rig.read(&bins), expected);
    }
}

fn scratch_and_calls(build: Build) {
    let rig = build.rig("features.cl");
    let out = rig.zeros::<u32>(300);
    rig.run("scratch", Grid::groups(3, 100), &out).unwrap();
    let sum = |i: u32| {
        (0..200)
            .step_by(1 + i as usize % 7)
            .map(|k| k * i)
            .sum::<u32>()
    };
    assert_eq!(rig.read(&out), (0..300).map(sum).collect::<Vec<_>>());
}

fn program_constants(build: Build) {
    let rig = build.rig("features.cl");
    let out = rig.zeros::<u32>(8);
    rig.run("primes", 8, &out).unwrap();
    assert_eq!(rig.read(&out), [2, 3, 5, 7, 11, 13, 2, 3]);
}

fn each_device_has_its_own_variables(build: Build) {
    let Build::Compiled(_, options) = build else {
        unreachable!()
    };
    let text = "global int n = 5; kernel void next(global int *out) { *out = ++n; }";
    let source = options
        .split(' ')
        .fold(Source::opencl(text), Source::with_option);
    let rig = Rig::new(Default::default(), source);
    let (out, other) = (rig.zeros::<i32>(1), rig.manual_queue(1));
    let seen = [&rig.queue, &rig.queue, &other].map(|queue| {
        rig.launch_on(queue, "next", 1, &out)
            .unwrap()
            .wait()
            .unwrap();
        rig.read(&out)[0]
    });
    assert_eq!(seen, [6, 7, 6]);
}

fn lanes_follow_pointers_into_every_kind_of_memory(build: Build) {
    let rig = build.rig("features.cl");
    let kinds = [MemoryKind::Device, MemoryKind::Pinned, MemoryKind::Managed];
    let mut targets = kinds
        .map(|kind| rig.context.buffer_in::<u32>(kind, 1, 2).unwrap())
        .to_vec();
    targets.push(rig.context.register(vec![0u32; 2]).unwrap());
    for (value, target) in (10..).zip(&targets) {
        rig.queue.fill(target, value).unwrap();
    }
    let pointers: Vec<u64> = targets
        .iter()
        .map(|t| t.device_address().unwrap() + 4)
        .collect();
    let out = rig.zeros::<u32>(4);
    rig.run("follow", 4, (rig.upload(&pointers), &out)).unwrap();
    assert_eq!(rig.read(&out), [10, 11, 12, 13]);
    let after: Vec<_> = targets.iter().map(|target| rig.read(target)).collect();
    assert_eq!(after, [[10, 11], [11, 12], [12, 13], [13, 14]]);
}

fn widened_scalar_loads_do_not_fault(build: Build) {
    let rig = build.rig("features.cl");
    let out = rig.zeros::<u32>(1);
    rig.run("widened", 1, (rig.upload(&[4u8]), &out)).unwrap();
    assert_eq!(rig.read(&out), [5]);
}

fn local_memory_reads_zero_past_its_end(build: Build) {
    let rig = build.rig("features.cl");
    let out = rig.zeros::<u32>(1);
    let seen = [0u32, 1, 2, 100_000].map(|index| {
        rig.run("peek_local", 1, (&out, Local::<u32>::new(2), index))
            .unwrap();
        rig.read(&out)[0]
    });
    assert_eq!(seen, [7, 0xcdcd_cdcd, 0, 0]);
}

fn printf_is_captured(build: Build) {
    let rig = build.rig("print.cl");
    rig.run("greet", Grid::groups(3, 1), (1.5f32,)).unwrap();
    let output = rig.sim.take_output();
    let mut lines: Vec<_> = output.lines().collect();
    lines.sort();
    assert_eq!(
        lines,
        [0, 1, 2].map(|i| format!("item {i} of three: 1.50 4,5"))
    );
    assert_eq!(rig.sim.take_output(), "");
}

fn printf_outlives_a_fault(build: Build) {
    let rig = build.rig("print.cl");
    let result = rig.run("last_words", 1, &rig.zeros::<u32>(1));
    assert_fault(result, FaultKind::Memory, &["at offset 4 of mem1"]);
    assert_eq!(rig.sim.take_output(), "about to fail\n");
}

fn a_full_printf_buffer_is_reported(_: Build) {
    let text = format!(
        r#"kernel void flood(global int *lost) {{ if (printf("%s", "{}")) atomic_inc(lost); }}"#,
        "x".repeat(1000)
    );
    let rig = Rig::new(Default::default(), Source::opencl(text));
    let lost = rig.zeros::<i32>(1);
    rig.run("flood", 70_000, &lost).unwrap();
    let (output, lost) = (rig.sim.take_output(), rig.read(&lost)[0] as usize);
    let (printed, note) = output.split_once('\n').unwrap();
    assert_eq!(printed.len(), (70_000 - lost) * 1000);
    assert!(note.contains("`flood` filled its 64 MiB printf buffer"));
}

/// What the child process of the next two tests does.
pub fn print_when_stdin_closes() {
    std::io::stdin().read_to_end(&mut Vec::new()).unwrap();
    let queue = Runtime::new(Simulator::default()).unwrap().queue().unwrap();
    let program = queue
        .context()
        .build_blocking(&Build::Committed.source("print.cl"));
    let kernel = program.unwrap().kernel("greet").unwrap();
    // SAFETY: the kernel takes no memory.
    unsafe { queue.launch(&kernel, 1, (2f32,)) }
        .unwrap()
        .wait()
        .unwrap();
}

fn printing_child(close_stdout: bool) -> std::process::Output {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.env(PRINTING_CHILD, "1").stdin(Stdio::piped());
    let mut child = command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    drop(child.stdout.take_if(|_| close_stdout));
    let output = child.wait_with_output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
    output
}

fn printf_goes_to_stdout() {
    assert_eq!(printing_child(false).stdout, b"item 0 of three: 2.00 4,5\n");
}

fn printf_survives_a_closed_pipe() {
    assert!(printing_child(true).status.success());
}
