//! Adding each kind of node, and reading and changing its parameters.

use ironwave_api_hip::{DevicePtr, Error, Event, Graph, GraphExec, GraphNode, NodeParams, Result};

use super::params::{
    Alloc, Batch, Host, Kernel, Memset, copy_node, decode_any, decode_driver_memset, variant,
};
use crate::entry::entry_points;
use crate::launch::attribute::inherit;
use crate::memory::copy::{Copy3D, from_symbol, linear, to_symbol};
use crate::memory::driver_copy::{decode_driver_3d, encode_driver_3d};
use crate::param::{In, Opt, Out, invalid};
use crate::process::hip;

fn add(
    node: Out<GraphNode>,
    graph: Graph,
    after: Opt<GraphNode>,
    count: usize,
    params: NodeParams,
) -> Result {
    // SAFETY: HIP's contract is that a node's memory is valid for each launch.
    node.set(unsafe { hip()?.graph_add_node(graph, &after.list(count)?, params) }?)
}

/// New parameters for `node`, with the attributes that it has.
fn for_node(node: GraphNode, mut params: NodeParams) -> NodeParams {
    if let NodeParams::Kernel(launch) = &mut params {
        // The call itself says what is wrong with the node.
        let _ = inherit(launch, node);
    }
    params
}

fn set(node: GraphNode, params: NodeParams) -> Result {
    // SAFETY: HIP's contract is that a node's memory is valid for each launch.
    unsafe { hip()?.graph_node_set_params(node, for_node(node, params)) }
}

fn set_in(exec: GraphExec, node: GraphNode, params: NodeParams) -> Result {
    // SAFETY: HIP's contract is that a node's memory is valid for each launch.
    unsafe { hip()?.graph_exec_node_set_params(exec, node, for_node(node, params)) }
}

fn other_kind() -> Error {
    invalid("the node is of another kind")
}

fn allocation(node: GraphNode) -> Result<Alloc> {
    match hip()?.graph_node_get_params(node)? {
        NodeParams::MemAlloc { device, size, ptr } => Alloc::encode(node, device, size, ptr),
        _ => Err(other_kind()),
    }
}

/// Tells the caller the address that a new allocation node was given.
fn give_address(node: GraphNode, params: Out<Alloc>) -> Result {
    params.get()?.note_added(node)?;
    params.set(allocation(node)?)
}

