//! The forms that a program can come in, sound and damaged.

use std::time::Duration;

use ironwave_backend_sim::Config;
use ironwave_backend_sim::closure::Closures;
use ironwave_core::{Error, Source};
use ironwave_report::{Kind, Severity};
use libtest_mimic::Trial;

use crate::support::{Build, HIP, OPENCL, OPENCL_ABIS, Rig, assert_says, for_builds};
use crate::support::{kernel_path, plain};

pub fn trials() -> Vec<Trial> {
    let mut trials = plain![
        bundles_load_plain_and_compressed,
        a_program_reloads_from_its_binary,
        a_kernel_outlives_its_program,
        a_cut_file_is_refused,
        a_checked_simulator_opens_once,
        a_damaged_file_gives_an_error_or_runs,
    ];
    trials.extend(for_builds![OPENCL[1..2]; the_compiler_speaks_through_errors_and_the_log]);
    let versioned = [OPENCL_ABIS[1], OPENCL[1], OPENCL_ABIS[2]];
    trials.extend(for_builds![versioned; the_version_is_the_one_asked_for]);
    trials.extend(for_builds![HIP[3..]; hipcc_makes_a_bundle]);
    // On RDNA, the stores of one clause have the first one's line.
    trials.extend(for_builds![HIP[1..2], on |gpu| !gpu.model().is_rdna(); the_checks_read_a_function_of_another_program]);
    trials.extend(for_builds![HIP[1..2], on |gpu| gpu.has_hip();
        a_kernel_calls_a_function_of_another_program,
        an_empty_kernel_does_not_cost_the_others,
        a_lenient_device_lets_kernels_fill_a_constant_by_its_address,
        a_fill_of_a_constant_races_with_its_reader,
        lanes_clash_through_two_mappings,
        the_checks_report_a_store_to_an_unprotected_constant,
    ]);
    trials
}

fn a_kernel_calls_a_function_of_another_program(_: Build) {
    let library = "__device__ int triple(int *p) { return *p * 3; }
        __global__ void address(int (**out)(int *)) { *out = triple; }";
    let caller = "__global__ void call(int (**function)(int *), int *p, int step) {
            p[threadIdx.x] = (*function)(p + threadIdx.x + step) + 1;
        }";
    let rig = Rig::new(Config::default(), Source::hip(caller));
    let (pointer, values) = (rig.zeros::<u64>(1), rig.upload(&[5, 7]));
    let library = rig.context.build_blocking(&Source::hip(library)).unwrap();
    // SAFETY: the simulator stops a kernel that leaves its memory.
    let stored = unsafe { (rig.queue).launch(&library.kernel("address").unwrap(), 1, &pointer) };
    stored.unwrap().wait().unwrap();
    rig.run("call", 2, (&pointer, &values, 0)).unwrap();
    assert_eq!(rig.read(&values), [16, 22]);
    let stray = rig.run("call", 2, (&pointer, &values, 1 << 16));
    assert_says(&stray.unwrap_err(), &["`call`", "flat_load_", "at triple+"]);
}

fn the_checks_read_a_function_of_another_program(_: Build) {
    let library = "__device__ void mark(int *p) {
            p[0] = blockIdx.x;
            p[16] = blockIdx.x + 7;
        }
        __global__ void address(void (**out)(int *)) { *out = mark; }";
    let caller = "__global__ void call(void (**function)(int *), int *p) { (*function)(p); }";
    let rig = Rig::new(Config::default().with_checks(true), Source::hip(caller));
    let (pointer, values) = (rig.zeros::<u64>(1), rig.zeros::<i32>(17));
    let library = rig.context.build_blocking(&Source::hip(library)).unwrap();
    // SAFETY: the simulator stops a kernel that leaves its memory.
    let stored = unsafe { (rig.queue).launch(&library.kernel("address").unwrap(), 1, &pointer) };
    stored.unwrap().wait().unwrap();
    let grid = ironwave_core::Grid::new(2).with_group(1);
    rig.run("call", grid, (&pointer, &values)).unwrap();
    let line = |it: &ironwave_report::Finding| it.sides[0].source.as_ref().unwrap().line;
    let mut lines = Vec::from_iter(rig.sim.findings().iter().map(line));
    lines.sort_unstable();
    assert_eq!(lines, [2, 3]);
}

fn a_lenient_device_lets_kernels_fill_a_constant_by_its_address(_: Build) {
    let text = "constant int table[1] = {1}; kernel void fill(global int *p) { *p = 7; }";
    for is_lenient in [false, true] {
        let rig = Rig::new(
            Config::default().with_lenient_bounds(is_lenient),
            Source::opencl(text),
        );
        let table = rig.program.variable::<i32>("table", 0).unwrap();
        assert_eq!(rig.run("fill", 1, &table).is_ok(), is_lenient);
        assert!(!is_lenient || rig.read(&table) == [7]);
    }
}

