//! Telling whether a program fails only because new pinned and managed memory is not zero.

use ironwave_report::Schedule;

use crate::{Request, Subject};

pub(crate) const CAUSE: &str = "it passes when new pinned and managed memory holds zeros; HIP and \
                                OpenCL do not promise that, so a check fills it with a pattern";
pub(crate) const HELP: &str =
    "initialise that memory before its first use, with memset for example";

/// Runs a failing schedule again with such memory left zero, and says whether it passes.
pub(crate) fn passes(subject: &dyn Subject, schedule: &Schedule) -> bool {
    let request = Request {
        is_first: false,
        is_detailed: false,
        leaves_zeros: true,
    };
    let outcome = subject.run(schedule, request);
    outcome.is_ok_and(|it| it.failure.is_none() && it.interruption.is_none())
}
