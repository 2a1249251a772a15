//! What happened in one run.

use std::collections::{BTreeMap, BTreeSet};

use ironwave_report::journal::{Decision, Entry, Launch};
use ironwave_report::{Determinism, Fault, Finding, Kind, Schedule, SourceLine, Turn};

/// What happened in one run.
#[derive(Debug, Default)]
pub struct Outcome {
    /// How it went wrong, if it did.
    pub failure: Option<Failure>,
    /// Why it was cut short from outside. Its findings still count.
    pub interruption: Option<String>,
    /// Why it cannot be judged, beside what its journals say. Its findings still count.
    pub inconclusive: Vec<String>,
    /// What it printed, unless that was passed through.
    pub output: Vec<u8>,
    /// One for each simulator that it opened, in order.
    pub journals: Vec<Journal>,
    /// What the reader should know about the run.
    pub notes: Vec<String>,
}

/// How a run went wrong.
#[derive(Clone, Debug)]
pub struct Failure {
    /// How badly.
    pub ending: Ending,
    /// A verb phrase such as `exits with status 1`. Runs with the same one share a finding.
    pub what: String,
    /// An error's text, or a panic's.
    pub detail: Option<String>,
    /// Where it panicked.
    pub source: Option<SourceLine>,
}

impl Failure {
    /// A failure with no details.
    pub fn new(ending: Ending, what: impl Into<String>) -> Self {
        Self {
            ending,
            what: what.into(),
            detail: None,
            source: None,
        }
    }
}

/// How badly a run went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// It said that it failed, which is right after an injected fault.
    Error,
    /// It died of a signal, or panicked.
    Crash,
    /// It passed its time limit.
    Hang,
}

/// The sum of one simulator's entries.
#[derive(Debug, Default)]
pub struct Journal {
    pub(crate) program: String,
    pub(crate) findings: Vec<Finding>,
    waiting: Option<Box<Finding>>,
    pub(crate) determinism: Determinism,
    pub(crate) notes: Vec<String>,
    pub(crate) lapse: Option<String>,
    pub(crate) has_worked: bool,
    inconclusive: Vec<String>,
    pub(crate) decisions: Vec<Decision>,
    pub(crate) has_overflowed: bool,
    pub(crate) has_poisoned: bool,
    pub(crate) fallible: BTreeMap<Fault, u64>,
    pub(crate) injected: Vec<(Fault, u64)>,
    turns: Vec<(Turn, u64)>,
    /// The targets that its binaries have code for.
    pub targets: BTreeSet<String>,
    /// Whether one of them was loaded.
    pub has_loaded: bool,
    /// Whether one of them has no code for the device.
    pub has_wrong_target: bool,
    /// The patterns of kernels' names that a launch has fitted.
    pub selected: BTreeSet<String>,
    /// What its first launches have written, if that was asked for.
    pub launches: Vec<Launch>,
}

impl Journal {
    /// Takes in the next entry.
    pub fn add(&mut self, entry: Entry) {
        match entry {
            Entry::Opened(_, program) => self.program = program,
            Entry::Found(finding) => self.findings.push(*finding),
            Entry::Ended(findings) => self.findings = findings,
            Entry::Waiting(finding) => self.waiting = finding,
            Entry::Tier(tier) => self.determinism = self.determinism.max(tier),
            Entry::Noted(note) => self.notes.push(note),
            Entry::Loaded(targets) => {
                self.targets.extend(targets);
                self.has_loaded = true;
            }
            Entry::WrongTarget(targets) => {
                self.targets.extend(targets);
                self.has_wrong_target = true;
            }
            Entry::Selected(pattern) => _ = self.selected.insert(pattern),
            Entry::Launched(launch) => self.launches.push(*launch),
            Entry::Lapsed(note) => self.lapse = Some(note),
            Entry::Worked => self.has_worked = true,
            Entry::Inconclusive(cause) => self.inconclusive.push(cause),
            Entry::Decided(decision) => self.decisions.push(decision),
            Entry::Poisoned => self.has_poisoned = true,
            Entry::Overflowed => self.has_overflowed = true,
            Entry::Fallible(fault) => *self.fallible.entry(fault).or_default() += 1,
            Entry::Injected(fault, nth) => self.injected.push((fault, nth)),
            Entry::Took(turn, times) => match self.turns.last_mut() {
                Some((last, count)) if *last == turn => *count = count.saturating_add(times),
                _ => self.turns.push((turn, times)),
            },
        }
    }

