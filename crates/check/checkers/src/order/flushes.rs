//! Commands that need not start before their queue is flushed, and so do not.

use std::collections::BTreeMap;

use ironwave_core::backend::observer::{Cause, CommandId, Enqueued};

use crate::Origin;

struct Unflushed {
    batch: u64,
    first: Origin,
    /// The host has asked for a status or a callback.
    is_watched: bool,
}

#[derive(Default)]
pub(crate) struct Flushes {
    /// By queue.
    queues: BTreeMap<u64, Unflushed>,
    /// The same queues, by batch.
    batches: BTreeMap<u64, Vec<u64>>,
    /// The queues that have been flushed since the machine last asked.
    pub flushed: Vec<u64>,
    /// A missing flush has been reported, and nothing is held any longer.
    is_lenient: bool,
}

impl Flushes {
    pub fn enqueue(&mut self, command: &Enqueued<'_>, first: Origin) {
        if let Some(batch) = command.batch.filter(|_| !self.is_lenient) {
            self.queues.entry(first.queue).or_insert_with(|| {
                self.batches.entry(batch).or_default().push(first.queue);
                Unflushed {
                    batch,
                    first,
                    is_watched: false,
                }
            });
        }
    }

    pub fn holds(&self, id: CommandId) -> bool {
        let queue = self.queues.get(&id.queue);
        queue.is_some_and(|it| it.first.sequence <= id.sequence)
    }

    /// Says whether there was anything to flush.
    pub fn flush(&mut self, batch: u64) -> bool {
        let queues = self.batches.remove(&batch).unwrap_or_default();
        queues
            .iter()
            .for_each(|queue| _ = self.queues.remove(queue));
        self.flushed.extend(&queues);
        !queues.is_empty()
    }

    pub fn flush_for(&mut self, cause: &Cause) -> bool {
        let batch = self.of(cause).map(|it| it.batch);
        batch.is_some_and(|batch| self.flush(batch))
    }

    pub fn flush_all(&mut self) {
        self.batches.clear();
        (self.flushed).extend(std::mem::take(&mut self.queues).into_keys());
    }

    pub fn stop_holding(&mut self) {
        self.flush_all();
        self.is_lenient = true;
    }

    pub fn watch(&mut self, cause: &Cause) {
        self.of(cause)
            .into_iter()
            .for_each(|it| it.is_watched = true);
    }

    /// The first unflushed command of each queue, and whether the host looks out for that queue.
    pub fn list(&self) -> impl Iterator<Item = (&Origin, bool)> {
        self.queues.values().map(|it| (&it.first, it.is_watched))
    }

    fn of(&mut self, cause: &Cause) -> Option<&mut Unflushed> {
        match cause {
            Cause::Command(id) | Cause::Through(id) => self.queues.get_mut(&id.queue),
            _ => None,
        }
    }
}
