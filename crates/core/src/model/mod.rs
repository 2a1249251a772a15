//! Core itself under the model checker shuttle, which chooses the thread at each lock and atomic.
//!
//! A model fails if it asserts, if its threads deadlock or spin for ever, if the machine finds its
//! contract broken, or if anything outlives the last handle. Shuttle takes every atomic to be
//! sequentially consistent, as those that order core's work are.

mod completion;
mod cost;
mod lifetimes;
#[path = "../../tests/contract/machine.rs"]
mod machine;
pub(crate) mod primitives;

use shuttle::scheduler::{PctScheduler, RandomScheduler};
use shuttle::{Config, MaxSteps, Runner};

use self::machine::{Machine, Pace};
use crate::{Buffer, Context, Queue, Result};

/// For each pace and each scheduler. `IRONWAVE_SOAK` multiplies them.
const SCHEDULES: usize = 30;
/// One more than the preemptions that the second scheduler places.
const DEPTH: usize = 4;

fn config(steps: usize) -> Config {
    let mut config = Config::new();
    config.max_steps = MaxSteps::FailAfter(steps);
    config
}

/// Runs `model` on hardware and on a stepped machine, under many schedules.
fn check(model: fn(Context) -> Result<()>) {
    check_at(Pace::Threaded, model);
    check_at(Pace::Stepped, model);
}

fn check_at(pace: Pace, model: fn(Context) -> Result<()>) {
    let scale = std::env::var("IRONWAVE_SOAK").map_or(1, |it| it.parse().unwrap());
    let schedules = SCHEDULES * scale;
    println!("on a machine that is {pace:?}");
    let run = move || Machine::run(pace, model);
    Runner::new(
        RandomScheduler::new_from_seed(0, schedules),
        config(100_000),
    )
    .run(run);
    let scheduler = PctScheduler::new_from_seed(0, DEPTH, schedules);
    Runner::new(scheduler, config(100_000)).run(run);
}

fn queues<const N: usize>(context: &Context) -> [Queue; N] {
    [(); N].map(|()| context.queue().unwrap())
}

/// Waits on an executor that, unlike a parked thread, never wakes without cause.
fn sleep_on<F: IntoFuture>(future: F) -> F::Output {
    shuttle::future::block_on(future.into_future())
}

fn read(queue: &Queue, buffer: &Buffer<u8>) -> Result<Vec<u8>> {
    Ok(sleep_on(queue.download(buffer)?)?)
}
