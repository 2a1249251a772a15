//! Graphs: commands recorded once, with their dependencies, and launched many times.
//!
//! Record a graph from ordinary calls with [`Queue::begin_capture`], or build one node by node.
//! The types are generic over their nodes so that an API surface can keep its own parameters
//! there; applications use the default, [`Step`].
//!
//! ```
//! let queue = ironwave::open()?.queue()?;
//! let (input, output) = (queue.zeros::<u32>(2)?, queue.buffer::<u32>(2)?);
//! queue.begin_capture()?;
//! queue.copy(&input, &output)?;
//! let mut graph = queue.end_capture()?.instantiate()?;
//!
//! for value in [1, 2] {
//!     queue.fill(&input, value)?;
//!     graph.launch(&queue)?;
//!     assert_eq!(queue.download(&output)?.wait()?, [value; 2]);
//! }
//! # Ok::<(), ironwave::Error>(())
//! ```

pub(crate) mod capture;
mod compile;
mod executable;
mod recording;
mod step;

use std::collections::{BTreeMap, BTreeSet};

pub use self::executable::Executable;
pub(crate) use self::recording::{Captured, Recorder};
pub use self::step::Step;
use crate::{Error, Event, Queue, Result};

/// The node of a graph: work that can be enqueued any number of times.
pub trait Node: Clone {
    /// Enqueues the work on `queue`, behind `after`, and returns the event of its end.
    ///
    /// # Errors
    /// Those with which `queue` refuses the work, as for [`Queue::enqueue_after`].
    fn enqueue(&self, queue: &Queue, after: &[Event]) -> Result<Event>;

    /// The one operation that the work is, if it is no more than that. A graph of such nodes can
    /// become a single command of the driver's.
    fn as_step(&self) -> Option<&Step> {
        None
    }
}

/// Names a node in its graph, and in that graph's clones and executables. Never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(u64);

impl NodeId {
    /// How many nodes its graph had been given before it.
    pub fn index(self) -> u64 {
        self.0
    }
}

/// Commands and the order between them, to be [instantiated](Graph::instantiate) and launched many
/// times.
///
/// # Examples
/// Two fills that may overlap in time, and a copy that waits for both:
///
/// ```
/// use ironwave::Graph;
/// use ironwave::command::{CopyBuffer, FillBuffer};
/// use ironwave::graph::Step;
///
/// let queue = ironwave::open()?.queue()?;
/// let (a, b) = (queue.buffer::<u32>(4)?, queue.buffer::<u32>(4)?);
///
/// let mut graph = Graph::new();
/// let left = graph.add(Step::new(FillBuffer::new(&a.slice(..2)?, 1))?, &[])?;
/// let right = graph.add(Step::new(FillBuffer::new(&a.slice(2..)?, 2))?, &[])?;
/// graph.add(Step::new(CopyBuffer::new(&a, &b))?, &[left, right])?;
///
/// graph.instantiate()?.launch(&queue)?;
/// assert_eq!(queue.download(&b)?.wait()?, [1, 1, 2, 2]);
/// # Ok::<(), ironwave::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Graph<N = Step> {
    entries: BTreeMap<NodeId, Entry<N>>,
    next_id: u64,
}

#[derive(Clone, Debug)]
struct Entry<N> {
    node: N,
    dependencies: Vec<NodeId>,
    dependents: BTreeSet<NodeId>,
}

impl<N> Default for Graph<N> {
    fn default() -> Self {
        let (entries, next_id) = (BTreeMap::new(), 0);
        Self { entries, next_id }
    }
}

