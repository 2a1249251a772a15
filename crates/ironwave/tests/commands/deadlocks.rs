//! Waits that nothing can end.

use std::time::Duration;

use ironwave::cl::Event;
use ironwave::cl::consts::CL_COMPLETE;
use ironwave::hip::WaitValue;
use ironwave::report::Finding;
use ironwave::report::Kind::Deadlock;
use ironwave::sim::{Config, Simulator};

use crate::rig::{ClRig, HipRig, Outcome, Rig, checked, sole, text};

/// Other tests' threads may be awake, so the simulator needs its patience to end.
fn impatient() -> Simulator {
    let config = Config::default().with_checks(true);
    Simulator::new(config.with_host_timeout(Duration::from_millis(100)))
}

/// `program` returns the result of its wait, which fails in the broken form.
#[track_caller]
fn pair<R: Rig>(program: impl Fn(&R, bool) -> Outcome) -> Finding {
    R::silent(|rig| program(rig, true));
    let fails = |rig: &R| {
        program(rig, false)
            .err()
            .map(drop)
            .ok_or("the wait succeeded".into())
    };
    let mut finding = sole(Deadlock, R::run(impatient(), fails));
    finding.notes.retain(|note| !note.starts_with("no thread"));
    finding
}

#[test]
fn the_queue_whose_callback_sets_the_event_is_not_flushed() {
    let finding = pair(|rig: &ClRig, is_fixed| {
        let (queue, user) = (rig.queue(0), Event::user(&rig.context));
        let theirs = user.clone();
        let marker = queue.enqueue_marker(&[])?;
        marker.on_status(CL_COMPLETE, move |_, _| {
            theirs.set_status(CL_COMPLETE).unwrap()
        })?;
        if is_fixed {
            queue.flush()?;
        }
        Ok(user.wait()?)
    });
    insta::assert_snapshot!(text(&finding));
}

#[test]
fn nobody_sets_the_user_event_behind_a_blocking_read() {
    let finding = pair(|rig: &ClRig, is_fixed| {
        let (first, second, [a]) = (rig.queue(0), rig.queue(0), rig.buffers());
        let user = [Event::user(&rig.context)];
        let produced = rig.launch(&first, "produce", &[&a], &user)?;
        first.flush()?;
        if is_fixed {
            user[0].set_status(CL_COMPLETE)?;
        }
        Ok(second.read::<u32>(&a, 0, 1, &[produced]).map(drop)?)
    });
    insta::assert_snapshot!(text(&finding));
}

#[test]
fn another_thread_sets_the_user_event_late() {
    let found = ClRig::run(checked(0), |rig| {
        let user = Event::user(&rig.context);
        std::thread::scope(|scope| {
            scope.spawn(|| {
                std::thread::sleep(Duration::from_millis(300));
                user.set_status(CL_COMPLETE).unwrap();
            });
            Ok(user.wait()?)
        })
    });
    assert_eq!(found, []);
}

#[test]
fn depending_on_an_unflushed_queue_is_a_warning_and_goes_on() {
    for is_polled in [false, true] {
        let program = |rig: &ClRig, is_fixed: bool| -> Outcome {
            let (first, second) = (rig.queue(0), rig.queue(0));
            let marker = first.enqueue_marker(&[])?;
            if is_fixed {
                first.flush()?;
            }
            while is_polled && marker.status() != CL_COMPLETE {}
            Ok(second.enqueue_marker(&[marker])?.wait()?)
        };
        ClRig::silent(|rig| program(rig, true));
        let found = ClRig::run(impatient(), |rig| program(rig, false));
        let kinds: Vec<_> = found.iter().map(|it| (it.kind, it.is_error())).collect();
        assert_eq!(kinds, [(Deadlock, false)]);
    }
}

#[test]
fn two_streams_wait_for_each_others_values() {
    let finding = pair(|rig: &HipRig, is_fixed| {
        let (hip, [x, y]) = (&rig.hip, rig.buffers());
        if is_fixed {
            hip.stream_write_value32(rig.a, y, 1)?;
        }
        hip.stream_wait_value32(rig.a, x, 1, WaitValue::Eq, u32::MAX)?;
        hip.stream_write_value32(rig.a, y, 1)?;
        hip.stream_wait_value32(rig.b, y, 1, WaitValue::Eq, u32::MAX)?;
        hip.stream_write_value32(rig.b, x, 1)?;
        Ok(hip.stream_synchronize(rig.a)?)
    });
    insta::assert_snapshot!(text(&finding));
}

