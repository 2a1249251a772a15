//! What any finding gains from the host's side of the program, whichever check has made it: labels,
//! the lines of calls and allocations, and the refused call that should have prevented it.

use std::collections::VecDeque;
use std::ops::Range;

use ironwave_callers::CallSite;
use ironwave_core::backend::observer::{Call, Enqueued, Labelled};
use ironwave_report::{Finding, Kind, Side};
use rustc_hash::FxHashMap;

use crate::side;

/// How many released allocations, and how many refused calls, are remembered.
const MAX_RELEASED: usize = 8192;
const MAX_REFUSALS: usize = 16;
/// A longer label is cut short.
const MAX_LABEL: usize = 200;
/// Parts of the names of the calls that make work wait.
const ORDERING_CALLS: [&str; 7] = [
    "EventRecord",
    "WaitEvent",
    "Synchronize",
    "WaitForEvents",
    "clFinish",
    "clEnqueueBarrier",
    "clEnqueueMarker",
];

struct Memory {
    site: CallSite,
    label: Option<String>,
}

/// A call that should have made work wait, and has failed.
struct Refusal {
    call: &'static str,
    site: CallSite,
    reason: String,
    /// The commands of each queue that the host had yet to wait for.
    pending: Vec<(u64, Range<u64>)>,
}

#[derive(Default)]
pub(crate) struct Context {
    memories: FxHashMap<u64, Memory>,
    released: VecDeque<u64>,
    queues: FxHashMap<u64, String>,
    batches: FxHashMap<u64, String>,
    refusals: VecDeque<Refusal>,
}

/// A label as it is kept. An empty one is none.
pub(crate) fn tidy(label: &str) -> Option<String> {
    (!label.is_empty()).then(|| label.chars().take(MAX_LABEL).collect())
}

impl Context {
    /// Notes that an allocation has a new owner.
    pub fn allocated(&mut self, memory: u64, site: CallSite) {
        self.memories.insert(memory, Memory { site, label: None });
    }

    pub fn released(&mut self, memory: u64) {
        self.released.push_back(memory);
        if self.released.len() > MAX_RELEASED
            && let Some(oldest) = self.released.pop_front()
        {
            self.memories.remove(&oldest);
        }
    }

    pub fn label(&mut self, subject: Labelled, label: &str) {
        let (labels, number) = match subject {
            Labelled::Memory(memory, _) => {
                (self.memories.entry(memory)).and_modify(|it| it.label = tidy(label));
                return;
            }
            Labelled::Queue(queue) => (&mut self.queues, queue),
            Labelled::Batch(batch) => (&mut self.batches, batch),
        };
        labels.remove(&number);
        labels.extend(tidy(label).map(|label| (number, label)));
    }

    /// A batch's queues are made as its commands need them.
    pub fn enqueued(&mut self, command: &Enqueued<'_>) {
        if let Some(label) = command.batch.and_then(|batch| self.batches.get(&batch)) {
            (self.queues.entry(command.id.queue).or_default()).clone_from(label);
        }
    }

    /// Notes that the current call has failed, while `pending` were in flight.
    pub fn refused(&mut self, reason: &str, pending: impl FnOnce() -> Vec<(u64, Range<u64>)>) {
        let orders = |call: &&str| ORDERING_CALLS.iter().any(|part| call.contains(part));
        if let Some(call) = Call::current().filter(orders) {
            self.refusals.truncate(MAX_REFUSALS - 1);
            self.refusals.push_front(Refusal {
                call,
                site: side::here(),
                reason: reason.into(),
                pending: pending(),
            });
        }
    }

    pub fn complete(&self, finding: &mut Finding) {
        for side in &mut finding.sides {
            if finding.kind != Kind::Leak && is_current_call(side) {
                side.caller = side::line(side::here());
            }
            if let Some((queue, label)) = side.queue.and_then(|it| self.queues.get_key_value(&it)) {
                side.queue_label = Some(label.clone());
                let texts = [&mut finding.message].into_iter().chain(&mut finding.help);
                for text in texts {
                    for noun in ["stream", "queue"] {
                        rename(
                            text,
                            &format!("{noun} {queue}"),
                            &format!("{noun} `{label}`"),
                        );
                    }
                }
            }
        }
        if let Some(bytes) = &mut finding.bytes
            && let Some(number) = bytes.memory.strip_prefix("mem")
            && let Some(memory) = number.parse().ok().and_then(|it| self.memories.get(&it))
        {
            // A pool's block may have a later owner by now.
            let line = side::line(memory.site);
            if bytes.allocated_at.is_none() || bytes.allocated_at == line {
                (bytes.allocated_at, bytes.label) = (line, memory.label.clone());
            }
            if let Some(label) = &bytes.label {
                rename(&mut finding.message, &bytes.memory, &format!("`{label}`"));
            }
        }
        if let Some(refusal) = self.refusal_for(finding) {
            let (call, reason) = (refusal.call, &refusal.reason);
            let mut side = Side::new("is refused");
            (side.call, side.caller) = (Some(call.into()), side::line(refusal.site));
            (finding.notes).push(format!("{side:#} after the first command: {reason}"));
            let help =
                format!("correct that {call}, and check its result: a refused call orders nothing");
            finding.help = Some(help);
        }
    }

    /// The earliest refused call that came while the first side of a race was in flight.
    fn refusal_for(&self, finding: &Finding) -> Option<&Refusal> {
        let kinds = [Kind::StreamRace, Kind::HostRace, Kind::UseAfterFree];
        let first = (finding.sides.first()).filter(|_| kinds.contains(&finding.kind))?;
        let (queue, sequence) = first.queue.zip(first.sequence)?;
        let holds = |it: &(u64, Range<u64>)| it.0 == queue && it.1.contains(&sequence);
        (self.refusals.iter()).rfind(|it| it.pending.iter().any(holds))
    }
}

/// Whether a side is the call that this thread is in. Core's own methods are not named while they run.
fn is_current_call(side: &Side) -> bool {
    let is_it = |call: &str| Call::current().map_or(call.contains("::"), |it| it == call);
    side.queue.is_none() && side.caller.is_none() && side.call.as_deref().is_some_and(is_it)
}

/// Replaces the words `old`, except as a part of a longer word or of a quoted name.
fn rename(text: &mut String, old: &str, new: &str) {
    let places = Vec::from_iter(text.rmatch_indices(old).map(|(at, _)| at..at + old.len()));
    for place in places {
        let is_quoted = text[..place.start].matches('`').count() % 2 == 1;
        if !is_quoted && !text[place.end..].starts_with(char::is_alphanumeric) {
            text.replace_range(place, new);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::rename;

    #[test]
    fn only_whole_words_are_renamed() {
        let mut text = String::from("kernel `copy_mem1` reads mem1, mem12 and mem1");
        rename(&mut text, "mem1", "`in`");
        assert_eq!(text, "kernel `copy_mem1` reads `in`, mem12 and `in`");
    }
}
