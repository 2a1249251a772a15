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
    /// The process's threads or mappings could not be listed, since no file could be opened.
    Descriptors,
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (what, why) = match self {
            Self::Everything => (
                "at all",
                "IRONWAVE_HOST_TRAPS is off, a debugger, valgrind or a thread that takes no signal \
                 is in the way, the process is a forked child, or it is not on x86-64 Linux 5.11",
            ),
            Self::SharedPages => (
                "on small buffers, the ends of buffers and memory that kernels reach",
                "the program uses MPI or asynchronous I/O, which fail on a protected page",
            ),
            Self::Budget => ("on some pages", "there were too many"),
            Self::Descriptors => ("everywhere", "the program had no file descriptor left"),
        };
        write!(
            f,
            "the host's loads and stores were not trapped {what}, so its races may be missed: {why}"
        )
    }
}
