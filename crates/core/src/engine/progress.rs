//! Telling the host that a command has reached the device, or has begun.

use super::stream::State;
use super::{Pass, Stream, Waiter};
use crate::Status;
use crate::sync::{lock, try_lock};
use crate::workers::Job;

/// A state that a command reaches before it finishes, for
/// [`Event::on_progress`](crate::Event::on_progress).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Milestone {
    /// The device has it.
    Submitted,
    /// It has begun. On a backend that cannot tell, this is its end.
    Running,
}

pub(super) struct Watcher {
    sequence: u64,
    milestone: Milestone,
    job: Job,
}

impl State {
    /// The backend's word on `sequence`, if the command has a fence of its own.
    fn fence_status(&self, sequence: u64) -> Option<Status> {
        let index = self.flights.partition_point(|f| f.sequence < sequence);
        let flight = self.flights.get(index).filter(|f| f.sequence == sequence);
        flight.map(|flight| flight.fence.status())
    }

    fn is_running(&self, sequence: u64) -> bool {
        self.fence_status(sequence) == Some(Status::Running)
            || (self.held.front()).is_some_and(|held| held.is_running(sequence))
    }
}

impl Stream {
    /// Whether the backend says that it is executing `sequence`.
    pub(crate) fn is_running(&self, sequence: u64) -> bool {
        try_lock(&self.state).is_some_and(|state| state.is_running(sequence))
    }

    /// Has `job` run at `milestone`, or hands it back if the command has finished.
    pub(crate) fn watch(&self, sequence: u64, milestone: Milestone, job: Job) -> Result<(), Job> {
        let mut state = lock(&self.state);
        if self.timeline.retired() >= sequence {
            return Err(job);
        }
        self.timeline.want(sequence);
        self.unpark(&mut state);
        state.watchers.push(Watcher {
            sequence,
            milestone,
            job,
        });
        Ok(())
    }

    /// Hands over the jobs whose commands have come far enough.
    pub(super) fn report_progress(&self, state: &mut State, pass: &mut Pass) {
        for watcher in std::mem::take(&mut state.watchers) {
            let sequence = watcher.sequence;
            let is_due = self.timeline.retired() >= sequence
                || state.is_running(sequence)
                || match watcher.milestone {
                    Milestone::Submitted => self.timeline.submitted() >= sequence,
                    Milestone::Running => {
                        (state.fence_status(sequence)).is_some_and(|status| status.is_finished())
                    }
                };
            match is_due {
                true => pass.waiters.push(Waiter::Callback(watcher.job)),
                false => state.watchers.push(watcher),
            }
        }
    }
}
