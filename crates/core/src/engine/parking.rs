//! Parked queues, which keep the cost of a command from growing with the number of busy queues.
//!
//! A turn visits every active queue. Among many, a queue that only waits is parked until its alarm
//! rings: when a dependency retires, its host function returns, or its first fence moves on.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::task::{Wake, Waker};

use super::stream::State;
use super::{Engine, Pass, Stream, Waiter};
use crate::backend::Stepper;
use crate::sync::{Mutex, MutexGuard, lock};

/// With more busy queues than this, those that wait are parked. Models are small.
const MANY: usize = if cfg!(test) { 2 } else { 64 };
/// The same on stepped devices, which lose nothing by getting a command late.
const MANY_STEPPED: usize = if cfg!(test) { 2 } else { 8 };

/// The busy queues that turns pass over. One moves in or out with `Engine::active` locked.
#[derive(Default)]
pub(super) struct Parked {
    /// By id, each with whether a device has work of its.
    queues: BTreeMap<u64, (Arc<Stream>, bool)>,
    in_flight: usize,
}

impl Parked {
    pub(super) fn streams(&self) -> impl Iterator<Item = &Arc<Stream>> {
        self.queues.values().map(|(stream, _)| stream)
    }

    pub(super) fn has_work_in_flight(&self) -> bool {
        self.in_flight > 0
    }
}

/// The ids of the queues whose alarms have rung since the last turn.
pub(super) type Rung = Arc<Mutex<Vec<u64>>>;

/// What a queue knows of its own parking.
#[derive(Default)]
pub(super) struct Parking {
    alarm: Option<Waker>,
    /// The held command whose dependencies have the alarm.
    alarmed: u64,
    may_be_parked: bool,
}

/// It only leaves a note, so a backend may ring it with its own locks held.
struct Alarm(Rung, u64);

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        lock(&self.0).push(self.1);
    }
}

impl Engine {
    /// The active queues, with those whose alarms have rung.
    pub(super) fn unpark_rung(&self) -> MutexGuard<'_, BTreeMap<u64, Arc<Stream>>> {
        let mut active = lock(&self.active);
        let rung = std::mem::take(&mut *lock(&self.rung));
        for id in rung {
            let mut parked = lock(&self.parked);
            if let Some((stream, is_in_flight)) = parked.queues.remove(&id) {
                parked.in_flight -= usize::from(is_in_flight);
                active.insert(id, stream);
            }
        }
        active
    }

    /// How many times over the active queues are many.
    fn excess(&self) -> usize {
        lock(&self.active).len().saturating_sub(1) / MANY
    }

    fn has_many_queues(&self) -> bool {
        let many = self.stepping.as_ref().map_or(MANY, |_| MANY_STEPPED);
        let active = lock(&self.active);
        active.len() + lock(&self.parked).queues.len() > many
    }

    /// Takes the steps that one turn has paid for, and says whether there was any.
    pub(super) fn take_steps(&self, stepper: &dyn Stepper) -> bool {
        (0..=self.excess()).take_while(|_| stepper.step()).count() > 0
    }
}

impl Stream {
    /// [`Engine::settle`], for an enqueue on this queue. Among many it sees to this queue alone.
    pub(super) fn settle(&self) {
        let engine = self.engine();
        if engine.excess() == 0 {
            return engine.settle();
        }
        let mut pass = Pass::default();
        drop(engine.unpark_rung());
        self.advance(&mut pass);
        engine.conclude(pass);
        engine.request_turn();
    }

    /// What unparks it.
    pub(super) fn alarm(&self, state: &mut State) -> Waker {
        let new = || Arc::new(Alarm(self.engine().rung.clone(), self.timeline.id)).into();
        state.parking.alarm.get_or_insert_with(new).clone()
    }

    /// Has the next turn visit it.
    pub(super) fn unpark(&self, state: &mut State) {
        if state.parking.may_be_parked {
            self.alarm(state).wake();
        }
    }

    /// Whether it is parked. A turn that began earlier still comes by.
    pub(super) fn is_parked(&self, state: &mut State) -> bool {
        let is_listed = || (lock(&self.engine().parked).queues).contains_key(&self.timeline.id);
        state.parking.may_be_parked = state.parking.may_be_parked && is_listed();
        state.parking.may_be_parked
    }

    /// Parks it, if it is one of many and only what rings its alarm can move it.
    pub(super) fn park(&self, state: &mut State, pass: &mut Pass) {
        let (engine, id) = (self.engine(), self.timeline.id);
        let is_in_flight = self.timeline.is_in_flight();
        let may_park = match is_in_flight {
            true => engine.stepping.is_some(),
            false => state.held.front().is_some_and(|held| held.has_alarm()),
        };
        if !may_park || !engine.has_many_queues() {
            return;
        }
        let alarm = self.alarm(state);
        let fence = state.flights.front().map(|flight| &flight.fence);
        let held = state.held.front().filter(|_| !is_in_flight);
        if let Some((sequence, awaited)) = held.map(|held| held.awaited()) {
            if std::mem::replace(&mut state.parking.alarmed, sequence) != sequence {
                for point in awaited {
                    let _ = point.register(Waiter::Task(alarm.clone()));
                }
            }
        } else if !fence.is_some_and(|fence| fence.wake_on_progress(&alarm)) {
            return;
        }
        let mut active = lock(&engine.active);
        // An alarm that has rung already found the queue active, and will not ring again.
        let has_rung = match held {
            Some(held) => held.has_news(engine),
            None => fence.is_some_and(|fence| fence.status().is_finished()),
        };
        if has_rung {
            pass.turn.changed = true;
        } else if let Some(stream) = active.remove(&id) {
            let mut parked = lock(&engine.parked);
            parked.queues.insert(id, (stream, is_in_flight));
            parked.in_flight += usize::from(is_in_flight);
            state.parking.may_be_parked = true;
        }
    }
}
