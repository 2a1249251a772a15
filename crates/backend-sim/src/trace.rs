//! The record of what the simulator did, in the order that it did it.

use std::fmt;
use std::time::Duration;

use ironwave_core::Error;

/// The start and the end of each command, from [`Simulator::trace`](crate::Simulator::trace).
///
/// It prints one line an entry, with no address and no time, so it can be a snapshot.
/// The alternate form (`{:#}`) adds the virtual time.
///
/// # Examples
/// ```
/// # use ironwave_backend_sim::{Config, Simulator};
/// # use ironwave_core::Runtime;
/// let simulator = Simulator::new(Config::default().with_trace(true));
/// let queue = Runtime::new(simulator.clone())?.queue()?;
/// queue.fill(&queue.buffer::<u8>(4)?, 7)?.wait()?;
///
/// let expected = "gpu0 q1#1 fill mem1[0..4] with 0x07\ngpu0 q1#1 done\n";
/// assert_eq!(simulator.trace().to_string(), expected);
/// # Ok::<(), ironwave_core::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Trace {
    pub(crate) entries: Vec<TraceEntry>,
}

/// One line of a [`Trace`]: a command started, finished or failed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TraceEntry {
    /// The virtual time.
    pub time: Duration,
    /// The device's index.
    pub device: usize,
    /// The queue's number in its runtime.
    pub queue: u64,
    /// The command's number on its queue, from 1.
    pub sequence: u64,
    /// What happened.
    pub event: TraceEvent,
}

/// What happened to a command.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TraceEvent {
    /// It started. The text says what it does.
    Started(String),
    /// It finished.
    Finished,
    /// It failed. If it never started, the cause is a command that it depends on.
    Failed(Error),
}

impl Trace {
    /// The entries, earliest first.
    pub fn entries(&self) -> &[TraceEntry] {
        &self.entries
    }
}

impl fmt::Display for Trace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for entry in &self.entries {
            if f.alternate() {
                write!(f, "{:>12} ns  ", entry.time.as_nanos())?;
            }
            write!(
                f,
                "gpu{} q{}#{} ",
                entry.device, entry.queue, entry.sequence
            )?;
            match &entry.event {
                TraceEvent::Started(what) => writeln!(f, "{what}")?,
                TraceEvent::Finished => writeln!(f, "done")?,
                TraceEvent::Failed(error) => writeln!(f, "failed: {error}")?,
            }
        }
        Ok(())
    }
}
