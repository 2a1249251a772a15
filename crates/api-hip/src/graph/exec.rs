//! Executable graphs: instantiating, updating and launching.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use ironwave_core::backend::observer::Call;
use ironwave_core::command::Marker;
use ironwave_core::graph::{self, Executable, NodeId};
use ironwave_core::{self as core, Queue};

use super::user_object::Destructor;
use super::{GraphBlock, check_replacement, is_memory_node, is_same_kind};
use crate::error::{invalid, require};
use crate::handle::c_enum;
use crate::order::enqueue;
use crate::state::{State, lock};
use crate::work::Work;
use crate::{Error, ErrorCode, Graph, GraphExec, GraphNode, Hip, NodeParams, Result, Stream};

c_enum! {
    /// `hipGraphExecUpdateResult`, but for success.
    ExecUpdateResult: "hipGraphExecUpdate" {
        Error = 1,
        ErrorTopologyChanged = 2,
        ErrorNodeTypeChanged = 3,
        ErrorParametersChanged = 5,
    }
}

bitflags::bitflags! {
    /// `hipGraphInstantiateFlags`. Only the first changes what a launch does.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct InstantiateFlags: u64 {
        /// `hipGraphInstantiateFlagAutoFreeOnLaunch`: a launch frees what the last one allocated.
        const AUTO_FREE_ON_LAUNCH = 1;
        /// `hipGraphInstantiateFlagUpload`
        const UPLOAD = 2;
        /// `hipGraphInstantiateFlagDeviceLaunch`
        const DEVICE_LAUNCH = 4;
        /// `hipGraphInstantiateFlagUseNodePriority`
        const USE_NODE_PRIORITY = 8;
    }
}

/// Why [`Hip::graph_exec_update`] changed nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ExecUpdateError {
    /// The error of the call.
    pub error: Error,
    /// The kind of difference.
    pub result: ExecUpdateResult,
    /// The node that differs, if it is one node.
    pub node: Option<GraphNode>,
}

impl From<Error> for ExecUpdateError {
    fn from(error: Error) -> Self {
        let (result, node) = (ExecUpdateResult::Error, None);
        Self {
            error,
            result,
            node,
        }
    }
}

impl From<ExecUpdateError> for Error {
    fn from(failure: ExecUpdateError) -> Self {
        failure.error
    }
}

/// An executable, and where the nodes of its graph are in it. Lock it before the state.
pub(crate) struct Instance {
    tasks: Executable<Task>,
    ids: BTreeMap<GraphNode, NodeId>,
    flags: InstantiateFlags,
    /// The user objects of its graph and of that graph's children.
    objects: Vec<Arc<Destructor>>,
    /// The memory of their allocation nodes.
    blocks: Vec<Arc<GraphBlock>>,
    /// Its graph, if that has a node which allocates or frees.
    allocating: Option<Graph>,
}

pub(crate) type ExecState = Arc<Mutex<Instance>>;

#[derive(Clone)]
pub(crate) struct Task {
    node: GraphNode,
    work: Work,
    child: Option<ExecState>,
    is_enabled: bool,
}

impl Instance {
    fn new(state: &State, graph: Graph) -> Result<Self> {
        let body = state.graphs.get(graph)?.body();
        let (mut tasks, mut ids, mut moved) =
            (graph::Graph::new(), BTreeMap::new(), BTreeMap::new());
        for (id, item) in body.nodes() {
            let task = Task {
                node: item.handle,
                work: item.work.clone(),
                child: Self::child(state, &item.work.params)?,
                is_enabled: true,
            };
            moved.insert(id, tasks.add(task, &[])?);
            ids.insert(item.handle, moved[&id]);
        }
        for (from, to) in body.edges() {
            tasks.add_edge(moved[&from], moved[&to])?;
        }
        let tasks = tasks.instantiate()?;
        let mut objects: Vec<_> = state.user_objects.of(graph).collect();
        let mut blocks = Vec::new();
        let allocates = tasks.nodes().any(|task| is_memory_node(&task.work.params));
        for task in tasks.nodes() {
            blocks.extend(task.work.block.clone());
            if let Some(mut child) = task.child.as_deref().map(lock) {
                objects.append(&mut child.objects);
                blocks.append(&mut child.blocks);
            }
        }
        Ok(Self {
            tasks,
            ids,
            flags: InstantiateFlags::empty(),
            objects,
            blocks,
            allocating: allocates.then_some(graph),
        })
    }

    fn launch(&mut self, hip: &Hip, queue: &Queue, after: &[core::Event]) -> Result<core::Event> {
        (self.tasks).launch_with(queue, after, |task, queue, after| match &task.child {
            Some(child) => lock(child).launch(hip, queue, after),
            None if task.is_enabled => {
                let role = task.work.node.as_ref().map(|node| node.role());
                Call::in_role(role, || hip.run(&task.work, queue, after))
            }
            None => Ok(enqueue(queue, after, Marker)?),
        })
    }

