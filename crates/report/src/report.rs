//! The result of checking one program under many schedules.

use std::fmt;

use crate::{Finding, Shard};

/// The result of checking one program under many schedules.
///
/// It prints its findings and a summary, with no colour and no lines from source files.
/// [`Report::snapshot`] also leaves out what a compiler decides.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "json", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "json", serde(default))]
#[non_exhaustive]
pub struct Report {
    /// Each bug once, in the order that they were met.
    pub findings: Vec<Finding>,
    /// How many schedules ran, not counting those that shrank a failure.
    pub schedules: u64,
    /// The targets that they ran on, if the check named any.
    pub targets: Vec<String>,
    /// The parts of a larger check that they are. It is empty for a whole one.
    pub shards: Vec<Shard>,
    /// Whether those were all the orders that whole commands can have.
    pub exhausted: bool,
    /// How well the least repeatable of them repeats.
    pub determinism: Determinism,
    /// What each suppression hid.
    pub suppressed: Vec<Suppressed>,
    /// What else the reader should know about the check itself.
    pub notes: Vec<String>,
    /// Why the check could not run to its end.
    pub error: Option<String>,
}

impl Report {
    /// The findings that fail the check.
    pub fn errors(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.is_error())
    }

    /// Whether the check ran to its end and found no error.
    pub fn is_clean(&self) -> bool {
        self.error.is_none() && self.errors().next().is_none()
    }
}

/// A suppression, and the number of findings that it hid.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "json", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Suppressed {
    /// The suppression, as a line of its file.
    pub rule: String,
    /// The number of findings. With 0 it may no longer be needed.
    pub count: u64,
}

/// The tier of a run: how exactly it can be replayed. The more exact tier compares as less.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "json", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "json", serde(rename_all = "kebab-case"))]
#[non_exhaustive]
pub enum Determinism {
    /// Tier 1: one host thread, or tasks under the harness. The seed repeats the run exactly.
    #[default]
    Exact,
    /// Tier 2: several host threads. It takes the seed and a log of the order of their calls.
    CallOrder,
    /// Tier 3: wall-clock time decided an order, as when the host spins on memory.
    WallClock,
}

impl fmt::Display for Determinism {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Exact => "tier 1, replays exactly",
            Self::CallOrder => "tier 2, host threads replay by the logged order of their calls",
            Self::WallClock => "tier 3, wall-clock time decided an order, so a replay may differ",
        })
    }
}
