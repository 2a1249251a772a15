//! Work grows in step with the commands and the queues. It is counted in locks and atomics.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use shuttle::Runner;
use shuttle::scheduler::RandomScheduler;

use super::machine::{Machine, Pace};
use super::{config, sleep_on};
use crate::{Context, Event, Queue, Result};

type Shape = fn(&Context, usize) -> Result<()>;

fn cost(shape: Shape, size: usize) -> usize {
    let total = Arc::new(AtomicUsize::new(0));
    let theirs = total.clone();
    Runner::new(RandomScheduler::new_from_seed(0, 1), config(10_000_000)).run(move || {
        Machine::run(Pace::Stepped, |context| shape(&context, size));
        theirs.store(shuttle::current::context_switches(), SeqCst);
    });
    total.load(SeqCst)
}

#[track_caller]
fn assert_linear(shape: Shape) {
    let (small, large) = (cost(shape, 25), cost(shape, 100));
    assert!(large < 5 * small, "{small} steps grow to {large}");
}

fn many(context: &Context, count: usize) -> Result<Vec<Queue>> {
    (0..count).map(|_| context.queue()).collect()
}

fn chain<'a>(start: Event, mut links: impl Iterator<Item = &'a Queue>) -> Result<Event> {
    links.try_fold(start, |last, queue| queue.wait_for(&last))
}

fn gated_chain<'a>(context: &Context, links: impl Iterator<Item = &'a Queue>) -> Result<()> {
    let gate = context.runtime().user_event();
    let end = chain(gate.event(), links)?;
    gate.complete();
    sleep_on(end)
}

#[test]
fn a_long_chain_over_two_queues() {
    assert_linear(|context, size| {
        gated_chain(context, many(context, 2)?.iter().cycle().take(size))
    });
}

#[test]
fn a_held_chain_over_many_queues() {
    assert_linear(|context, size| gated_chain(context, many(context, size)?.iter()));
    assert_linear(|context, size| gated_chain(context, many(context, size)?.iter().rev()));
}

#[test]
fn a_running_chain_over_many_queues() {
    assert_linear(|context, size| {
        let start = context.queue()?.record()?;
        sleep_on(chain(start, many(context, size)?.iter())?)
    });
}

#[test]
fn many_queues_behind_one_gate() {
    assert_linear(|context, size| {
        let gate = context.runtime().user_event();
        let ends = many(context, size)?.into_iter();
        let ends: Vec<_> = ends.map(|queue| queue.wait_for(&gate.event())).collect();
        gate.complete();
        ends.into_iter().try_for_each(|end| sleep_on(end?))
    });
}