    /// Its turns, with the main thread as 0 and the others numbered from 1, oldest first.
    fn ranked_turns(&self) -> Vec<(Turn, u64)> {
        let thread = |(turn, _): &(Turn, u64)| match turn {
            Turn::Thread(thread) => Some(*thread),
            Turn::Step => None,
        };
        let threads: BTreeSet<u32> = self.turns.iter().filter_map(thread).chain([0]).collect();
        let rank = |thread| Turn::Thread(threads.range(..thread).count() as u32);
        let ranked = |turn: &(Turn, u64)| (thread(turn).map_or(Turn::Step, rank), turn.1);
        self.turns.iter().map(ranked).collect()
    }
}

impl Outcome {
    pub(crate) fn determinism(&self) -> Determinism {
        let worst = self.journals.iter().map(|it| it.determinism).max();
        match worst.unwrap_or_default() {
            // A schedule has one log, and every simulator of the run would follow it.
            Determinism::CallOrder if self.journals.len() > 1 => Determinism::WallClock,
            tier => tier,
        }
    }

    pub(crate) fn decisions(&self) -> impl Iterator<Item = &Decision> {
        self.journals.iter().flat_map(|it| &it.decisions)
    }

    pub(crate) fn injected(&self) -> BTreeSet<(Fault, u64)> {
        let all = self.journals.iter().flat_map(|it| &it.injected);
        all.copied().collect()
    }

    /// Why it cannot be judged.
    pub(crate) fn causes(&self) -> impl Iterator<Item = &String> {
        let told = self.journals.iter().flat_map(|it| &it.inconclusive);
        told.chain(&self.inconclusive)
    }

    /// The failure, unless Ironwave may have caused it, or it is the orderly answer to an injected
    /// fault.
    pub(crate) fn blamed_failure(&self) -> Option<&Failure> {
        let failure = self.failure.as_ref();
        let failure = failure.filter(|_| self.causes().next().is_none());
        failure.filter(|it| it.ending != Ending::Error || self.injected().is_empty())
    }

    /// What the simulator of `journal` was at when the time limit ended the run. That is a
    /// deadlock, unless a kernel was only busy.
    pub(crate) fn overdue<'a>(&self, journal: &'a Journal, kind: Kind) -> Option<&'a Finding> {
        let has_hung = (self.failure.as_ref()).is_some_and(|it| it.ending == Ending::Hang);
        (journal.waiting.as_deref()).filter(|it| has_hung && it.kind == kind)
    }

    /// `failure`, with the kernels that were busy at the time limit.
    pub(crate) fn detailed(&self, failure: &Failure) -> Failure {
        let busy = (self.journals.iter()).filter_map(|it| self.overdue(it, Kind::ProgramFailed));
        let lines = (failure.detail.iter()).chain(busy.map(|it| &it.message));
        let detail = lines.cloned().reduce(|all, line| all + "\n" + &line);
        Failure {
            detail,
            ..failure.clone()
        }
    }

    /// What repeats this run of `schedule`.
    pub fn replay(&self, schedule: &Schedule) -> Schedule {
        let mut schedule = schedule.clone();
        if let [only] = &self.journals[..]
            && only.determinism == Determinism::CallOrder
        {
            schedule.turns = only.ranked_turns();
        }
        schedule
    }
}
