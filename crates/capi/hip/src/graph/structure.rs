//! Graphs, their edges and their executables.

use std::ffi::{OsStr, c_char};
use std::os::unix::ffi::OsStrExt;

use ironwave_api_hip::{ErrorCode, Graph, GraphExec, GraphNode, InstantiateFlags, Result, Stream};

use crate::Abi;
use crate::abi::c_structs;
use crate::entry::entry_points;
use crate::param::{CStream, In, Opt, Out, invalid, require};
use crate::process::{hip, lock, process};

c_structs! {
    InstantiateParams = "hipGraphInstantiateParams" {
        errNode_out: GraphNode,
        flags: u64,
        result_out: u32,
        uploadStream: Stream,
    }
}

/// A number that no other graph or executable of the process has had. Handles are 16 apart.
fn id(handle: usize) -> u32 {
    (handle >> 4) as u32
}

/// Gives the number of `nodes`, or as many as there is room for, with nulls behind them.
fn give(list: Opt<GraphNode>, count: Out<usize>, nodes: Vec<GraphNode>) -> Result {
    if list.is_null() {
        return count.set(nodes.len());
    }
    let room = count.get()?;
    list.check_count(room)?;
    count.set(room.min(nodes.len()))?;
    list.set_all(
        nodes
            .into_iter()
            .chain(std::iter::repeat(GraphNode::NULL))
            .take(room),
    )
}

fn edges(
    from: Opt<GraphNode>,
    to: Opt<GraphNode>,
    count: usize,
) -> Result<Vec<(GraphNode, GraphNode)>> {
    Ok(from.list(count)?.into_iter().zip(to.list(count)?).collect())
}

fn instantiate(exec: Out<GraphExec>, graph: Graph, flags: u64) -> Result {
    let flags = InstantiateFlags::from_bits(flags).ok_or_else(|| invalid("a flag is unknown"))?;
    require(flags.iter().count() <= 1, "the flags cannot be combined")?;
    exec.set(hip()?.graph_instantiate_with_flags(graph, flags)?)
}

