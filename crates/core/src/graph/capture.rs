//! The rules of stream capture: turning the order of streams into a graph's edges.

use std::collections::{BTreeMap, BTreeSet};

use super::{Graph, NodeId};
use crate::{Error, Result};

/// A graph that streams are being recorded into. The caller numbers the streams.
///
/// Each stream has a frontier: the nodes that its next node will wait for. Applications need only
/// [`Queue::begin_capture`](crate::Queue::begin_capture), which is built on this.
#[derive(Debug)]
pub struct Capture<N> {
    graph: Graph<N>,
    origin: u64,
    frontiers: BTreeMap<u64, Frontier>,
    invalidated: Option<String>,
}

/// Distinct nodes, in the order in which they were added.
#[derive(Debug, Default)]
struct Frontier {
    nodes: Vec<NodeId>,
    members: BTreeSet<NodeId>,
}

/// Why a capture gave no graph.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CaptureError {
    /// Something that cannot be recorded was tried.
    #[error("it was spoilt when {0}")]
    Invalidated(String),
    /// The first stream never waited for the end of this one, which joined the capture.
    #[error("queue {0} joined it, and the first queue never waited for that queue's work")]
    Unjoined(u64),
}

impl From<CaptureError> for Error {
    fn from(error: CaptureError) -> Self {
        Self::invalid("capture", error.to_string())
    }
}

impl<N> Capture<N> {
    /// Starts to record the stream `origin`.
    pub fn new(origin: u64) -> Self {
        Self {
            graph: Graph::new(),
            origin,
            frontiers: BTreeMap::from([(origin, Frontier::default())]),
            invalidated: None,
        }
    }

    /// The stream that began the capture, and must end it.
    pub fn origin(&self) -> u64 {
        self.origin
    }

    /// The graph so far.
    pub fn graph(&self) -> &Graph<N> {
        &self.graph
    }

    /// The graph so far, to add nodes that no stream made.
    pub fn graph_mut(&mut self) -> &mut Graph<N> {
        &mut self.graph
    }

    /// The nodes that the next node of `stream` will wait for. Recording an event takes these.
    pub fn frontier(&self, stream: u64) -> &[NodeId] {
        self.frontiers.get(&stream).map_or(&[], |it| &it.nodes)
    }

    /// Makes the next node of `stream` wait for `nodes` too, as waiting on an event does.
    /// A stream that was not in the capture joins it.
    pub fn join(&mut self, stream: u64, nodes: &[NodeId]) {
        let frontier = self.frontiers.entry(stream).or_default();
        let new = nodes.iter().filter(|node| frontier.members.insert(**node));
        frontier.nodes.extend(new);
    }

    /// Makes the next node of `stream` wait for `nodes` alone.
    pub fn set_frontier(&mut self, stream: u64, nodes: &[NodeId]) {
        self.frontiers.remove(&stream);
        self.join(stream, nodes);
    }

    /// Records a node of `stream`.
    ///
    /// # Errors
    /// [`Error::Invalid`] if the capture is spoilt, or a node of the stream's frontier is not in
    /// the graph.
    pub fn add(&mut self, stream: u64, node: N) -> Result<NodeId> {
        self.validity()?;
        let id = {
            let frontier = self.frontiers.entry(stream).or_default();
            self.graph.add(node, &frontier.nodes)?
        };
        self.set_frontier(stream, &[id]);
        Ok(id)
    }

    /// Spoils the capture. `reason` completes "it was spoilt when".
    pub fn invalidate(&mut self, reason: impl Into<String>) {
        self.invalidated.get_or_insert_with(|| reason.into());
    }

    /// Checks that the capture is not spoilt.
    ///
    /// # Errors
    /// [`CaptureError::Invalidated`] with the first reason that [`Capture::invalidate`] was given.
    pub fn validity(&self) -> Result<(), CaptureError> {
        let reason = self.invalidated.clone();
        reason.map_or(Ok(()), |reason| Err(CaptureError::Invalidated(reason)))
    }

    /// Ends the capture.
    ///
    /// # Errors
    /// [`CaptureError::Invalidated`] if it is spoilt, and [`CaptureError::Unjoined`] if the first
    /// stream never waited for the work of another.
    pub fn finish(self) -> Result<Graph<N>, CaptureError> {
        self.validity()?;
        let mut awaited = BTreeSet::new();
        let mut unvisited = self.frontier(self.origin).to_vec();
        while let Some(id) = unvisited.pop() {
            if awaited.insert(id) {
                unvisited.extend(self.graph.dependencies(id));
            }
        }
        let is_loose = |frontier: &[NodeId]| frontier.iter().any(|id| !awaited.contains(id));
        match self.frontiers.iter().find(|(_, it)| is_loose(&it.nodes)) {
            Some((&stream, _)) => Err(CaptureError::Unjoined(stream)),
            None => Ok(self.graph),
        }
    }
}
