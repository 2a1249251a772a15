//! Keeping the cost of a command from growing with the number of busy queues.
//!
//! A turn visits every queue that is awake. In a crowd, a drained queue whose next command waits for
//! others sleeps until one of them retires, an enqueue sees to its own queue alone, and one turn
//! serves several steps.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::task::{Wake, Waker};

use super::stream::State;
use super::{Engine, Pass, Point, Stream, Waiter};
use crate::backend::Stepper;
use crate::sync::{Mutex, lock};

/// More queues than this are a crowd. Models are small.
const CROWD: usize = if cfg!(test) { 2 } else { 64 };

/// The busy queues that turns pass over, by id. One moves in or out with `Engine::active` locked.
pub(super) type Asleep = Mutex<BTreeMap<u64, Arc<Stream>>>;

/// What a queue knows of its own sleep.
#[derive(Default)]
pub(super) struct Nap {
    /// The held command whose dependencies have an alarm.
    alarmed: u64,
    may_last: bool,
}

/// Wakes the queue of this id.
struct Alarm(Weak<Engine>, u64);

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        if let Some(engine) = self.0.upgrade() {
            engine.wake_queue(self.1);
        }
    }
}

impl Engine {
    /// How many times over the queues that are awake are a crowd.
    fn crowds(&self) -> usize {
        lock(&self.active).len().saturating_sub(1) / CROWD
    }

    fn is_crowded(&self) -> bool {
        let active = lock(&self.active);
        active.len() + lock(&self.asleep).len() > CROWD
    }

    fn wake_queue(&self, id: u64) {
        let mut active = lock(&self.active);
        active.extend(lock(&self.asleep).remove_entry(&id));
    }

    /// Takes the steps that one turn has paid for, and says whether there was any.
    pub(super) fn take_steps(&self, stepper: &dyn Stepper) -> bool {
        (0..=self.crowds()).take_while(|_| stepper.step()).count() > 0
    }
}

impl Stream {
    /// [`Engine::settle`], for an enqueue on this queue.
    pub(super) fn settle(&self) {
        let engine = self.engine();
        if engine.crowds() == 0 {
            return engine.settle();
        }
        let mut pass = Pass::default();
        self.advance(&mut pass);
        engine.conclude(pass);
        engine.request_turn();
    }

    /// Whether it sleeps. A turn that began earlier still comes by.
    pub(super) fn is_asleep(&self, state: &mut State) -> bool {
        let is_listed = || lock(&self.engine().asleep).contains_key(&self.timeline.id);
        state.nap.may_last = state.nap.may_last && is_listed();
        state.nap.may_last
    }

    /// Puts it to sleep, if it is in a crowd and only the end of a dependency can move it.
    pub(super) fn doze(&self, state: &mut State, pass: &mut Pass) {
        let Some((sequence, awaited)) = state.held.front().and_then(|held| held.awaited()) else {
            return;
        };
        let (engine, id) = (self.engine(), self.timeline.id);
        if self.timeline.is_in_flight() || !engine.is_crowded() {
            return;
        }
        if std::mem::replace(&mut state.nap.alarmed, sequence) != sequence {
            let alarm = Waker::from(Arc::new(Alarm(Arc::downgrade(engine), id)));
            for point in awaited {
                let _ = point.register(Waiter::Task(alarm.clone()));
            }
        }
        let mut active = lock(&engine.active);
        // An alarm that has rung already found the queue awake, and will not ring again.
        if awaited.iter().any(Point::is_retired) {
            pass.turn.changed = true;
        } else {
            lock(&engine.asleep).extend(active.remove_entry(&id));
            state.nap.may_last = true;
        }
    }
}
