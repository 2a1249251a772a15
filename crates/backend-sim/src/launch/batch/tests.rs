//! A seed gives the same memory, errors, findings and times on any number of threads.

use ironwave_core::{Grid, MemoryKind, Result, Runtime, Source};
use ironwave_report::Finding;

use crate::{Config, Jit, Simulator};

const ITEMS: usize = 1 << 18;

#[derive(PartialEq)]
struct Outcome {
    result: Result<()>,
    memory: Vec<u32>,
    trace: String,
    findings: Vec<Finding>,
}

fn input() -> Vec<u32> {
    let random = |index: usize| crate::mix(1, 1, index as u64) as u32;
    (0..ITEMS).map(random).collect()
}

/// Also gives the share of the launch's groups that threads have run.
fn run(kernel: &str, config: Config) -> Result<(Outcome, f64)> {
    run_in(MemoryKind::Device, kernel, config)
}

fn run_in(kind: MemoryKind, kernel: &str, config: Config) -> Result<(Outcome, f64)> {
    let simulator = Simulator::new(config.with_trace(true));
    let queue = Runtime::new(simulator.clone())?.queue()?;
    let code = Source::binary(include_bytes!("../../../kernels/batches.hsaco"));
    let kernel = queue.context().build_blocking(&code)?.kernel(kernel)?;
    let input = queue.upload(&input())?;
    let output = queue.context().buffer_in::<u32>(kind, 0, ITEMS)?;
    queue.fill(&output, 0)?;
    let grid = Grid::new(ITEMS).with_group(128);
    #[expect(unsafe_code, reason = "launching a kernel")]
    // SAFETY: the simulator stops a kernel that leaves its memory.
    let result = unsafe { queue.launch(&kernel, grid, (&input, &output)) }?.wait();
    _ = queue.finish_blocking();
    let outcome = Outcome {
        result,
        memory: queue.download(&output)?.wait()?,
        trace: format!("{:#}", simulator.trace()),
        findings: simulator.findings(),
    };
    let shared = simulator.0.machine.lock().world.workers.groups_run;
    Ok((outcome, shared as f64 / (ITEMS / 128) as f64))
}

/// Gives the common outcome, and the least share that threads had.
fn compare(kernel: &str) -> (Outcome, f64) {
    let config = match kernel.len() {
        length if length % 3 == 0 => Config::default().in_hardware_order(),
        length => Config::default().with_seed(length as u64),
    };
    let always = config.clone().with_jit(Jit::Always);
    let (alone, share) = run(kernel, config.clone().with_threads(1).with_jit(Jit::Off)).unwrap();
    assert_eq!(share, 0.0);
    let portable = config.clone().with_vector_extensions(false);
    let shares = [
        always.clone().with_threads(2),
        portable.with_threads(5),
        always
            .with_threads(1)
            .with_avx512(kernel.len().is_multiple_of(2)),
    ]
    .map(|config| {
        let (outcome, share) = run(kernel, config.clone()).unwrap();
        assert_eq!(outcome.trace, alone.trace, "{kernel} with {config:?}");
        assert!(outcome == alone, "{kernel} with {config:?}");
        share
    });
    (alone, shares[0].min(shares[1]))
}

#[test]
fn independent_groups_are_shared() {
    let kernels = ["in_place", "strided_in_place", "last_writer", "widths"];
    let more = ["updates", "tiles", "whole_wave_sums", "with_own_memories"];
    for kernel in kernels.into_iter().chain(more) {
        let (outcome, share) = compare(kernel);
        assert_eq!(outcome.result, Ok(()), "{kernel}");
        assert!(share > 0.5, "{kernel}: {share}");
    }
    let tripled = input().into_iter().map(|word| word.wrapping_mul(3));
    assert!(compare("map").0.memory.into_iter().eq(tripled));
}

#[test]
fn groups_that_read_new_values_run_in_order() {
    for kernel in ["reads_own_write", "reads_another_group"] {
        assert_eq!(compare(kernel).1, 0.0, "{kernel}");
    }
    assert_eq!(compare("late_reader").0.result, Ok(()));
}

#[test]
fn one_unusual_group_is_left_to_the_machine() {
    for kernel in [
        "late_straggler",
        "late_ticket",
        "late_clock",
        "late_waiter",
        "late_fault",
    ] {
        let (outcome, share) = compare(kernel);
        assert_eq!(outcome.result.is_err(), kernel == "late_fault", "{kernel}");
        assert!(share > 0.0 || kernel == "late_ticket", "{kernel}");
    }
}

#[test]
fn checks_change_no_result_and_find_the_same_on_the_portable_path() {
    let (kernel, checked) = ("reads_another_group", Config::default().with_checks(true));
    let (plain, _) = run(kernel, Config::default().with_threads(3)).unwrap();
    let (found, _) = run(
        kernel,
        checked.clone().with_threads(1).with_jit(Jit::Always),
    )
    .unwrap();
    assert!(!found.findings.is_empty());
    assert!((&found.memory, &found.trace) == (&plain.memory, &plain.trace));
    let portable = checked.with_threads(3).with_vector_extensions(false);
    assert!(run(kernel, portable).unwrap().0 == found);
}

#[test]
fn a_group_that_waits_unseen_gets_company() {
    let config = Config::default().with_step_limit(10_000_000);
    assert_eq!(run("quiet_waiter", config).unwrap().0.result, Ok(()));
}

#[test]
fn the_host_sees_writes_in_their_order() {
    let config = Config::default().with_threads(2);
    assert_eq!(run_in(MemoryKind::Pinned, "map", config).unwrap().1, 0.0);
}
