//! The background thread that watches devices while someone needs it to, and sleeps otherwise.
//!
//! It polls fences, because a driver's own callbacks take several times as long to arrive.

use std::sync::Arc;
use std::time::Duration;

use super::Engine;
use crate::sync::{Condvar, Instant, Mutex, lock, thread, wait_timeout};

/// How long after a change the poller spins before it starts to sleep.
const SPIN: Duration = Duration::from_micros(100);
/// The longest sleep between polls, until that is less than a hundredth of the wait so far.
pub(super) const MAX_PAUSE: Duration = Duration::from_millis(1);
/// The longest sleep in any wait.
const LONG_PAUSE: Duration = Duration::from_millis(50);

#[derive(Default)]
pub(super) struct Poller {
    state: Mutex<State>,
    roused: Condvar,
}

#[derive(Default)]
struct State {
    is_running: bool,
    is_roused: bool,
}

impl Poller {
    /// Whether anyone has asked for the poller since the last call. If nobody has and it is not
    /// `needed`, the poller counts as stopped and must return.
    pub(super) fn carry_on(&self, needed: bool) -> Option<bool> {
        let mut state = lock(&self.state);
        let was_roused = std::mem::take(&mut state.is_roused);
        state.is_running = needed || was_roused;
        state.is_running.then_some(was_roused)
    }

    fn pause(&self, quiet_for: Duration) {
        if quiet_for < SPIN {
            return thread::yield_now();
        }
        let state = lock(&self.state);
        if !state.is_roused {
            // Sleeping for a fraction of the wait so far bounds the added latency by that fraction.
            drop(wait_timeout(
                &self.roused,
                state,
                (quiet_for / 8).min((quiet_for / 100).clamp(MAX_PAUSE, LONG_PAUSE)),
            ));
        }
    }
}

impl Engine {
    /// Makes the poller go round at least once more.
    pub(super) fn rouse_poller(self: &Arc<Self>) {
        let mut state = lock(&self.poller.state);
        let was_roused = std::mem::replace(&mut state.is_roused, true);
        if std::mem::replace(&mut state.is_running, true) {
            if !was_roused {
                self.poller.roused.notify_one();
            }
            return;
        }
        drop(state);
        let engine = self.clone();
        self.workers
            .spawn_detached(Box::new(move || match &engine.stepping {
                Some(stepping) => engine.watch_stepped(stepping),
                None => engine.watch_hardware(),
            }));
    }

    fn watch_hardware(self: &Arc<Self>) {
        let mut last_change = Instant::now();
        loop {
            let turn = self.turn();
            let Some(was_roused) = self.poller.carry_on(turn.watching || turn.contended) else {
                return;
            };
            if turn.changed || was_roused {
                last_change = Instant::now();
            } else {
                self.poller.pause(last_change.elapsed());
            }
        }
    }
}
