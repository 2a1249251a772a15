//! Waits that nothing can end: following the chain to its root, and choosing what must fail.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use ironwave_core::backend::observer::{Call, Cause, CommandId, UserEventId, Verdict};
use ironwave_core::{Error, FaultKind};
use ironwave_report::{Finding, Kind, Severity, Side};

use super::Order;
use super::actor::{name, queue_name};
use super::footprint::UseKind;
use super::history::{Node, Stage};
use super::plan::Plan;
use crate::findings::demangle_kernels;
use crate::{Findings, Origin};
use ironwave_observe::waiting::spin_part;
use ironwave_observe::waiting::{Patience, Ruling};

/// The most commands that a report lists.
const MAX_CHAIN: usize = 8;
const OVERDUE: &str = "is still waiting at the time limit";

/// What the end of a chain of waits is waiting for.
enum Root {
    User(UserEventId),
    Value(CommandId),
    HostFn(CommandId),
    Flush,
    Kernel,
}

fn called(node: &Node) -> String {
    name(
        &node.origin,
        node.plan.as_ref().and_then(|it| it.kernel.as_deref()),
    )
}

fn side(node: &Node, action: &str) -> Side {
    let mut side = node.origin.side(action);
    side.kernel = node
        .plan
        .as_ref()
        .and_then(|it| Some(it.kernel.as_deref()?.into()));
    side
}

/// Completes a finding that holds only if a time limit ends the program.
fn overdue(mut finding: Finding) -> Finding {
    demangle_kernels(&mut finding);
    let note = "it is not proved stuck; if it needs longer, raise --timeout";
    finding.notes.push(note.into());
    finding
}

fn host_side() -> Side {
    let mut side = Side::new("waits");
    side.call = Some(Call::current().unwrap_or("Event::wait").into());
    side
}

