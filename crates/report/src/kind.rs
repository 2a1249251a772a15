//! The classes of findings.

use std::fmt;
use std::str::FromStr;

use crate::FormatError;

/// The kind of bug that a finding reports. It prints as its name in reports, such as `stream-race`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Kind {
    /// Two commands use the same bytes, one of them writes, and nothing orders them.
    StreamRace,
    /// The host loads or stores bytes that an unfinished command uses.
    HostRace,
    /// A command uses memory after its free, or is not ordered before the free.
    UseAfterFree,
    /// A kernel uses another device's memory without peer access.
    WrongDevice,
    /// A wait that nothing can end.
    Deadlock,
    /// Two work-items of one launch use the same bytes, one of them writes, and nothing orders them.
    KernelRace,
    /// An access outside the requested size of an allocation, or of local or private memory.
    OutOfBounds,
    /// A value that comes from memory which nobody wrote is used.
    Uninitialized,
    /// The waves of one work-group meet at different barriers, or some lanes skip one.
    BarrierDivergence,
    /// Objects that are alive at exit.
    Leak,
    /// A launch with the wrong arguments or an impossible grid.
    BadLaunch,
    /// The program fails under some schedules only.
    ProgramFailed,
    /// A kernel fails an assertion, aborts, traps or panics.
    Trap,
    /// A floating-point atomic does nothing, because the hardware ignores it on such memory.
    IgnoredAtomic,
    /// A wave goes on before an access or a matrix product that it depends on is complete.
    MissingWait,
    /// A result changes with the order of floating-point atomics.
    OrderDependent,
    /// Work that a graph depends on ran during its capture, and is not in the graph.
    EscapedCapture,
    /// A kernel's results differ between GPUs with different wave sizes.
    WaveSize,
    /// A kernel uses a pointer that is not aligned for its type.
    Misaligned,
}

impl Kind {
    /// Every kind.
    pub const ALL: &[Self] = &[
        Self::StreamRace,
        Self::HostRace,
        Self::UseAfterFree,
        Self::WrongDevice,
        Self::Deadlock,
        Self::KernelRace,
        Self::OutOfBounds,
        Self::Uninitialized,
        Self::BarrierDivergence,
        Self::Leak,
        Self::EscapedCapture,
        Self::WaveSize,
        Self::Misaligned,
        Self::BadLaunch,
        Self::ProgramFailed,
        Self::Trap,
        Self::IgnoredAtomic,
        Self::MissingWait,
        Self::OrderDependent,
    ];

    /// Its name in reports and suppressions.
    pub fn name(self) -> &'static str {
        match self {
            Self::StreamRace => "stream-race",
            Self::HostRace => "host-race",
            Self::UseAfterFree => "use-after-free",
            Self::WrongDevice => "wrong-device",
            Self::Deadlock => "deadlock",
            Self::KernelRace => "kernel-race",
            Self::OutOfBounds => "out-of-bounds",
            Self::Uninitialized => "uninitialized",
            Self::BarrierDivergence => "barrier-divergence",
            Self::Leak => "leak",
            Self::EscapedCapture => "escaped-capture",
            Self::WaveSize => "wave-size",
            Self::Misaligned => "misaligned",
            Self::BadLaunch => "bad-launch",
            Self::ProgramFailed => "program-failed",
            Self::Trap => "trap",
            Self::IgnoredAtomic => "ignored-atomic",
            Self::MissingWait => "missing-wait",
            Self::OrderDependent => "order-dependent",
        }
    }

    /// One sentence on what it means.
    #[cfg(feature = "json")]
    pub(crate) fn meaning(self) -> &'static str {
        match self {
            Self::StreamRace => "Two commands use the same bytes in no order, and one writes.",
            Self::HostRace => "The host touches bytes that an unfinished command uses.",
            Self::UseAfterFree => "A use of memory is not ordered before its free.",
            Self::WrongDevice => "A kernel uses another device's memory without peer access.",
            Self::Deadlock => "Nothing can end a wait.",
            Self::KernelRace => "Two work-items use the same bytes in no order, and one writes.",
            Self::OutOfBounds => "An access lies outside the requested size of its memory.",
            Self::Uninitialized => "A value from memory that nobody wrote is used.",
            Self::BarrierDivergence => "The work-items of a work-group do not all reach a barrier.",
            Self::Leak => "Objects are alive at exit.",
            Self::EscapedCapture => "A graph depends on work that ran outside its capture.",
            Self::WaveSize => "A kernel's results differ between wave sizes.",
            Self::Misaligned => "A kernel uses a pointer that is not aligned for its type.",
            Self::BadLaunch => "A launch has the wrong arguments or an impossible grid.",
            Self::ProgramFailed => "The program fails, crashes or hangs under a legal schedule.",
            Self::Trap => "A kernel fails an assertion, aborts or traps.",
            Self::IgnoredAtomic => "The hardware ignores a floating-point atomic on this memory.",
            Self::MissingWait => "A wave does not wait for an instruction that it depends on.",
            Self::OrderDependent => "A result changes with the order of floating-point atomics.",
        }
    }
}

impl FromStr for Kind {
    type Err = FormatError;

    fn from_str(text: &str) -> Result<Self, FormatError> {
        let is_named = |kind: &&Self| kind.name().eq_ignore_ascii_case(text);
        let known = Self::ALL.iter().find(is_named);
        known.copied().ok_or_else(|| {
            let all: Vec<_> = Self::ALL.iter().map(|kind| kind.name()).collect();
            let all = all.join(", ");
            FormatError::new(format!("`{text}` is no kind of finding; they are {all}"))
        })
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// Error or warning. Only an error fails a check.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "json", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "json", serde(rename_all = "kebab-case"))]
#[non_exhaustive]
pub enum Severity {
    /// It fails the check.
    Error,
    /// It is a leak, or the machine code cannot tell it from a correct program.
    Warning,
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Error => "error",
            Self::Warning => "warning",
        })
    }
}
