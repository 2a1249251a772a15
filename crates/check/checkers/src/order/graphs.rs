//! The nodes of graphs: where each was made, and whether the host's memory that it copies is still there.

use std::sync::Arc;

use ironwave_callers::{CallSite, Ending, Lent};
use ironwave_core::backend::observer::{Call, GraphRole};
use ironwave_report::{Finding, Kind, Side};
use ironwave_trap::Watcher;
use rustc_hash::FxHashMap;

use super::history::Node;
use crate::{Findings, side};

/// What a command has to do with a capture, which is known by its number.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// It was enqueued during the capture, and by its thread, but not captured.
    Beside {
        capture: u64,
        is_default_queue: bool,
    },
    /// It was captured.
    Captured(u64),
}

struct GraphNode {
    call: &'static str,
    site: CallSite,
    capture: Option<u64>,
    /// Its source and its destination, where they are pageable.
    pageable: [Option<Lent>; 2],
}

#[derive(Default)]
pub(super) struct Graphs {
    nodes: FxHashMap<u64, GraphNode>,
    watcher: Option<Arc<Watcher>>,
}

impl Graphs {
    pub fn new(watcher: Arc<Watcher>) -> Self {
        let (nodes, watcher) = (FxHashMap::default(), Some(watcher));
        Self { nodes, watcher }
    }

    fn word_at(&self, address: usize) -> Option<usize> {
        let bytes = address as u64..(address + size_of::<usize>()) as u64;
        let bytes = self.watcher.as_ref()?.peek(&bytes)?;
        Some(usize::from_ne_bytes(bytes.try_into().ok()?))
    }

    pub fn add(&mut self, node: u64, capture: Option<u64>, pageable: [Option<u64>; 2]) {
        let watch = |address: Option<u64>| Lent::new(address? as usize, |at| self.word_at(at));
        let new = GraphNode {
            call: Call::current().unwrap_or("the program"),
            site: side::here(),
            capture,
            pageable: pageable.map(watch),
        };
        self.nodes.insert(node, new);
    }

    pub fn remove(&mut self, node: u64) {
        self.nodes.remove(&node);
    }

    /// Gives a new command its role. A node's command is shown at the line that made the node.
    pub fn enqueue(&self, command: &mut Node, findings: &mut Findings) {
        match Call::role() {
            Some(GraphRole::Beside {
                capture,
                is_default_queue,
            }) => {
                command.role = Some(Role::Beside {
                    capture,
                    is_default_queue,
                });
            }
            Some(GraphRole::Node(node)) if let Some(node) = self.nodes.get(&node) => {
                for (lent, verb) in node.pageable.iter().zip(["reads", "writes"]) {
                    if let Some(ending) = lent
                        .as_ref()
                        .and_then(|it| it.ending(|at| self.word_at(at)))
                    {
                        let site = (node.site, verb);
                        let describe = || node.describe(&ending, command.origin.side(verb));
                        findings.report(Kind::UseAfterFree, site, 1, describe);
                        command.is_dangling = true;
                    }
                }
                (command.origin.site, command.role) = (node.site, node.capture.map(Role::Captured));
            }
            _ => {}
        }
    }
}

impl GraphNode {
    fn describe(&self, ending: &Ending, launch: Side) -> Finding {
        let (gone, mut end) = match ending {
            Ending::Freed(_) => ("that the program has freed", Side::new("frees it")),
            Ending::Returned => (
                "on the stack of a function that has returned",
                Side::new("returns from the function that owns it"),
            ),
        };
        if let Ending::Freed(site) = ending {
            end.caller = side::line(*site);
        }
        let (call, verb) = (self.call, &launch.action);
        let message = format!("a graph's copy, from {call}, {verb} host memory {gone}");
        let mut finding = Finding::new(Kind::UseAfterFree, message);
        let mut node = Side::new("gives the graph the address");
        (node.call, node.caller) = (Some(call.into()), side::line(self.site));
        finding.sides = vec![node, end, launch];
        let note =
            "a graph keeps the address of a host buffer, not its bytes, and uses it at each launch";
        let help =
            "keep the buffer alive for as long as the graph is launched, or copy outside the graph";
        (finding.notes, finding.help) = (vec![note.into()], Some(help.into()));
        finding
    }
}
