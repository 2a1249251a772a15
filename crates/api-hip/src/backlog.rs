//! The streams of a device that may have work which the null stream, or the host, has yet to wait
//! for. A wait visits these alone, so its cost does not grow with the number of idle streams.

use std::collections::BTreeMap;

use ironwave_core as core;

use crate::Stream;

/// Who waits for a device's streams.
#[derive(Clone, Copy)]
pub(crate) enum Waiter {
    /// It waits for the blocking streams.
    NullStream,
    /// It waits for all.
    Host,
}

#[derive(Default)]
struct Entry {
    /// The calls that are adding work to the stream now.
    calls: usize,
    /// When a call last began or ended.
    changed: u64,
    /// Its last command, once the stream is destroyed.
    last: Option<core::Event>,
}

#[derive(Default)]
pub(crate) struct Backlog {
    /// By [`Waiter`].
    lists: [BTreeMap<Stream, Entry>; 2],
    /// Counts the changes.
    now: u64,
    /// The number of entries at which those of finished, destroyed streams are dropped.
    prune_at: usize,
}

impl Backlog {
    fn change(&mut self, stream: Stream, is_blocking: bool, change: impl Fn(&mut Entry)) {
        self.now += 1;
        for list in &mut self.lists[usize::from(!is_blocking)..] {
            let entry = list.entry(stream).or_default();
            entry.changed = self.now;
            change(entry);
        }
    }

    /// Notes that a call is about to add work to `stream`.
    pub fn begin(&mut self, stream: Stream, is_blocking: bool) {
        self.change(stream, is_blocking, |entry| entry.calls += 1);
    }

    /// Notes that it has done so.
    pub fn end(&mut self, stream: Stream, is_blocking: bool) {
        self.change(stream, is_blocking, |entry| {
            entry.calls = entry.calls.saturating_sub(1);
        });
    }

    /// Notes that `stream` is destroyed. Its work, which ends with `last`, goes on.
    pub fn retire(&mut self, stream: Stream, last: &core::Event) {
        for entry in self.lists.iter_mut().filter_map(|it| it.get_mut(&stream)) {
            entry.last = Some(last.clone());
        }
        let len = |lists: &[BTreeMap<Stream, Entry>; 2]| lists[0].len() + lists[1].len();
        if len(&self.lists) >= self.prune_at {
            for list in &mut self.lists {
                list.retain(|_, it| !it.last.as_ref().is_some_and(core::Event::is_forgettable));
            }
            self.prune_at = 2 * len(&self.lists);
        }
    }

    /// The moment to give to [`Backlog::cover`] for the streams that are listed now.
    pub fn now(&self) -> u64 {
        self.now
    }

    /// The streams that `waiter` has to wait for, with the last command of each destroyed one.
    pub fn streams(&self, waiter: Waiter) -> impl Iterator<Item = (Stream, Option<&core::Event>)> {
        let entries = self.lists[waiter as usize].iter();
        entries.map(|(&stream, entry)| (stream, entry.last.as_ref()))
    }

    /// Notes that `waiter` has waited for the streams as they were at the moment `then`.
    pub fn cover(&mut self, waiter: Waiter, then: u64) {
        // The null stream's next command follows all that the host has waited for.
        for list in &mut self.lists[..=waiter as usize] {
            list.retain(|_, entry| entry.calls > 0 || entry.changed > then);
        }
    }
}
