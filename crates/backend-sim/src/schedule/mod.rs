//! Which command runs when, what is made to fail, and telling `ironwave check` about both.
//!
//! A seed's [`Strategy`] proposes each choice, and a schedule with an explicit order overrides it.
//! The proposal is made even then, so the choices inside kernels stay those of the seed.

mod exit;
mod faults;
mod recorder;
mod strategy;
mod turns;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::task::{Context, Poll};

use ironwave_report::journal::{Decision, Entry};
use ironwave_report::{Point, Schedule};

pub(crate) use self::faults::Faults;
pub(crate) use self::recorder::Recorder;
pub use self::recorder::Watcher;
pub(crate) use self::strategy::Strategy;
pub use self::strategy::mix;
pub(crate) use self::turns::Turns;

/// The slices in which no command ends before queues take turns, whatever the order says. A kernel
/// may be waiting for another queue's.
const STARVATION: u32 = 1024;
/// No more decisions of one run are passed on.
const MAX_DECISIONS: u32 = 100_000;

pub(crate) struct Scheduler {
    pub strategy: Strategy,
    pub recorder: Arc<Recorder>,
    order: Option<BTreeMap<Point, u32>>,
    /// The arrival of the command that had the last slice.
    pub running: u64,
    /// The slices since a command ended.
    pub slices: u32,
    /// The commands that have ended.
    pub ended: u64,
    /// The value of `ended` when a command was found too long to run before the host goes on.
    pub stuck_at: Option<u64>,
    /// The choices so far of each unfinished command.
    visits: BTreeMap<u64, u32>,
    /// The next choice between the host and the devices.
    host_point: Point,
    decisions: u32,
}

impl Scheduler {
    pub fn new(schedule: &Schedule, recorder: Arc<Recorder>) -> Self {
        Self {
            strategy: Strategy::new(schedule.seed),
            recorder,
            order: schedule.order.clone(),
            running: 0,
            slices: 0,
            ended: 0,
            stuck_at: None,
            visits: BTreeMap::new(),
            host_point: Point {
                is_host: true,
                command: 0,
                visit: 0,
            },
            decisions: 0,
        }
    }

    /// Whether `schedule` can run anything before the host waits.
    pub fn can_be_eager(schedule: &Schedule) -> bool {
        schedule.order.is_some() || !Strategy::new(schedule.seed).is_lazy()
    }

    /// Whether choices are overridden or passed on, so must go through [`Scheduler::decide`].
    pub fn is_explicit(&self) -> bool {
        self.order.is_some() || self.recorder.is_detailed()
    }

    pub fn is_starving(&self) -> bool {
        self.slices > STARVATION
    }

    pub fn note_arrival(&mut self, arrival: u64) {
        (self.host_point.command, self.host_point.visit) = (arrival, 0);
    }

    pub fn note_end(&mut self, arrival: u64) {
        self.visits.remove(&arrival);
        (self.ended, self.slices) = (self.ended + 1, 0);
    }

    pub fn next_host_point(&mut self) -> Point {
        let point = self.host_point;
        self.host_point.visit += 1;
        point
    }

    /// The next point at which the command with this arrival is the plain choice.
    pub fn next_queue_point(&mut self, command: u64) -> Point {
        let visits = self.visits.entry(command).or_default();
        let visit = std::mem::replace(visits, visits.saturating_add(1));
        Point {
            is_host: false,
            command,
            visit,
        }
    }

    /// The option to take, given the strategy's in `decision.taken`.
    pub fn decide(&mut self, mut decision: Decision, effect: impl FnOnce(u32) -> String) -> u32 {
        if let Some(order) = &self.order {
            let option = order.get(&decision.point).copied();
            decision.taken = option.filter(|it| *it < decision.options).unwrap_or(0);
        }
        let taken = decision.taken;
        if self.recorder.is_detailed() && self.decisions <= MAX_DECISIONS {
            decision.effect = (taken != 0).then(|| effect(taken));
            self.recorder.record(match self.decisions {
                MAX_DECISIONS => Entry::Overflowed,
                _ => Entry::Decided(decision),
            });
            self.decisions += 1;
        }
        taken
    }
}

/// Lets the harness's seed choose again which task runs.
pub async fn yield_now() {
    let mut has_yielded = false;
    let poll = |cx: &mut Context<'_>| match std::mem::replace(&mut has_yielded, true) {
        true => Poll::Ready(()),
        false => {
            cx.waker().wake_by_ref();
            Poll::Pending
        }
    };
    std::future::poll_fn(poll).await;
}
