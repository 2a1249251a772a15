//! Building and inspecting graphs.

mod capture;
mod dot;
mod exec;
mod memory;
mod observed;
mod user_object;

use std::collections::BTreeMap;

use ironwave_core::backend::observer::Call;
use ironwave_core::graph::{self, NodeId};

use self::capture::Recording;
pub use self::capture::{CaptureInfo, StreamCaptureMode};
pub(crate) use self::exec::ExecState;
pub use self::exec::{ExecUpdateError, ExecUpdateResult, InstantiateFlags};
pub use self::memory::GraphMemAttribute;
pub(crate) use self::memory::{GraphBlock, GraphMemory};
pub(crate) use self::observed::ObservedNode;
pub(crate) use self::user_object::UserObjects;
use crate::error::{invalid, require};
use crate::state::State;
use crate::work::Work;
use crate::{
    Error, ErrorCode, Graph, GraphNode, Hip, HostFn, KernelNodeParams, Memcpy3DParms, MemsetParams,
    NodeParams, Result,
};

/// How deep graphs nest. Cloning, launching and destroying recurse that far.
const MAX_NESTING: usize = 128;

#[derive(Clone)]
pub(crate) struct Item {
    handle: GraphNode,
    /// The node that it is a clone of.
    original: Option<GraphNode>,
    work: Work,
}

pub(crate) enum GraphState {
    Plain(graph::Graph<Item>),
    /// A node of another graph owns it, and this many graphs lie around it.
    Child(graph::Graph<Item>, usize),
    Capturing(Recording),
}

impl GraphState {
    fn body(&self) -> &graph::Graph<Item> {
        match self {
            Self::Plain(body) | Self::Child(body, _) => body,
            Self::Capturing(recording) => recording.capture.graph(),
        }
    }

    fn body_mut(&mut self) -> &mut graph::Graph<Item> {
        match self {
            Self::Plain(body) | Self::Child(body, _) => body,
            Self::Capturing(recording) => recording.capture.graph_mut(),
        }
    }

    fn handles(&self, ids: impl IntoIterator<Item = NodeId>) -> Vec<GraphNode> {
        let items = ids.into_iter().filter_map(|id| self.body().node(id));
        items.map(|item| item.handle).collect()
    }
}

/// A node's graph, and its id there.
pub(crate) type NodePlace = (Graph, NodeId);

impl State {
    fn ids(&self, graph: Graph, nodes: &[GraphNode]) -> Result<Vec<NodeId>> {
        let id = |node: &GraphNode| {
            let &(owner, id) = self.nodes.get(*node)?;
            require(owner == graph, "a node is of another graph").map(|()| id)
        };
        nodes.iter().map(id).collect()
    }

    fn item(&mut self, node: GraphNode) -> Result<&mut Item> {
        let &(graph, id) = self.nodes.get(node)?;
        let item = self.graphs.get_mut(graph)?.body_mut().node_mut(id);
        item.ok_or_else(|| invalid("the node is gone"))
    }

    /// How many graphs lie inside each other in `work`.
    fn nesting(&self, work: &Work) -> usize {
        let NodeParams::Graph(child) = work.params else {
            return 0;
        };
        let nodes = self
            .graphs
            .get(child)
            .into_iter()
            .flat_map(|it| it.body().nodes());
        1 + nodes
            .map(|(_, item)| self.nesting(&item.work))
            .max()
            .unwrap_or(0)
    }

    /// Gives the work of a node of `owner` its own copy of a child graph.
    fn own_child(&mut self, owner: Graph, work: Work) -> Result<Work> {
        let level = match self.graphs.get(owner)? {
            GraphState::Child(_, level) => *level,
            _ => 0,
        };
        match level + self.nesting(&work) <= MAX_NESTING {
            true => self.clone_work(work, level),
            false => Err(invalid(format!("graphs nest at most {MAX_NESTING} deep"))),
        }
    }

