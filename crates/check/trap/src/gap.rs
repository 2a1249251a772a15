//! The ways in which a watcher can have missed accesses.

use std::fmt;

/// Why a [`Watcher`](crate::Watcher)'s log may lack accesses. It prints as a note for a report.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Gap {
    /// Nothing was trapped.
    Everything,
    /// Pages that hold other bytes too were not.
    SharedPages,
    /// Some pages were given up, since there were too many traps or ranges.
    Budget,
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (what, why) = match self {
            Self::Everything => (
                "at all",
                "IRONWAVE_HOST_TRAPS is off, a debugger, valgrind or another Ironwave library has \
                 the process, or it is not on x86-64 Linux",
            ),
            Self::SharedPages => (
                "on small buffers, the ends of buffers and memory that kernels reach",
                "the program has threads and no protection keys, or a signal handler is in the way",
            ),
            Self::Budget => ("on some pages", "there were too many"),
        };
        write!(
            f,
            "the host's loads and stores were not trapped {what}, so its races may be missed: {why}"
        )
    }
}