    /// Takes its user objects, as a job that lets go of them once its launches so far have ended.
    /// Run that with no lock held.
    fn retire_objects(&mut self) -> impl FnOnce() + use<> {
        let objects = std::mem::take(&mut self.objects);
        let last = self.tasks.last_launch().cloned();
        move || {
            if let Some(last) = last.filter(|it| !objects.is_empty() && !it.is_forgettable()) {
                last.on_finish(move |_| drop(objects));
            }
        }
    }

    fn child(state: &State, params: &NodeParams) -> Result<Option<ExecState>> {
        let &NodeParams::Graph(child) = params else {
            return Ok(None);
        };
        Ok(Some(Arc::new(Mutex::new(Self::new(state, child)?))))
    }

    /// Calls `visit` with the task of `node`, which may be in a child graph.
    fn with_task<R>(
        &mut self,
        node: GraphNode,
        visit: &mut dyn FnMut(&mut Task) -> Result<R>,
    ) -> Option<Result<R>> {
        if let Some(&id) = self.ids.get(&node) {
            return self.tasks.node_mut(id).map(visit);
        }
        let mut children = self.tasks.nodes().filter_map(|task| task.child.as_ref());
        children.find_map(|child| lock(child).with_task(node, visit))
    }

    /// Checks that `new` differs only in what an update may change.
    fn check_update(&self, new: &Self) -> Result<(), ExecUpdateError> {
        let differs = |result, node, cause: &'static str| ExecUpdateError {
            error: ErrorCode::GraphExecUpdateFailure.because(cause),
            result,
            node,
        };
        if !self.tasks.has_shape_of(&new.tasks) {
            let result = ExecUpdateResult::ErrorTopologyChanged;
            return Err(differs(result, None, "the nodes or the edges differ"));
        }
        for (old, new) in self.tasks.nodes().zip(new.tasks.nodes()) {
            let node = Some(new.node);
            if !is_same_kind(&old.work.params, &new.work.params) {
                let result = ExecUpdateResult::ErrorNodeTypeChanged;
                return Err(differs(result, node, "a node is of another kind"));
            }
            if !keeps_direction(&old.work, &new.work) {
                let result = ExecUpdateResult::ErrorParametersChanged;
                return Err(differs(result, node, "a copy goes in another direction"));
            }
            if let (Some(old), Some(new)) = (&old.child, &new.child) {
                lock(old).check_update(&lock(new))?;
            }
        }
        Ok(())
    }
}

fn keeps_direction(old: &Work, new: &Work) -> bool {
    match (&old.params, &new.params) {
        (NodeParams::Memcpy(old), NodeParams::Memcpy(new)) => old.kind == new.kind,
        _ => true,
    }
}

impl Hip {
    /// `hipGraphInstantiate`: a launchable copy of the graph as it is now.
    ///
    /// # Errors
    /// `InvalidValue` if the graph is stale, or its edges form a cycle. `NotSupported` if it
    /// allocates or frees, and has an executable already.
    pub fn graph_instantiate(&self, graph: Graph) -> Result<GraphExec> {
        self.graph_instantiate_with_flags(graph, InstantiateFlags::empty())
    }

    /// `hipGraphInstantiateWithFlags`. A graph that allocates or frees has one executable at a time.
    ///
    /// # Errors
    /// As for [`Hip::graph_instantiate`].
    pub fn graph_instantiate_with_flags(
        &self,
        graph: Graph,
        flags: InstantiateFlags,
    ) -> Result<GraphExec> {
        let _call = Call::enter("hipGraphInstantiate");
        let state = &mut *self.state();
        let instance = Instance::new(state, graph)?;
        if (instance.allocating).is_some_and(|graph| !state.instantiated.insert(graph)) {
            let cause = "a graph that allocates or frees has one executable at a time";
            return Err(Error::as_on_hardware(cause));
        }
        let instance = Arc::new(Mutex::new(Instance { flags, ..instance }));
        let exec = state.execs.add(&mut state.mint, instance);
        state.track("executable graph", exec.0, 0);
        Ok(exec)
    }

    /// `hipGraphExecDestroy`. Its launches that are in flight go on.
    ///
    /// # Errors
    /// `InvalidValue` if the executable is stale.
    pub fn graph_exec_destroy(&self, exec: GraphExec) -> Result {
        self.state().untrack("executable graph", exec.0);
        let removed = self.state().execs.remove(exec)?;
        if let Some(graph) = lock(&removed).allocating {
            self.state().instantiated.remove(&graph);
        }
        let retire = lock(&removed).retire_objects();
        retire();
        Ok(())
    }

    /// `hipGraphExecGetFlags`
    ///
    /// # Errors
    /// `InvalidValue` if the executable is stale.
    pub fn graph_exec_get_flags(&self, exec: GraphExec) -> Result<InstantiateFlags> {
        Ok(lock(&*self.instance(exec)?).flags)
    }

    fn instance(&self, exec: GraphExec) -> Result<ExecState> {
        self.state().execs.get(exec).cloned()
    }

    /// `hipGraphUpload`. An executable is ready from the start, so this only checks.
    ///
    /// # Errors
    /// `InvalidValue` if the executable is stale, and `ContextIsDestroyed` if the stream is.
    pub fn graph_upload(&self, exec: GraphExec, stream: Stream) -> Result {
        self.instance(exec)?;
        self.state().resolve(stream).map(drop)
    }