entry_points! {
    "Graph nodes";

    fn hipGraphAddEmptyNode(
        node: Out<GraphNode>, graph: Graph, after: Opt<GraphNode>, count: usize,
    ) {
        add(node, graph, after, count, NodeParams::Empty)
    }

    fn hipGraphAddKernelNode(
        node: Out<GraphNode>, graph: Graph, after: Opt<GraphNode>, count: usize,
        params: In<Kernel>,
    ) {
        add(node, graph, after, count, params.get()?.decode()?)
    }

    fn hipGraphKernelNodeSetParams(node: GraphNode, params: In<Kernel>) {
        set(node, params.get()?.decode()?)
    }

    fn hipGraphExecKernelNodeSetParams(exec: GraphExec, node: GraphNode, params: In<Kernel>) {
        set_in(exec, node, params.get()?.decode()?)
    }

    fn hipGraphKernelNodeGetParams(node: GraphNode, found: Out<Kernel>) {
        match hip()?.graph_node_get_params(node)? {
            NodeParams::Kernel(launch) => found.set(Kernel::encode(node, &launch)?),
            _ => Err(other_kind()),
        }
    }

    fn hipGraphAddMemcpyNode(
        node: Out<GraphNode>, graph: Graph, after: Opt<GraphNode>, count: usize,
        params: In<Copy3D>,
    ) {
        add(node, graph, after, count, copy_node(params.get()?.decode())?)
    }

    fn hipGraphMemcpyNodeSetParams(node: GraphNode, params: In<Copy3D>) {
        set(node, copy_node(params.get()?.decode())?)
    }

    fn hipGraphExecMemcpyNodeSetParams(exec: GraphExec, node: GraphNode, params: In<Copy3D>) {
        set_in(exec, node, copy_node(params.get()?.decode())?)
    }

    fn hipGraphMemcpyNodeGetParams(node: GraphNode, found: Out<Copy3D>) {
        match hip()?.graph_node_get_params(node)? {
            NodeParams::Memcpy(copy) => found.set(Copy3D::encode(&copy)),
            _ => Err(other_kind()),
        }
    }

    fn hipGraphAddMemsetNode(
        node: Out<GraphNode>, graph: Graph, after: Opt<GraphNode>, count: usize,
        params: In<Memset>,
    ) {
        add(node, graph, after, count, params.get()?.decode()?)
    }

    fn hipGraphMemsetNodeSetParams(node: GraphNode, params: In<Memset>) {
        set(node, params.get()?.decode()?)
    }

    fn hipGraphExecMemsetNodeSetParams(exec: GraphExec, node: GraphNode, params: In<Memset>) {
        set_in(exec, node, params.get()?.decode()?)
    }

    fn hipGraphMemsetNodeGetParams(node: GraphNode, found: Out<Memset>) {
        match hip()?.graph_node_get_params(node)? {
            NodeParams::Memset(fill) => found.set(Memset::encode(&fill)),
            _ => Err(other_kind()),
        }
    }

    fn hipGraphAddHostNode(
        node: Out<GraphNode>, graph: Graph, after: Opt<GraphNode>, count: usize,
        params: In<Host>,
    ) {
        add(node, graph, after, count, params.get()?.decode()?)
    }

    fn hipGraphHostNodeSetParams(node: GraphNode, params: In<Host>) {
        set(node, params.get()?.decode()?)
    }

    fn hipGraphExecHostNodeSetParams(exec: GraphExec, node: GraphNode, params: In<Host>) {
        set_in(exec, node, params.get()?.decode()?)
    }

    fn hipGraphHostNodeGetParams(node: GraphNode, found: Out<Host>) {
        match hip()?.graph_node_get_params(node)? {
            NodeParams::Host(host) => {
                let (function, data) = host.as_c().ok_or_else(other_kind)?;
                found.set(Host { fn_: Some(function), userData: data.into() })
            }
            _ => Err(other_kind()),
        }
    }

    fn hipGraphAddMemcpyNode1D(
        node: Out<GraphNode>, graph: Graph, after: Opt<GraphNode>, count: usize,
        dst: DevicePtr, src: DevicePtr, size: usize, kind: u32,
    ) {
        add(node, graph, after, count, copy_node(linear(dst, src, size, kind))?)
    }

    fn hipGraphMemcpyNodeSetParams1D(
        node: GraphNode,
        dst: DevicePtr, src: DevicePtr, size: usize, kind: u32,
    ) {
        set(node, copy_node(linear(dst, src, size, kind))?)
    }

    fn hipGraphExecMemcpyNodeSetParams1D(
        exec: GraphExec, node: GraphNode,
        dst: DevicePtr, src: DevicePtr, size: usize, kind: u32,
    ) {
        set_in(exec, node, copy_node(linear(dst, src, size, kind))?)
    }

    fn hipGraphAddMemcpyNodeFromSymbol(
        node: Out<GraphNode>, graph: Graph, after: Opt<GraphNode>, count: usize,
        dst: DevicePtr, symbol: DevicePtr, size: usize, offset: usize, kind: u32,
    ) {
        let params = copy_node(from_symbol(dst, symbol, size, offset, kind))?;
        add(node, graph, after, count, params)
    }

    fn hipGraphMemcpyNodeSetParamsFromSymbol(
        node: GraphNode,
        dst: DevicePtr, symbol: DevicePtr, size: usize, offset: usize, kind: u32,
    ) {
        let params = copy_node(from_symbol(dst, symbol, size, offset, kind))?;
        set(node, params)
    }

    fn hipGraphExecMemcpyNodeSetParamsFromSymbol(
        exec: GraphExec, node: GraphNode,
        dst: DevicePtr, symbol: DevicePtr, size: usize, offset: usize, kind: u32,
    ) {
        let params = copy_node(from_symbol(dst, symbol, size, offset, kind))?;
        set_in(exec, node, params)
    }

    fn hipGraphAddMemcpyNodeToSymbol(
        node: Out<GraphNode>, graph: Graph, after: Opt<GraphNode>, count: usize,
        symbol: DevicePtr, src: DevicePtr, size: usize, offset: usize, kind: u32,
    ) {
        let params = copy_node(to_symbol(symbol, src, size, offset, kind))?;
        add(node, graph, after, count, params)
    }

    fn hipGraphMemcpyNodeSetParamsToSymbol(
        node: GraphNode,
        symbol: DevicePtr, src: DevicePtr, size: usize, offset: usize, kind: u32,
    ) {
        let params = copy_node(to_symbol(symbol, src, size, offset, kind))?;
        set(node, params)
    }

    fn hipGraphExecMemcpyNodeSetParamsToSymbol(
        exec: GraphExec, node: GraphNode,
        symbol: DevicePtr, src: DevicePtr, size: usize, offset: usize, kind: u32,
    ) {
        let params = copy_node(to_symbol(symbol, src, size, offset, kind))?;
        set_in(exec, node, params)
    }

    fn hipDrvGraphAddMemcpyNode(
        node: Out<GraphNode>, graph: Graph, after: Opt<GraphNode>, count: usize,
        params: In<u8>,
    ) {
        add(node, graph, after, count, copy_node(decode_driver_3d(params))?)
    }

    fn hipDrvGraphMemcpyNodeSetParams(node: GraphNode, params: In<u8>) {
        set(node, copy_node(decode_driver_3d(params))?)
    }

    fn hipDrvGraphExecMemcpyNodeSetParams(exec: GraphExec, node: GraphNode, params: In<u8>) {
        set_in(exec, node, copy_node(decode_driver_3d(params))?)
    }

    fn hipDrvGraphMemcpyNodeGetParams(node: GraphNode, found: Out<u8>) {
        match hip()?.graph_node_get_params(node)? {
            NodeParams::Memcpy(copy) => encode_driver_3d(found, &copy),
            _ => Err(other_kind()),
        }
    }

    fn hipDrvGraphAddMemsetNode(
        node: Out<GraphNode>, graph: Graph, after: Opt<GraphNode>, count: usize,
        params: In<Memset>,
    ) {
        add(node, graph, after, count, decode_driver_memset(params)?)
    }

    fn hipDrvGraphExecMemsetNodeSetParams(exec: GraphExec, node: GraphNode, params: In<Memset>) {
        set_in(exec, node, decode_driver_memset(params)?)
    }

    fn hipGraphAddBatchMemOpNode(
        node: Out<GraphNode>, graph: Graph, after: Opt<GraphNode>, count: usize,
        params: In<Batch>,
    ) {
        add(node, graph, after, count, params.get()?.decode()?)
    }

    fn hipGraphBatchMemOpNodeSetParams(node: GraphNode, params: In<Batch>) {
        set(node, params.get()?.decode()?)
    }

    fn hipGraphExecBatchMemOpNodeSetParams(exec: GraphExec, node: GraphNode, params: In<Batch>) {
        set_in(exec, node, params.get()?.decode()?)
    }

    fn hipGraphBatchMemOpNodeGetParams(node: GraphNode, found: Out<Batch>) {
        found.set(match hip()?.graph_node_get_params(node)? {
            NodeParams::BatchMemOp(ops) => Batch::encode(node, &ops)?,
            one => Batch::encode(node, &[one])?,
        })
    }

    fn hipGraphAddChildGraphNode(
        node: Out<GraphNode>, graph: Graph, after: Opt<GraphNode>, count: usize,
        child: Graph,
    ) {
        add(node, graph, after, count, NodeParams::Graph(child))
    }

    fn hipGraphExecChildGraphNodeSetParams(exec: GraphExec, node: GraphNode, child: Graph) {
        set_in(exec, node, NodeParams::Graph(child))
    }

    fn hipGraphChildGraphNodeGetGraph(node: GraphNode, found: Out<Graph>) {
        match hip()?.graph_node_get_params(node)? {
            NodeParams::Graph(child) => found.set(child),
            _ => Err(other_kind()),
        }
    }

    fn hipGraphAddEventRecordNode(
        node: Out<GraphNode>, graph: Graph, after: Opt<GraphNode>, count: usize,
        event: Event,
    ) {
        add(node, graph, after, count, NodeParams::EventRecord(event))
    }

    fn hipGraphEventRecordNodeSetEvent(node: GraphNode, event: Event) {
        set(node, NodeParams::EventRecord(event))
    }

    fn hipGraphExecEventRecordNodeSetEvent(exec: GraphExec, node: GraphNode, event: Event) {
        set_in(exec, node, NodeParams::EventRecord(event))
    }

    fn hipGraphEventRecordNodeGetEvent(node: GraphNode, found: Out<Event>) {
        match hip()?.graph_node_get_params(node)? {
            NodeParams::EventRecord(event) => found.set(event),
            _ => Err(other_kind()),
        }
    }

    fn hipGraphAddEventWaitNode(
        node: Out<GraphNode>, graph: Graph, after: Opt<GraphNode>, count: usize,
        event: Event,
    ) {
        add(node, graph, after, count, NodeParams::WaitEvent(event))
    }

    fn hipGraphEventWaitNodeSetEvent(node: GraphNode, event: Event) {
        set(node, NodeParams::WaitEvent(event))
    }

    fn hipGraphExecEventWaitNodeSetEvent(exec: GraphExec, node: GraphNode, event: Event) {
        set_in(exec, node, NodeParams::WaitEvent(event))
    }

    fn hipGraphEventWaitNodeGetEvent(node: GraphNode, found: Out<Event>) {
        match hip()?.graph_node_get_params(node)? {
            NodeParams::WaitEvent(event) => found.set(event),
            _ => Err(other_kind()),
        }
    }

    fn hipGraphAddMemAllocNode(
        node: Out<GraphNode>, graph: Graph, after: Opt<GraphNode>, count: usize,
        params: Out<Alloc>,
    ) {
        add(node, graph, after, count, params.get()?.decode()?)?;
        give_address(node.get()?, params)
    }

    /// The list of access is the one that the node was added with. A clone has none.
    fn hipGraphMemAllocNodeGetParams(node: GraphNode, found: Out<Alloc>) {
        found.set(allocation(node)?)
    }

    fn hipGraphAddMemFreeNode | hipDrvGraphAddMemFreeNode(
        node: Out<GraphNode>, graph: Graph, after: Opt<GraphNode>, count: usize,
        ptr: DevicePtr,
    ) {
        add(node, graph, after, count, NodeParams::MemFree(ptr))
    }

    fn hipGraphMemFreeNodeGetParams(node: GraphNode, found: Out<DevicePtr>) {
        match hip()?.graph_node_get_params(node)? {
            NodeParams::MemFree(ptr) => found.set(ptr),
            _ => Err(other_kind()),
        }
    }

    fn hipGraphAddNode(
        node: Out<GraphNode>, graph: Graph, after: Opt<GraphNode>, count: usize,
        params: In<u32>,
    ) {
        let decoded = decode_any(params)?;
        let allocates = matches!(decoded, NodeParams::MemAlloc { .. });
        add(node, graph, after, count, decoded)?;
        if allocates { give_address(node.get()?, variant(params).cast()) } else { Ok(()) }
    }

    fn hipGraphNodeSetParams(node: GraphNode, params: In<u32>) {
        set(node, decode_any(params)?)
    }

    fn hipGraphExecNodeSetParams(exec: GraphExec, node: GraphNode, params: In<u32>) {
        set_in(exec, node, decode_any(params)?)
    }
}
