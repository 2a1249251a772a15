//! Every wait ends, with the right result.

use std::pin::Pin;
use std::task::Waker;
use std::time::Duration;

use shuttle::sync::mpsc;
use shuttle::thread::spawn;

use super::machine::{FAULT, Pace, REFUSAL};
use super::{check, check_at, queues, read, sleep_on};
use crate::command::Marker;
use crate::{Compare, Error, Milestone};

#[test]
fn a_thread_and_a_task_wait_across_queues() {
    check(|context| {
        let ([a, b], data) = (queues(&context), context.buffer(2)?);
        let filled = a.fill(&data, 7)?;
        let waiter = spawn(move || filled.wait());
        assert_eq!(read(&b, &data)?, [7, 7]);
        waiter.join().unwrap()
    });
}

#[test]
fn a_task_falls_asleep_as_its_event_ends() {
    check(|context| {
        // The window is a few steps wide, so each schedule tries it after several delays.
        (0..24).step_by(3).try_for_each(|delay| {
            let gate = context.runtime().user_event();
            let opened = gate.event();
            spawn(move || {
                (0..delay).for_each(|_| shuttle::thread::sleep(Duration::ZERO));
                gate.complete();
            });
            sleep_on(opened)
        })
    });
}

#[test]
fn a_user_event_is_set_while_work_joins_it() {
    check(|context| {
        let ([a, b], data) = (queues(&context), context.buffer(1)?);
        let gate = context.runtime().user_event();
        let opened = gate.event();
        spawn(|| gate.complete());
        a.wait_for(&opened)?;
        a.fill(&data, 7)?;
        assert_eq!(read(&b, &data)?, [7]);
        Ok(())
    });
}

#[test]
fn a_dropped_user_event_fails_its_waiters() {
    check(|context| {
        let (queue, gate) = (context.queue()?, context.runtime().user_event());
        let (direct, held) = (gate.event(), queue.wait_for(&gate.event())?);
        spawn(|| drop(gate));
        let waiter = spawn(|| sleep_on(direct));
        assert!(matches!(sleep_on(held), Err(Error::UserEvent(_))));
        assert!(matches!(waiter.join().unwrap(), Err(Error::UserEvent(_))));
        Ok(())
    });
}

#[test]
fn a_cancelled_wait_leaves_its_work_to_the_others() {
    check(|context| {
        let ([a, b], data) = (queues(&context), context.buffer(1)?);
        let called = a.host_fn(|| ())?.event();
        let filled = a.fill(&data, 7)?;
        spawn(move || {
            let cx = &mut std::task::Context::from_waker(Waker::noop());
            let _ = Pin::new(&mut filled.into_future()).poll(cx);
            let _ = called.wait_timeout(Duration::from_micros(50));
        });
        assert_eq!(read(&b, &data)?, [7]);
        Ok(())
    });
}

#[test]
fn a_future_wakes_its_latest_task() {
    check(|context| {
        let (queue, gate) = (context.queue()?, context.runtime().user_event());
        let mut wait = queue.wait_for(&gate.event())?.into_future();
        let cx = &mut std::task::Context::from_waker(Waker::noop());
        assert!(Pin::new(&mut wait).poll(cx).is_pending());
        spawn(|| gate.complete());
        sleep_on(wait)
    });
}

#[test]
fn each_callback_comes_once_though_nobody_waits() {
    check(|context| {
        let (queue, (sender, heard)) = (context.queue()?, mpsc::channel());
        let event = queue.zeros::<u8>(1).map(|_| queue.last_event())?;
        let (theirs, early) = (event.clone(), sender.clone());
        spawn(move || theirs.on_progress(Milestone::Running, move || early.send(None).unwrap()));
        event.on_finish(move |result| sender.send(Some(result)).unwrap());
        let mut heard: Vec<_> = heard.iter().collect();
        heard.sort_by_key(Option::is_some);
        assert_eq!(heard, [None, Some(Ok(()))]);
        Ok(())
    });
}

#[test]
fn a_host_function_waits_for_another_queue() {
    check(|context| {
        let ([a, b], data) = (queues(&context), context.buffer(1)?);
        a.fill(&data, 7)?;
        assert_eq!(sleep_on(a.host_fn(move || read(&b, &data))?)??, [7]);
        Ok(())
    });
}

#[test]
fn a_failure_reaches_its_dependents_and_ends_with_a_wait() {
    check(|context| {
        let ([a, b], data) = (queues(&context), context.buffer(1)?);
        let failed = a.fill(&data, FAULT)?;
        let theirs = failed.clone();
        let dependent = spawn(move || sleep_on(b.wait_for(&theirs)?));
        let error = failed.wait().unwrap_err();
        a.fill(&data, 7)?;
        assert_eq!(read(&a, &data)?, [7]);
        assert_eq!(dependent.join().unwrap(), Err(error));
        Ok(())
    });
}

#[test]
fn a_refusal_is_an_error_whether_or_not_the_command_was_held() {
    check(|context| {
        let (queue, gate) = (context.queue()?, context.runtime().user_event());
        let data = context.buffer(1)?;
        queue.wait_for(&gate.event())?;
        spawn(|| gate.complete());
        let result = queue.fill(&data, REFUSAL).and_then(sleep_on);
        assert!(matches!(result, Err(Error::Unsupported(_))), "{result:?}");
        sleep_on(queue.finish())
    });
}

#[test]
fn a_value_wait_sees_another_threads_write() {
    // A stepped machine is asked for the value without a pause, which an unfair schedule never ends.
    check_at(Pace::Threaded, |context| {
        let [a, b] = queues(&context);
        let flag = a.zeros::<u32>(1)?;
        let passed = a.wait_value(&flag, 0, Compare::Equal, 1)?;
        spawn(move || b.write_value(&flag, 0, 1)?.wait());
        sleep_on(passed)
    });
}

#[test]
fn two_threads_take_two_buffers_in_opposite_orders() {
    check(|context| {
        let [a, b] = queues(&context);
        let (x, y) = (a.upload(&[1])?, b.upload(&[2])?);
        let (x2, y2) = (x.clone(), y.clone());
        let other = spawn(move || b.copy(&y2, &x2).map(drop));
        a.copy(&x, &y)?;
        other.join().unwrap()?;
        assert_eq!(read(&a, &x)?, read(&a, &y)?);
        Ok(())
    });
}

#[test]
fn many_queues_pass_a_gate() {
    check(|context| {
        let (all, gate) = (queues::<5>(&context), context.runtime().user_event());
        let mut last = gate.event();
        let mut gate = Some(gate);
        for (index, queue) in all.iter().rev().cycle().take(7).enumerate() {
            last = queue.wait_for(&last)?;
            if let Some(gate) = gate.take_if(|_| index == 4) {
                spawn(|| gate.complete());
            }
        }
        sleep_on(last)
    });
}

#[test]
fn among_many_queues_one_failed_dependency_is_enough() {
    check(|context| {
        let all = queues::<4>(&context);
        let [late, failing] = [(); 2].map(|()| context.runtime().user_event());
        let gates = [late.event(), failing.event()];
        spawn(|| failing.fail("no"));
        let ends = all.map(|queue| queue.enqueue_after(&gates, Marker).unwrap().event());
        for end in ends.into_iter().rev() {
            assert_eq!(sleep_on(end), Err(Error::UserEvent("no".into())));
        }
        late.complete();
        Ok(())
    });
}