    /// `hipGraphLaunch`. Every node runs on the stream's device.
    ///
    /// # Errors
    /// `InvalidValue` if a node uses freed memory, or the last launch's allocations are not freed.
    /// Also the [work errors](Self#work-errors): a launch cannot be captured.
    pub fn graph_launch(&self, exec: GraphExec, stream: Stream) -> Result {
        let _call = Call::enter("hipGraphLaunch");
        let instance = self.instance(exec)?;
        let route = self.state().route(stream)?;
        let mut instance = lock(&instance);
        let is_allocated = instance.blocks.iter().any(|block| block.is_launched());
        let frees = instance
            .flags
            .contains(InstantiateFlags::AUTO_FREE_ON_LAUNCH);
        let cause = "memory that the last launch allocated is not freed";
        require(!is_allocated || frees, cause)?;
        route.follow(|queue, after| instance.launch(self, queue, after).map(drop))
    }

    fn with_task<R>(
        &self,
        exec: GraphExec,
        node: GraphNode,
        mut visit: impl FnMut(&mut Task) -> Result<R>,
    ) -> Result<R> {
        let instance = self.instance(exec)?;
        let visited = lock(&instance).with_task(node, &mut visit);
        visited.ok_or_else(|| invalid("the node was not in the graph when it was instantiated"))?
    }

    /// `hipGraphExecNodeSetParams`: changes later launches, and not the graph.
    ///
    /// # Errors
    /// Those of [`Hip::graph_node_set_params`], and `InvalidValue` if the executable lacks the
    /// node, or a child graph has another shape.
    ///
    /// # Safety
    /// As for [`Hip::graph_add_node`].
    pub unsafe fn graph_exec_node_set_params(
        &self,
        exec: GraphExec,
        node: GraphNode,
        params: NodeParams,
    ) -> Result {
        let replaced = self.with_task(exec, node, |task| {
            check_replacement(&task.work.params, &params)?;
            let work = self.check_node(params.clone())?;
            let child = Instance::child(&self.state(), &params)?;
            if let (Some(old), Some(new)) = (&task.child, &child) {
                let checked = lock(old).check_update(&lock(new));
                checked.map_err(|failure| invalid(failure.error.reason().to_owned()))?;
            }
            let objects = child
                .as_deref()
                .map(|it| std::mem::take(&mut lock(it).objects));
            let child = std::mem::replace(&mut task.child, child);
            Ok((objects, child, std::mem::replace(&mut task.work, work)))
        });
        let (objects, ..) = replaced?;
        (lock(&*self.instance(exec)?).objects).extend(objects.into_iter().flatten());
        Ok(())
    }

    /// `hipGraphNodeSetEnabled`: a disabled kernel, copy or fill does nothing.
    ///
    /// # Errors
    /// `InvalidValue` if the executable lacks the node, or it is no kernel, copy or fill.
    pub fn graph_node_set_enabled(
        &self,
        exec: GraphExec,
        node: GraphNode,
        enabled: bool,
    ) -> Result {
        self.with_task(exec, node, |task| {
            check_switchable(task)?;
            task.is_enabled = enabled;
            Ok(())
        })
    }

    /// `hipGraphNodeGetEnabled`
    ///
    /// # Errors
    /// `InvalidValue` if the executable lacks the node, or it is no kernel, copy or fill.
    pub fn graph_node_get_enabled(&self, exec: GraphExec, node: GraphNode) -> Result<bool> {
        self.with_task(exec, node, |task| {
            check_switchable(task).map(|()| task.is_enabled)
        })
    }

    /// `hipGraphExecUpdate`: takes the parameters of a graph with the same nodes and edges.
    ///
    /// # Errors
    /// `GraphExecUpdateFailure` if the edges, a node's kind or a copy's direction differ, and
    /// `InvalidValue` if a handle is stale or the edges form a cycle.
    pub fn graph_exec_update(&self, exec: GraphExec, graph: Graph) -> Result<(), ExecUpdateError> {
        let instance = self.instance(exec)?;
        let mut new = Instance::new(&self.state(), graph)?;
        let mut old = lock(&instance);
        old.check_update(&new)?;
        let pairs = old.tasks.nodes().zip(new.tasks.nodes());
        let disabled = pairs.filter(|(old, _)| !old.is_enabled);
        for id in disabled
            .map(|(_, task)| new.ids[&task.node])
            .collect::<Vec<_>>()
        {
            if let Some(task) = new.tasks.node_mut(id) {
                task.is_enabled = false;
            }
        }
        old.tasks.update(new.tasks).map_err(Error::from)?;
        let retire = old.retire_objects();
        (old.objects, old.blocks) = (new.objects, new.blocks);
        drop(old);
        retire();
        Ok(())
    }
}

fn check_switchable(task: &Task) -> Result {
    let can = matches!(
        task.work.params,
        NodeParams::Kernel(_) | NodeParams::Memcpy(_) | NodeParams::Memset(_)
    );
    require(can, "only kernels, copies and fills can be disabled")
}
