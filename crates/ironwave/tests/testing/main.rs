//! The test harness, and the schedules and faults that it explores.

mod alone;
mod attribute;
mod faults;
mod other_threads;
mod schedules;
mod strategies;
mod tasks;
mod threads;

use std::sync::{Arc, Mutex};

use ironwave::report::{Kind, Report};
use ironwave::testing::Run;
use ironwave::{Queue, QueueOptions, Result};

/// Queues that wait only where they are told to.
fn queues<const N: usize>(run: &Run) -> [Queue; N] {
    let context = run.runtime().context().unwrap();
    let options = QueueOptions::new().with_manual_order();
    [(); N].map(|()| context.queue_with(options).unwrap())
}

/// Has each queue run a host function that writes down its letter, and gives the letters.
fn letters(queues: &[&Queue]) -> Result<String> {
    let seen = Arc::new(Mutex::new(String::new()));
    for (queue, letter) in queues.iter().zip('a'..) {
        let seen = seen.clone();
        // The fill is what the devices can reorder.
        queue.zeros::<u32>(1)?;
        queue.host_fn(move || seen.lock().unwrap().push(letter))?;
    }
    queues.iter().try_for_each(|it| it.finish_blocking())?;
    Ok(seen.lock().unwrap().clone())
}

fn kinds(report: &Report) -> Vec<Kind> {
    report.findings.iter().map(|it| it.kind).collect()
}

/// What bodies saw, in the order of their runs.
#[derive(Clone)]
struct Seen<T>(Arc<Mutex<Vec<T>>>);

impl<T> Seen<T> {
    fn new() -> (Self, Self) {
        let list = Arc::new(Mutex::new(Vec::new()));
        (Self(list.clone()), Self(list))
    }

    fn push(&self, value: T) {
        self.0.lock().unwrap().push(value);
    }

    fn take(&self) -> Vec<T> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}
