//! Handing a whole graph to a driver that can run it as one command.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::Queue;
use crate::backend::{GraphNode, NativeOp, Region};
use crate::engine::ranges;

/// A node's use of some bytes.
struct Use {
    node: usize,
    range: Range<usize>,
    writes: bool,
}

/// The command that runs all of `nodes` on queues like `queue`, if its backend can make one.
pub(super) fn compile(queue: &Queue, mut nodes: Vec<GraphNode<'_>>) -> Option<NativeOp> {
    let (context, options) = (&queue.context().core, queue.options());
    let mut regions = BTreeMap::new();
    for node in &nodes {
        queue.stream().check_context(node.op).ok()?;
        ranges(node.op, |allocation, range, writes| {
            let region = || Region {
                allocation: allocation.clone(),
                offset: range.start,
                len: range.len(),
            };
            let key = (allocation.id(), range.start, range.end);
            regions.entry(key).or_insert_with(|| (region(), false)).1 |= writes;
        });
    }
    if options.automatic_order && nodes.iter().any(|node| node.lane > 0) {
        order_conflicts(&mut nodes);
    }
    let native = context.native.compile_graph(options.device, &nodes)?;
    let ops = nodes.iter().map(|node| node.op.clone()).collect();
    let regions = regions.into_values().collect();
    Some(NativeOp::new(context, regions, Some((native, ops))))
}

/// Adds the edges that queues with automatic order would add between the branches.
fn order_conflicts(nodes: &mut [GraphNode<'_>]) {
    let mut uses = BTreeMap::<u64, Vec<Use>>::new();
    for (position, node) in nodes.iter_mut().enumerate() {
        ranges(node.op, |allocation, range, writes| {
            let earlier = uses.entry(allocation.id()).or_default();
            earlier.retain(|used| {
                let overlaps = used.range.start < range.end && range.start < used.range.end;
                if overlaps && (writes || used.writes) && used.node != position {
                    node.after.push(used.node);
                }
                !(writes && range.start <= used.range.start && used.range.end <= range.end)
            });
            earlier.push(Use {
                node: position,
                range,
                writes,
            });
        });
        node.after.sort_unstable();
        node.after.dedup();
    }
}
