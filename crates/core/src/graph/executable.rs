//! A graph that is ready to launch: its nodes in order, spread over queues.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use smallvec::SmallVec;

use super::{Graph, Node, NodeId, Step};
use crate::backend::observer::Manner;
use crate::backend::{GraphNode, NativeOp, Op};
use crate::command::Marker;
use crate::{Context, Error, Event, Queue, QueueOptions, Result};

/// The most queues that one launch uses. Further branches share them.
const MAX_LANES: usize = 8;

/// A graph that can be launched, from [`Graph::instantiate`].
///
/// Branches run on queues of their own, so they overlap on hardware and the simulator is free to
/// reorder them. Launches of one executable never overlap.
///
/// Where the driver has graphs of its own, the second launch in a row with the same nodes and the
/// same kind of queue makes one, and from then on a launch is a single command.
#[derive(Debug)]
pub struct Executable<N = Step> {
    /// Each task comes after its dependencies.
    tasks: Vec<Task<N>>,
    positions: BTreeMap<NodeId, usize>,
    /// The queues of every lane but the first, which is the launching queue.
    side_queues: Vec<Queue>,
    last_launch: Option<Event>,
    /// Forgotten whenever a node changes.
    plan: Option<Plan>,
}

/// How launches on one kind of queue are made.
#[derive(Debug)]
struct Plan {
    key: (Context, QueueOptions),
    /// `None` until the driver has been asked.
    native: Option<Option<NativeOp>>,
}

#[derive(Debug)]
struct Task<N> {
    node: N,
    /// Positions of tasks, ascending.
    dependencies: Vec<usize>,
    lane: usize,
    has_dependent: bool,
}

impl<N: Clone> Executable<N> {
    pub(super) fn new(graph: &Graph<N>) -> Result<Self> {
        let order = sorted(graph)?;
        let positions: BTreeMap<NodeId, usize> = order.iter().copied().zip(0..).collect();
        let mut tasks: Vec<Task<N>> = Vec::with_capacity(order.len());
        let mut lane_tails: Vec<usize> = Vec::new();
        for (position, id) in order.into_iter().enumerate() {
            let entry = graph.entry(id)?;
            let mut dependencies: Vec<usize> =
                entry.dependencies.iter().map(|id| positions[id]).collect();
            dependencies.sort_unstable();
            for &dependency in &dependencies {
                tasks[dependency].has_dependent = true;
            }
            let is_dependency = |tail: &usize| dependencies.binary_search(tail).is_ok();
            let continued = lane_tails.iter().position(is_dependency);
            let lane = continued.unwrap_or(match lane_tails.len() {
                MAX_LANES => position % MAX_LANES,
                fresh => fresh,
            });
            lane_tails.resize(lane_tails.len().max(lane + 1), position);
            lane_tails[lane] = position;
            tasks.push(Task {
                node: entry.node.clone(),
                dependencies,
                lane,
                has_dependent: false,
            });
        }
        Ok(Self {
            tasks,
            positions,
            side_queues: Vec::new(),
            last_launch: None,
            plan: None,
        })
    }

    /// The copy of a graph's node, to change what later launches do.
    pub fn node_mut(&mut self, id: NodeId) -> Option<&mut N> {
        self.plan = None;
        Some(&mut self.tasks[*self.positions.get(&id)?].node)
    }

    /// The nodes, in the order in which a launch enqueues them.
    pub fn nodes(&self) -> impl ExactSizeIterator<Item = &N> {
        self.tasks.iter().map(|task| &task.node)
    }

    /// Whether `other` has the same edges between the nodes of [`Executable::nodes`].
    #[doc(hidden)]
    pub fn has_shape_of(&self, other: &Self) -> bool {
        let theirs = other.tasks.iter().map(|task| &task.dependencies);
        self.tasks.iter().map(|task| &task.dependencies).eq(theirs)
    }

    /// Takes the nodes of `other`, which must have the same shape. Node ids stay as they were.
    ///
    /// # Errors
    /// [`Error::Invalid`] if the number of nodes or the edges differ. Nothing changes then.
    pub fn update(&mut self, other: Self) -> Result<()> {
        if !self.has_shape_of(&other) {
            return Err(Error::invalid("graph", "its nodes or edges differ"));
        }
        (self.tasks, self.plan) = (other.tasks, None);
        Ok(())
    }

