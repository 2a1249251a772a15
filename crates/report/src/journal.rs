//! What a simulator tells whoever checks it, as it happens.
//!
//! Across processes an entry is one line of JSON, which `ironwave-journal` carries. The writer is
//! here and needs no dependency, because every program that links the library has it.

use std::fmt::{Display, Write};

use crate::{Bytes, Determinism, Fault, Finding, Point, Side, SourceLine, Turn};

/// Set if a checked program's journals are to have every decision and every call that could fail.
pub const DETAILED: &str = "IRONWAVE_JOURNAL_DETAILED";
/// Set if those simulators are to leave new pinned and managed memory zero.
pub const ZEROS: &str = "IRONWAVE_JOURNAL_ZEROS";
/// Set if those simulators are to tell what their kernels have written.
pub const RESULTS: &str = "IRONWAVE_JOURNAL_RESULTS";
/// The version of the entries. A Rust program may hold an older library than its checker.
pub const VERSION: u32 = 2;

/// One event of a run.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "json", derive(serde::Deserialize))]
#[cfg_attr(feature = "json", serde(rename_all = "kebab-case"))]
pub enum Entry {
    /// The first: the format's version, and the program's name.
    Opened(u32, String),
    /// A new finding.
    Found(Box<Finding>),
    /// All findings, with their final counts. It replaces the earlier ones.
    Ended(Vec<Finding>),
    /// What to report if a time limit ends the run. It replaces the last such entry.
    Waiting(Option<Box<Finding>>),
    /// The run fell to this tier.
    Tier(Determinism),
    /// Something limited the check.
    Noted(String),
    /// The host's accesses to memory that a kernel then used were too many to trap, as this note
    /// says. A schedule that runs the kernel early may see them all.
    Lapsed(String),
    /// The first command that is more than a marker has ended.
    Worked,
    /// The run cannot be judged, because Ironwave lacks this.
    Inconclusive(String),
    /// New pinned or managed memory was filled with a pattern.
    Poisoned,
    /// A program was loaded. If it is a bundle, it has code for these targets.
    Loaded(Vec<String>),
    /// A binary was refused, because it has code only for these.
    WrongTarget(Vec<String>),
    /// An order was chosen.
    Decided(Decision),
    /// There are too many decisions, and no more follow.
    Overflowed,
    /// A call that could be made to fail.
    Fallible(Fault),
    /// The call of this kind and number was made to fail.
    Injected(Fault, u64),
    /// Turns that were taken. A thread goes by a number that grows with the time of its creation.
    Took(Turn, u64),
    /// A kernel has been launched whose name fits this pattern of the [`Selection`](crate::Selection).
    Selected(String),
    /// A launch has ended.
    Launched(Box<Launch>),
}

/// What a launch has read and written.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "json", derive(serde::Deserialize))]
pub struct Launch {
    /// Its command and its kernel.
    pub side: Side,
    /// The lanes of its waves.
    pub wave_size: u32,
    /// Its grid and its work-group.
    pub grid: String,
    /// The numbers of the allocations that it has read.
    pub inputs: Vec<u64>,
    /// What it has written, by allocation.
    pub outputs: Vec<Output>,
}

/// What a launch has left in one allocation.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "json", derive(serde::Deserialize))]
pub struct Output {
    /// The allocation's number.
    pub memory: u64,
    /// A hash of the offsets that were written.
    pub shape: u64,
    /// A hash of the bytes there.
    pub digest: u64,
    /// Some of them, eight at a time. There are none if their order is up to atomics.
    pub samples: Vec<u64>,
}

/// A choice of what runs next. Option 0 is the plain order.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "json", derive(serde::Deserialize))]
pub struct Decision {
    /// Where it was made.
    pub point: Point,
    /// How many options there were.
    pub options: u32,
    /// The one that was taken.
    pub taken: u32,
    /// Whether the other options only interrupt a running command, or delay a marker.
    pub is_minor: bool,
    /// What that did, unless it is option 0.
    pub effect: Option<String>,
}

