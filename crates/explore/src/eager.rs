//! One more schedule, for a program whose host was too busy beside its queued kernels to be watched.
//!
//! A kernel that has yet to run may use any memory. Once it has run, only its own bytes are watched.

use ironwave_report::Schedule;

use crate::merge::Tally;
use crate::{Plan, Request, Search, Subject};

/// Seeds take turns among this many strategies, and this one runs each command as it is enqueued.
const STRATEGIES: u64 = 4;
const EAGER: u64 = 2;

/// Runs that schedule, if the others would pass without having seen all and none was like it.
pub(crate) fn follow_up(subject: &dyn Subject, plan: &Plan, tally: &mut Tally<'_>) {
    let to_eager = EAGER.wrapping_sub(plan.start.seed) % STRATEGIES;
    let has_run = plan.search == Search::Seeds && to_eager < tally.runs();
    if has_run || tally.runs() == 0 || !tally.passes_blindly() {
        return;
    }
    let mut schedule = Schedule::default();
    schedule.seed = EAGER;
    let request = Request {
        is_first: false,
        is_detailed: false,
        leaves_zeros: false,
    };
    match subject.run(&schedule, request) {
        Ok(outcome) => _ = tally.add(&schedule, outcome),
        Err(reason) => tally.report.error = Some(reason),
    }
}
