//! Work that a graph needs, but that ran during its capture, on a stream outside it.
//!
//! Other work beside a capture is correct, and so is filling a table once. So this looks for the
//! ways in which a launch of the graph differs from one that has the command in it.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use ironwave_report::{Finding, Kind, Severity, Side};

use super::Order;
use super::actor::{Use, queue_name};
use super::bits::{Piece, part_of};
use super::footprint::UseKind;
use super::graphs::Role;
use super::memories::{Area, Name};
use crate::Findings;
use crate::host::Ranges;

/// How many commands that ran beside a capture are followed.
const MAX_ESCAPED: usize = 64;

struct Escaped {
    capture: u64,
    is_default_queue: bool,
    /// The use of each area that it has made.
    uses: Vec<(Arc<Use>, Range<u64>)>,
    inputs: Ranges,
    /// The bytes that still hold what it wrote.
    outputs: Ranges,
    /// A later command has changed its inputs.
    is_stale: bool,
    /// Those of its outputs that the graph has read.
    consumed: Ranges,
}

#[derive(Default)]
pub(super) struct Escapes(VecDeque<Escaped>);

/// How the graph and the command depend on each other.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Tie {
    ReadsOutput,
    ReadsStaleOutput,
    UpdatesOutput,
    WritesInput,
}

fn first_shared(set: &Ranges, pieces: &[Piece]) -> Option<Range<u64>> {
    (pieces.iter()).find_map(|piece| set.within(&piece.0).find_map(|it| part_of(piece, &it)))
}

fn spans(pieces: &[Piece]) -> impl Iterator<Item = Range<u64>> {
    pieces.iter().filter_map(|piece| part_of(piece, &piece.0))
}

impl Escaped {
    fn serial(&self) -> u64 {
        self.uses[0].0.actor.serial
    }

    /// Follows a later use of memory.
    fn meet(&mut self, by: &Use, pieces: &[Piece]) -> Option<(Tie, Range<u64>)> {
        let (reads, writes) = (by.kind != UseKind::Write, by.kind >= UseKind::Atomic);
        let mut tie = None;
        if by.actor.role == Some(Role::Captured(self.capture)) {
            if let Some(keys) = first_shared(&self.outputs, pieces).filter(|_| reads) {
                for span in spans(pieces) {
                    self.outputs
                        .within(&span)
                        .for_each(|it| self.consumed.add(it));
                }
                tie = match self.is_stale {
                    true => Some((Tie::ReadsStaleOutput, keys)),
                    false => self.is_default_queue.then_some((Tie::ReadsOutput, keys)),
                };
            }
            if writes {
                let input = first_shared(&self.inputs, pieces).map(|it| (Tie::WritesInput, it));
                let output =
                    first_shared(&self.consumed, pieces).map(|it| (Tie::UpdatesOutput, it));
                tie = output.or(input).or(tie);
            }
        } else if writes {
            // Other work beside the same capture may reuse a temporary.
            let is_beside = matches!(by.actor.role, Some(Role::Beside { capture, .. }) if capture == self.capture);
            self.is_stale |= !is_beside && first_shared(&self.inputs, pieces).is_some();
        }
        if writes {
            for span in spans(pieces) {
                self.outputs.remove(&span);
                self.consumed.remove(&span);
            }
        }
        tie
    }

    fn side(&self, key: u64, writes: bool) -> Side {
        let is_it = |(by, keys): &&(Arc<Use>, Range<u64>)| {
            keys.contains(&key) && (by.kind >= UseKind::Atomic) == writes
        };
        self.uses
            .iter()
            .find(is_it)
            .unwrap_or(&self.uses[0])
            .0
            .side(key)
    }
}

impl Order {
    pub(super) fn check_escapes(
        &mut self,
        by: &Arc<Use>,
        area: &Area,
        pieces: &[Piece],
        findings: &mut Findings,
    ) {
        let (actor, all) = (&by.actor, &mut self.escapes.0);
        if !matches!(area.name, Name::Allocation(_) | Name::Variables) {
            return;
        }
        for escaped in all.iter_mut().filter(|it| it.serial() < actor.serial) {
            if let Some((tie, keys)) = escaped.meet(by, pieces) {
                let is_error = tie == Tie::ReadsStaleOutput
                    || escaped.is_default_queue && tie != Tie::ReadsOutput;
                let site = (escaped.uses[0].0.actor.origin.site, is_error);
                findings.report(Kind::EscapedCapture, site, 1, || {
                    let mut finding = describe(escaped, by, area, (tie, keys.start));
                    (self.memories).describe(&mut finding, area, &keys, actor.serial);
                    if !is_error {
                        finding.severity = Severity::Warning;
                    }
                    finding
                });
            }
        }
        // A call that names no stream and waits cannot have been meant for the capture.
        if let Some(Role::Beside {
            capture,
            is_default_queue,
        }) = actor.role
            && (actor.kernel().is_some()
                || actor.origin.call.contains("Async")
                || actor.origin.call.contains("Memset"))
        {
            let known = all.iter().position(|it| it.serial() == actor.serial);
            let index = known.unwrap_or_else(|| {
                all.truncate(MAX_ESCAPED - 1);
                all.push_front(Escaped {
                    capture,
                    is_default_queue,
                    uses: Vec::new(),
                    inputs: Ranges::default(),
                    outputs: Ranges::default(),
                    is_stale: false,
                    consumed: Ranges::default(),
                });
                0
            });
            let escaped = &mut all[index];
            escaped.uses.push((by.clone(), area.all_keys()));
            match by.kind >= UseKind::Atomic {
                true => spans(pieces).for_each(|it| escaped.outputs.add(it)),
                false => spans(pieces).for_each(|it| escaped.inputs.add(it)),
            }
        }
    }
}

fn describe(escaped: &Escaped, by: &Use, area: &Area, (tie, key): (Tie, u64)) -> Finding {
    let (outside, title) = (&escaped.uses[0].0.actor, area.title());
    let (rest, note) = match tie {
        Tie::ReadsOutput => (
            format!("reads what it wrote to {title}"),
            "this is correct only if it is meant to run once",
        ),
        Tie::ReadsStaleOutput => (
            format!("reads what it wrote to {title}"),
            "its input has changed since, and it has not run again",
        ),
        Tie::UpdatesOutput => (
            format!("updates what it wrote to {title}"),
            "the next launch of the graph starts from the result of this one",
        ),
        Tie::WritesInput => (
            format!("writes what it read from {title}"),
            "it ran once, before the graph, and sees the result of no launch",
        ),
    };
    let message = format!(
        "{} ran during a capture and is not in the graph, which {rest}",
        outside.name()
    );
    let mut finding = Finding::new(Kind::EscapedCapture, message);
    finding.sides = vec![escaped.side(key, tie != Tie::WritesInput), by.side(key)];
    finding.notes.push(note.into());
    finding.help = Some(match escaped.is_default_queue {
        true => "pass the capturing stream to that call, which now uses the default stream; or \
                 make it before the capture begins"
            .into(),
        false => format!(
            "enqueue it on the capturing stream, or have {} join the capture by waiting for an event of it",
            queue_name(&outside.origin)
        ),
    });
    finding
}