impl Entry {
    /// The entry as a line, with its newline.
    pub fn to_line(&self) -> String {
        let (tag, value) = match self {
            Self::Opened(version, name) => ("opened", format!("[{version},{}]", text(name))),
            Self::Found(it) => ("found", finding(it)),
            Self::Waiting(it) => ("waiting", maybe(it, |it| finding(it))),
            Self::Ended(all) => ("ended", list(all, finding)),
            Self::Tier(Determinism::Exact) => ("tier", text("exact")),
            Self::Tier(Determinism::CallOrder) => ("tier", text("call-order")),
            Self::Tier(Determinism::WallClock) => ("tier", text("wall-clock")),
            Self::Noted(note) => ("noted", text(note)),
            Self::Lapsed(note) => ("lapsed", text(note)),
            Self::Worked => ("worked", "null".into()),
            Self::Inconclusive(cause) => ("inconclusive", text(cause)),
            Self::Poisoned => ("poisoned", "null".into()),
            Self::Loaded(all) => ("loaded", list(all, text)),
            Self::WrongTarget(all) => ("wrong-target", list(all, text)),
            Self::Decided(it) => ("decided", decision(it)),
            Self::Selected(pattern) => ("selected", text(pattern)),
            Self::Launched(it) => ("launched", launch(it)),
            Self::Overflowed => ("overflowed", "null".into()),
            Self::Fallible(fault) => ("fallible", text(fault)),
            Self::Injected(fault, nth) => ("injected", format!("[{},{nth}]", text(fault))),
            Self::Took(turn, times) => ("took", format!("[{},{times}]", text(turn))),
        };
        format!("{{\"{tag}\":{value}}}\n")
    }

    /// Reads what [`Entry::to_line`] wrote.
    #[cfg(feature = "json")]
    pub fn from_line(line: &[u8]) -> Result<Self, crate::FormatError> {
        match serde_json::from_slice(line) {
            Ok(Self::Opened(version, _)) if version != VERSION => Err(crate::FormatError::new(
                "the program's Ironwave library is of another release than the check",
            )),
            Ok(entry) => Ok(entry),
            Err(error) => Err(crate::FormatError::new(error.to_string())),
        }
    }
}

/// Defines a function that writes a structure as an object. It must name every field.
macro_rules! object {
    ($name:ident: $type:ident { $($field:ident: $write:expr),* $(,)? }) => {
        fn $name($type { $($field),* }: &$type) -> String {
            let fields = [$(format!("\"{}\":{}", stringify!($field), $write)),*];
            format!("{{{}}}", fields.join(","))
        }
    };
}

object!(finding: Finding {
    kind: text(kind),
    severity: text(severity),
    message: text(message),
    seed: seed,
    targets: list(targets, text),
    sides: list(sides, side),
    bytes: maybe(bytes, range_of),
    notes: list(notes, text),
    help: maybe(help, text),
    count: count,
    schedule: maybe(schedule, text),
    replay: maybe(replay, text),
});

object!(side: Side {
    action: text(action),
    call: maybe(call, text),
    device: maybe(device, usize::to_string),
    queue: maybe(queue, u64::to_string),
    sequence: maybe(sequence, u64::to_string),
    kernel: maybe(kernel, text),
    work_item: maybe(work_item, text),
    instruction: maybe(instruction, text),
    source: maybe(source, source_line),
    caller: maybe(caller, source_line),
    queue_label: maybe(queue_label, text),
});

object!(source_line: SourceLine {
    file: self::text(file),
    line: line,
    column: column,
    text: maybe(text, self::text),
});

object!(range_of: Bytes {
    memory: text(memory),
    size: maybe(size, u64::to_string),
    range: format!("{{\"start\":{},\"end\":{}}}", range.start, range.end),
    label: maybe(label, text),
    allocated_at: maybe(allocated_at, source_line),
});

object!(launch: Launch {
    side: self::side(side),
    wave_size: wave_size,
    grid: text(grid),
    inputs: list(inputs, u64::to_string),
    outputs: list(outputs, output),
});

object!(output: Output {
    memory: memory,
    shape: shape,
    digest: digest,
    samples: list(samples, u64::to_string),
});

object!(decision: Decision {
    point: text(point),
    options: options,
    taken: taken,
    is_minor: is_minor,
    effect: maybe(effect, text),
});

fn text(value: impl Display) -> String {
    let mut out = String::from('"');
    for c in value.to_string().chars() {
        match c {
            '"' | '\\' | '\0'..' ' => drop(write!(out, "\\u{:04x}", c as u32)),
            _ => out.push(c),
        }
    }
    out + "\""
}

fn maybe<'a, T>(value: &'a Option<T>, write: impl Fn(&'a T) -> String) -> String {
    value.as_ref().map_or("null".into(), write)
}

fn list<'a, T>(items: &'a [T], write: impl Fn(&'a T) -> String) -> String {
    format!(
        "[{}]",
        items.iter().map(write).collect::<Vec<_>>().join(",")
    )
}
