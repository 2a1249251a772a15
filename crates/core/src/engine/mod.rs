//! The machinery behind the handles: ordering, completion and lifetimes.
//!
//! Nothing here recurses, and no turn waits for a fence. Whoever learns something new calls
//! [`Engine::turn`], which advances every busy queue until none can move. What a turn owes the
//! outside (wakes, callbacks, drops) is collected in a [`Pass`] and done with no lock held.
//!
//! A queue's lock comes first and is never awaited while another is held. The hazard table comes
//! next, the active queues before the parked ones, and every other lock is a leaf.

mod accesses;
mod disposal;
mod emit;
mod hazards;
mod held;
mod immediate;
mod jobs;
mod parking;
mod poller;
mod progress;
mod request;
mod sampling;
mod staging;
mod stepping;
mod stream;
mod timeline;
mod waiting;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use smallvec::SmallVec;

pub(crate) use self::accesses::{allocations, ranges};
pub(crate) use self::disposal::Resource;
pub(crate) use self::emit::SyncGuard;
pub(crate) use self::hazards::Hazards;
pub use self::progress::Milestone;
pub(crate) use self::request::{HostCall, Request};
pub(crate) use self::staging::Staging;
pub(crate) use self::stream::Stream;
pub(crate) use self::timeline::{Point, Timeline, Waiter};
use crate::Error;
use crate::agent::Agents;
use crate::backend::Backend;
use crate::backend::observer::{Driver, Observer, RuntimeEvent, UserEventId};
use crate::sync::{Mutex, lock};
use crate::workers::{Workers, shield};

/// Everything that the queues of one runtime share.
pub(crate) struct Engine {
    pub(crate) backend: Box<dyn Backend>,
    pub(crate) workers: Workers,
    pub(crate) agents: Agents,
    pub(crate) ids: Ids,
    pub(crate) hazards: Mutex<Hazards>,
    /// Present if the backend's devices advance only when stepped.
    pub(crate) stepping: Option<stepping::Stepping>,
    /// Present if the backend checks programs.
    pub(crate) observer: Option<Arc<dyn Observer>>,
    /// The queues with unfinished commands, by id, but for those `parked`. The two keep them alive.
    active: Mutex<BTreeMap<u64, Arc<Stream>>>,
    parked: Mutex<parking::Parked>,
    rung: parking::Rung,
    /// Counts the retirements on timelines that have had a failure.
    failed_retirements: crate::sync::atomic::AtomicU64,
    jobs: Mutex<jobs::Jobs>,
    poller: poller::Poller,
    sleepers: sampling::Sleepers,
    disposal: disposal::Disposal,
}

/// The numbers of a runtime's objects. Each kind counts from 1, so that traces are stable.
#[derive(Default)]
pub(crate) struct Ids {
    pub(crate) context: Counter,
    pub(crate) queue: Counter,
    pub(crate) memory: Counter,
    pub(crate) sampler: Counter,
    pub(crate) program: Counter,
    pub(crate) kernel: Counter,
    pub(crate) user_event: Counter,
    pub(crate) batch: Counter,
}

#[derive(Default)]
pub(crate) struct Counter(AtomicU64);

impl Counter {
    pub(crate) fn next(&self) -> u64 {
        self.0.fetch_add(1, Ordering::Relaxed) + 1
    }
}

/// What a turn found.
#[derive(Clone, Copy, Default)]
pub(crate) struct Turn {
    /// Some command moved on.
    changed: bool,
    /// Another thread held a queue's lock, so the turn must be repeated.
    contended: bool,
    /// Someone needs to know when work on a device finishes.
    watching: bool,
}

/// One visit to the active queues, and what is to be done once their locks are released.
#[derive(Default)]
pub(crate) struct Pass {
    turn: Turn,
    waiters: Vec<Waiter>,
    garbage: Vec<Box<dyn Send>>,
}

