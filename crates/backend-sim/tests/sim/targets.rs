//! Choosing a target, and what differs between targets.

use ironwave_amdgpu::{CompileOptions, Compiler, Language, Model};
use ironwave_backend_sim::{Config, Simulator};
use ironwave_core::{Error, Features, Grid, Runtime, Source};
use ironwave_report::Kind;
use libtest_mimic::Trial;

use crate::gpus::{self, gpu};
use crate::support::{Build, Rig, assert_says, for_builds, plain};

const OPTIMISED: [Build; 1] = [Build::Compiled(Language::OpenCl, "-O3")];

pub fn trials() -> Vec<Trial> {
    let mut trials = plain![each_model_describes_itself, an_unknown_target_does_not_open];
    trials.extend(for_builds![
        OPTIMISED;
        waves_have_their_kernels_size,
        all_local_memory_is_usable_and_checked,
    ]);
    trials.extend(for_builds![
        OPTIMISED, on |gpu| gpu.1.is_none() && gpu != gpus::DEFAULT;
        the_first_binary_chooses_the_device,
    ]);
    trials.extend(for_builds![
        OPTIMISED, on |gpu| gpu.0 == "gfx942";
        code_for_xnack_runs_unless_that_is_off,
        an_image_kernel_is_refused,
    ]);
    trials.extend(for_builds![
        OPTIMISED, on |gpu| gpu == gpus::MAIN[2];
        a_signal_orders_only_what_came_before_it,
        a_wave_that_has_signalled_holds_nobody_up,
        too_many_groups_in_y_are_refused,
    ]);
    trials
}

const ONE: &str = "kernel void one(global int *p) { *p = 1; }";

fn compiled(text: &str, target: &str) -> Source {
    let source = ironwave_amdgpu::Source::text(Language::OpenCl, text);
    let compiled = Compiler::new().compile(&source, &CompileOptions::new(target.parse().unwrap()));
    Source::binary(compiled.unwrap().code_object)
}

fn open(config: Config) -> Runtime {
    Runtime::new(Simulator::new(config.with_captured_output(true))).unwrap()
}

fn each_model_describes_itself() {
    let facts = |config: Config| {
        let info = open(config).devices()[0].info().clone();
        let sizes = (
            info.compute_units,
            info.global_memory >> 30,
            info.local_memory >> 10,
        );
        let has_images = info.features.contains(Features::IMAGES);
        (
            info.details.board.unwrap().target_id,
            info.wave_size.unwrap(),
            sizes,
            has_images,
        )
    };
    let of = |target| Config::default().with_target(target);
    for (config, id, lanes, sizes, has_images) in [
        (
            Config::default(),
            "gfx90a:sramecc+:xnack-",
            64,
            (104, 64, 64),
            true,
        ),
        (
            of("gfx942:xnack+"),
            "gfx942:sramecc+:xnack+",
            64,
            (304, 192, 64),
            false,
        ),
        (
            of("gfx950"),
            "gfx950:sramecc+:xnack-",
            64,
            (256, 288, 160),
            false,
        ),
        (of("gfx11-generic"), "gfx1100", 32, (48, 24, 64), true),
        (
            Config::default()
                .with_compute_units(3)
                .with_target("gfx1200"),
            "gfx1200",
            32,
            (3, 16, 64),
            true,
        ),
    ] {
        assert_eq!(facts(config), (id.into(), lanes, sizes, has_images));
    }
    for model in Model::ALL {
        assert!(facts(of(model.processor)).0.starts_with(model.processor));
    }
}

fn an_unknown_target_does_not_open() {
    let opened = Runtime::new(Simulator::new(Config::default().with_target("gfx908")));
    assert_says(
        &opened.unwrap_err(),
        &["`gfx908` is not simulated", "gfx1100"],
    );
}

fn the_first_binary_chooses_the_device(_: Build) {
    let (own, default) = (compiled(ONE, gpu().0), compiled(ONE, "gfx90a"));
    let queue = open(Config::default()).queue().unwrap();
    let kernel = queue.context().build_blocking(&own).unwrap().kernel("one");
    assert_eq!(queue.device().info().target.as_deref(), Some(gpu().0));
    let buffer = queue.zeros::<i32>(1).unwrap();
    // SAFETY: the kernel writes one element.
    unsafe { queue.launch(&kernel.unwrap(), 1, &buffer) }.unwrap();
    assert_eq!(queue.download(&buffer).unwrap().wait().unwrap(), [1]);
    let refuses = |runtime: &Runtime, source: &Source| {
        let built = runtime.context().unwrap().build_blocking(source);
        matches!(built, Err(Error::WrongTarget(_)))
    };
    assert!(refuses(queue.context().runtime(), &default));
    assert!(refuses(
        &open(Config::default().with_target("gfx90a")),
        &own
    ));
    let used = open(Config::default());
    assert!(!refuses(&used, &Source::opencl(ONE)) && refuses(&used, &own));
}

fn code_for_xnack_runs_unless_that_is_off(_: Build) {
    let code = compiled(ONE, "gfx942:xnack+");
    for target in ["gfx942", "gfx942:xnack+"] {
        let rig = Rig::new(Config::default().with_target(target), code.clone());
        let buffer = rig.zeros::<i32>(1);
        rig.run("one", 1, &buffer).unwrap();
        assert_eq!(rig.read(&buffer), [1]);
    }
    let off = open(Config::default().with_target("gfx942:xnack-"));
    let error = off.context().unwrap().build_blocking(&code).unwrap_err();
    assert_says(&error, &["no code for gfx942:xnack-"]);
}

