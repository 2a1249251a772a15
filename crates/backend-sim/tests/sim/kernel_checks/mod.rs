//! The checks inside kernels.
//!
//! Each kernel of `cases.cl` and `cases.hip` gets two buffers of [`LEN`] zeros and the number 3. The
//! comment before it gives its grid and what must be found, as in `2x128: kernel-race warning`.
//! After a semicolon come other expectations, for `unoptimised` code, code `without lines`,
//! `wave32` or a target. The first that applies counts.
//! `unknown` marks a case that such code cannot decide, and `sometimes` one that some seed must show.

mod closures;
mod generated;
mod lines;

use std::collections::BTreeSet;
use std::path::Path;

use ironwave_amdgpu::{CompileOptions, Compiler, Language};
use ironwave_backend_sim::Config;
use ironwave_core::{Grid, Source};
use ironwave_report::{Finding, Kind};
use libtest_mimic::Trial;

use crate::gpus::{self, gpu};
use crate::support::{Build, Rig, for_builds, kernel_path};

const LEN: usize = 4099;
const SEEDS: u64 = 4;
const FOLDER: &str = "../tests/sim/kernel_checks";
const OPTIMISED: Build = Build::Compiled(Language::OpenCl, "-O3 -cl-std=CL2.0");
const BUILDS: [Build; 5] = [
    OPTIMISED,
    Build::Compiled(Language::OpenCl, "-O0 -cl-std=CL2.0"),
    Build::Compiled(Language::Hip, "-O3"),
    Build::Compiled(Language::Hip, "-O0"),
    Build::Hipcc("-O3"),
];

pub fn trials() -> Vec<Trial> {
    let mut trials = Vec::from_iter(for_builds![BUILDS; each_case_gives_what_it_expects]);
    trials
        .extend(for_builds![[OPTIMISED], on |gpu| gpu.1.is_none(); the_cases_need_no_line_tables]);
    trials.extend(for_builds![
        [OPTIMISED], on |gpu| gpu == gpus::DEFAULT;
        findings_name_both_sides,
        checks_change_no_result_and_no_time,
        a_slice_has_its_own_bounds,
        a_count_of_unwritten_bits_can_be_taken_off_again,
        a_stale_pointer_is_a_use_after_free,
        a_read_only_argument_races_with_its_alias,
        a_write_through_a_cast_races_with_earlier_reads,
        a_huge_buffer_costs_what_is_touched,
    ]);
    trials.extend(closures::trials());
    trials.extend(generated::trials());
    trials.extend(lines::trials());
    trials
}

fn text(file: &str) -> String {
    std::fs::read_to_string(kernel_path(FOLDER).join(file)).unwrap()
}

fn main_file(build: Build) -> &'static str {
    match build {
        Build::Compiled(Language::OpenCl, _) => "cases.cl",
        _ => "cases.hip",
    }
}

fn source(build: Build) -> Source {
    let source = build.source(&format!("{FOLDER}/{}", main_file(build)));
    match build {
        Build::Compiled(..) => source.with_option(format!("-I{}", kernel_path(FOLDER).display())),
        _ => source,
    }
}

fn checked(seed: u64, source: Source) -> Rig {
    Rig::new(Config::default().with_seed(seed).with_checks(true), source)
}

/// The findings of the kinds that are tested here.
fn findings(rig: &Rig) -> Vec<Finding> {
    let mut findings = rig.sim.findings();
    findings.retain(|it| match it.kind {
        Kind::Uninitialized => it.message.contains("inactive lane"),
        kind => kind != Kind::Leak,
    });
    findings
}

struct Case {
    kernel: String,
    grid: Grid,
    expected: String,
}

