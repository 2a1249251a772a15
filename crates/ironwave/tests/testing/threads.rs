//! The tiers of determinism.

use std::time::Duration;

use ironwave::report::{Determinism, Kind};
use ironwave::sim::{Config, Simulator};
use ironwave::testing::{Check, Run};
use ironwave::{Result, Runtime};

use crate::{Seen, kinds};

#[test]
fn a_second_host_thread_is_noticed() -> Result<()> {
    let simulator = Simulator::default();
    let queue = Runtime::new(simulator.clone())?.queue()?;
    let theirs = queue.clone();
    queue
        .host_fn(move || theirs.zeros::<u8>(1).map(drop))?
        .wait()??;
    assert!(simulator.is_replayable());
    let theirs = queue.clone();
    let thread = std::thread::spawn(move || theirs.zeros::<u8>(1).map(drop));
    thread.join().unwrap()?;
    assert_eq!(simulator.determinism(), Determinism::CallOrder);
    assert!(!simulator.is_replayable());
    queue.finish_blocking()
}

#[test]
fn a_host_that_waits_by_its_own_means_is_tier_3() {
    let report = Check::new().with_schedules(1).report(|run| {
        let (sender, receiver) = std::sync::mpsc::channel();
        let queue = run.runtime().queue().unwrap();
        queue.zeros::<u8>(1).unwrap();
        queue.host_fn(move || sender.send(())).unwrap();
        receiver.recv().unwrap();
    });
    assert_eq!(report.determinism, Determinism::WallClock, "{report}");
}

/// Three threads each fill one buffer twice on one queue, after their pauses. It gives the trace.
fn contest(run: &Run, pauses: [u64; 3]) -> Result<String> {
    let queue = run.runtime().queue()?;
    let data = queue.zeros::<u32>(1)?;
    std::thread::scope(|scope| {
        for (me, pause) in (1..).zip(pauses) {
            let (queue, data) = (&queue, &data);
            scope.spawn(move || {
                std::thread::sleep(Duration::from_millis(pause));
                for value in [me, me + 10] {
                    queue.fill(data, value).unwrap().wait().unwrap();
                }
            });
        }
    });
    queue.download(&data)?.wait()?;
    Ok(run.simulator().unwrap().trace().to_string())
}

#[test]
fn the_log_of_calls_replays_threads_against_the_wall_clock() {
    let attempt = |config: Config, pauses| {
        let (seen, theirs) = Seen::new();
        let check = Check::new().with_config(config.with_trace(true));
        let report = check
            .with_schedules(1)
            .with_shrinking(false)
            .report(move |run| {
                theirs.push(contest(&run, pauses).unwrap());
                Err("so that the report has a schedule")
            });
        assert_eq!(kinds(&report), [Kind::ProgramFailed], "{report}");
        assert_eq!(report.determinism, Determinism::CallOrder, "{report}");
        (seen.take(), report.findings[0].schedule.clone().unwrap())
    };
    for (seed, pauses) in [(1, [40, 20, 0]), (2, [0, 40, 0]), (3, [0; 3]), (4, [0; 3])] {
        let (trace, schedule) = attempt(Config::default().with_seed(seed), pauses);
        let again = attempt(
            Config::default().with_schedule(schedule.clone()),
            [0, 10, 20],
        );
        assert_eq!(again, (trace, schedule));
    }
}

#[test]
fn a_log_that_does_not_fit_is_given_up() {
    let schedule = "v1/seed=1/turns=0:1,5:1".parse().unwrap();
    let config = Config::default().with_schedule(schedule);
    let simulator = Simulator::new(config.with_host_timeout(Duration::from_millis(20)));
    let queue = Runtime::new(simulator.clone()).unwrap().queue().unwrap();
    let data = queue.upload(&[3u8]).unwrap();
    assert_eq!(queue.download(&data).unwrap().wait().unwrap(), [3]);
    assert_eq!(simulator.determinism(), Determinism::WallClock);
}
