//! What stands for `std`'s locks, threads and clock in a model.
//!
//! Time is virtual. It passes when a thread looks at it or sleeps, and a timeout may strike at any
//! point of a schedule.

use std::cell::Cell;
use std::ops::{Add, Deref};
use std::sync::{Arc, LockResult};
use std::time::Duration;

use shuttle::sync::WaitTimeoutResult;
pub use shuttle::sync::{Mutex, MutexGuard, atomic};

/// What a look at the clock takes.
const TICK: Duration = Duration::from_micros(20);

// All threads of a model run on one of the system's.
thread_local!(static CLOCK: Cell<Duration> = const { Cell::new(Duration::ZERO) });

fn pass(time: Duration) -> Duration {
    CLOCK.replace(CLOCK.get() + time)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Instant(Duration);

impl Instant {
    pub fn now() -> Self {
        Self(pass(TICK))
    }

    pub fn elapsed(&self) -> Duration {
        Self::now().0 - self.0
    }

    pub fn checked_add(&self, time: Duration) -> Option<Self> {
        self.0.checked_add(time).map(Self)
    }

    pub fn checked_duration_since(&self, earlier: Self) -> Option<Duration> {
        self.0.checked_sub(earlier.0)
    }
}

impl Add<Duration> for Instant {
    type Output = Self;

    fn add(self, time: Duration) -> Self {
        Self(self.0 + time)
    }
}

pub mod thread {
    use std::time::Duration;

    pub use shuttle::thread::*;

    pub fn sleep(time: Duration) {
        super::pass(time);
        yield_now();
    }

    pub fn park_timeout(time: Duration) {
        sleep(time);
    }
}

/// Shuttle's, whose own timeouts never strike.
#[derive(Default)]
pub struct Condvar(Arc<shuttle::sync::Condvar>);

impl Condvar {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn wait_timeout<'a, T>(
        &self,
        guard: MutexGuard<'a, T>,
        time: Duration,
    ) -> LockResult<(MutexGuard<'a, T>, WaitTimeoutResult)> {
        let condvar = Arc::new(self.0.clone());
        let awaited = Arc::downgrade(&condvar);
        thread::spawn(move || {
            thread::sleep(time);
            while let Some(condvar) = awaited.upgrade() {
                condvar.notify_all();
                drop(condvar);
                thread::yield_now();
            }
        });
        condvar.wait_timeout(guard, time)
    }
}

impl Deref for Condvar {
    type Target = shuttle::sync::Condvar;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}
