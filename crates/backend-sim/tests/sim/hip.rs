//! What only HIP kernels have.

use ironwave_backend_sim::Config;
use ironwave_core::{FaultKind, Grid};
use libtest_mimic::Trial;

use crate::gpus::Gpu;
use crate::support::{Build, HIP, Rig, assert_fault, assert_says, for_builds};

pub fn trials() -> Vec<Trial> {
    let mut trials = Vec::from_iter(for_builds![
        HIP, on Gpu::has_hip;
        kernels_answer_to_their_plain_names,
        mangled_names_check_arguments,
        dynamic_shared_memory_follows_the_static,
        functions_recurse,
        a_stack_overflow_is_an_error,
        each_device_has_its_own_variables,
        pointers_in_structs_work,
        flat_lanes_go_to_three_memories,
    ]);
    // Clang 22, which gfx950 needs, refuses constructors in device code.
    trials.extend(for_builds![[HIP[0], HIP[1]], on |gpu| gpu.has_hip() && gpu.0 != "gfx950"; constructors_run_on_each_device]);
    trials
}

fn kernels_answer_to_their_plain_names(build: Build) {
    let rig = build.rig("cpp.hip");
    let mut names = rig.program.kernel_names();
    names.sort();
    let expected = "bump deep flat recurse reverse scale<float> scale<int> walk";
    assert_eq!(names.join(" "), expected);
    for name in [
        "scale<int>",
        "math::scale<int>",
        "_ZN4math5scaleIiEEvPKT_PS1_S1_j",
    ] {
        let out = rig.zeros::<i32>(3);
        let args = (rig.upload(&[1, 2, 3]), &out, -2, 3u32);
        rig.run(name, Grid::groups(2, 2), args).unwrap();
        assert_eq!(rig.read(&out), [-2, -4, -6]);
    }
    let error = rig.program.kernel("scale").unwrap_err();
    assert_says(&error, &["ambiguous", "`scale<float>`", "`scale<int>`"]);
}

fn mangled_names_check_arguments(build: Build) {
    let rig = build.rig("cpp.hip");
    let (floats, ints) = (rig.zeros::<f32>(1), rig.zeros::<i32>(1));
    let error = rig
        .run("scale<float>", 1, (&ints, &floats, 1f32, 1u32))
        .unwrap_err();
    assert_says(&error, &["argument 0", "global const float*"]);
    let error = rig
        .run("scale<float>", 1, (&floats, &floats, 1, 1u32))
        .unwrap_err();
    assert_says(&error, &["argument 2", "expected `float"]);
    let error = rig
        .run("flat", Grid::new(1).with_offset(1), &ints)
        .unwrap_err();
    assert_says(&error, &["offset"]);
}

fn dynamic_shared_memory_follows_the_static(build: Build) {
    let rig = build.rig("cpp.hip");
    let data = rig.upload(&Vec::from_iter(0..2048));
    rig.run(
        "reverse",
        Grid::groups(2, 1024).with_local_memory(4096),
        &data,
    )
    .unwrap();
    let expected = (0..1024).rev().chain((1024..2048).rev()).map(|n| n + 2);
    assert_eq!(rig.read(&data), Vec::from_iter(expected));
    let result = rig.run("reverse", Grid::groups(1, 8), &data);
    assert_fault(result, FaultKind::Memory, &["of local memory"]);
}

fn functions_recurse(build: Build) {
    let rig = build.rig("cpp.hip");
    let out = rig.zeros::<u32>(96);
    rig.run("recurse", Grid::groups(1, 96), &out).unwrap();
    assert_eq!(
        rig.read(&out),
        [0, 1, 1, 2, 3, 5, 8, 13, 21, 34, 55, 89].repeat(8)
    );
}

fn a_stack_overflow_is_an_error(build: Build) {
    let rig = build.rig("cpp.hip");
    let result = rig.run("deep", 1, (rig.zeros::<u32>(1), 1000u32));
    let parts = [
        "work-item 0 writes",
        "private memory",
        "with_stack_size",
        "descend+0x",
    ];
    assert_fault(result, FaultKind::Memory, &parts);

    let rig = Rig::new(
        Config::default().with_stack_size(256 << 10),
        build.source("cpp.hip"),
    );
    let out = rig.zeros::<u32>(1);
    rig.run("deep", 1, (&out, 1000u32)).unwrap();
    assert_eq!(rig.read(&out), [500_500]);
}

fn each_device_has_its_own_variables(build: Build) {
    let rig = build.rig("cpp.hip");
    let counters = [0, 1].map(|device| rig.program.variable::<i32>("counter", device).unwrap());
    rig.queue.write_blocking(&counters[1], &[70]).unwrap();
    let (out, other) = (rig.zeros::<i32>(1), rig.manual_queue(1));
    let seen = [&rig.queue, &other, &rig.queue].map(|queue| {
        rig.launch_on(queue, "bump", 1, &out)
            .unwrap()
            .wait()
            .unwrap();
        rig.read(&out)[0]
    });
    assert_eq!(seen, [41, 71, 42]);
    assert_eq!(counters.map(|counter| rig.read(&counter)), [[42], [71]]);
    let error = rig.program.variable::<i32>("countre", 0).unwrap_err();
    assert_says(&error, &["no variable named `countre`", "`counter`"]);
}

fn pointers_in_structs_work(build: Build) {
    let rig = build.rig("cpp.hip");
    let last = rig.context.register(vec![0u64, 300]).unwrap();
    let middle = rig.upload(&[last.device_address().unwrap(), 20]);
    let sum = rig.zeros::<i64>(1);
    rig.run("walk", 1, ([middle.device_address().unwrap(), 1], &sum))
        .unwrap();
    assert_eq!(rig.read(&sum), [321]);
}

fn flat_lanes_go_to_three_memories(build: Build) {
    let rig = build.rig("cpp.hip");
    let out = rig.zeros::<i32>(64);
    rig.run("flat", Grid::groups(1, 64), &out).unwrap();
    assert_eq!(
        rig.read(&out),
        Vec::from_iter((0..64).map(|i| 100 + i % 3 * 100 + i))
    );
}

fn constructors_run_on_each_device(build: Build) {
    let rig = build.rig("constructor.hip");
    assert_eq!(rig.program.kernel_names(), ["report"]);
    for device in 0..2 {
        let out = rig.zeros::<i32>(1);
        let event = rig.launch_on(&rig.manual_queue(device), "report", 1, &out);
        event.unwrap().wait().unwrap();
        assert_eq!(rig.read(&out), [42]);
    }
}