impl Engine {
    pub(crate) fn new(backend: Box<dyn Backend>, workers: Workers) -> Arc<Self> {
        let engine = Arc::new(Self {
            observer: backend.observer(),
            stepping: backend.stepper().map(stepping::Stepping::new),
            agents: Agents::new(backend.stepper()),
            backend,
            workers,
            ids: Ids::default(),
            hazards: Mutex::default(),
            active: Mutex::default(),
            parked: Mutex::default(),
            rung: Arc::default(),
            failed_retirements: Default::default(),
            jobs: Mutex::default(),
            poller: poller::Poller::default(),
            sleepers: sampling::Sleepers::default(),
            disposal: disposal::Disposal::default(),
        });
        engine.emit(|| RuntimeEvent::Opened(Driver(Arc::downgrade(&engine))));
        engine
    }

    fn active_streams(&self) -> SmallVec<[Arc<Stream>; 8]> {
        self.unpark_rung().values().cloned().collect()
    }

    /// Whether a device has work that core has not seen finish.
    fn is_device_busy(&self) -> bool {
        let active = lock(&self.active);
        active.values().any(|stream| stream.timeline.is_in_flight())
            || lock(&self.parked).has_work_in_flight()
    }

    /// Retires what has finished and releases what may go, until nothing changes.
    fn turn(self: &Arc<Self>) -> Turn {
        let mut changed = false;
        loop {
            let mut pass = Pass::default();
            for stream in self.active_streams() {
                stream.advance(&mut pass);
            }
            let turn = self.conclude(pass);
            if !turn.changed {
                return Turn { changed, ..turn };
            }
            changed = true;
        }
    }

    /// Takes a turn, and leaves what remains to the background.
    pub(crate) fn settle(self: &Arc<Self>) {
        let turn = self.turn();
        if turn.contended || (turn.watching && self.stepping.is_none()) {
            self.request_turn();
        } else {
            self.note_activity();
        }
    }

    /// Has a turn taken soon, but not by this call: for destructors, which a turn may have run.
    pub(crate) fn request_turn(self: &Arc<Self>) {
        match &self.stepping {
            Some(stepping) => {
                stepping.request_turn();
                self.note_activity();
            }
            None => self.rouse_poller(),
        }
    }

    /// Pays what a pass owes. No lock may be held.
    fn conclude(self: &Arc<Self>, pass: Pass) -> Turn {
        self.agents.deliver();
        // Host buffers and frees go first, so that a woken waiter finds them done.
        for garbage in pass.garbage {
            shield(|| drop(garbage));
        }
        let mut wakers = Vec::new();
        for waiter in pass.waiters {
            match waiter {
                Waiter::Task(waker) => wakers.push(waker),
                Waiter::Callback(callback) => self.queue_callback(callback),
                Waiter::Hold(doomed) => drop(doomed),
            }
        }
        for waker in wakers {
            shield(|| waker.wake());
        }
        match &self.stepping {
            Some(stepping) if pass.turn.changed => stepping.wake_stalled(),
            Some(_) => {}
            None => while self.start_job() {},
        }
        pass.turn
    }

    /// Finishes a user event's timeline, without releasing the commands behind it. One that a
    /// deadlock has failed stays as it is.
    pub(crate) fn finish_user_event(
        self: &Arc<Self>,
        timeline: &Arc<Timeline>,
        failure: Option<Error>,
    ) {
        if timeline.retired() != 0 {
            return;
        }
        if let Some(record) = timeline.user_record.get().and_then(Weak::upgrade) {
            record.announce_set(failure.clone().map_or(Ok(()), Err));
        }
        if let Some(error) = failure {
            timeline.fail(1, error, None);
        }
        if let Some(observer) = &self.observer {
            observer.on_event(RuntimeEvent::Set(&UserEventId(Arc::downgrade(timeline))));
        }
        let mut pass = Pass::default();
        timeline.retire(1, &mut pass);
        self.conclude(pass);
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.workers.dismiss();
    }
}
