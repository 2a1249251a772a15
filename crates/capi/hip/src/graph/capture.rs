//! Stream capture.

use ironwave_api_hip::{CaptureInfo, Graph, GraphNode, Result};

use crate::entry::entry_points;
use crate::param::{CStream, Opt, Out, require};
use crate::process::{hip, lock, process};

/// Writes the `hipStreamCaptureStatus` and the id.
fn status(stream: CStream, status: Out<u32>, id: Opt<u64>) -> Result<Option<CaptureInfo>> {
    let info = hip()?.stream_get_capture_info(stream.get())?;
    status.set(
        info.as_ref()
            .map_or(0, |info| 1 + u32::from(info.is_invalidated)),
    )?;
    info.iter().try_for_each(|info| id.set(info.id))?;
    Ok(info)
}

entry_points! {
    "Stream capture";

    fn hipStreamBeginCapture | hipStreamBeginCapture_spt(stream: CStream, mode: u32) {
        hip()?.stream_begin_capture(stream.get(), mode.try_into()?)
    }

    fn hipStreamBeginCaptureToGraph(
        stream: CStream, graph: Graph, after: Opt<GraphNode>, _edges: usize, count: usize,
        mode: u32,
    ) {
        let after = after.list(count)?;
        hip()?.stream_begin_capture_to_graph(stream.get(), graph, &after, mode.try_into()?)
    }

    fn hipStreamEndCapture | hipStreamEndCapture_spt(stream: CStream, graph: Out<Graph>) {
        let ended = hip()?.stream_end_capture(stream.get());
        graph.set(ended.clone().unwrap_or(Graph::NULL))?;
        ended.map(drop)
    }

    fn hipStreamIsCapturing | hipStreamIsCapturing_spt(stream: CStream, state: Out<u32>) {
        status(stream, state, Opt::null()).map(drop)
    }

    fn hipStreamGetCaptureInfo | hipStreamGetCaptureInfo_spt(
        stream: CStream, state: Out<u32>, id: Opt<u64>,
    ) {
        status(stream, state, id).map(drop)
    }

    fn hipStreamGetCaptureInfo_v2 | hipStreamGetCaptureInfo_v2_spt(
        stream: CStream, state: Out<u32>, id: Opt<u64>, graph: Opt<Graph>,
        dependencies: Opt<Opt<GraphNode>>, count: Opt<usize>,
    ) {
        let Some(info) = status(stream, state, id)? else {
            return Ok(());
        };
        graph.set(info.graph).and(count.set(info.dependencies.len()))?;
        let mut lent = lock(&process()?.lent);
        let kept = lent.dependencies.entry(stream.get()).or_default();
        if *kept != info.dependencies {
            *kept = info.dependencies;
        }
        dependencies.set(if kept.is_empty() { Opt::null() } else { Opt::to(kept) })
    }

    fn hipStreamUpdateCaptureDependencies(
        stream: CStream, nodes: Opt<GraphNode>, count: usize, flags: u32,
    ) {
        require(flags < 2, "the flags are unknown")?;
        hip()?.stream_update_capture_dependencies(stream.get(), &nodes.list(count)?, flags == 1)
    }

    fn hipThreadExchangeStreamCaptureMode(mode: Out<u32>) {
        mode.set(hip()?.thread_exchange_stream_capture_mode(mode.get()?.try_into()?) as u32)
    }
}