fn the_checks_report_a_store_to_an_unprotected_constant(_: Build) {
    let text = "constant int table[1] = {1}, other[1] = {2};
        kernel void fill(global int *p, long step) { p[step] = 7; }";
    for (name, severity) in [("table", Severity::Warning), ("other", Severity::Error)] {
        let config = Config::default().with_lenient_bounds(true);
        let rig = Rig::new(config.with_checks(true), Source::opencl(text));
        let [table, target] = ["table", name].map(|it| rig.program.variable::<i32>(it, 0).unwrap());
        let [from, to] = [&table, &target].map(|it| it.device_address().unwrap() as i64);
        rig.run("fill", 1, (&table, (to - from) / 4)).unwrap();
        let [finding] = &rig.sim.findings()[..] else {
            panic!("{:?}", rig.sim.findings());
        };
        let message = format!("kernel `fill` writes the variable `{name}`, which is constant");
        assert_eq!((finding.severity, &finding.message), (severity, &message));
    }
}

fn a_fill_of_a_constant_races_with_its_reader(_: Build) {
    let text = "constant int table[2] = {1, 2}; kernel void get(global int *p) { *p = table[*p]; }";
    for waits in [false, true] {
        let rig = Rig::new(Config::default().with_checks(true), Source::opencl(text));
        let table = rig.program.variable::<i32>("table", 0).unwrap();
        let (out, other) = (rig.zeros::<i32>(1), rig.context.queue().unwrap());
        let launched = rig.launch_on(&rig.queue, "get", 1, &out).unwrap();
        if waits {
            launched.wait().unwrap();
        }
        other.fill(&table, 7).unwrap().wait().unwrap();
        rig.queue.finish_blocking().unwrap();
        let kinds = Vec::from_iter(rig.sim.findings().iter().map(|it| it.kind));
        assert_eq!(kinds, [Kind::StreamRace][..usize::from(!waits)]);
    }
}

fn lanes_clash_through_two_mappings(_: Build) {
    let text = "kernel void put(global int *p) { p[get_global_id(0) * 1024] = get_global_id(0); }";
    for is_same in [false, true] {
        let rig = Rig::new(Config::default().with_checks(true), Source::opencl(text));
        let pages = [rig.zeros::<u8>(4096), rig.zeros(4096)];
        let reservation = rig.context.reserve_addresses(8192, 4096, 0).unwrap();
        let mappings = [0, 1].map(|index| {
            let address = reservation.range().start + 4096 * index as u64;
            let page = &pages[if is_same { 0 } else { index }];
            let mapping = reservation.map(address, page, 0).unwrap();
            mapping.set_access(1, 1);
            mapping
        });
        rig.run("put", 2, &mappings[0].buffer().cast::<i32>().unwrap())
            .unwrap();
        let found = Vec::from_iter(rig.sim.findings().into_iter().map(|it| it.message));
        assert_eq!(found.len(), usize::from(is_same), "{found:?}");
        assert!(found.iter().all(|it| it.starts_with("two lanes")));
    }
}

fn an_empty_kernel_does_not_cost_the_others(_: Build) {
    let text = "__global__ void one(int *p) { *p = 1; }
        __global__ void empty() { __builtin_unreachable(); }";
    let rig = Rig::new(Config::default(), Source::hip(text));
    let out = rig.zeros::<i32>(1);
    rig.run("one", 1, &out).unwrap();
    assert_eq!(rig.read(&out), [1]);
    let alone = Source::hip(text.lines().last().unwrap());
    let alone = rig.context.build_blocking(&alone).unwrap();
    assert_eq!(alone.kernel_names(), ["empty"]);
}

fn a_checked_simulator_opens_once() {
    for checks in [false, true] {
        let sim = ironwave_backend_sim::Simulator::new(Config::default().with_checks(checks));
        let [first, second] = [(); 2].map(|()| ironwave_core::Runtime::new(sim.clone()));
        assert_eq!((first.is_ok(), second.is_err()), (true, checks));
        if let Err(error) = second {
            assert_says(&error, &["with checks serves one runtime"]);
        }
    }
}

fn object() -> Vec<u8> {
    std::fs::read(kernel_path("features.hsaco")).unwrap()
}

fn check_runs(source: Source) {
    let rig = Rig::new(Config::default(), source);
    let out = rig.zeros::<u32>(3);
    rig.run("primes", 3, &out).unwrap();
    assert_eq!(rig.read(&out), [2, 3, 5]);
}

fn bundle(target: &str) -> Vec<u8> {
    let (object, id) = (object(), format!("hipv4-amdgcn-amd-amdhsa--{target}"));
    let mut bytes = b"__CLANG_OFFLOAD_BUNDLE__".to_vec();
    for number in [1, 4096, object.len(), id.len()] {
        bytes.extend((number as u64).to_le_bytes());
    }
    bytes.extend(id.bytes());
    bytes.resize(4096, 0);
    [bytes, object].concat()
}

