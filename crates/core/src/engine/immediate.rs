//! A short blocking transfer on an idle GPU, which begins and ends within one call.
//!
//! Its queue never becomes a busy one, so it needs no turn, which would add a tenth to its time.

use super::stream::no_fence;
use super::waiting::finish;
use super::{Pass, Point, Request, Stream};
use crate::Result;
use crate::agent::Interests;
use crate::backend::{Op, Submission};
use crate::sync::lock;

/// The queue stays locked for the whole transfer.
const LONGEST: usize = 1 << 20;

impl Stream {
    /// Carries out `request` and gives its result, unless it must be enqueued like any command.
    pub(crate) fn transfer_now(&self, request: &Request) -> Option<Result<()>> {
        let (engine, op) = (self.engine(), &request.op);
        let is_short = matches!(op, Op::Copy(it) if it.extent.iter().product::<usize>() <= LONGEST);
        let is_unseen = self.is_unwatched() && !engine.agents.want(Interests::WAITS);
        if !(is_short && is_unseen && self.is_discrete() && self.check_context(op).is_ok()) {
            return None;
        }
        let mut state = lock(&self.state);
        // A queue that sleeps has commands, and is not among the busy ones.
        if self.has_failed(&state) || !self.timeline.is_idle() || !lock(&engine.active).is_empty() {
            return None;
        }
        let (timeline, sequence) = (self.timeline.clone(), self.timeline.enqueued() + 1);
        let point = Point { timeline, sequence };
        if !lock(&engine.hazards).enter_if_unused(request, &point, self.options.automatic_order) {
            return None;
        }
        self.timeline.note_submitted(sequence);
        tracing::trace!(queue = self.timeline.id, sequence, %op, "enqueue");
        let submission = Submission {
            op,
            sequence,
            after: &[],
            fence: true,
            may_block: true,
        };
        // SAFETY: lowering and `check_context` validated it, and it has ended when this returns.
        let submitted = unsafe { state.native.submit(&submission) }.map(|fence| {
            // A queue that cannot flush has failed, and its fence says so.
            let _ = state.native.flush();
            if let Err(error) = fence.ok_or_else(no_fence).and_then(|it| finish(&*it)) {
                self.fail(&mut state, sequence, error);
            }
        });
        let mut pass = Pass::default();
        self.timeline.retire(sequence, &mut pass);
        drop(state);
        // Others may have come upon the command meanwhile, and a value wait may be for its bytes.
        if self.timeline.wanted() >= sequence
            || !pass.waiters.is_empty()
            || engine.sleepers.need_turn()
        {
            engine.conclude(pass);
            engine.settle();
        }
        Some(submitted.and_then(|()| point.report().unwrap_or(Ok(()))))
    }
}