    /// Like [`Executable::launch_after`], with `enqueue` in the place of [`Node::enqueue`].
    #[doc(hidden)]
    pub fn launch_with<E: From<Error>>(
        &mut self,
        queue: &Queue,
        events: &[Event],
        mut enqueue: impl FnMut(&N, &Queue, &[Event]) -> Result<Event, E>,
    ) -> Result<Event, E> {
        let is_captured = queue.is_capturing();
        let before = self.before(queue, events);
        if !is_captured {
            self.provide_queues(queue)?;
        }
        let mark =
            |after: &[Event]| -> Result<Event> { Ok(queue.enqueue_after(after, Marker)?.event()) };
        let start = mark(&before)?;

        let mut ends: Vec<Event> = Vec::with_capacity(self.tasks.len());
        let enqueued = self.tasks.iter().try_for_each(|task| {
            let mut after: SmallVec<[Event; 4]> =
                task.dependencies.iter().map(|&d| ends[d].clone()).collect();
            after.extend(after.is_empty().then(|| start.clone()));
            let side = task.lane.checked_sub(1).filter(|_| !is_captured);
            let lane = side.map_or(queue, |side| &self.side_queues[side]);
            Manner::out_of_order(|| enqueue(&task.node, lane, &after)).map(|end| ends.push(end))
        });
        let mut tasks = self.tasks.iter();
        ends.retain(|_| tasks.next().is_some_and(|t| !t.has_dependent) || enqueued.is_err());
        let end = mark(&ends)?;
        if !is_captured {
            self.last_launch = Some(end.clone());
        }
        enqueued.map(|()| end)
    }

    /// The end of its latest launch.
    #[doc(hidden)]
    pub fn last_launch(&self) -> Option<&Event> {
        self.last_launch.as_ref()
    }

    /// What a launch follows: `events`, and the launch before it.
    fn before(&self, queue: &Queue, events: &[Event]) -> Vec<Event> {
        let previous = self.last_launch.as_ref().filter(|_| !queue.is_capturing());
        let previous = previous.filter(|event| !event.is_forgettable());
        let previous = previous.filter(|event| !matches!(event.outcome(), Some(Err(_))));
        events.iter().chain(previous).cloned().collect()
    }

    fn provide_queues(&mut self, queue: &Queue) -> Result<()> {
        // Nobody waits on a side queue, so a failure must not stay there.
        let options = queue.options().with_isolated_failures();
        let fits = |side: &Queue| side.context() == queue.context() && side.options() == options;
        self.side_queues.retain(fits);
        let needed = self.tasks.iter().map(|task| task.lane).max().unwrap_or(0);
        while self.side_queues.len() < needed {
            self.side_queues.push(queue.context().queue_with(options)?);
        }
        Ok(())
    }
}

impl<N: Node> Executable<N> {
    /// Enqueues the graph on `queue`, and returns the event of its end.
    ///
    /// # Errors
    /// The first error of [`Node::enqueue`], such as [`Error::Invalid`] for a queue of another
    /// context, or [`Error::Mapped`]. The nodes before the refused one still run, and `queue` waits
    /// for them.
    pub fn launch(&mut self, queue: &Queue) -> Result<Event> {
        self.launch_after(queue, &[])
    }

    /// Like [`Executable::launch`], and also waits for `events`.
    ///
    /// # Errors
    /// As for [`Executable::launch`], and [`Error::Invalid`] if an event belongs to another
    /// runtime.
    pub fn launch_after(&mut self, queue: &Queue, events: &[Event]) -> Result<Event> {
        if !queue.is_capturing()
            && let Some(native) = self.native(queue)
        {
            let end = queue.submit(Op::Native(native).into(), &self.before(queue, events))?;
            return Ok(self.last_launch.insert(end).clone());
        }
        self.launch_with(queue, events, N::enqueue)
    }

    /// The driver's form of the graph. Making it costs more than a launch, so a graph that changes
    /// between all its launches gets none.
    fn native(&mut self, queue: &Queue) -> Option<NativeOp> {
        let context = &queue.context().core;
        if context.engine.stepping.is_some() || self.tasks.len() < 2 {
            return None;
        }
        let key = (queue.context().clone(), queue.options());
        let Some(plan) = self.plan.as_mut().filter(|plan| plan.key == key) else {
            self.plan = Some(Plan { key, native: None });
            return None;
        };
        let compile = || {
            let nodes = self.tasks.iter().map(|task| {
                Some(GraphNode {
                    op: task.node.as_step()?.op(),
                    lane: task.lane,
                    after: task.dependencies.clone(),
                })
            });
            super::compile::compile(queue, nodes.collect::<Option<_>>()?)
        };
        plan.native.get_or_insert_with(compile).clone()
    }
}

/// The nodes with each after its dependencies, and otherwise in the order of adding, which is
/// then the order that automatic ordering keeps.
fn sorted<N>(graph: &Graph<N>) -> Result<Vec<NodeId>> {
    let entries = graph.entries.iter();
    let counts = entries.map(|(&id, entry)| (id, entry.dependencies.len()));
    let mut unmet: BTreeMap<NodeId, usize> = counts.filter(|(_, count)| *count > 0).collect();
    let roots = graph.entries.keys().filter(|id| !unmet.contains_key(id));
    let mut ready: BinaryHeap<Reverse<NodeId>> = roots.copied().map(Reverse).collect();
    let mut order = Vec::with_capacity(graph.entries.len());
    while let Some(Reverse(id)) = ready.pop() {
        order.push(id);
        for dependent in graph.dependents(id) {
            if *unmet.entry(dependent).and_modify(|n| *n -= 1).or_default() == 0 {
                ready.push(Reverse(dependent));
            }
        }
    }
    match order.len() == graph.entries.len() {
        true => Ok(order),
        false => Err(Error::invalid("graph", "its edges form a cycle")),
    }
}