fn bundles_load_plain_and_compressed() {
    let plain = bundle("gfx90a");
    check_runs(Source::binary(&plain));

    // Version 1 of the header, with zlib and a hash that nobody checks.
    let header = [
        &b"CCOB\x01\0\0\0"[..],
        &(plain.len() as u32).to_le_bytes(),
        &[0; 8],
    ]
    .concat();
    let packed = miniz_oxide::deflate::compress_to_vec_zlib(&plain, 1);
    check_runs(Source::binary([header, packed].concat()));

    let context = Rig::new(Config::default().with_target("gfx90a"), Closures::new()).context;
    let error = context
        .build_blocking(&Source::binary(bundle("gfx1100")))
        .unwrap_err();
    assert_says(&error, &["gfx1100", "--offload-arch=gfx90a"]);
}

fn hipcc_makes_a_bundle(build: Build) {
    let source = build.source("cpp.hip");
    let ironwave_core::backend::Code::Binary(bytes) = source.code() else {
        unreachable!()
    };
    assert!(!bytes.starts_with(b"\x7fELF"));
    assert!(
        build
            .rig("cpp.hip")
            .program
            .binary()
            .unwrap()
            .starts_with(b"\x7fELF")
    );
}

fn the_version_is_the_one_asked_for(build: Build) {
    let Build::Compiled(_, options) = build else {
        unreachable!()
    };
    let asked = options
        .split_once("version=")
        .map_or("5", |(_, version)| version);
    let source = build
        .source("features.cl")
        .with_option(format!("-mcode-object-version={asked}"));
    const ABI_VERSION: usize = 8;
    let binary = Rig::new(Config::default(), source)
        .program
        .binary()
        .unwrap();
    assert_eq!((binary[ABI_VERSION] + 2).to_string(), asked);
}

fn a_program_reloads_from_its_binary() {
    check_runs(Source::binary(
        Build::Committed
            .rig("features.cl")
            .program
            .binary()
            .unwrap(),
    ));
}

fn a_kernel_outlives_its_program() {
    let Rig { queue, program, .. } = Build::Committed.rig("features.cl");
    let (kernel, out) = (
        program.kernel("primes").unwrap(),
        queue.zeros::<u32>(2).unwrap(),
    );
    drop(program);
    // SAFETY: the simulator stops a kernel that leaves its memory.
    unsafe { queue.launch(&kernel, 2, &out) }.unwrap();
    drop(kernel);
    assert_eq!(queue.download(&out).unwrap().wait().unwrap(), [2, 3]);
}

fn the_compiler_speaks_through_errors_and_the_log(_: Build) {
    let source = Source::opencl("#include \"a.h\"\nkernel void k() {}").with_name("mine.cl");
    let rig = Rig::new(
        Config::default(),
        source.clone().with_header("a.h", "#warning careful"),
    );
    assert!(rig.program.log().contains("careful"));
    let error = rig.context.build_blocking(&source).unwrap_err();
    assert!(matches!(error, Error::Build { .. }), "{error}");
    assert_says(&error, &["mine.cl:1", "a.h"]);
}

fn a_cut_file_is_refused() {
    let (object, rig) = (object(), Rig::new(Config::default(), Closures::new()));
    for len in [0, 3, 64, 1000, object.len() / 2] {
        let error = rig
            .context
            .build_blocking(&Source::binary(&object[..len]))
            .unwrap_err();
        assert!(matches!(error, Error::Binary(_)), "{len}: {error}");
    }
}

/// Damages headers, metadata, descriptors and instructions alike.
fn a_damaged_file_gives_an_error_or_runs() {
    let config = Config::default()
        .with_step_limit(100_000)
        .with_host_timeout(Duration::ZERO);
    let mut rig = Rig::new(config, Closures::new());
    let object = std::fs::read(kernel_path("print.hsaco")).unwrap();
    let (mut refused, mut failed, mut ran) = (0, 0, 0);
    for at in (0..object.len()).filter(|at| object[*at] != 0 || at % 5 == 0) {
        let mut bytes = object.clone();
        bytes[at] ^= [0x01, 0x80, 0xff][at % 3];
        match rig.context.build_blocking(&Source::binary(bytes)) {
            Ok(program) => rig.program = program,
            Err(error) => {
                assert!(
                    matches!(
                        error,
                        Error::Binary(_) | Error::WrongTarget(_) | Error::OutOfMemory { .. }
                    ),
                    "{error}"
                );
                refused += 1;
                continue;
            }
        }
        match rig.run("greet", 70, (1f32,)) {
            Ok(()) => ran += 1,
            Err(_) => failed += 1,
        }
        rig.sim.take_output();
    }
    assert!(
        refused > 0 && failed > 0 && ran > 0,
        "{refused} {failed} {ran}"
    );
}