/// The cases of a build. `traits` are the conditions of other expectations that hold.
fn cases(build: Build, traits: &[&str]) -> Vec<Case> {
    let mut text = [
        "races.h",
        "strays.h",
        "fences.h",
        "lanes.h",
        main_file(build),
    ]
    .map(text)
    .concat();
    if build == OPTIMISED {
        text += &self::text("waits.h");
    }
    let lines = Vec::from_iter(text.lines());
    let wave = format!("wave{}", gpu().lanes());
    let mut traits = [traits, &[&wave, gpu().0]].concat();
    if traits.contains(&"without lines") && !["gfx942", "gfx950", "gfx1201"].contains(&gpu().0) {
        traits.push("without lines and scopes");
    }
    // The waves of a work-group have caches of their own, and stores stay in a cache, on these.
    traits
        .extend((gpu().model().is_rdna() && gpu().1 != Some("-mcumode")).then_some("split groups"));
    traits.extend(
        ["gfx942", "gfx950"]
            .contains(&gpu().0)
            .then_some("write-back"),
    );
    traits.extend(gpu().model().is_rdna().then_some("RDNA"));
    traits.extend((!gpu().has_grid_barrier()).then_some("grid barrier in memory"));
    let case = |[comment, line]: &[&str; 2]| {
        let kernel = line.strip_prefix("KERNEL(")?.split(')').next()?.into();
        let mut parts = comment[3..]
            .split("; ")
            .map(|it| it.split_once(": ").unwrap());
        let (shape, usual) = parts.next().unwrap();
        let (groups, size) = shape.split(' ').next()?.split_once('x').unwrap();
        let grid = Grid::groups(
            groups.parse::<usize>().unwrap(),
            size.parse::<usize>().unwrap(),
        );
        let other = parts.find(|(condition, _)| traits.contains(condition));
        Some(Case {
            kernel,
            grid: match shape.ends_with("cooperative") {
                true => grid.with_cooperative(),
                false => grid,
            },
            expected: other.map_or(usual, |(_, other)| other).into(),
        })
    };
    lines.array_windows().filter_map(case).collect()
}

/// Runs a case, and gives whether it failed and what was newly found.
fn run(rig: &Rig, case: &Case) -> (bool, Vec<Finding>) {
    let known = findings(rig).len();
    let (a, b) = (rig.zeros::<i32>(LEN), rig.zeros::<i32>(LEN));
    let result = rig.run(&case.kernel, case.grid, (&a, &b, 3));
    if result.is_ok() {
        rig.read(&a);
    }
    (result.is_err(), findings(rig).split_off(known))
}

