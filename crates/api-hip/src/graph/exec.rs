//! Executable graphs: instantiating, updating and launching.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Weak};

use ironwave_core::backend::witness::Call;
use ironwave_core::command::Marker;
use ironwave_core::graph::{self, Executable, Node, NodeId};
use ironwave_core::{self as core, Queue};

use super::{check_replacement, is_same_kind};
use crate::error::{invalid, require};
use crate::handle::c_enum;
use crate::order::enqueue;
use crate::state::{Shared, State, lock};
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
}

pub(crate) type ExecState = Arc<Mutex<Instance>>;

#[derive(Clone)]
pub(crate) struct Task {
    hip: Weak<Shared>,
    node: GraphNode,
    work: Work,
    child: Option<ExecState>,
    is_enabled: bool,
}

impl Node for Task {
    fn enqueue(&self, queue: &Queue, after: &[core::Event]) -> core::Result<core::Event> {
        match (&self.child, self.hip.upgrade().map(Hip)) {
            (Some(child), _) => lock(child).tasks.launch_after(queue, after),
            (_, Some(hip)) if self.is_enabled => {
                hip.run(&self.work, queue, after).map_err(Error::into_core)
            }
            _ => enqueue(queue, after, Marker),
        }
    }
}

impl Instance {
    fn new(hip: &Hip, state: &State, graph: Graph) -> Result<Self> {
        let body = state.graphs.get(graph)?.body();
        let (mut tasks, mut ids, mut moved) =
            (graph::Graph::new(), BTreeMap::new(), BTreeMap::new());
        for (id, item) in body.nodes() {
            let task = Task {
                hip: Arc::downgrade(&hip.0),
                node: item.handle,
                work: item.work.clone(),
                child: Self::child(hip, state, &item.work.params)?,
                is_enabled: true,
            };
            moved.insert(id, tasks.add(task, &[])?);
            ids.insert(item.handle, moved[&id]);
        }
        for (from, to) in body.edges() {
            tasks.add_edge(moved[&from], moved[&to])?;
        }
        let tasks = tasks.instantiate()?;
        Ok(Self { tasks, ids })
    }

    fn child(hip: &Hip, state: &State, params: &NodeParams) -> Result<Option<ExecState>> {
        let &NodeParams::Graph(child) = params else {
            return Ok(None);
        };
        Ok(Some(Arc::new(Mutex::new(Self::new(hip, state, child)?))))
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
    pub fn graph_instantiate(&self, graph: Graph) -> Result<GraphExec> {
        let _call = Call::enter("hipGraphInstantiate");
        let state = &mut *self.state();
        let instance = Arc::new(Mutex::new(Instance::new(self, state, graph)?));
        let exec = state.execs.add(&mut state.mint, instance);
        state.track("executable graph", exec.0, 0);
        Ok(exec)
    }

    /// `hipGraphExecDestroy`. Its launches that are in flight go on.
    pub fn graph_exec_destroy(&self, exec: GraphExec) -> Result {
        self.state().untrack("executable graph", exec.0);
        let removed = self.state().execs.remove(exec);
        removed.map(drop)
    }

    fn instance(&self, exec: GraphExec) -> Result<ExecState> {
        self.state().execs.get(exec).cloned()
    }

    /// `hipGraphUpload`. An executable is ready from the start, so this only checks.
    pub fn graph_upload(&self, exec: GraphExec, stream: Stream) -> Result {
        self.instance(exec)?;
        self.state().resolve(stream).map(drop)
    }

    /// `hipGraphLaunch`. Every node runs on the stream's device.
    pub fn graph_launch(&self, exec: GraphExec, stream: Stream) -> Result {
        let _call = Call::enter("hipGraphLaunch");
        let instance = self.instance(exec)?;
        let route = self.state().route(stream)?;
        let launched = lock(&instance)
            .tasks
            .launch_after(&route.queue, &route.after);
        Ok(launched.map(drop)?)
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
            let child = Instance::child(self, &self.state(), &params)?;
            if let (Some(old), Some(new)) = (&task.child, &child) {
                let checked = lock(old).check_update(&lock(new));
                checked.map_err(|failure| invalid(failure.error.reason().to_owned()))?;
            }
            task.child = child;
            Ok(std::mem::replace(&mut task.work, work))
        });
        replaced.map(drop)
    }

    /// `hipGraphNodeSetEnabled`: a disabled kernel, copy or fill does nothing.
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
    pub fn graph_node_get_enabled(&self, exec: GraphExec, node: GraphNode) -> Result<bool> {
        self.with_task(exec, node, |task| {
            check_switchable(task).map(|()| task.is_enabled)
        })
    }

    /// `hipGraphExecUpdate`: takes the parameters of a graph with the same nodes and edges.
    pub fn graph_exec_update(&self, exec: GraphExec, graph: Graph) -> Result<(), ExecUpdateError> {
        let instance = self.instance(exec)?;
        let mut new = Instance::new(self, &self.state(), graph)?;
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
        Ok(old.tasks.update(new.tasks).map_err(Error::from)?)
    }
}

fn check_switchable(task: &Task) -> Result {
    let can = matches!(
        task.work.params,
        NodeParams::Kernel(_) | NodeParams::Memcpy(_) | NodeParams::Memset(_)
    );
    require(can, "only kernels, copies and fills can be disabled")
}