impl<N> Graph<N> {
    /// A graph with no node.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a node that runs after the distinct nodes `after`.
    ///
    /// # Errors
    /// [`Error::Invalid`] if a node of `after` is not in the graph, or is listed twice.
    pub fn add(&mut self, node: N, after: &[NodeId]) -> Result<NodeId> {
        let mut seen = BTreeSet::new();
        for id in after {
            self.entry(*id)?;
            if !seen.insert(id) {
                return Err(Error::invalid("edge", format!("{id:?} is listed twice")));
            }
        }
        let id = NodeId(self.next_id);
        self.next_id += 1;
        let entry = Entry {
            node,
            dependencies: Vec::new(),
            dependents: BTreeSet::new(),
        };
        self.entries.insert(id, entry);
        after.iter().try_for_each(|&from| self.add_edge(from, id))?;
        Ok(id)
    }

    /// Removes a node and its edges.
    pub fn remove(&mut self, id: NodeId) -> Option<N> {
        let removed = self.entries.remove(&id)?;
        for &from in &removed.dependencies {
            self.edit(from, |entry| _ = entry.dependents.remove(&id));
        }
        for &to in &removed.dependents {
            self.edit(to, |entry| entry.dependencies.retain(|&from| from != id));
        }
        Some(removed.node)
    }

    /// Makes `to` run after `from`. A cycle is found by [`Graph::instantiate`].
    ///
    /// # Errors
    /// [`Error::Invalid`] if either node is not in the graph, they are the same node, or the edge
    /// exists.
    pub fn add_edge(&mut self, from: NodeId, to: NodeId) -> Result<()> {
        self.entry(to)?;
        if self.entry(from)?.dependents.contains(&to) || from == to {
            let reason = format!("{from:?} to {to:?} is a loop, or exists already");
            return Err(Error::invalid("edge", reason));
        }
        self.edit(from, |entry| _ = entry.dependents.insert(to));
        self.edit(to, |entry| entry.dependencies.push(from));
        Ok(())
    }

    /// Removes an edge, and says whether it was there.
    pub fn remove_edge(&mut self, from: NodeId, to: NodeId) -> bool {
        let first = self.entries.get_mut(&from);
        let was_there = first.is_some_and(|entry| entry.dependents.remove(&to));
        self.edit(to, |entry| entry.dependencies.retain(|&id| id != from));
        was_there
    }

    fn edit(&mut self, id: NodeId, edit: impl FnOnce(&mut Entry<N>)) {
        self.entries.entry(id).and_modify(edit);
    }

    /// A node.
    pub fn node(&self, id: NodeId) -> Option<&N> {
        self.entries.get(&id).map(|entry| &entry.node)
    }

    /// A node, to change it.
    pub fn node_mut(&mut self, id: NodeId) -> Option<&mut N> {
        self.entries.get_mut(&id).map(|entry| &mut entry.node)
    }

    /// The nodes, in the order in which they were added.
    pub fn nodes(&self) -> impl ExactSizeIterator<Item = (NodeId, &N)> {
        self.entries.iter().map(|(&id, entry)| (id, &entry.node))
    }

    /// The nodes that `id` directly waits for.
    pub fn dependencies(&self, id: NodeId) -> &[NodeId] {
        self.entries.get(&id).map_or(&[], |e| &e.dependencies)
    }

    /// The nodes that directly wait for `id`.
    pub fn dependents(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        let entry = self.entries.get(&id).into_iter();
        entry.flat_map(|entry| entry.dependents.iter().copied())
    }

    /// Every edge, as the earlier node and the later one.
    pub fn edges(&self) -> impl Iterator<Item = (NodeId, NodeId)> {
        let entries = self.entries.iter();
        entries.flat_map(|(&to, entry)| entry.dependencies.iter().map(move |&from| (from, to)))
    }

    /// A launchable copy of the graph as it is now.
    ///
    /// # Errors
    /// [`Error::Invalid`] if the edges form a cycle.
    pub fn instantiate(&self) -> Result<Executable<N>>
    where
        N: Clone,
    {
        Executable::new(self)
    }

    fn entry(&self, id: NodeId) -> Result<&Entry<N>> {
        let absent = || Error::invalid("node", format!("{id:?} is not in the graph"));
        self.entries.get(&id).ok_or_else(absent)
    }
}
