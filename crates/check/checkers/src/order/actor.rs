//! A command's use of memory, as it is remembered after the command has ended.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use ironwave_report::Side;

use super::blocks::Given;
use super::clock::{Clock, Epoch};
use super::footprint::{Launched, StridedRun, UseKind};
use super::graphs::Role;
use super::history::Node;
use crate::Origin;
use crate::side::KernelSide;
use ironwave_observe::unflatten;

/// What is learnt about a kernel while it runs.
#[derive(Default)]
pub(super) struct Habits {
    pub has_atomics: AtomicBool,
    pub has_returning_atomics: AtomicBool,
    /// It has a compare-and-swap, whose loop may begin with a plain load.
    pub swaps: AtomicBool,
    /// Its latest global read was a poll.
    pub is_polling: AtomicBool,
}

/// A command during one epoch.
pub(super) struct Actor {
    pub origin: Origin,
    pub serial: u64,
    pub epoch: Epoch,
    pub clock: Clock,
    pub is_in_order: bool,
    pub is_automatic: bool,
    pub missed_record: bool,
    pub role: Option<Role>,
    pub given: Option<Arc<Given>>,
    /// It is a copy or a fill of more bytes than a flag has.
    pub is_bulk: bool,
    /// Empty unless it is a kernel.
    pub launches: Vec<Launched>,
    pub habits: Option<Arc<Habits>>,
}

impl Actor {
    pub fn new(node: &Node) -> Self {
        Self {
            origin: node.origin,
            serial: node.serial,
            epoch: node.epoch,
            clock: node.clock.clone(),
            is_in_order: node.is_in_order,
            is_automatic: node.is_automatic,
            missed_record: node.missed_record,
            role: node.role,
            given: node.given.clone(),
            is_bulk: false,
            launches: Vec::new(),
            habits: None,
        }
    }

    pub fn kernel(&self) -> Option<&str> {
        self.launches.first().map(|launch| &*launch.name)
    }

    /// What stays the same when a loop repeats it.
    pub fn site(&self) -> (&'static str, Option<&str>) {
        (self.origin.call, self.kernel())
    }

    pub fn name(&self) -> String {
        name(&self.origin, self.kernel())
    }
}

/// What the API that made a command calls its queue.
pub(super) fn queue_name(origin: &Origin) -> String {
    let noun = if is_hip(origin.call) {
        "stream"
    } else {
        "queue"
    };
    format!("{noun} {}", origin.queue)
}

pub(super) fn is_hip(call: &str) -> bool {
    call.trim_start_matches('_').starts_with("hip")
}

/// A command, as the subject of a sentence.
pub(super) fn name(origin: &Origin, kernel: Option<&str>) -> String {
    match kernel {
        Some(kernel) => format!("kernel `{kernel}` on {}", queue_name(origin)),
        None => format!("{} on {}", origin.call, queue_name(origin)),
    }
}

/// One kind of use of one area.
pub(super) struct Use {
    pub actor: Arc<Actor>,
    pub kind: UseKind,
    /// Which of a pooled block's owners it was meant for.
    pub life: u64,
    pub runs: Vec<StridedRun>,
}

impl Use {
    /// The use of the byte `key`, as a party to a finding.
    pub fn side(&self, key: u64) -> Side {
        let (
            Actor {
                origin, launches, ..
            },
            verb,
        ) = (&*self.actor, self.kind.verb());
        let Some((accessor, item)) = self.runs.iter().find_map(|run| run.find(key)) else {
            return origin.side(verb);
        };
        let Launched { name, entry, grid } = &launches[accessor.launch as usize];
        let mut side = match entry {
            Some(entry) => entry.side(origin, verb, accessor.pc),
            None => origin.side(verb),
        };
        side.kernel = Some(name.to_string());
        side.work_item =
            Some(grid.name_item(unflatten(accessor.group as usize, grid.groups()), item));
        side
    }
}
