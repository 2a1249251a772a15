//! The ways in which a watcher can have missed accesses.

use std::fmt;

/// Why a [`Watcher`](crate::Watcher)'s log may lack accesses. It prints as a line for a report.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Gap {
    /// `IRONWAVE_HOST_TRAPS` is off.
    Off,
    /// The system has no way to trap.
    System,
    /// Valgrind runs the process, and has no single steps.
    Valgrind,
    /// Some pages were given up, since there were too many traps or ranges.
    Budget,
    /// A page was left open for a loop beside its watched bytes, which could not be translated.
    Neighbours,
    /// A debugger would take the signals.
    Debugger,
    /// Pages that hold other bytes too were left open, since the kernel may use them at any time.
    SharedPages,
    /// A thread could not be armed, or no more pages could be protected.
    Limits,
    /// The process's threads or mappings could not be listed, since no file could be opened.
    Descriptors,
}

impl Gap {
    /// Whether the user can have expected a full check, so that the run must not pass.
    pub fn is_unexpected(self) -> bool {
        !matches!(
            self,
            Self::Off | Self::System | Self::Valgrind | Self::Budget
        )
    }
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (what, why) = match self {
            Self::Off => ("at all", "IRONWAVE_HOST_TRAPS is off"),
            Self::System => ("at all", "that needs x86-64 Linux 5.11 or later"),
            Self::Valgrind => ("at all", "valgrind runs the program"),
            Self::Budget => ("on some pages", "there were too many"),
            Self::Neighbours => (
                "on some pages",
                "a loop keeps using a page that holds bytes in flight, and cannot be translated",
            ),
            Self::Debugger => ("at all", "a debugger is attached"),
            Self::SharedPages => (
                "on small buffers, the ends of buffers and memory that kernels reach",
                "the program uses io_uring, Linux AIO or MPI's single-copy transfers, which fail \
                 on a protected page",
            ),
            Self::Limits => (
                "everywhere",
                "the program has a thread that takes no signal, too many threads or mappings, or \
                 a child that shares its memory",
            ),
            Self::Descriptors => ("everywhere", "the program had no file descriptor left"),
        };
        write!(
            f,
            "the host's loads and stores were not trapped {what}, so its races may be missed: {why}"
        )?;
        match self.is_unexpected() {
            true => f.write_str("; IRONWAVE_HOST_TRAPS=off runs the other checks alone"),
            false => Ok(()),
        }
    }
}
