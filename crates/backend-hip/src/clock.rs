//! A device's clock, made of the distances between its events.
//!
//! The runtime gives a distance as `f32` milliseconds, which lose the microseconds after a few
//! seconds. So the base moves forward to any event that is found to lie more than a second past it.

use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

use crate::handles::{Event, Stream};
use crate::sys::{Call, lock};

const REBASE_AFTER: i64 = 1_000_000_000;

#[derive(Default)]
pub(crate) struct Clock {
    /// A complete event, and its time in nanoseconds.
    base: Mutex<Option<(Arc<Event>, u64)>>,
    /// Time zero, on the host's clock.
    zero: OnceLock<Instant>,
}

impl Clock {
    /// Records the first base, unless there is one.
    pub fn start(&self, idle: &Stream) -> Call {
        let mut base = lock(&self.base);
        if base.is_none() {
            let (event, _scope) = (Event::new(&idle.gpu, true)?, idle.gpu.enter()?);
            // If zero came after the event, a command could seem to end after the host has seen it end.
            let before = Instant::now();
            idle.record(&event).and_then(|()| event.synchronize())?;
            self.zero.get_or_init(|| before);
            *base = Some((Arc::new(event), 0));
        }
        Ok(())
    }

    /// The time now, by the host's count.
    pub fn now(&self) -> u64 {
        (self.zero.get()).map_or(0, |zero| zero.elapsed().as_nanos() as u64)
    }

    /// The time of a complete event, which is never recorded again.
    pub fn time_of(&self, event: &Arc<Event>) -> Option<u64> {
        let mut guard = lock(&self.base);
        let (base, base_time) = guard.as_mut()?;
        // Not every runtime gives a negative distance.
        let backwards = || event.until(base).ok().map(|nanos| -nanos);
        let distance = base.until(event).ok().filter(|it| *it > 0);
        let distance = distance.or_else(backwards)?;
        let time = base_time.saturating_add_signed(distance);
        if distance > REBASE_AFTER {
            (*base, *base_time) = (event.clone(), time);
        }
        Some(time)
    }
}
