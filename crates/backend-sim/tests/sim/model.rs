//! Random command graphs against a sequential model.
//!
//! The model runs the steps in the order of enqueueing. With automatic order the runtime must give
//! the same bytes by itself. With manual order the test adds an event for each conflict.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use ironwave_backend_sim::{Config, Trace};
use ironwave_core::command::{CopyBuffer, FillBuffer, HostFn, Launch, Marker, ReadBuffer};
use ironwave_core::command::{WaitValue, WriteBuffer, WriteValue};
use ironwave_core::{Buffer, Compare, Event, MemoryKind, QueueOptions};
use libtest_mimic::Trial;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config as Cases, RngAlgorithm, TestRng, TestRunner};

use crate::support::{Build, Rig, plain};

const QUEUES: usize = 4;
const BUFFERS: usize = 4;
const LEN: usize = 192;

pub fn trials() -> Vec<Trial> {
    plain![
        automatic_order_matches_the_model,
        manual_order_with_events_matches_the_model,
        manual_order_without_events_does_not,
    ]
}

#[derive(Clone, Debug)]
struct Span(usize, Range<usize>);

#[derive(Clone, Debug)]
enum Action {
    Fill(Span, u32),
    Write(Span, u32),
    Read(Span),
    Copy(Span, Span),
    Launch(Span, Span, u32),
    HostFn,
    /// Raises this step's own flag.
    Signal,
    /// Waits for the flag of an earlier `Signal`, and so for all before it on its queue.
    AwaitSignal(Index),
    /// Waits for a user event that the host sets only after the last step.
    Gate,
}

#[derive(Clone, Debug)]
struct Step {
    queue: usize,
    action: Action,
    /// An earlier step that it also waits for.
    after: Option<Index>,
    /// The host asks for its status, which lets the device advance.
    peek: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Order {
    Automatic,
    Events,
    Unordered,
}

impl Action {
    /// What it reads, and what it writes.
    fn touches(&self) -> (Option<&Span>, Option<&Span>) {
        match self {
            Self::Fill(to, _) | Self::Write(to, _) => (None, Some(to)),
            Self::Read(from) => (Some(from), None),
            Self::Copy(from, to) | Self::Launch(from, to, _) => (Some(from), Some(to)),
            _ => (None, None),
        }
    }

