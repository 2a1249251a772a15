//! Host tasks under the harness.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::Duration;

use ironwave::Result;
use ironwave::report::{Determinism, Kind};
use ironwave::sim::closure::Closures;
use ironwave::testing::{Check, Run, spawn, yield_now};

use crate::{Seen, kinds, queues};

/// The order in which three tasks pass their waits. One's host function takes `pause`.
async fn interleaving(run: Run, pause: Duration) -> Result<Vec<usize>> {
    let order = Rc::new(RefCell::new(Vec::new()));
    let tasks = queues::<3>(&run)
        .into_iter()
        .enumerate()
        .map(|(me, queue)| {
            let order = order.clone();
            spawn(async move {
                queue.context().build(&Closures::new().into()).await?;
                order.borrow_mut().push(me);
                queue.download(&queue.zeros::<u8>(1 << 16)?)?.await?;
                order.borrow_mut().push(me);
                let pause = pause * u32::from(me == 0);
                queue.host_fn(move || std::thread::sleep(pause))?.await?;
                order.borrow_mut().push(me);
                Result::<()>::Ok(())
            })
        });
    for task in Vec::from_iter(tasks) {
        task.await?;
    }
    Ok(order.take())
}

#[test]
fn the_seed_alone_orders_tasks() {
    let orders = |pause| {
        let (seen, theirs) = Seen::new();
        let report = Check::new()
            .with_schedules(24)
            .report_async(async move |run| {
                theirs.push(interleaving(run, Duration::from_millis(pause)).await);
            });
        assert!(report.is_clean(), "{report}");
        assert_eq!(report.determinism, Determinism::Exact);
        Vec::from_iter(seen.take().into_iter().map(Result::unwrap))
    };
    let quick = orders(0);
    assert_eq!(quick, orders(8));
    assert!(BTreeSet::from_iter(&quick).len() > 12);
}

#[test]
fn a_lost_update_between_tasks_is_found() {
    let report = Check::new().report_async(async |_| {
        let total = Rc::new(RefCell::new(0));
        let add = |total: Rc<RefCell<u32>>| async move {
            let before = *total.borrow();
            yield_now().await;
            total.replace(before + 1);
        };
        let tasks = [spawn(add(total.clone())), spawn(add(total.clone()))];
        for task in tasks {
            task.await;
        }
        assert_eq!(total.take(), 2);
    });
    assert_eq!(kinds(&report), [Kind::ProgramFailed]);
    assert!(report.to_string().contains("it passes under"), "{report}");
}

#[test]
#[should_panic(expected = "only on the thread of a test's body")]
fn spawning_needs_a_body() {
    spawn(async {});
}

#[test]
fn a_task_that_never_starts_leaks_nothing() {
    let report = Check::new().with_schedules(1).report_async(async |run| {
        let buffer = run.runtime().queue()?.buffer::<u8>(1)?;
        drop(spawn(async move { drop(buffer) }));
        Ok::<_, ironwave::Error>(())
    });
    assert!(report.is_clean() && report.findings.is_empty(), "{report}");
}

/// The order in which tokio's tasks end. Each waits for the device, and some for hours.
async fn tokio_order(run: Run) -> Result<Vec<u64>> {
    let order = std::sync::Arc::new(std::sync::Mutex::new(Vec::new()));
    let tasks = [0, 0, 2, 1]
        .into_iter()
        .zip(0..)
        .zip(queues::<4>(&run))
        .map(|((hours, me), queue)| {
            let order = order.clone();
            tokio::spawn(async move {
                tokio::time::sleep(Duration::from_secs(3600 * hours)).await;
                let zeros = queue.download(&queue.zeros::<u8>(1 << 16)?)?;
                let slow = queue.host_fn(|| std::thread::sleep(Duration::from_millis(3)))?;
                let both = async { (zeros.await, slow.await) };
                let (zeros, slow) = tokio::time::timeout(Duration::from_millis(1), both)
                    .await
                    .unwrap();
                order.lock().unwrap().push(me);
                assert_eq!(zeros?.len(), 1 << 16);
                Ok::<_, ironwave::Error>(slow?)
            })
        });
    for task in Vec::from_iter(tasks) {
        task.await.unwrap()?;
    }
    Ok(order.lock().unwrap().clone())
}

#[test]
fn tokios_tasks_and_timers_work_and_replay() {
    let orders = || {
        let seen = std::sync::Arc::new(std::sync::Mutex::new(Vec::new()));
        let theirs = seen.clone();
        let report = Check::new().with_seed(0).report_async(async move |run| {
            let order = tokio_order(run).await?;
            theirs.lock().unwrap().push(order);
            Ok::<_, ironwave::Error>(())
        });
        assert!(
            report.is_clean() && report.determinism == Determinism::Exact,
            "{report}"
        );
        seen.lock().unwrap().clone()
    };
    let first = orders();
    assert!(
        first.len() == 12 && first.iter().all(|order| order[2..] == [3, 2]),
        "{first:?}"
    );
    assert_eq!(orders(), first);
}

mod with_the_prelude {
    use ironwave::prelude::*;

    #[derive(Clone, Copy, Debug, PartialEq, Pod)]
    #[repr(C, align(8))]
    struct Pair(u32, [i16; 2]);

    #[test]
    fn the_usual_test_attribute_works() -> Result<(), ironwave::Error> {
        let queue: Queue = Runtime::new(ironwave::sim::Simulator::default())?.queue()?;
        let pairs = [Pair(1, [-2, 3])];
        assert_eq!(queue.download(&queue.upload(&pairs)?)?.wait()?, pairs);
        Ok(())
    }
}