fn an_image_kernel_is_refused(_: Build) {
    let text = "kernel void put(write_only image1d_t to) { write_imagei(to, 0, 1); }";
    let rig = Rig::new(Config::default(), Source::opencl(text));
    assert_says(
        &rig.program.kernel("put").unwrap_err(),
        &["gfx942 has no image instructions"],
    );
}

fn waves_have_their_kernels_size(_: Build) {
    let text = "kernel void lanes(global uint *to) {
        to[get_global_id(0)] = get_max_sub_group_size() << 16 | get_sub_group_id() << 8
            | get_sub_group_local_id();
    }";
    let rig = Rig::new(
        Config::default(),
        Source::opencl(text).with_option("-cl-std=CL3.0"),
    );
    let (to, lanes) = (rig.zeros::<u32>(400), gpu().lanes() as u32);
    assert_eq!(
        rig.program.kernel("lanes").unwrap().info().wave_size,
        Some(gpu().lanes())
    );
    rig.run("lanes", Grid::groups(2, 200), &to).unwrap();
    let expected = (0..400).map(|id| lanes << 16 | (id % 200 / lanes) << 8 | (id % 200 % lanes));
    assert_eq!(rig.read(&to), Vec::from_iter(expected));
}

fn races(rig: &Rig) -> usize {
    let findings = rig.sim.findings();
    findings
        .iter()
        .filter(|it| it.kind == Kind::KernelRace && it.is_error())
        .count()
}

/// Waves read the last words of local memory in a scattered order.
fn all_local_memory_is_usable_and_checked(_: Build) {
    let text = "kernel void last(global int *to, int races) {
        local int words[WORDS];
        local int *end = words + WORDS - 256;
        int id = get_local_id(0);
        end[id] = id;
        barrier(CLK_LOCAL_MEM_FENCE);
        to[id] = end[id * 77 % 256];
        if (races) ((local volatile int *)end)[id] = 0;
    }";
    let words = gpu().model().local_memory() / 4;
    let source = Source::opencl(text).with_define("WORDS", words);
    let rig = Rig::new(Config::default().with_checks(true), source);
    let to = rig.zeros::<i32>(256);
    rig.run("last", Grid::groups(1, 256), (&to, 0)).unwrap();
    assert_eq!(
        rig.read(&to),
        Vec::from_iter((0..256).map(|id| id * 77 % 256))
    );
    assert_eq!(races(&rig), 0);
    rig.run("last", Grid::groups(1, 256), (&to, 1)).unwrap();
    assert_ne!(races(&rig), 0);
}

const SPLIT: &str = r#"
#define SIGNAL __asm volatile("s_wait_storecnt_dscnt 0\n s_barrier_signal -1" ::: "memory")
#define WAIT __asm volatile("s_barrier_wait -1" ::: "memory")
#define EXCHANGE(name, cells, before, between)     \
    kernel void name(global int *a, global int *b) { \
        local int shared[64];                        \
        int id = get_local_id(0);                    \
        if (before) cells[id] = id;                  \
        SIGNAL;                                      \
        if (between) cells[id] = id;                 \
        WAIT;                                        \
        b[id] = cells[id ^ 32];                      \
    }
EXCHANGE(local_before, shared, 1, 0)
EXCHANGE(local_between, shared, 0, 1)
EXCHANGE(global_before, a, 1, 0)
EXCHANGE(global_between, a, 0, 1)

kernel void hand_over(global volatile int *flag) {
    SIGNAL;
    if (get_local_id(0) < 32) while (*flag == 0) {}
    WAIT;
    if (get_local_id(0) == 32) *flag = 1;
    barrier(CLK_GLOBAL_MEM_FENCE);
    if (get_local_id(0) == 0) *flag += 1;
}"#;

fn a_signal_orders_only_what_came_before_it(_: Build) {
    for kernel in [
        "local_before",
        "local_between",
        "global_before",
        "global_between",
    ] {
        for seed in 0..4 {
            let config = Config::default().with_seed(seed).with_checks(true);
            let rig = Rig::new(config, Source::opencl(SPLIT));
            let buffers = (rig.zeros::<i32>(64), rig.zeros::<i32>(64));
            rig.run(kernel, Grid::groups(1, 64), buffers).unwrap();
            assert_eq!(races(&rig) != 0, kernel.ends_with("between"), "{kernel}");
        }
    }
}

fn a_wave_that_has_signalled_holds_nobody_up(_: Build) {
    for seed in 0..4 {
        let rig = Rig::new(Config::default().with_seed(seed), Source::opencl(SPLIT));
        let flag = rig.zeros::<i32>(1);
        rig.run("hand_over", Grid::groups(1, 64), &flag).unwrap();
        assert_eq!(rig.read(&flag), [2]);
    }
}

fn too_many_groups_in_y_are_refused(_: Build) {
    let rig = Rig::new(Config::default(), Source::opencl(ONE));
    let result = rig.run(
        "one",
        Grid::groups([1, 65537], [1, 1]),
        &rig.zeros::<i32>(1),
    );
    assert_says(&result.unwrap_err(), &["65537 work-groups in y or z"]);
}
