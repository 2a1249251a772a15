//! Chains that no recursion could follow on the test's stack.

use std::sync::{Arc, mpsc};

use ironwave_core::{Error, Event, Queue, Result, Runtime, UserEvent};

use crate::{Subject, Test};

pub const TESTS: &[(&str, Test)] = &[
    ("a_chain_on_one_queue_is_released", |it| released(it, 1)),
    ("a_chain_across_queues_is_released", |it| released(it, 3)),
    ("a_chain_across_a_crowd_is_released", |it| released(it, 300)),
    ("a_chain_fails_at_its_head", fails_at_its_head),
    ("a_chain_is_dropped_unfinished", dropped_unfinished),
    ("a_chain_of_callbacks_ends", callbacks),
];

fn len() -> usize {
    20_000 * crate::scale() as usize
}

/// Takes the queues newest first, against the order in which core visits them.
fn chain(runtime: &Runtime, gate: &UserEvent, queues: usize) -> Result<Event> {
    let queues: Result<Vec<Queue>> = (0..queues).map(|_| runtime.queue()).collect();
    let queues = queues?;
    let mut links = queues.iter().rev().cycle().take(len());
    links.try_fold(gate.event(), |last, queue| queue.wait_for(&last))
}

fn released(Subject { runtime, .. }: Subject, queues: usize) -> Result<()> {
    let gate = runtime.user_event();
    let end = chain(&runtime, &gate, queues)?;
    assert!(!end.status().is_finished());
    gate.complete();
    end.wait()
}

fn fails_at_its_head(Subject { runtime, .. }: Subject) -> Result<()> {
    let gate = runtime.user_event();
    let end = chain(&runtime, &gate, 3)?;
    gate.fail("no");
    assert_eq!(end.wait(), Err(Error::UserEvent("no".into())));
    Ok(())
}

/// Each link owns the user event of the next, so that dropping one fails the next.
fn dropped_unfinished(Subject { runtime, .. }: Subject) -> Result<()> {
    let (queues, gate) = ([runtime.queue()?, runtime.queue()?], runtime.user_event());
    let mut last = gate.event();
    for queue in queues.iter().cycle().take(len() / 2) {
        let next = runtime.user_event();
        queue.wait_for(&std::mem::replace(&mut last, next.event()))?;
        queue.host_fn(|| next.complete())?;
    }
    let (sender, ended) = mpsc::channel();
    last.on_finish(move |result| sender.send(result).unwrap());
    drop((last, queues, runtime, gate));
    assert!(matches!(ended.recv(), Ok(Err(Error::UserEvent(_)))));
    Ok(())
}

/// The callback of each command sets the user event that the next one waits for.
fn callbacks(Subject { runtime, .. }: Subject) -> Result<()> {
    let (queue, gate, unfired) = (runtime.queue()?, runtime.user_event(), Arc::new(()));
    let mut last = gate.event();
    for _ in 0..len() {
        let (next, token) = (runtime.user_event(), unfired.clone());
        let link = queue.wait_for(&std::mem::replace(&mut last, next.event()))?;
        link.on_finish(move |result| {
            drop(token);
            result.map(|()| next.complete()).unwrap();
        });
    }
    gate.complete();
    last.wait()?;
    assert_eq!(Arc::strong_count(&unfired), 1);
    Ok(())
}