    fn clone_work(&mut self, mut work: Work, level: usize) -> Result<Work> {
        if let NodeParams::Graph(child) = &mut work.params {
            *child = self.clone_graph(*child, level + 1)?;
        }
        Ok(work)
    }

    /// A clone around which `level` graphs lie.
    fn clone_graph(&mut self, original: Graph, level: usize) -> Result<Graph> {
        let mut body = self.graphs.get(original)?.body().clone();
        let clone = self.mint.next();
        let ids: Vec<NodeId> = body.nodes().map(|(id, _)| id).collect();
        for id in ids {
            if let Some(item) = body.node_mut(id) {
                *item = Item {
                    handle: self.nodes.add(&mut self.mint, (clone, id)),
                    original: Some(item.handle),
                    work: self.clone_work(item.work.clone(), level)?,
                };
            }
        }
        let graph = match level {
            0 => GraphState::Plain(body),
            _ => GraphState::Child(body, level),
        };
        self.graphs.0.insert(clone, graph);
        self.user_objects.share(original, clone);
        Ok(clone)
    }

    /// Keeps the closure or the memory of work that may yet be refused until the lock is released.
    fn outlive_lock(&mut self, work: &Work) {
        if matches!(
            work.params,
            NodeParams::Host(_) | NodeParams::MemAlloc { .. }
        ) {
            self.discarded.push(Box::new(work.clone()));
        }
    }

    fn discard(&mut self, work: Work) {
        if let NodeParams::Graph(child) = work.params {
            self.destroy_graph(child);
        }
        self.discarded.push(Box::new(work));
    }

    fn destroy_graph(&mut self, graph: Graph) {
        self.release_objects_of(graph);
        let Some(graph) = self.graphs.0.remove(&graph) else {
            return;
        };
        for (_, item) in graph.body().nodes() {
            self.nodes.0.remove(&item.handle);
            self.discard(item.work.clone());
        }
    }
}

impl Hip {
    /// `hipGraphCreate`
    pub fn graph_create(&self) -> Graph {
        let _call = Call::enter("hipGraphCreate");
        let state = &mut *self.state();
        let graph = GraphState::Plain(graph::Graph::new());
        let graph = state.graphs.add(&mut state.mint, graph);
        state.track("graph", graph.0, 0);
        graph
    }

    /// `hipGraphDestroy`. Its executables live on.
    ///
    /// # Errors
    /// `InvalidValue` if the graph is stale, and `IllegalState` if a node or a capture owns it.
    pub fn graph_destroy(&self, graph: Graph) -> Result {
        let mut state = self.state();
        let is_free = matches!(state.graphs.get(graph)?, GraphState::Plain(_));
        ErrorCode::IllegalState.unless(is_free, "a node or a capture owns the graph")?;
        state.untrack("graph", graph.0);
        state.destroy_graph(graph);
        Ok(())
    }

    /// `hipGraphClone`
    ///
    /// # Errors
    /// `InvalidValue` if the graph is stale.
    pub fn graph_clone(&self, graph: Graph) -> Result<Graph> {
        let _call = Call::enter("hipGraphClone");
        let mut state = self.state();
        let clone = state.clone_graph(graph, 0);
        clone.inspect(|clone| state.track("graph", clone.0, 0))
    }

    /// `hipGraphNodeFindInClone`
    ///
    /// # Errors
    /// `InvalidValue` if the graph has no clone of the node.
    pub fn graph_node_find_in_clone(&self, node: GraphNode, clone: Graph) -> Result<GraphNode> {
        let state = self.state();
        let &(_, id) = state.nodes.get(node)?;
        let found = state.graphs.get(clone)?.body().node(id);
        found
            .filter(|item| item.original == Some(node))
            .map(|item| item.handle)
            .ok_or_else(|| invalid("the graph has no clone of the node"))
    }

