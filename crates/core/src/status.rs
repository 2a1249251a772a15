//! The states that a command passes through, and when it reached them.

use std::time::Duration;

use crate::Error;

/// The state of a command: queued, submitted, running, complete or failed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Status {
    /// The runtime holds it until its dependencies allow it to go. An unset user event is here too.
    Queued,
    /// The device has it.
    Submitted,
    /// The device is executing it. Not every backend can tell this from `Submitted`.
    Running,
    /// It finished.
    Complete,
    /// It failed, or a command that it depends on did.
    Failed(Error),
}

impl Status {
    /// Whether it is `Complete` or `Failed`.
    pub fn is_finished(&self) -> bool {
        matches!(self, Self::Complete | Self::Failed(_))
    }
}

/// The times at which a command was submitted, started and ended, in nanoseconds on its device's
/// clock. The simulator's clock is virtual.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Timestamps {
    /// When the backend received it.
    pub submitted: u64,
    /// When it began to execute.
    pub started: u64,
    /// When it finished.
    pub ended: u64,
}

impl Timestamps {
    /// Timestamps from a device's readings.
    pub fn new(submitted: u64, started: u64, ended: u64) -> Self {
        Self {
            submitted,
            started,
            ended,
        }
    }

    /// The time from start to end.
    pub fn duration(&self) -> Duration {
        Duration::from_nanos(self.ended.saturating_sub(self.started))
    }
}
