//! What the machine and an observer say to each other about waits that may never end.

use std::time::Duration;

use ironwave_core::Error;
use ironwave_core::backend::observer::{CommandId, Verdict};
use ironwave_report::Finding;

/// Where the error of a spinning kernel turns from what it does to why nothing helps it.
pub const NO_OTHER: &str = "no other command can run";

/// The part of an endless kernel's error that says what the kernel does.
pub fn spin_part(detail: &str) -> &str {
    let before = detail.split_once(NO_OTHER).map(|(before, _)| before);
    before.map_or(detail, |before| before.trim_end_matches("; "))
}

/// How a wait that cannot end is ended.
pub enum Ruling {
    /// Core ends it.
    ForCore(Verdict),
    /// This wait for a value fails.
    Fail(CommandId, Error),
    /// It goes on, and this is the finding if a time limit ends the program meanwhile.
    Suspect(Box<Finding>),
}

/// How long a wait may last, and what can still end it.
#[derive(Clone, Copy)]
pub struct Patience {
    /// The time limit of a Rust program.
    pub timeout: Duration,
    /// Whether a wait fails after `timeout`, though a thread may yet act.
    pub gives_up: bool,
    /// Whether a wait that goes on is to be described.
    pub wants_suspect: bool,
    /// Whether memory may be written from outside the process's threads.
    pub memory_may_change: bool,
}