fn check_cases(source: Source, cases: &[Case]) {
    let (mut wrong, mut met) = (String::new(), BTreeSet::new());
    let rare = cases
        .iter()
        .filter(|it| it.expected.starts_with("sometimes "));
    let rare = BTreeSet::from_iter(rare.map(|it| &it.kernel));
    // What only some schedules show gets more of them.
    for seed in 0..4 * SEEDS {
        if seed >= SEEDS && met == rare {
            break;
        }
        let rig = checked(seed, source.clone());
        assert_eq!(rig.program.kernel_names().len(), cases.len());
        let is_due = |case: &&Case| seed < SEEDS || rare.contains(&case.kernel);
        for case in cases
            .iter()
            .filter(|case| case.expected != "unknown")
            .filter(is_due)
        {
            let (fails, found) = run(&rig, case);
            let has_error = found.iter().any(Finding::is_error);
            let worst = found.iter().filter(|it| it.is_error() == has_error);
            let mut words = Vec::from_iter(BTreeSet::from_iter(worst.map(|it| it.kind.name())));
            words.extend(found.is_empty().then_some("silent"));
            words.extend((!found.is_empty() && !has_error).then_some("warning"));
            words.extend(fails.then_some("fails"));
            let (kernel, expected, got) = (&case.kernel, &case.expected, words.join(" "));
            if let Some(expected) = expected.strip_prefix("sometimes ") {
                met.extend((got == expected).then_some(kernel));
            } else if got != *expected {
                let found = show(&found[..found.len().min(1)]);
                wrong += &format!("{kernel}, seed {seed}: expected {expected}, got {got}\n{found}");
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong}");
    assert_eq!(met, rare);
}

fn each_case_gives_what_it_expects(build: Build) {
    let traits: &[&str] = match build {
        Build::Compiled(_, options) if options.contains("-O0") => &["unoptimised"],
        Build::Compiled(..) => &[],
        _ => &["without lines"],
    };
    check_cases(source(build), &cases(build, traits));
}

fn the_cases_need_no_line_tables(build: Build) {
    let path = kernel_path(FOLDER).join("cases.cl");
    let source = ironwave_amdgpu::Source::file(Language::OpenCl, path).unwrap();
    let options = CompileOptions::new(gpu().target()).args(["-cl-std=CL2.0"]);
    let compiled = Compiler::new().compile(&source, &options).unwrap();
    let cases = cases(build, &["without lines"]);
    check_cases(Source::binary(compiled.code_object), &cases);
}

/// Findings as text that does not depend on the compiler's choice of instructions.
fn show(findings: &[Finding]) -> String {
    let mut text = String::new();
    for it in findings {
        text += &format!(
            "{} {} ({} times): {}\n",
            it.kind, it.severity, it.count, it.message
        );
        for side in &it.sides {
            text += &format!(
                "  {} {}",
                side.work_item.as_deref().unwrap_or("the host"),
                side.action
            );
            if let Some(source) = &side.source {
                let file = Path::new(&source.file).file_name().unwrap().display();
                let line = source.text.as_deref().unwrap_or_default().trim();
                text += &format!(" in {file}: {line}");
            }
            text += "\n";
        }
        let bytes = (it.bytes.iter()).map(|it| format!("bytes {:?} of {}", it.range, it.memory));
        for line in bytes.chain(it.notes.clone()).chain(it.help.clone()) {
            text += &format!("  {line}\n");
        }
    }
    text
}

fn findings_name_both_sides(build: Build) {
    let chosen = [
        "loop_with_one_barrier",
        "compact_with_32_bits",
        "counter_cleared_in_the_same_launch",
        "all_raise_one_flag",
        "whole_tiles",
        "null_pointer",
        "local_read_past_the_end",
        "barrier_in_each_branch",
        "hand_off_without_acquire",
        "hand_off_without_release",
        "group_retires_before_its_barrier",
        "shuffle_from_the_other_branch",
        "lanes_skip_a_barrier_and_read",
        "lanes_leave_a_loop_one_round_early",
        "groups_add_rounded_floats",
        "scalar_loads_awaited_in_order",
        "barrier_passed_before_a_local_store",
        "load_into_local_memory_not_awaited",
        "product_read_too_soon",
    ];
    let mut text = String::new();
    for case in cases(build, &[])
        .iter()
        .filter(|it| chosen.contains(&&*it.kernel))
    {
        let (_, found) = run(&checked(0, source(build)), case);
        assert!(
            found
                .iter()
                .flat_map(|it| &it.sides)
                .all(|it| it.instruction.is_some() == it.kernel.is_some())
        );
        text += &(show(&found) + "\n");
    }
    insta::assert_snapshot!("messages", text);
}

fn checks_change_no_result_and_no_time(build: Build) {
    let binary = checked(0, source(build)).program.binary().unwrap();
    let outcome = |checks: bool| {
        let config = Config::default().with_seed(5).with_checks(checks);
        let rig = Rig::new(config, Source::binary(binary.clone()));
        let run = |case: &Case| {
            let (a, b) = (rig.zeros::<i32>(LEN), rig.zeros::<i32>(LEN));
            let result = rig.run(&case.kernel, case.grid, (&a, &b, 3));
            (result, rig.read(&a), rig.read(&b), rig.sim.now())
        };
        Vec::from_iter(cases(build, &[]).iter().map(run))
    };
    assert!(outcome(true) == outcome(false));
}

const COPY: &str = "kernel void copy(global const int *from, global int *to, long at) {
    to[at + get_global_id(0)] = from[get_global_id(0)] + 1;
}
kernel void poke(ulong address) { *(global int *)address = 1; }";

fn a_slice_has_its_own_bounds(_: Build) {
    let rig = checked(0, Source::opencl(COPY));
    let (from, whole) = (rig.zeros::<i32>(64), rig.zeros::<i32>(256));
    let part = whole.slice(64..128).unwrap();
    rig.run("copy", 64, (&from, &part, 0i64)).unwrap();
    // The end of an allocation is how a bare pointer is passed.
    rig.run("copy", 64, (&from, &whole.slice(64..).unwrap(), -5i64))
        .unwrap();
    assert_eq!(findings(&rig), []);
    rig.run("copy", 64, (&from, &part, 5i64)).unwrap();
    insta::assert_snapshot!("slice", show(&findings(&rig)));
}

/// A mask of 40 bits has three unwritten bytes in its second word.
fn a_count_of_unwritten_bits_can_be_taken_off_again(_: Build) {
    let text = "kernel void count(global const uint *mask, global int *out, int bits) {
        uint word = mask[get_global_id(0)];
        out[get_global_id(0)] = popcount(word) - popcount(word & ~0u << bits % 32);
    }";
    let rig = checked(0, Source::opencl(text));
    let mask = rig.queue.buffer::<u8>(8).unwrap();
    rig.queue.fill(&mask.slice(..5).unwrap(), 15).unwrap();
    let mask = mask.cast::<u32>().unwrap();
    let findings = |bits: i32| {
        let out = rig.zeros::<i32>(2);
        rig.run("count", 2, (&mask, &out, bits)).unwrap();
        rig.read(&out);
        rig.sim.findings().len()
    };
    assert_eq!([findings(40), findings(41)], [0, 1]);
}