    /// Checks the parameters of a node, as far as can be done before it runs.
    fn check_node(&self, params: NodeParams) -> Result<Work> {
        match &params {
            NodeParams::Kernel(launch) => {
                // An attribute that a node refuses is no failed launch.
                launch.hints.check()?;
                self.rehearse(launch)?;
            }
            NodeParams::Memcpy(copy) => self.check_copy_node(copy)?,
            _ => {}
        }
        Ok(self
            .check(params)?
            .into_node(self.context().runtime(), None))
    }

    /// `hipGraphAddNode`: a node of any kind, which runs after `dependencies`.
    ///
    /// # Errors
    /// Those of [`Hip::graph_add_empty_node`], and those with which the call that does the same
    /// work on a stream refuses these parameters. An allocation node can give `OutOfMemory`.
    ///
    /// # Safety
    /// For each launch of the graph, a kernel needs what [`Hip::launch_kernel`] does, and a copy
    /// what [`Hip::memcpy`] does. Other nodes need nothing.
    pub unsafe fn graph_add_node(
        &self,
        graph: Graph,
        dependencies: &[GraphNode],
        params: NodeParams,
    ) -> Result<GraphNode> {
        self.add_node(graph, dependencies, params)
    }

    fn add_node(
        &self,
        graph: Graph,
        dependencies: &[GraphNode],
        params: NodeParams,
    ) -> Result<GraphNode> {
        self.state().graphs.get(graph)?;
        let work = self.check_node(params)?;
        let state = &mut *self.state();
        state.outlive_lock(&work);
        let after = state.ids(graph, dependencies)?;
        let handle = state.mint.next();
        let item = Item {
            handle,
            original: None,
            work: state.own_child(graph, work)?,
        };
        let id = state.graphs.get_mut(graph)?.body_mut().add(item, &after)?;
        state.nodes.0.insert(handle, (graph, id));
        Ok(handle)
    }

    /// `hipGraphAddKernelNode`
    ///
    /// # Errors
    /// Those of [`Hip::graph_add_empty_node`], and of [`Hip::launch_kernel`] for its parameters.
    ///
    /// # Safety
    /// As for [`Hip::graph_add_node`].
    pub unsafe fn graph_add_kernel_node(
        &self,
        graph: Graph,
        dependencies: &[GraphNode],
        launch: KernelNodeParams,
    ) -> Result<GraphNode> {
        self.add_node(graph, dependencies, NodeParams::Kernel(launch))
    }

    /// `hipGraphAddMemcpyNode`
    ///
    /// # Errors
    /// Those of [`Hip::graph_add_empty_node`] and of [`Hip::memcpy_3d`] for its parameters, and
    /// `InvalidValue` if the device's side is pageable or a copy of one row overlaps itself.
    ///
    /// # Safety
    /// As for [`Hip::graph_add_node`].
    pub unsafe fn graph_add_memcpy_node(
        &self,
        graph: Graph,
        dependencies: &[GraphNode],
        copy: Memcpy3DParms,
    ) -> Result<GraphNode> {
        self.add_node(graph, dependencies, NodeParams::Memcpy(copy))
    }

    /// `hipGraphAddMemsetNode`
    ///
    /// # Errors
    /// Those of [`Hip::graph_add_empty_node`], and of [`Hip::memset_3d`] for its parameters.
    pub fn graph_add_memset_node(
        &self,
        graph: Graph,
        dependencies: &[GraphNode],
        fill: MemsetParams,
    ) -> Result<GraphNode> {
        self.add_node(graph, dependencies, NodeParams::Memset(fill))
    }

    /// `hipGraphAddHostNode`
    ///
    /// # Errors
    /// As for [`Hip::graph_add_empty_node`].
    pub fn graph_add_host_node(
        &self,
        graph: Graph,
        dependencies: &[GraphNode],
        function: impl Into<HostFn>,
    ) -> Result<GraphNode> {
        self.add_node(graph, dependencies, NodeParams::Host(function.into()))
    }

