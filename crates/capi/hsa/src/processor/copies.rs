//! Asynchronous copies. Each waits for its own signals, and is promised no other order.

use std::collections::btree_map::Entry;

use ironwave::Event;
use ironwave::backend::observer::Call;
use ironwave::command::Marker;

use super::{Job, Lane, Processor, Test, Watcher};
use crate::memory::Transfer;
use crate::process::Hsa;
use crate::status::{Result, Status, require};

pub(super) struct HeldCopy {
    gpu: usize,
    transfer: Option<Transfer>,
    /// The signals that it has yet to see at zero, and the commands that lowered the others.
    waits: Vec<u64>,
    after: Vec<Event>,
    completion: u64,
    call: &'static str,
}

impl Processor {
    pub fn add_copy(
        &mut self,
        hsa: &'static Hsa,
        gpu: usize,
        transfer: Option<Transfer>,
        waits: &[u64],
        completion: u64,
    ) -> Result {
        require(completion != 0)?;
        waits
            .iter()
            .try_for_each(|it| self.signals.get(*it).map(drop))?;
        if let Entry::Vacant(place) = self.engines.entry(gpu) {
            place.insert(Lane::new(hsa, gpu)?);
        }
        self.signals.promise(hsa, completion)?;
        let (waits, after, call) = (
            waits.to_vec(),
            Vec::new(),
            Call::current().unwrap_or_default(),
        );
        self.release_copy(
            hsa,
            HeldCopy {
                gpu,
                transfer,
                waits,
                after,
                completion,
                call,
            },
        );
        self.settle(hsa);
        self.rouse(hsa);
        Ok(())
    }

    /// Starts a copy, or has the next signal that it waits for hold it.
    pub(super) fn release_copy(&mut self, hsa: &'static Hsa, mut copy: HeldCopy) {
        while let Some(test) = copy.waits.last().copied().map(Test::is_zero) {
            if !self.signals.follow(&test, &mut copy.after) {
                // `follow` has found the signal.
                let _ = self.signals.watch(test, Watcher::Copy(Box::new(copy)));
                return;
            }
            copy.waits.pop();
        }
        let Some(engine) = self.engines.get_mut(&copy.gpu) else {
            return;
        };
        let enqueued = Call::instead(copy.call, || match &copy.transfer {
            Some(transfer) => transfer.enqueue(&engine.queue, &copy.after),
            None => engine.queue.enqueue_packet(Marker, Some(&copy.after)),
        });
        match enqueued {
            Ok(event) => engine.add(Some(event), copy.completion),
            Err(error) => self.add_job(
                hsa,
                Job::Abort(Status::of(&error), format!("{}: {error}", copy.call)),
            ),
        }
    }

    pub(super) fn retire_copies(&mut self, hsa: &'static Hsa) {
        let mut failure = None;
        for engine in self.engines.values_mut() {
            while let Some(outcome) = engine.outcome() {
                match outcome {
                    Ok(()) => engine.retire(hsa, &mut self.signals),
                    Err(error) => {
                        failure = Some(error);
                        engine.abandon().for_each(|it| self.signals.withdraw(it));
                    }
                }
            }
        }
        if let Some(error) = failure {
            self.add_job(
                hsa,
                Job::Abort(Status::of(&error), format!("a copy failed: {error}")),
            );
        }
    }
}
