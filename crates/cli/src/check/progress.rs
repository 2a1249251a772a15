//! A sign of life on long checks: one line that is redrawn on a terminal, or sparse lines in a log.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::output::diagnostic;

const ERASE: &str = "\r\x1b[K";

pub(super) struct Progress {
    has_terminal: bool,
    start: Instant,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    done: u64,
    total: Option<u64>,
    shown_at: Duration,
}

impl Progress {
    pub fn new() -> Self {
        Self {
            has_terminal: crate::reports::has_terminal(),
            start: Instant::now(),
            state: Mutex::default(),
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn set(&self, done: u64, total: Option<u64>) {
        let mut state = self.state();
        (state.done, state.total) = (done, total);
    }

    pub fn tick(&self) {
        let (mut state, now) = (self.state(), self.start.elapsed());
        let interval = Duration::from_secs(if self.has_terminal { 1 } else { 30 });
        if now < state.shown_at + interval {
            return;
        }
        state.shown_at = now;
        let total = state
            .total
            .map(|it| format!(" of {it}"))
            .unwrap_or_default();
        let (done, seconds) = (state.done, now.as_secs());
        let line = format!("checking: {done}{total} schedules done in {seconds} s");
        diagnostic(&match self.has_terminal {
            true => format!("{ERASE}{line}"),
            false => line + "\n",
        });
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.has_terminal && !self.state().shown_at.is_zero() {
            diagnostic(ERASE);
        }
    }
}