    /// `hipGraphAddChildGraphNode`
    ///
    /// # Errors
    /// Those of [`Hip::graph_add_empty_node`], and `InvalidValue` if graphs would nest over 128
    /// deep.
    pub fn graph_add_child_graph_node(
        &self,
        graph: Graph,
        dependencies: &[GraphNode],
        child: Graph,
    ) -> Result<GraphNode> {
        self.add_node(graph, dependencies, NodeParams::Graph(child))
    }

    /// `hipGraphAddEmptyNode`
    ///
    /// # Errors
    /// `InvalidValue` if the graph is stale, or a dependency is not in it or is listed twice.
    pub fn graph_add_empty_node(
        &self,
        graph: Graph,
        dependencies: &[GraphNode],
    ) -> Result<GraphNode> {
        self.add_node(graph, dependencies, NodeParams::Empty)
    }

    /// `hipGraphNodeGetType`, and each `hipGraph*NodeGetParams`.
    ///
    /// # Errors
    /// `InvalidValue` if the node is stale.
    pub fn graph_node_get_params(&self, node: GraphNode) -> Result<NodeParams> {
        Ok(self.state().item(node)?.work.params.clone())
    }

    /// `hipGraphNodeSetParams`. The node keeps its kind.
    ///
    /// # Errors
    /// `InvalidValue` for another kind, `NotSupported` for an allocation or a free node, and those
    /// of [`Hip::graph_add_node`] for the parameters.
    ///
    /// # Safety
    /// As for [`Hip::graph_add_node`].
    pub unsafe fn graph_node_set_params(&self, node: GraphNode, params: NodeParams) -> Result {
        check_replacement(&self.graph_node_get_params(node)?, &params)?;
        let work = self.check_node(params)?;
        let mut state = self.state();
        state.outlive_lock(&work);
        let owner = state.nodes.get(node)?.0;
        let work = state.own_child(owner, work)?;
        let old = std::mem::replace(&mut state.item(node)?.work, work);
        state.discard(old);
        Ok(())
    }

    /// `hipGraphDestroyNode`
    ///
    /// # Errors
    /// `InvalidValue` if the node is stale.
    pub fn graph_destroy_node(&self, node: GraphNode) -> Result {
        let mut state = self.state();
        let (graph, id) = state.nodes.remove(node)?;
        if let Some(item) = state.graphs.get_mut(graph)?.body_mut().remove(id) {
            state.discard(item.work);
        }
        Ok(())
    }

    /// `hipGraphAddDependencies`: each pair is a node and one that runs after it.
    ///
    /// # Errors
    /// `InvalidValue` if a node is not in the graph, or an edge exists or joins a node to itself.
    /// In the last two cases the edges before it stay added.
    pub fn graph_add_dependencies(&self, graph: Graph, edges: &[(GraphNode, GraphNode)]) -> Result {
        self.change_edges(graph, edges, |body, from, to| Ok(body.add_edge(from, to)?))
    }

    /// `hipGraphRemoveDependencies`
    ///
    /// # Errors
    /// `InvalidValue` if the graph lacks a node, or an edge. Edges before a missing one stay
    /// removed.
    pub fn graph_remove_dependencies(
        &self,
        graph: Graph,
        edges: &[(GraphNode, GraphNode)],
    ) -> Result {
        self.change_edges(graph, edges, |body, from, to| {
            require(body.remove_edge(from, to), "the graph has no such edge")
        })
    }

    fn change_edges(
        &self,
        graph: Graph,
        edges: &[(GraphNode, GraphNode)],
        change: fn(&mut graph::Graph<Item>, NodeId, NodeId) -> Result,
    ) -> Result {
        let mut state = self.state();
        let ends: Vec<GraphNode> = edges.iter().flat_map(|&(from, to)| [from, to]).collect();
        let ends = state.ids(graph, &ends)?;
        let body = state.graphs.get_mut(graph)?.body_mut();
        ends.chunks(2)
            .try_for_each(|edge| change(body, edge[0], edge[1]))
    }

