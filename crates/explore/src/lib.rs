//! Runs a program under many schedules, and merges what they find into one report.
//!
//! `ironwave check` and the Rust harness share it, and it is not a stable API. It knows neither
//! processes nor the simulator: a [`Subject`] runs one schedule and says what happened.

#![forbid(unsafe_code)]
#![warn(clippy::missing_errors_doc)]

mod baseline;
mod eager;
mod join;
mod likeness;
mod merge;
mod outcome;
mod search;
mod shrink;
mod waves;
mod zeros;

use ironwave_report::{Kind, Report, Schedule, Shard, Suppressions};

pub use self::baseline::Baseline;
pub use self::join::{add_target, join};
use self::merge::Tally;
pub use self::outcome::{Ending, Failure, Journal, Outcome};
use self::search::Frontier;
pub use self::waves::Results;

/// Something that can run under a schedule.
pub trait Subject: Sync {
    /// Runs it once.
    ///
    /// # Errors
    /// Why it could not run. That ends the exploration, and becomes the report's `error`.
    fn run(&self, schedule: &Schedule, request: Request) -> Result<Outcome, String>;

    /// The command that repeats a run.
    fn replay_command(&self, schedule: &Schedule) -> String;

    /// Hears how many schedules have run, and how many there will be if that is known.
    fn progress(&self, _done: u64, _total: Option<u64>) {}
}

/// What a run is for.
#[derive(Clone, Copy, Debug)]
pub struct Request {
    /// No other run came before it, and none runs beside it.
    pub is_first: bool,
    /// Its journals must hold every decision and every call that could fail.
    pub is_detailed: bool,
    /// New pinned and managed memory must be left zero.
    pub leaves_zeros: bool,
}

/// Which schedules follow the first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Search {
    /// The next seeds.
    #[default]
    Seeds,
    /// Every order of whole commands, those with the fewest reorderings first.
    Exhaustive,
    /// The first again, with each of its fallible calls failing in turn.
    EachFault,
}

/// How to explore.
#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// The first schedule.
    pub start: Schedule,
    /// Which follow.
    pub search: Search,
    /// The most that run. Each search has its default.
    pub limit: Option<u64>,
    /// How many run at once. The report does not depend on it.
    pub jobs: usize,
    /// Whether each error's schedule is reduced to the fewest reorderings.
    pub shrink: bool,
    /// What is left out of the report.
    pub suppressions: Suppressions,
    /// Whether it is an error that no schedule gives a device a command.
    pub needs_work: bool,
    /// What is left out too, because an earlier check found it.
    pub baseline: Option<Baseline>,
}

impl Plan {
    /// The seeds of this plan that fall to `shard`, if any do. It is for the target at `position`
    /// among `targets`.
    pub fn share(&self, shard: Shard, (position, targets): (usize, usize)) -> Option<Self> {
        let each = self
            .limit
            .unwrap_or(search::SEEDS)
            .min(u64::MAX / targets as u64);
        let (own, first) = (shard.of(each * targets as u64), each * position as u64);
        let [start, end] = [own.start, own.end].map(|it| it.saturating_sub(first).min(each));
        let mut plan = self.clone();
        (plan.start.seed, plan.limit) = (plan.start.seed.wrapping_add(start), Some(end - start));
        (start < end).then_some(plan)
    }
}

/// What an exploration gives.
#[derive(Debug)]
pub struct Explored {
    /// The findings.
    pub report: Report,
    /// The earliest schedule after the first that failed or met a new error, and what it printed.
    pub exhibit: Option<(Schedule, Vec<u8>)>,
}

/// Runs `subject` as `plan` says.
pub fn explore(subject: &dyn Subject, plan: &Plan) -> Explored {
    let (mut frontier, mut tally) = (Frontier::new(plan), Tally::new(plan));
    'search: loop {
        let is_first = tally.runs() == 0;
        let batch = frontier.take(plan.jobs.max(1));
        if batch.is_empty() {
            frontier.conclude(&mut tally.report);
            eager::follow_up(subject, plan, &mut tally);
            break;
        }
        let request = Request {
            is_first,
            is_detailed: frontier.needs_detail(is_first),
            leaves_zeros: false,
        };
        for (schedule, outcome) in batch.iter().zip(run_all(subject, &batch, request)) {
            let goes_on = match outcome {
                Ok(outcome) => {
                    frontier.learn(schedule, &outcome);
                    tally.add(schedule, outcome)
                }
                Err(reason) => {
                    tally.report.error = Some(reason);
                    false
                }
            };
            if !goes_on {
                break 'search;
            }
        }
        subject.progress(tally.runs(), frontier.total());
    }
    tally.judge_failures(subject);
    if plan.shrink && tally.report.error.is_none() {
        for (identity, finding) in tally.errors_mut() {
            shrink::shrink(subject, identity, finding);
        }
    }
    let mut explored = tally.finish(plan.needs_work);
    for finding in &mut explored.report.findings {
        // What libraries hold until exit is one line.
        let is_brief = finding.kind == Kind::Leak && finding.sides.is_empty();
        let schedule = finding.schedule.as_ref().filter(|_| !is_brief);
        finding.replay = schedule.map(|schedule| subject.replay_command(schedule));
    }
    explored
}

fn run_all(
    subject: &dyn Subject,
    batch: &[Schedule],
    request: Request,
) -> Vec<Result<Outcome, String>> {
    if let [only] = batch {
        return vec![subject.run(only, request)];
    }
    std::thread::scope(|scope| {
        let start = |schedule| {
            std::thread::Builder::new().spawn_scoped(scope, move || subject.run(schedule, request))
        };
        let threads: Vec<_> = batch.iter().map(start).collect();
        let outcomes = threads.into_iter().map(|thread| {
            let thread = thread.map_err(|error| format!("cannot start a job: {error}"))?;
            thread.join().map_err(|_| "a job panicked")?
        });
        outcomes.collect()
    })
}