    fn conflicts(&self, other: &Self) -> bool {
        let overlap = |a: Option<&Span>, b: Option<&Span>| {
            a.zip(b)
                .is_some_and(|(a, b)| a.0 == b.0 && a.1.start < b.1.end && b.1.start < a.1.end)
        };
        let ((reads, writes), (other_reads, other_writes)) = (self.touches(), other.touches());
        overlap(writes, other_writes)
            || overlap(writes, other_reads)
            || overlap(reads, other_writes)
    }
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let spans = || {
        (0..BUFFERS, 1..BUFFERS, 1..=LEN, any::<[Index; 2]>()).prop_map(
            |(first, apart, len, at)| {
                let [a, b] = at.map(|at| at.index(LEN - len + 1));
                (
                    Span(first, a..a + len),
                    Span((first + apart) % BUFFERS, b..b + len),
                )
            },
        )
    };
    let action = prop_oneof![
        2 => (spans(), any::<u32>()).prop_map(|((to, _), value)| Action::Fill(to, value)),
        2 => (spans(), any::<u32>()).prop_map(|((to, _), value)| Action::Write(to, value)),
        2 => spans().prop_map(|(from, _)| Action::Read(from)),
        3 => spans().prop_map(|(from, to)| Action::Copy(from, to)),
        4 => (spans(), any::<u32>()).prop_map(|((from, to), salt)| Action::Launch(from, to, salt)),
        1 => Just(Action::HostFn),
        2 => Just(Action::Signal),
        2 => any::<Index>().prop_map(Action::AwaitSignal),
        1 => Just(Action::Gate),
    ];
    let after = prop::option::weighted(0.2, any::<Index>());
    let step = (0..QUEUES, action, after, prop::bool::weighted(0.1));
    let step = step.prop_map(|(queue, action, after, peek)| Step {
        queue,
        action,
        after,
        peek,
    });
    prop::collection::vec(step, 1..40)
}

fn ramp(first: u32, len: usize) -> Vec<u32> {
    (0..len as u32).map(|i| first.wrapping_add(i)).collect()
}

/// What each `Read` saw, and then every buffer.
fn model(steps: &[Step]) -> Vec<Vec<u32>> {
    let (mut buffers, mut seen) = (vec![vec![0u32; LEN]; BUFFERS], Vec::new());
    for Step { action, .. } in steps {
        let (from, to) = action.touches();
        let from = from.map_or(Vec::new(), |span| buffers[span.0][span.1.clone()].to_vec());
        let to = to.map_or(&mut [][..], |span| &mut buffers[span.0][span.1.clone()]);
        match action {
            Action::Fill(_, value) => to.fill(*value),
            Action::Write(_, first) => to.copy_from_slice(&ramp(*first, to.len())),
            Action::Read(_) => seen.push(from),
            Action::Copy(..) => to.copy_from_slice(&from),
            Action::Launch(_, _, salt) => {
                for (out, input) in to.iter_mut().zip(from) {
                    *out = out.wrapping_mul(31).wrapping_add(input).wrapping_add(*salt);
                }
            }
            _ => {}
        }
    }
    [seen, buffers].concat()
}

/// The same on the simulator. It also checks that no step ran before one that it must follow.
fn simulate(steps: &[Step], seed: u64, order: Order) -> (Vec<Vec<u32>>, Option<Trace>) {
    let config = Config::default().with_seed(seed).with_trace(true);
    let rig = Rig::new(config, Build::Committed.source("features.cl"));
    let (context, kernel) = (&rig.context, rig.program.kernel("mix_in").unwrap());
    let kinds = [MemoryKind::Device, MemoryKind::Pinned, MemoryKind::Managed];
    let mut buffers = kinds
        .map(|kind| context.buffer_in::<u32>(kind, 1, LEN).unwrap())
        .to_vec();
    buffers.push(context.register(vec![0; LEN]).unwrap());
    buffers
        .iter()
        .for_each(|buffer| drop(rig.queue.fill(buffer, 0).unwrap()));
    let flags = rig.zeros::<u32>(steps.len());
    let queues = Vec::from_iter((0..QUEUES).map(|index| {
        let options = QueueOptions::new().with_device(index % 2).with_profiling();
        let options = if order == Order::Automatic {
            options
        } else {
            options.with_manual_order()
        };
        context.queue_with(options).unwrap()
    }));
    let slice = |span: &Span| -> Buffer<u32> { buffers[span.0].slice(span.1.clone()).unwrap() };

    let (mut events, mut reads, mut gates) = (Vec::<Event>::new(), Vec::new(), Vec::new());
    let (mut signals, mut edges) = (Vec::new(), Vec::new());
    let calls = Arc::new(Mutex::new(Vec::new()));
    for (index, step) in steps.iter().enumerate() {
        let conflicts = |earlier: &usize| steps[*earlier].action.conflicts(&step.action);
        let mut follows = Vec::from_iter(
            (0..index)
                .filter(|_| order == Order::Events)
                .filter(conflicts),
        );
        follows.extend(
            step.after
                .filter(|_| index > 0)
                .map(|after| after.index(index)),
        );
        let mut after = Vec::from_iter(follows.iter().map(|earlier| events[*earlier].clone()));
        follows.extend((0..index).rfind(|earlier| steps[*earlier].queue == step.queue));
        let queue = &queues[step.queue];
        macro_rules! enqueue {
            ($command:expr) => {
                queue.enqueue_after(&after, $command).unwrap().event()
            };
        }
        let event = match &step.action {
            Action::Fill(to, value) => enqueue!(FillBuffer::new(&slice(to), *value)),
            Action::Write(to, first) => {
                enqueue!(WriteBuffer::new(&slice(to), ramp(*first, to.1.len())))
            }
            Action::Copy(from, to) => enqueue!(CopyBuffer::new(&slice(from), &slice(to))),
            Action::Read(from) => {
                let (from, host) = (slice(from), vec![0; from.1.len()]);
                reads.push(
                    queue
                        .enqueue_after(&after, ReadBuffer::new(&from, host))
                        .unwrap(),
                );
                reads[reads.len() - 1].event()
            }
            Action::Launch(from, to, salt) => {
                let args = (slice(from), slice(to), *salt);
                // SAFETY: both buffers have an element for each work-item.
                let launch = unsafe { Launch::new(&kernel, to.1.len(), args) };
                enqueue!(launch)
            }
            Action::HostFn => {
                let calls = calls.clone();
                enqueue!(HostFn::new(move || calls.lock().unwrap().push(index)))
            }
            Action::Signal => {
                signals.push(index);
                enqueue!(WriteValue::new(&flags, index, 1))
            }
            Action::AwaitSignal(_) if signals.is_empty() => enqueue!(Marker),
            Action::AwaitSignal(which) => {
                follows.push(*which.get(&signals));
                enqueue!(WaitValue::new(
                    &flags,
                    *which.get(&signals),
                    Compare::Equal,
                    1
                ))
            }
            Action::Gate => {
                gates.push(context.runtime().user_event());
                after.extend(gates.last().map(|gate| gate.event()));
                let event = enqueue!(Marker);
                assert!(!event.status().is_finished());
                event
            }
        };
        if step.peek {
            event.status();
        }
        events.push(event);
        edges.extend(follows.into_iter().map(|earlier| (earlier, index)));
    }
    gates.into_iter().rev().for_each(|gate| gate.complete());
    events.iter().rev().for_each(|event| event.wait().unwrap());

    let mut calls = calls.lock().unwrap().clone();
    for (earlier, later) in edges {
        let [first, second] = [earlier, later].map(|index| events[index].timestamps().unwrap());
        assert!(
            first.ended <= second.started,
            "step {later} overtook step {earlier}"
        );
        let [first, second] = [earlier, later].map(|index| calls.iter().position(|i| *i == index));
        assert!(
            first
                .zip(second)
                .is_none_or(|(first, second)| first < second)
        );
    }
    calls.sort();
    let host_fns = (0..steps.len()).filter(|index| matches!(steps[*index].action, Action::HostFn));
    assert_eq!(calls, Vec::from_iter(host_fns));

    let mut seen = Vec::from_iter(reads.into_iter().map(|read| read.wait().unwrap()));
    seen.extend(buffers.iter().map(|buffer| rig.read(buffer)));
    (seen, rig.sim.is_replayable().then(|| rig.sim.trace()))
}

fn runner() -> TestRunner {
    let cases = Cases {
        cases: 200,
        failure_persistence: None,
        ..Cases::default()
    };
    TestRunner::new_with_rng(cases, TestRng::deterministic_rng(RngAlgorithm::ChaCha))
}

fn check(order: Order) {
    let replayed = std::cell::Cell::new(0);
    let result = runner().run(&(steps(), any::<u64>()), |(steps, seed)| {
        let (seen, trace) = simulate(&steps, seed, order);
        prop_assert!(seen == model(&steps));
        // A run is not replayable if the host's own load held up a host function.
        if let Some((first, second)) = trace.zip(simulate(&steps, seed, order).1) {
            prop_assert_eq!(format!("{first:#}"), format!("{second:#}"));
            replayed.set(replayed.get() + 1);
        }
        Ok(())
    });
    result.unwrap_or_else(|failure| panic!("{failure}"));
    assert!(replayed.get() >= 150);
}

fn automatic_order_matches_the_model() {
    check(Order::Automatic);
}

fn manual_order_with_events_matches_the_model() {
    check(Order::Events);
}

/// The simulator really reorders what is not ordered, so the two tests above can fail.
fn manual_order_without_events_does_not() {
    let mut runner = runner();
    let differs = |seed: &u64| {
        let steps = steps().new_tree(&mut runner).unwrap().current();
        simulate(&steps, *seed, Order::Unordered).0 != model(&steps)
    };
    assert!((0..50).filter(differs).count() > 20);
}
