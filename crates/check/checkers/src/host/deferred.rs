//! Loads of a word by a thread that may be polling it, while another thread waits for the command.
//!
//! The wait can end before the poller's next load. So the word stays watched: the race is dropped
//! if that thread loads it again, and is reported when the memory or the run ends.

use std::ops::Range;
use std::sync::Arc;

use ironwave_trap::{Access, Action, Watch};

use super::Judge;
use super::flight::Flight;
use super::ranges::common;
use super::report::Race;

/// Further ones are reported at once.
const MAX_DEFERRED: usize = 64;

pub(super) struct Deferred {
    race: Race,
    flight: Arc<Flight>,
    watch: Watch,
}

impl Judge<'_> {
    /// Reports the suspects of a command that is no longer in flight, now or later.
    pub(super) fn judge_suspects(&mut self, mut flight: Flight) {
        if flight.suspects.is_empty() {
            return;
        }
        let suspects = std::mem::take(&mut flight.suspects);
        let (host, flight) = (&mut *self.host, Arc::new(flight));
        for race in suspects {
            let load = race.host.as_ref().filter(|it| !it.is_own());
            match load.filter(|_| host.deferred.len() < MAX_DEFERRED) {
                Some(load) => {
                    let (watch, flight) = (host.places.watch(&load.bytes, true), flight.clone());
                    host.watcher.add(watch);
                    host.deferred.push(Deferred {
                        race,
                        flight,
                        watch,
                    });
                }
                None => race.report(&flight, &host.places, self.findings),
            }
        }
    }

    /// Drops those whose thread has loaded the word again in `access`.
    pub(super) fn acquit(&mut self, access: &Access) {
        let is_poll = |it: &mut Deferred| {
            let is_same = |old: &Access| {
                old.thread == access.thread && common(&old.bytes, &access.bytes).is_some()
            };
            access.action != Action::Store && it.race.host.as_ref().is_some_and(is_same)
        };
        for polled in self.host.deferred.extract_if(.., is_poll) {
            self.host.watcher.remove(polled.watch);
        }
    }

    /// Reports those in `bytes`.
    pub(super) fn report_deferred(&mut self, bytes: &Range<u64>) {
        let host = &mut *self.host;
        for it in host
            .deferred
            .extract_if(.., |it| bytes.contains(&it.watch.start))
        {
            host.watcher.remove(it.watch);
            it.race.report(&it.flight, &host.places, self.findings);
        }
    }
}