entry_points! {
    "Graphs";

    fn hipGraphCreate(graph: Out<Graph>, flags: u32) {
        require(flags == 0, "the flags are not zero")?;
        graph.set(hip()?.graph_create())
    }

    fn hipGraphDestroy(graph: Graph) {
        hip()?.graph_destroy(graph)?;
        lock(&process()?.lent).forget_destroyed(hip()?);
        Ok(())
    }

    fn hipGraphClone(clone: Out<Graph>, graph: Graph) {
        clone.set(hip()?.graph_clone(graph)?)
    }

    fn hipGraphNodeFindInClone(found: Out<GraphNode>, node: GraphNode, clone: Graph) {
        found.set(hip()?.graph_node_find_in_clone(node, clone)?)
    }

    fn hipGraphDestroyNode(node: GraphNode) {
        hip()?.graph_destroy_node(node)
    }

    fn hipGraphNodeGetType(node: GraphNode, kind: Out<u32>) {
        kind.set(Abi::get().node_type(&hip()?.graph_node_get_params(node)?))
    }

    fn hipGraphAddDependencies(
        graph: Graph, from: Opt<GraphNode>, to: Opt<GraphNode>, count: usize,
    ) {
        hip()?.graph_add_dependencies(graph, &edges(from, to, count)?)
    }

    fn hipGraphRemoveDependencies(
        graph: Graph, from: Opt<GraphNode>, to: Opt<GraphNode>, count: usize,
    ) {
        hip()?.graph_remove_dependencies(graph, &edges(from, to, count)?)
    }

    fn hipGraphGetNodes(graph: Graph, nodes: Opt<GraphNode>, count: Out<usize>) {
        give(nodes, count, hip()?.graph_get_nodes(graph)?)
    }

    fn hipGraphGetRootNodes(graph: Graph, nodes: Opt<GraphNode>, count: Out<usize>) {
        give(nodes, count, hip()?.graph_get_root_nodes(graph)?)
    }

    fn hipGraphNodeGetDependencies(node: GraphNode, nodes: Opt<GraphNode>, count: Out<usize>) {
        give(nodes, count, hip()?.graph_node_get_dependencies(node)?)
    }

    fn hipGraphNodeGetDependentNodes(node: GraphNode, nodes: Opt<GraphNode>, count: Out<usize>) {
        give(nodes, count, hip()?.graph_node_get_dependent_nodes(node)?)
    }

    fn hipGraphGetEdges(graph: Graph, from: Opt<GraphNode>, to: Opt<GraphNode>, count: Out<usize>) {
        require(from.is_null() == to.is_null(), "only one end of the edges is asked for")?;
        let (starts, ends) = hip()?.graph_get_edges(graph)?.into_iter().unzip();
        let room = count.get()?;
        give(from, count, starts)?;
        count.set(room)?;
        give(to, count, ends)
    }

    fn hipGraphInstantiate(exec: Out<GraphExec>, graph: Graph) {
        instantiate(exec, graph, 0)
    }

    /// It takes one flag at most, as AMD's runtime does.
    fn hipGraphInstantiateWithFlags(exec: Out<GraphExec>, graph: Graph, flags: u64) {
        let with_params = InstantiateFlags::UPLOAD | InstantiateFlags::DEVICE_LAUNCH;
        require(flags & with_params.bits() == 0, "the flag needs hipGraphInstantiateWithParams")?;
        instantiate(exec, graph, flags)
    }

    fn hipGraphInstantiateWithParams(
        exec: Out<GraphExec>, graph: Graph, params: Out<InstantiateParams>,
    ) {
        let given = params.get()?;
        let made = instantiate(exec, graph, given.flags);
        let (errNode_out, result_out) = (GraphNode::NULL, made.is_err().into());
        params.set(InstantiateParams { errNode_out, result_out, ..given }).and(made)
    }

    fn hipGraphExecGetFlags(exec: GraphExec, flags: Out<u64>) {
        flags.set(hip()?.graph_exec_get_flags(exec)?.bits())
    }

    fn hipGraphGetId(graph: Graph, found: Out<u32>) {
        hip()?.graph_add_dependencies(graph, &[])?;
        found.set(id(graph.as_raw()))
    }

    fn hipGraphExecGetId(exec: GraphExec, found: Out<u32>) {
        hip()?.graph_exec_get_flags(exec)?;
        found.set(id(exec.as_raw()))
    }

    fn hipGraphNodeGetLocalId(node: GraphNode, found: Out<u32>) {
        found.set(hip()?.graph_node_get_local_id(node)?.1 as u32)
    }

    fn hipGraphNodeGetToolsId(node: GraphNode, found: Out<u64>) {
        let (graph, local) = hip()?.graph_node_get_local_id(node)?;
        found.set(u64::from(id(graph.as_raw())) << 32 | local)
    }

    /// Any flag shows the parameters of all nodes. No address is shown.
    fn hipGraphDebugDotPrint(graph: Graph, path: In<c_char>, flags: u32) {
        let text = hip()?.graph_debug_dot(graph, flags != 0)?;
        let path = OsStr::from_bytes(path.c_str()?.to_bytes());
        std::fs::write(path, text).map_err(|error| {
            ErrorCode::OperatingSystem.because(format!("cannot write {}: {error}", path.display()))
        })
    }

    fn hipGraphUpload(exec: GraphExec, stream: CStream) {
        hip()?.graph_upload(exec, stream.get())
    }

    /// Every node runs on the stream's device.
    fn hipGraphLaunch | hipGraphLaunch_spt(exec: GraphExec, stream: CStream) {
        hip()?.graph_launch(exec, stream.get())
    }

    fn hipGraphExecDestroy(exec: GraphExec) {
        hip()?.graph_exec_destroy(exec)
    }

    fn hipGraphExecUpdate(exec: GraphExec, graph: Graph, node: Out<GraphNode>, result: Out<u32>) {
        let failure = hip()?.graph_exec_update(exec, graph).err();
        node.set(failure.as_ref().and_then(|failure| failure.node).unwrap_or(GraphNode::NULL))?;
        result.set(failure.as_ref().map_or(0, |failure| failure.result as u32))?;
        failure.map_or(Ok(()), |failure| Err(failure.error))
    }

    fn hipGraphNodeSetEnabled(exec: GraphExec, node: GraphNode, enabled: u32) {
        hip()?.graph_node_set_enabled(exec, node, enabled != 0)
    }

    fn hipGraphNodeGetEnabled(exec: GraphExec, node: GraphNode, enabled: Out<u32>) {
        enabled.set(hip()?.graph_node_get_enabled(exec, node)?.into())
    }
}
