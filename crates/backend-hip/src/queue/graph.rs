//! Native graphs, made by capturing the same calls that a queue would make.

use std::any::Any;
use std::sync::Arc;

use ironwave_core::backend::{GraphNode, Op, Place, Storage};
use ironwave_core::{Error, MemoryKind, Result};

use super::Lane;
use super::launch::{has_partial_groups, is_plain_kernel};
use crate::context::Shared;
use crate::handles::{Event, Graph, GraphExec, Stream};
use crate::program::HipKernel;
use crate::sys::call;
use crate::sys::table::hipStreamCaptureModeRelaxed;

/// Whether every runtime records all the calls of `op`. One that it does not know runs at once.
fn can_capture(op: &Op) -> bool {
    let kind = |place: &Place| match &place.storage {
        Storage::Allocation(allocation) => Some(allocation.kind()),
        Storage::Host(_) => None,
    };
    match op {
        Op::Marker => true,
        Op::Launch(launch) => {
            let prints =
                |it: &HipKernel| it.entries.iter().any(|entry| entry.layout.printf.is_some());
            !launch.cooperative
                && !has_partial_groups(launch)
                && !HipKernel::of(&launch.kernel).is_ok_and(prints)
        }
        Op::Copy(copy) => {
            let kinds = [kind(&copy.src), kind(&copy.dst)];
            kinds.contains(&Some(MemoryKind::Device)) && !kinds.contains(&None)
        }
        Op::Fill(fill) => kind(&fill.dst) == Some(MemoryKind::Device),
        Op::WriteValue(write) => write.dst.len == 4,
        _ => false,
    }
}

pub(crate) fn compile_graph(
    context: &Arc<Shared>,
    device: usize,
    nodes: &[GraphNode<'_>],
) -> Result<GraphExec> {
    let gpu = &context.devices[device].gpu;
    if gpu.api.cuda.is_none() && gpu.api.version.0 < 6 {
        return Err(Error::Unsupported("capture before ROCm 6".into()));
    }
    // AMD's runtime recurses for ever on branches that wait for each other, and ROCm 7.2 starts
    // branches without waiting for all that they follow.
    if gpu.api.cuda.is_none() && nodes.iter().any(|node| node.lane != 0) {
        return Err(Error::Unsupported("capture of branches on ROCm".into()));
    }
    if let Some(node) = nodes.iter().find(|node| !can_capture(node.op)) {
        return Err(Error::Unsupported(format!("capture of `{}`", node.op)));
    }
    let lane = |_| -> Result<Lane> {
        Ok(Lane {
            stream: Stream::new(gpu)?,
            context: context.clone(),
            device,
        })
    };
    let last_lane = nodes.iter().map(|node| node.lane).max().unwrap_or(0);
    let lanes: Vec<Lane> = (0..=last_lane).map(lane).collect::<Result<_>>()?;
    let (_scope, origin) = (gpu.enter()?, lanes[0].stream.raw());
    let mut events = Vec::new();
    // SAFETY: the streams are idle and ours alone, and each call stores a new object on success.
    unsafe {
        // Other threads go on allocating and freeing meanwhile.
        call!(
            gpu.api,
            hipStreamBeginCapture?(origin, hipStreamCaptureModeRelaxed)
        )?;
        let recorded = record(&lanes, nodes, &mut events);
        let graph = Graph::make(gpu, |api, out| {
            call!(api, hipStreamEndCapture?(origin, out))
        });
        let graph = recorded.and(graph.map_err(Error::from))?;
        Ok(GraphExec::make(gpu, |api, out| {
            call!(api, hipGraphInstantiateWithFlags?(out, graph.raw(), 0))
        })?)
    }
}

/// Runs `nodes` on `lanes`, the first of which is being captured. `events` must outlive that.
fn record(lanes: &[Lane], nodes: &[GraphNode<'_>], events: &mut Vec<Event>) -> Result<()> {
    let mark = |events: &mut Vec<Event>, lane: &Lane| -> Result<usize> {
        let event = Event::new(&lane.stream.gpu, false)?;
        lane.stream.record(&event)?;
        events.push(event);
        Ok(events.len() - 1)
    };
    let (origin, sides) = (&lanes[0], &lanes[1..]);
    for side in sides {
        let fork = mark(events, origin)?;
        side.stream.wait_for(&events[fork])?;
    }
    let mut is_awaited = vec![false; nodes.len()];
    for node in nodes {
        for &earlier in &node.after {
            is_awaited[earlier] |= nodes[earlier].lane != node.lane;
        }
    }
    let mut ends: Vec<Option<usize>> = Vec::with_capacity(nodes.len());
    let mut follows_kernel = vec![false; lanes.len()];
    for (node, is_awaited) in nodes.iter().zip(is_awaited) {
        let lane = &lanes[node.lane];
        let others = (node.after.iter()).filter(|&&it| nodes[it].lane != node.lane);
        for end in others.filter_map(|&earlier| ends[earlier]) {
            lane.stream.wait_for(&events[end])?;
            follows_kernel[node.lane] = false;
        }
        // SAFETY: core has validated it, and keeps what it names for as long as the graph.
        unsafe { lane.run(node.op, follows_kernel[node.lane]) }?;
        follows_kernel[node.lane] = is_plain_kernel(node.op);
        ends.push(is_awaited.then(|| mark(events, lane)).transpose()?);
    }
    for side in sides {
        let end = mark(events, side)?;
        origin.stream.wait_for(&events[end])?;
    }
    Ok(())
}

impl Lane {
    /// # Safety
    /// As for [`Lane::run`].
    pub(super) unsafe fn launch_graph(&self, graph: &(dyn Any + Send + Sync)) -> Result<()> {
        let foreign = || Error::invalid("graph", "it belongs to another backend");
        let (graph, stream): (&GraphExec, _) =
            (graph.downcast_ref().ok_or_else(foreign)?, &self.stream);
        // SAFETY: the caller's promise.
        Ok(unsafe { call!(stream.gpu.api, hipGraphLaunch?(graph.raw(), stream.raw())) }?)
    }
}