#[test]
fn a_host_function_waits_for_its_own_stream() {
    HipRig::pair(Deadlock, |rig, is_fixed| {
        let (hip, awaited) = (rig.hip.clone(), if is_fixed { rig.b } else { rig.a });
        let wait = move || assert_eq!(hip.stream_synchronize(awaited).is_ok(), is_fixed);
        rig.hip.launch_host_func(rig.a, wait)?;
        Ok(rig.hip.stream_synchronize(rig.a)?)
    });
}

#[test]
fn a_host_function_waits_for_a_stream_that_waits_for_it() {
    let found = HipRig::run(impatient(), |rig| {
        let (hip, other) = (rig.hip.clone(), rig.b);
        let wait = move || assert!(hip.stream_synchronize(other).is_err());
        rig.hip.launch_host_func(rig.a, wait)?;
        rig.order(rig.a, rig.b)?;
        Ok(rig.hip.stream_synchronize(rig.b)?)
    });
    assert!(sole(Deadlock, found).message.contains("host function"));
}

#[test]
fn a_kernel_spins_on_a_flag_that_is_raised_behind_it() {
    let finding = pair(|rig: &HipRig, is_fixed| {
        let [data, flag] = rig.buffers();
        rig.launch("receive", &[&flag, &data], rig.a)?;
        rig.launch(
            "send",
            &[&data, &flag],
            if is_fixed { rig.b } else { rig.a },
        )?;
        Ok(rig.hip.device_synchronize()?)
    });
    let kernels: Vec<_> = finding
        .sides
        .iter()
        .flat_map(|it| it.kernel.as_deref())
        .collect();
    assert_eq!(kernels, ["receive", "send"]);
}

/// The proof needs every thread asleep, and the test runner's has a timer for a minute.
#[test]
fn a_blocking_read_behind_a_stuck_host_function_fails_and_never_runs() -> Outcome {
    const NAME: &str =
        "deadlocks::a_blocking_read_behind_a_stuck_host_function_fails_and_never_runs";
    if crate::alone::has_passed_alone(NAME) {
        return Ok(());
    }
    let simulator = impatient();
    let queue = ironwave::Runtime::new(simulator.clone())?.queue()?;
    let (data, mut host) = (queue.upload(&[7u8; 4])?, [0; 4]);
    let (sender, receiver) = std::sync::mpsc::channel::<()>();
    queue.host_fn(move || receiver.recv())?;
    let read = queue.read_blocking(&data, &mut host);
    assert!(
        matches!(read, Err(ironwave::Error::Deadlock(_))),
        "{read:?}"
    );
    drop(sender);
    assert!(queue.finish_blocking().is_err());
    assert_eq!(host, [0; 4]);
    assert!(simulator.findings().iter().any(|it| it.kind == Deadlock));
    Ok(())
}

#[test]
fn agents_hear_once_of_a_user_event_that_a_deadlock_fails() -> Outcome {
    use ironwave::{Agent, Error, Interests, Notice, Stamp};
    use std::sync::{Arc, Mutex};

    #[derive(Default)]
    struct Results(Mutex<Vec<ironwave::Result<()>>>);

    impl Agent for Results {
        fn interests(&self) -> Interests {
            Interests::COMMANDS
        }

        fn notify(&self, notice: &Notice, _: Stamp) {
            if let Notice::UserEventSet { result, .. } = notice {
                self.0.lock().unwrap().push(result.clone());
            }
        }
    }

    let (runtime, results) = (
        ironwave::Runtime::new(impatient())?,
        Arc::<Results>::default(),
    );
    let agent = runtime.attach(results.clone());
    let user = runtime.user_event();
    assert!(user.event().wait().is_err());
    user.complete();
    runtime.detach(agent);
    let results = results.0.lock().unwrap();
    assert!(
        matches!(results[..], [Err(Error::Deadlock(_))]),
        "{results:?}"
    );
    Ok(())
}