    /// `hipGraphGetNodes`, in the order in which they were added.
    ///
    /// # Errors
    /// `InvalidValue` if the graph is stale.
    pub fn graph_get_nodes(&self, graph: Graph) -> Result<Vec<GraphNode>> {
        let state = self.state();
        let items = state.graphs.get(graph)?.body().nodes();
        Ok(items.map(|(_, item)| item.handle).collect())
    }

    /// `hipGraphGetRootNodes`
    ///
    /// # Errors
    /// `InvalidValue` if the graph is stale.
    pub fn graph_get_root_nodes(&self, graph: Graph) -> Result<Vec<GraphNode>> {
        let state = self.state();
        let graph = state.graphs.get(graph)?;
        let ids = graph.body().nodes().map(|(id, _)| id);
        Ok(graph.handles(ids.filter(|&id| graph.body().dependencies(id).is_empty())))
    }

    /// `hipGraphGetEdges`
    ///
    /// # Errors
    /// `InvalidValue` if the graph is stale.
    pub fn graph_get_edges(&self, graph: Graph) -> Result<Vec<(GraphNode, GraphNode)>> {
        let state = self.state();
        let body = state.graphs.get(graph)?.body();
        let handles: BTreeMap<_, _> = body.nodes().map(|(id, item)| (id, item.handle)).collect();
        Ok(body
            .edges()
            .map(|(from, to)| (handles[&from], handles[&to]))
            .collect())
    }

    /// `hipGraphNodeGetDependencies`
    ///
    /// # Errors
    /// `InvalidValue` if the node is stale.
    pub fn graph_node_get_dependencies(&self, node: GraphNode) -> Result<Vec<GraphNode>> {
        let state = self.state();
        let &(graph, id) = state.nodes.get(node)?;
        let graph = state.graphs.get(graph)?;
        Ok(graph.handles(graph.body().dependencies(id).iter().copied()))
    }

    /// `hipGraphNodeGetDependentNodes`
    ///
    /// # Errors
    /// `InvalidValue` if the node is stale.
    pub fn graph_node_get_dependent_nodes(&self, node: GraphNode) -> Result<Vec<GraphNode>> {
        let state = self.state();
        let &(graph, id) = state.nodes.get(node)?;
        let graph = state.graphs.get(graph)?;
        Ok(graph.handles(graph.body().dependents(id)))
    }

    /// `hipGraphNodeGetLocalId`: how many nodes were added to its graph before it. With it comes
    /// that graph.
    ///
    /// # Errors
    /// `InvalidValue` if the node is stale.
    pub fn graph_node_get_local_id(&self, node: GraphNode) -> Result<(Graph, u64)> {
        let &(graph, id) = self.state().nodes.get(node)?;
        Ok((graph, id.index()))
    }
}

fn is_same_kind(old: &NodeParams, new: &NodeParams) -> bool {
    use NodeParams::{BatchMemOp, WaitValue, WriteValue};
    let is_batch =
        |it: &NodeParams| matches!(it, BatchMemOp(_) | WriteValue { .. } | WaitValue { .. });
    std::mem::discriminant(old) == std::mem::discriminant(new) || (is_batch(old) && is_batch(new))
}

fn check_replacement(old: &NodeParams, new: &NodeParams) -> Result {
    require(is_same_kind(old, new), "the node is of another kind")?;
    match is_memory_node(old) {
        true => Err(Error::as_on_hardware(
            "allocation and free nodes cannot change",
        )),
        false => Ok(()),
    }
}

fn is_memory_node(params: &NodeParams) -> bool {
    matches!(params, NodeParams::MemAlloc { .. } | NodeParams::MemFree(_))
}
