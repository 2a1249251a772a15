//! Injected faults: planned, seeded, on demand, and each in turn.

use ironwave::report::{Fault, Kind};
use ironwave::sim::closure::{Closures, Item, Out};
use ironwave::sim::{Config, Simulator};
use ironwave::testing::Check;
use ironwave::{Error, QueueOptions, Result, Runtime};

use crate::{Seen, kinds};

/// Two allocations, one build, one launch, and three commands.
fn program(runtime: &Runtime) -> Result<()> {
    let closures = Closures::new().with("one", |_: Item, out: Out<u32>| out.set(0, 1));
    let queue = runtime.queue()?;
    let program = queue.context().build_blocking(&closures.into())?;
    let (a, b) = (queue.buffer::<u32>(1)?, queue.buffer::<u32>(1)?);
    // SAFETY: a closure's accesses are checked.
    unsafe { queue.launch(&program.kernel("one")?, 1, &a) }?;
    queue.copy(&a, &b)?;
    assert_eq!(queue.download(&b)?.wait()?, [1]);
    Ok(())
}

fn cause(result: Result<()>) -> Option<Fault> {
    result.err().map(|error| match error {
        Error::OutOfMemory { .. } => Fault::Allocation,
        Error::Build { .. } => Fault::Build,
        Error::Launch { .. } => Fault::Launch,
        Error::DeviceLost(_) => Fault::Device,
        other => panic!("{other}"),
    })
}

fn open(config: Config) -> (Simulator, Runtime) {
    let simulator = Simulator::new(config);
    (simulator.clone(), Runtime::new(simulator).unwrap())
}

#[test]
fn a_planned_fault_strikes_its_call_alone() {
    for (&fault, calls) in Fault::ALL.iter().zip([2, 1, 1, 3]) {
        let (_, runtime) = open(Config::default().with_fault(fault, calls + 1));
        assert_eq!(cause(program(&runtime)), None);
        assert_eq!(cause(program(&runtime)), Some(fault));
        let lasting = (fault == Fault::Device).then_some(fault);
        assert_eq!(cause(program(&runtime)), lasting);
    }
}

#[test]
fn faults_come_on_demand() {
    let (simulator, runtime) = open(Config::default());
    for fault in [Fault::Allocation, Fault::Build, Fault::Launch] {
        simulator.fail_next(fault);
        simulator.fail_next(fault);
        let causes = [(); 3].map(|()| cause(program(&runtime)));
        assert_eq!(causes, [Some(fault), Some(fault), None]);
    }
}

#[ironwave::test(schedules = 1)]
fn the_runtimes_own_retries_hide_no_fault(run: ironwave::testing::Run) {
    let queue = run.runtime().queue().unwrap();
    let pool = queue.context().pool(0).unwrap();
    run.simulator().unwrap().fail_next(Fault::Allocation);
    assert!(pool.allocate::<u8>(&queue, 64).is_err());
    assert!(pool.allocate::<u8>(&queue, 64).is_ok());
}

#[test]
fn a_lost_device_fails_its_own_work() -> Result<()> {
    let (simulator, runtime) = open(Config::default());
    let fill = |device| {
        let options = QueueOptions::new().with_device(device);
        let queue = runtime.context()?.queue_with(options)?;
        queue.fill(&queue.buffer::<u32>(1)?, 1)
    };
    let (kept, lost) = (fill(0)?, fill(1)?);
    simulator.lose_device(1)?;
    assert_eq!(cause(lost.wait()), Some(Fault::Device));
    assert_eq!(cause(fill(1).map(drop)), Some(Fault::Device));
    assert!(matches!(
        simulator.lose_device(2),
        Err(Error::Invalid { .. })
    ));
    kept.wait()
}

#[test]
fn seeded_faults_repeat_and_vary() {
    let causes = || {
        let config = |seed| Config::default().with_seed(seed).with_seeded_faults(4);
        Vec::from_iter((0..200).map(|seed| cause(program(&open(config(seed)).1))))
    };
    let seen = causes();
    assert_eq!(seen, causes());
    assert!(seen.contains(&None));
    assert!(Fault::ALL.iter().all(|it| seen.contains(&Some(*it))));
}

#[test]
fn each_call_fails_in_turn_and_an_orderly_error_is_no_finding() {
    let (seen, theirs) = Seen::new();
    let report = Check::new().with_each_fault().report(move |run| {
        let result = program(run.runtime());
        theirs.push(cause(result.clone()));
        result
    });
    assert!(report.findings.is_empty(), "{report}");
    let seen = seen.take();
    let count = |fault: &Fault| seen.iter().filter(|it| **it == Some(*fault)).count();
    assert_eq!(Vec::from_iter(Fault::ALL.iter().map(count)), [2, 1, 1, 3]);
}

#[test]
fn a_panic_on_an_error_path_is_a_finding() {
    let report = Check::new().with_each_fault().report(|run| {
        let result = program(run.runtime());
        assert_ne!(cause(result.clone()), Some(Fault::Allocation));
        result
    });
    assert_eq!(kinds(&report), [Kind::ProgramFailed], "{report}");
    for part in [
        "injected: allocation 1 fails",
        "the same after: allocation 2 fails",
        "fail=allocation:1",
    ] {
        assert!(report.to_string().contains(part), "{report}");
    }
}
