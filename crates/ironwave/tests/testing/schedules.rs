//! Seeds, exhaustive search, shrinking and replay.

use std::collections::BTreeSet;
use std::time::Duration;

use ironwave::report::{Kind, Report, Suppressions};
use ironwave::sim::closure::{Closures, Item, Out};
use ironwave::sim::{Config, TraceEvent};
use ironwave::testing::{Check, Run};
use ironwave::{Compare, MemoryKind, Result};

use crate::{Seen, kinds, letters, queues};

fn traced() -> Check {
    Check::new().with_config(Config::default().with_trace(true))
}

/// The queues of the commands that have ended, in order.
fn ended(run: &Run) -> Vec<u64> {
    let trace = run.simulator().unwrap().trace();
    let entries = trace.entries().iter();
    let ended = entries.filter(|it| it.event == TraceEvent::Finished);
    ended.map(|it| it.queue).collect()
}

/// Enqueues a fill on each of these queues. It gives how many had ended after each enqueue, and
/// the order in which all did.
fn fills(run: &Run, on: &[usize]) -> (Vec<usize>, Vec<u64>) {
    let queues = queues::<3>(run);
    let enqueue = |queue: &usize| {
        let queue = &queues[*queue];
        let filled = queue.fill(&queue.buffer::<u32>(1).unwrap(), 1).unwrap();
        (filled, ended(run).len())
    };
    let (events, early): (Vec<_>, Vec<_>) = on.iter().map(enqueue).unzip();
    events.iter().for_each(|event| event.wait().unwrap());
    (early, ended(run))
}

#[test]
fn seeds_differ_in_when_work_runs() {
    let (seen, theirs) = Seen::new();
    let check = traced().with_seed(0).with_schedules(64);
    check.run(move |run| theirs.push(fills(&run, &[0, 1, 2])));
    let seen = seen.take();
    let early = |first: usize| {
        let runs = seen[first..].iter().step_by(4);
        BTreeSet::from_iter(runs.map(|(early, _)| early.clone()))
    };
    assert_eq!(seen[0], (vec![0, 0, 0], vec![1, 2, 3]));
    assert_eq!(early(1), [vec![0, 0, 0]].into());
    assert_eq!(early(2), [vec![1, 2, 3]].into());
    assert!(early(3).len() > 3 && early(4).len() > 3);
    assert_eq!(BTreeSet::from_iter(seen.iter().map(|it| &it.1)).len(), 6);
}

#[test]
fn exhaustive_search_meets_each_order_once() {
    for (on, orders, early) in [(&[0, 1, 2][..], 6, 14), (&[0, 0, 1, 1], 6, 42)] {
        let (seen, theirs) = Seen::new();
        let check = traced().with_exhaustive();
        let report = check.report(move |run| theirs.push(fills(&run, on)));
        let seen = seen.take();
        assert!(report.exhausted && report.is_clean(), "{report}");
        assert_eq!(BTreeSet::from_iter(&seen).len() as u64, report.schedules);
        let counts = (
            BTreeSet::from_iter(seen.iter().map(|it| &it.1)).len(),
            BTreeSet::from_iter(seen.iter().map(|it| &it.0)).len(),
        );
        // The second is the Catalan number of the commands plus one.
        assert_eq!(counts, (orders, early));
    }
}

#[test]
fn a_search_that_is_cut_short_says_so() {
    let check = traced().with_exhaustive().with_schedules(5);
    let report = check.report(|run| drop(fills(&run, &[0, 1, 2])));
    assert_eq!((report.schedules, report.exhausted), (5, false));
    assert!(report.to_string().contains("limited to 5 schedules"));
}

fn fails_if_last_is_first(run: Run) -> Result<()> {
    let [a, b, c] = queues(&run);
    assert!(!letters(&[&a, &b, &c])?.starts_with('c'));
    Ok(())
}

fn replay(report: &Report) -> Check {
    let schedule = report.findings[0].schedule.as_ref().unwrap().to_string();
    let config = Config::default().with_schedule(schedule.parse().unwrap());
    let check = Check::new().with_seed(0).with_config(config);
    check.with_schedules(1).with_shrinking(false)
}

#[test]
fn a_failure_shrinks_to_the_fewest_reorderings_and_replays() {
    for seed in [0, 100, 200] {
        let check = Check::new().with_seed(seed).with_schedules(40);
        let report = check.report(fails_if_last_is_first);
        assert_eq!(kinds(&report), [Kind::ProgramFailed], "{report}");
        let schedule = report.findings[0].schedule.as_ref().unwrap();
        assert_eq!(schedule.reorderings(), Some(1), "{report}");
        let effect = "a copy or fill (queue 3, command 1) runs before";
        assert!(report.to_string().contains(effect), "{report}");
        assert!(!replay(&report).report(fails_if_last_is_first).is_clean());
    }
}

#[test]
fn a_failure_that_needs_two_reorderings_keeps_two() {
    let body = |run: Run| assert_ne!(fills(&run, &[0, 1, 2]).1, [3, 2, 1]);
    let report = traced().with_schedules(64).report(body);
    let fewest = "it needs 2 reorderings, and no fewer";
    assert!(report.to_string().contains(fewest), "{report}");
}

#[test]
fn a_failure_of_every_schedule_is_reported_as_that() {
    let report = Check::new().report::<()>(|_| panic!("always"));
    let message = "the program panics under 12 of 12 schedules, and passes under none";
    assert_eq!(report.findings[0].message, message);
    assert_eq!(report.findings[0].notes[0], "always");
}

#[test]
fn a_hang_is_reported() {
    let check = Check::new().with_time_limit(Duration::from_millis(50));
    let report = check.report_async(async |_| std::future::pending::<()>().await);
    assert!(report.findings[0].message.contains("does not end"));
    assert_eq!(report.schedules, 1);
}

#[ironwave::test(schedules = 8)]
fn no_schedule_holds_up_a_host_that_the_device_waits_for(run: Run) -> Result<()> {
    let [waiter, writer] = queues(&run);
    let flag = waiter
        .context()
        .buffer_in::<u32>(MemoryKind::Pinned, 0, 1)?;
    writer.fill(&flag, 0)?.wait()?;
    let waited = waiter.wait_value(&flag, 0, Compare::AtLeast, 1)?;
    writer.write_value(&flag, 0, 1)?;
    waited.wait()
}

fn racing_kernels(run: Run) -> Result<()> {
    let closures = Closures::new().with("stamp", |_: Item, out: Out<u32>| out.set(0, 1));
    let queues = queues::<2>(&run);
    let program = queues[0].context().build_blocking(&closures.into())?;
    let out = queues[0].buffer::<u32>(1)?;
    for queue in &queues {
        // SAFETY: a closure's accesses are checked.
        unsafe { queue.launch(&program.kernel("stamp")?, 1, &out) }?;
    }
    queues.iter().try_for_each(|it| it.finish_blocking())
}

#[test]
fn a_finding_is_reported_once_and_can_be_suppressed() {
    let report = Check::new().report(racing_kernels);
    assert_eq!(kinds(&report), [Kind::StreamRace], "{report}");
    for (kernel, count) in [("stamp", 1), ("other", 0)] {
        let rules = Suppressions::new().with(Kind::StreamRace, kernel);
        let report = Check::new().with_suppressions(rules).report(racing_kernels);
        assert_eq!(report.suppressed[0].count, count);
        assert_eq!(report.is_clean(), count == 1);
    }
}
