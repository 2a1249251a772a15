//! One bug: what happened, who took part, and where.

use std::ops::Range;

use crate::{Kind, Schedule, Severity};

/// One bug that the checks found. A bug that occurs many times is one finding, with a count.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "json", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Finding {
    /// What is wrong.
    pub kind: Kind,
    /// Whether it fails the check.
    pub severity: Severity,
    /// One line that says what happened.
    pub message: String,
    /// The seed of the schedule that found it.
    pub seed: u64,
    /// The targets that it was met on, if the check named any. The rest is as on the first.
    #[cfg_attr(feature = "json", serde(default))]
    pub targets: Vec<String>,
    /// Who took part, in the order of the program's calls. A race has two.
    pub sides: Vec<Side>,
    /// The bytes in question, where it was first met.
    pub bytes: Option<Bytes>,
    /// Further facts.
    pub notes: Vec<String>,
    /// The missing edge, or the likely fix.
    pub help: Option<String>,
    /// How often it was met.
    pub count: u64,
    /// What repeats the run that met it, once it is in a report.
    pub schedule: Option<Schedule>,
    /// The command that does so.
    pub replay: Option<String>,
}

impl Finding {
    /// A finding that was met once. It is an error unless it is a leak or about wave sizes.
    pub fn new(kind: Kind, message: impl Into<String>) -> Self {
        Self {
            kind,
            severity: match kind {
                Kind::Leak | Kind::WaveSize => Severity::Warning,
                _ => Severity::Error,
            },
            message: message.into(),
            seed: 0,
            targets: Vec::new(),
            sides: Vec::new(),
            bytes: None,
            notes: Vec::new(),
            help: None,
            count: 1,
            schedule: None,
            replay: None,
        }
    }

    /// Whether it fails the check.
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

/// One party to a finding: a command, a work-item of a kernel, or the host.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "json", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Side {
    /// What it does, as a verb phrase such as `writes` or `waits for an event`.
    pub action: String,
    /// The API call that made the command, such as `hipMemcpyAsync`.
    pub call: Option<String>,
    /// The index of the device that runs the command.
    pub device: Option<usize>,
    /// The number of the command's queue in its runtime. The host has none.
    pub queue: Option<u64>,
    /// The command's number on its queue, from 1.
    pub sequence: Option<u64>,
    /// The kernel's name, demangled.
    pub kernel: Option<String>,
    /// The work-item, as in `work-item 3 of work-group 1`.
    pub work_item: Option<String>,
    /// The instruction, with its function and offset.
    pub instruction: Option<String>,
    /// The line of source, where the code has debug information.
    pub source: Option<SourceLine>,
    /// The line of the host's source that made the call, where the program has debug information.
    pub caller: Option<SourceLine>,
    /// The label that the program gave the queue.
    pub queue_label: Option<String>,
}

impl Side {
    /// A party of which only the action is known.
    pub fn new(action: impl Into<String>) -> Self {
        Self {
            action: action.into(),
            ..Self::default()
        }
    }
}

/// A place in a source file.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "json", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct SourceLine {
    /// The file, as the compiler knew it.
    pub file: String,
    /// The line, from 1.
    pub line: u32,
    /// The column from 1, or 0 if it is unknown.
    pub column: u32,
    /// The line's text, for source that is in no file.
    pub text: Option<String>,
}

impl SourceLine {
    /// A place whose text is unknown.
    pub fn new(file: impl Into<String>, line: u32, column: u32) -> Self {
        Self {
            file: file.into(),
            line,
            column,
            text: None,
        }
    }
}

/// The bytes that a finding is about: a range of one allocation, or of local or private memory.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "json", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Bytes {
    /// What the memory is called, such as `mem3` or `local memory`.
    pub memory: String,
    /// The memory's size, if it is known.
    pub size: Option<u64>,
    /// Offsets from its start. An access out of bounds can lie before it.
    pub range: Range<i64>,
    /// The label that the program gave the memory.
    pub label: Option<String>,
    /// The line of the host's source that allocated it, where the program has debug information.
    pub allocated_at: Option<SourceLine>,
}

impl Bytes {
    /// The bytes `range` of `memory`.
    pub fn new(memory: impl Into<String>, size: Option<u64>, range: Range<i64>) -> Self {
        Self {
            memory: memory.into(),
            size,
            range,
            label: None,
            allocated_at: None,
        }
    }
}