fn a_stale_pointer_is_a_use_after_free(_: Build) {
    let rig = checked(0, Source::opencl(COPY));
    let buffer = rig.zeros::<i32>(4);
    let address = buffer.device_address().unwrap();
    rig.run("poke", 1, (address,)).unwrap();
    assert_eq!(findings(&rig), []);
    drop(buffer);
    (0..100).for_each(|_| drop(rig.zeros::<i32>(1)));
    rig.run("poke", 1, (address,)).unwrap_err();
    let kinds = Vec::from_iter(findings(&rig).iter().map(|it| it.kind));
    assert_eq!(kinds, [Kind::UseAfterFree]);
}

fn a_read_only_argument_races_with_its_alias(_: Build) {
    let rig = checked(0, Source::opencl(COPY));
    let data = rig.zeros::<i32>(300);
    rig.run("copy", 256, (&data, &data, 0i64)).unwrap();
    assert_eq!(findings(&rig), []);
    rig.run("copy", 256, (&data, &data, 1i64)).unwrap();
    let [race] = &findings(&rig)[..] else {
        panic!("{}", show(&findings(&rig)));
    };
    assert!(race.kind == Kind::KernelRace && race.is_error());
}

fn a_write_through_a_cast_races_with_earlier_reads(_: Build) {
    let text = "kernel void cast(global const int *in, global int *out) {
        if (get_group_id(0) == 0) out[get_local_id(0)] = in[get_local_id(0)];
        if (get_group_id(0) == 999) ((global int *)in)[get_local_id(0)] = 1;
    }";
    let rig = checked(1, Source::opencl(text));
    let args = (rig.zeros::<i32>(64), rig.zeros::<i32>(64));
    rig.run("cast", Grid::groups(1000, 64), args).unwrap();
    assert!(findings(&rig).iter().any(|it| it.kind == Kind::KernelRace));
}

fn a_huge_buffer_costs_what_is_touched(_: Build) {
    let text = "kernel void far(global int *data) { data[(get_global_id(0) % 640) << 22] += 1; }";
    let rig = checked(0, Source::opencl(text));
    let data = rig.zeros::<i32>(640 << 22);
    rig.run("far", Grid::groups(10, 64), &data).unwrap();
    assert_eq!(findings(&rig), []);
    rig.run("far", Grid::groups(11, 64), &data).unwrap();
    assert!(findings(&rig).iter().any(Finding::is_error));
}
