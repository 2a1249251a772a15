//! The packet processor: it reads packets at a doorbell, holds those that wait for signals, gives
//! the rest to core, and lowers a packet's signal when its command has ended.
//!
//! A command is promised only what its packet says: the packets before a barrier bit, and the
//! commands that lowered the signals which it waited for. The host learns of a command's end when
//! it reads that one's signal. So the checks judge by the order that HSA gives.

mod copies;
mod dispatch;
mod lane;
mod packet;
mod queues;
mod ring;
mod signals;
mod threads;
mod waiting;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::atomic::AtomicU64;
use std::time::Instant;

use self::lane::Lane;
use self::queues::Queue;
pub(crate) use self::ring::Ring;
pub(crate) use self::signals::{Handler, Test};
use self::signals::{Signals, Watcher};
use self::threads::Threads;
pub(crate) use self::threads::{ErrorCallback, EventCallback, Job};
use crate::pointers::Data;
use crate::process::Hsa;
use crate::status::Result;

#[derive(Default)]
pub(crate) struct Processor {
    pub signals: Signals,
    /// By their handles.
    queues: BTreeMap<u64, Queue>,
    /// The numbers and the handles of those with packets that have not ended. The numbers give
    /// an order that is the same in every run.
    busy: BTreeSet<(u64, u64)>,
    last_queue: u64,
    /// The copy engine of each GPU that has used its own.
    engines: BTreeMap<usize, Lane>,
    pub event_handlers: Vec<(EventCallback, Data)>,
    jobs: VecDeque<Job>,
    threads: Threads,
    /// When the host last added work, or advanced it.
    attended: Option<Instant>,
}

impl Processor {
    /// Ends what has ended, and starts what that or anything else has released.
    fn settle(&mut self, hsa: &'static Hsa) {
        loop {
            let before = self.signals.changes;
            self.retire_copies(hsa);
            let mut next = (0, 0);
            while let Some(&(number, handle)) = self.busy.range(next..).next() {
                self.serve(hsa, handle);
                next = (number + 1, 0);
            }
            while let Some((watcher, value)) = self.signals.due.pop_front() {
                match watcher {
                    Watcher::Handler(handler) => self.add_job(hsa, Job::Handler(handler, value)),
                    Watcher::Copy(copy) => self.release_copy(hsa, *copy),
                }
            }
            if self.signals.changes == before {
                return;
            }
        }
    }

    /// Whether a command is on a device, or a packet waits for a signal.
    fn has_work(&self) -> bool {
        !self.busy.is_empty() || self.engines.values().any(|it| !it.is_idle())
    }

    /// Changes a signal for the host, and gives the value that it had.
    pub fn modify(
        &mut self,
        hsa: &'static Hsa,
        handle: u64,
        change: impl FnOnce(&AtomicU64) -> u64,
    ) -> Result<u64> {
        let before = change(self.signals.get(handle)?.word());
        self.signals.on_change(hsa, handle);
        self.settle(hsa);
        self.rouse(hsa);
        Ok(before)
    }

    pub fn add_handler(&mut self, hsa: &'static Hsa, handler: Handler) -> Result {
        self.signals
            .watch(handler.test, Watcher::Handler(handler))?;
        self.settle(hsa);
        self.rouse(hsa);
        hsa.has_work.notify_one();
        Ok(())
    }

    /// Forgets all work and all callbacks. Signals stay, as other threads may still wait for them.
    pub fn shut_down(&mut self) {
        self.busy.clear();
        self.queues.values_mut().for_each(Queue::inactivate);
        self.engines.clear();
        self.event_handlers.clear();
        self.jobs.clear();
        self.signals.forget_watchers();
    }
}
