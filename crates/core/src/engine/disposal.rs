//! Freeing native objects once the device is done with them, without blocking a `Drop`.

use std::sync::Arc;
use std::time::Duration;

use super::jobs::Lane;
use super::poller::MAX_PAUSE;
use super::stepping::Drive;
use super::{Engine, Point, Timeline, Waiter};
use crate::sync::atomic::{AtomicU64, Ordering::SeqCst};
use crate::sync::{Instant, Mutex, lock, thread};
use crate::workers::shield;

/// How long an allocation that does not fit waits for one pending free.
const RECLAIM_LIMIT: Duration = Duration::from_secs(30);
/// The same where stepped devices are idle: another thread may have seen the last user end.
const IDLE_LIMIT: Duration = Duration::from_millis(100);

/// Something whose drop releases a native object.
pub(crate) type Resource = Box<dyn Send + Sync>;

#[derive(Default)]
pub(super) struct Disposal {
    requested: AtomicU64,
    done: AtomicU64,
    lane: Mutex<Lane>,
}

/// A resource that every command still using it holds a reference to.
pub(crate) struct Doomed {
    engine: Arc<Engine>,
    resource: Option<Resource>,
}

impl Drop for Doomed {
    fn drop(&mut self) {
        let (engine, resource) = (self.engine.clone(), self.resource.take());
        let free = move || {
            shield(|| drop(resource));
            engine.disposal.done.fetch_add(1, SeqCst);
        };
        // A driver's free may wait for the whole device.
        let engine = &self.engine;
        if engine.stepping.is_some() || !engine.is_device_busy() {
            free();
        } else if lock(&engine.disposal.lane).push(Box::new(free)) {
            let theirs = engine.clone();
            let next = move || lock(&theirs.disposal.lane).next();
            let serve = move || std::iter::from_fn(next).for_each(shield);
            engine.workers.spawn_detached(Box::new(serve));
        }
    }
}

impl Engine {
    /// Drops `resource` once all of `users` have finished.
    pub(crate) fn dispose(self: &Arc<Self>, resource: Resource, users: Vec<Point>) {
        self.disposal.requested.fetch_add(1, SeqCst);
        let doomed = Arc::new(Doomed {
            engine: self.clone(),
            resource: Some(resource),
        });
        let hold = |user: &&Point| user.register(Waiter::Hold(doomed.clone())).is_ok();
        if users.iter().filter(hold).count() > 0 && self.stepping.is_none() {
            self.rouse_poller();
        }
    }

    /// Each busy queue's last command by the counter `position`.
    pub(crate) fn tails(&self, position: fn(&Timeline) -> u64) -> Vec<Point> {
        let tail = |timeline: &Arc<Timeline>| Point {
            timeline: timeline.clone(),
            sequence: position(timeline),
        };
        let (active, parked) = (lock(&self.active), lock(&self.parked));
        let busy = active.values().chain(parked.streams());
        busy.map(|s| tail(&s.timeline)).collect()
    }

    /// The number of frees that are done or on their way.
    pub(crate) fn frees_requested(&self) -> u64 {
        self.disposal.requested.load(SeqCst)
    }

    /// The number of frees so far, for [`Engine::reclaim`].
    pub(crate) fn frees_done(&self) -> u64 {
        self.disposal.done.load(SeqCst)
    }

    /// Waits until more than `known` frees are done. Returns `false` if none is on its way.
    pub(crate) fn reclaim(self: &Arc<Self>, known: u64) -> bool {
        let _attended = self.slow_call();
        let has_freed = || self.frees_done() > known;
        let deadline = Instant::now() + RECLAIM_LIMIT;
        let mut idle_since = None;
        while self.disposal.requested.load(SeqCst) > known && Instant::now() < deadline {
            let drive = match &self.stepping {
                Some(stepping) => self.drive(stepping, has_freed),
                None if has_freed() => Drive::Done,
                None => Drive::Frozen,
            };
            match drive {
                Drive::Idle
                    if idle_since.get_or_insert_with(Instant::now).elapsed() < IDLE_LIMIT =>
                {
                    thread::sleep(MAX_PAUSE);
                }
                Drive::Done | Drive::Idle => break,
                Drive::Frozen => thread::sleep(MAX_PAUSE),
                Drive::Moved => {}
            }
        }
        has_freed()
    }
}