impl Order {
    /// The commands from `cause` to the one that holds them all up, and what that waits for.
    fn chain(&self, cause: &Cause) -> Option<(Vec<&Node>, Root)> {
        let mut id = match cause {
            Cause::Command(id) | Cause::Through(id) => *id,
            Cause::User(user) => return Some((Vec::new(), Root::User(user.clone()))),
            _ => return None,
        };
        let is_open = |id: &CommandId| {
            self.history
                .node(*id)
                .is_some_and(|it| it.stage < Stage::Ended)
        };
        let mut chain = Vec::new();
        'queues: loop {
            // One with no reason to wait was skipped after a failure.
            for node in self.history.unfinished(id) {
                let (at, plan) = (node.origin.id(), node.plan.as_ref()?);
                let other = node
                    .after
                    .iter()
                    .find(|it| it.queue != at.queue && is_open(it));
                let root = match (node.unset.first(), other) {
                    (Some(user), _) => Root::User(user.clone()),
                    _ if self.flushes.holds(at) => Root::Flush,
                    (_, Some(other)) => {
                        chain.push(node);
                        id = *other;
                        continue 'queues;
                    }
                    _ if plan.awaited().is_some() => Root::Value(at),
                    _ if node.stage == Stage::Queued => continue,
                    _ if plan.is_host_fn => Root::HostFn(at),
                    _ => Root::Kernel,
                };
                chain.push(node);
                return Some((chain, root));
            }
            return None;
        }
    }

    /// Looks at a wait for `cause` while no command can advance.
    pub fn judge(
        &mut self,
        cause: &Cause,
        patience: Patience,
        findings: &mut Findings,
    ) -> Option<Ruling> {
        if !self.stall.look() {
            return None;
        }
        let is_hopeless = self.stall.is_hopeless(&self.history);
        let has_lasted = |patience| self.stall.has_lasted(patience, &self.history);
        let is_due = is_hopeless || has_lasted(patience.timeout / 20);
        if !is_due && !patience.wants_suspect {
            return None;
        }
        let (chain, root) = self.chain(cause)?;
        let last = chain.last().map(|node| called(node));
        let is_final = match &root {
            Root::HostFn(id) if self.stall.is_waiting_elsewhere(*id) => false,
            Root::Value(_) if patience.memory_may_change => false,
            _ => is_hopeless || (patience.gives_up && has_lasted(patience.timeout)),
        };
        let (action, what, help) = match &root {
            Root::Flush if is_due => {
                let origin = chain.last()?.origin;
                self.report_unflushed(&origin, Some(host_side()), Severity::Warning, findings);
                return None;
            }
            Root::Kernel | Root::Flush => return None,
            _ if !is_final && !patience.wants_suspect => return None,
            Root::User(_) => (
                "waits for a user event",
                "a user event that nobody sets",
                "set the user event before the wait, or from another thread",
            ),
            Root::Value(_) => (
                "waits for a value",
                "a value that nobody writes",
                "enqueue the write before the host waits, on a queue that does not wait for the value",
            ),
            Root::HostFn(_) => (
                "runs a host function",
                match is_final {
                    true => "a host function that cannot return",
                    false => "a host function that does not return",
                },
                "a host function must not wait for work that follows it, or for a thread that waits for it",
            ),
        };
        let mut host = host_side();
        let caller = host.call.clone().unwrap_or_default();
        let verdict = if is_final { "never returns" } else { OVERDUE };
        let message = match &last {
            Some(last) => format!("{caller} {verdict}: {last} is held up by {what}"),
            None => format!("{caller} {verdict}: it waits for {what}"),
        };
        let describe = || {
            let mut finding = Finding::new(Kind::Deadlock, &message);
            host.action = if chain.is_empty() { action } else { "waits" }.into();
            finding.sides.push(host);
            if let Some((last, others)) = chain.split_last() {
                let shown = others.iter().take(MAX_CHAIN - 1);
                finding
                    .sides
                    .extend(shown.map(|node| side(node, "waits for another queue")));
                finding.sides.push(side(last, action));
                self.describe_value(&mut finding, last);
            }
            finding.help = Some(help.into());
            let waited = (is_final && !is_hopeless).then_some(patience.timeout);
            self.describe_stall(&mut finding, waited);
            finding
        };
        if !is_final {
            return Some(Ruling::Suspect(Box::new(overdue(describe()))));
        }
        let site = (&caller, chain.last().map(|node| node.origin.call), action);
        findings.report(Kind::Deadlock, site, 1, describe);
        self.flushes.flush_all();
        self.stall.end();
        let error = Error::Deadlock(message);
        Some(match root {
            Root::User(user) => Ruling::ForCore(Verdict::Fail(user, error)),
            Root::Value(id) => Ruling::Fail(id, error),
            _ => Ruling::ForCore(Verdict::Refuse(error)),
        })
    }

    /// Names the value that `waiter` waits for, and a command that would write it.
    fn describe_value(&self, finding: &mut Finding, waiter: &Node) {
        let Some(awaited) = waiter.plan.as_ref().and_then(|it| it.awaited()) else {
            return;
        };
        let keys = awaited.start..awaited.end();
        self.memories
            .describe(finding, &awaited.area, &keys, waiter.serial);
        let writes = |node: &&Node| {
            let mut touches = node.plan.iter().flat_map(|plan| &plan.touches);
            touches
                .any(|it| it.kind == UseKind::Write && it.start < keys.end && keys.start < it.end())
        };
        if let Some(writer) = self.history.all_unfinished().find(writes) {
            let note = format!(
                "{} would write the value, but is waiting too",
                called(writer)
            );
            finding.notes.push(note);
        }
    }

    /// Adds the unflushed queues, and why the host was given up on.
    fn describe_stall(&self, finding: &mut Finding, waited: Option<Duration>) {
        for (first, is_watched) in self.flushes.list().take(MAX_CHAIN) {
            let (queue, call) = (queue_name(first), first.call);
            finding.notes.push(format!(
                "{queue} was never flushed, so its {call} need not start"
            ));
            if is_watched || self.flushes.list().all(|(_, is_watched)| !is_watched) {
                finding.help = Some(format!("call clFlush on {queue} before the wait"));
            }
        }
        if let Some(waited) = waited {
            finding
                .notes
                .push(format!("no thread of the host acted within {waited:?}"));
        }
    }

    /// Reports that the host depends on an unflushed queue, and lets all queues go on from now.
    fn report_unflushed(
        &mut self,
        first: &Origin,
        host: Option<Side>,
        severity: Severity,
        findings: &mut Findings,
    ) {
        findings.report(Kind::Deadlock, (first.call, "unflushed"), 1, || {
            let (queue, command) = (queue_name(first), name(first, None));
            let message = format!("the host depends on {command}, and nothing has flushed that queue");
            let mut finding = Finding::new(Kind::Deadlock, message);
            finding.severity = severity;
            finding.sides.extend(host);
            finding.sides.push(first.side("need not start"));
            finding.notes.push(
                "a status query, a callback and another queue's wait list flush nothing, though many drivers do".into(),
            );
            finding.help = Some(format!("call clFlush on {queue} first"));
            finding
        });
        self.flushes.stop_holding();
        self.stall.end();
    }

    /// Notes that no command can advance and no kernel spins. Says whether some now can.
    pub fn rest(&mut self, patience: Duration, findings: &mut Findings) -> bool {
        let lasted = self.stall.idle();
        if self.flushes.list().next().is_none() || self.stall.is_attended(patience / 5) {
            return false;
        }
        // The host waits by its own means, or is busy with something else.
        let is_hopeless = self.stall.is_hopeless(&self.history);
        if !is_hopeless && lasted < patience / 5 {
            return false;
        }
        let watched = self.flushes.list().find(|(_, is_watched)| *is_watched);
        match watched.map(|(first, _)| *first) {
            Some(first) if is_hopeless => {
                self.report_unflushed(&first, None, Severity::Error, findings)
            }
            Some(first) => self.report_unflushed(&first, None, Severity::Warning, findings),
            None => self.flushes.flush_all(),
        }
        true
    }

    /// Notes that only a spinning kernel is left. Says whether nobody can come to its help.
    pub fn is_abandoned(&mut self) -> bool {
        self.stall.idle();
        self.stall.is_hopeless(&self.history)
    }

    /// Reports a kernel that has failed because it could never end.
    pub(super) fn report_endless(
        &mut self,
        id: CommandId,
        error: &Error,
        is_polling: bool,
        findings: &mut Findings,
    ) {
        let (
            Error::Kernel {
                kernel,
                kind: FaultKind::Endless,
                detail,
            },
            Some(node),
        ) = (error, self.history.node(id))
        else {
            return;
        };
        // One that reaches the step limit may only be slow, unless it polls.
        if self.at_step_limit == Some(id) && !is_polling {
            return;
        }
        findings.report(Kind::Deadlock, (node.origin.call, kernel), 1, || {
            self.describe_spin(node, ("never ends", "waits for ever"), detail)
        });
        self.flushes.flush_all();
    }

    /// What to report of a running kernel if a time limit ends the program. `spin` is the error
    /// that it would fail with, if it is known to spin.
    pub fn overdue_kernel(&self, id: CommandId, spin: Option<&Error>) -> Option<Finding> {
        let node = self.history.node(id)?;
        let running = self.paused.iter().find(|it| it.id == id)?;
        let detail = match spin {
            Some(Error::Kernel { detail, .. }) => detail,
            _ if running.habits.is_polling.load(Relaxed) => "it keeps polling memory",
            _ => {
                let message = format!("{} was still running", called(node));
                let mut finding = Finding::new(Kind::ProgramFailed, message);
                finding.sides.push(side(node, "runs"));
                return Some(overdue(finding));
            }
        };
        Some(overdue(self.describe_spin(
            node,
            (OVERDUE, "waits"),
            detail,
        )))
    }

    fn describe_spin(&self, node: &Node, (verdict, action): (&str, &str), detail: &str) -> Finding {
        let message = format!("{} {verdict}: {}", called(node), spin_part(detail));
        let mut finding = Finding::new(Kind::Deadlock, message);
        finding.sides.push(side(node, action));
        let capacity = detail
            .split("; ")
            .find(|it| it.contains("the device holds"));
        finding.notes.extend(capacity.map(String::from));
        let does_work = |plan: &Plan| plan.kernel.is_some() || !plan.touches.is_empty();
        let behind = self.history.all_unfinished().filter(|it| {
            it.origin.id() != node.origin.id() && it.plan.as_deref().is_some_and(does_work)
        });
        (finding.sides).extend(behind.take(3).map(|it| side(it, "cannot start")));
        let help = "what a kernel waits for must be able to run beside it, and be read by a \
                    volatile or atomic load";
        finding.help = Some(help.into());
        self.describe_stall(&mut finding, None);
        finding
    }
}

/// Reports a wait that the runtime has refused, because it could never end.
pub(super) fn report_refused(reason: &str, findings: &mut Findings) {
    let host = host_side();
    findings.report(Kind::Deadlock, (host.call.clone(), "refused"), 1, || {
        let caller = host.call.as_deref().unwrap_or_default();
        let mut finding = Finding::new(
            Kind::Deadlock,
            format!("{caller} could never return: {reason}"),
        );
        finding.sides.push(host);
        finding.help = Some("wait in another thread, or order the work with an event".into());
        finding
    });
}
