//! Work that a driver holds in its own form: compiled graphs, and other libraries' commands.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use super::{Op, Region};
use crate::context::ContextCore;
use crate::engine::Timeline;

/// One node of a graph, for [`Context::compile_graph`](super::Context::compile_graph).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct GraphNode<'a> {
    /// What it does.
    pub op: &'a Op,
    /// Its branch, from 0. The nodes of one branch run in the order of the list.
    pub lane: usize,
    /// The positions of the earlier nodes that it also waits for.
    pub after: Vec<usize>,
}

/// Runs a compiled graph, or stands for work that another library puts on the native queue.
/// It reaches only a backend that compiles graphs or uses [`embed`](super::embed).
#[derive(Clone)]
pub struct NativeOp(Arc<Inner>);

struct Inner {
    graph: Option<Compiled>,
    /// The bytes that it uses, and whether it may write them.
    regions: Vec<(Region, bool)>,
    context: Arc<ContextCore>,
}

/// The driver's graph goes first, and then the kernels and the memory that it names.
struct Compiled {
    native: Box<dyn Any + Send + Sync>,
    ops: Vec<Op>,
}

impl NativeOp {
    pub(crate) fn new(
        context: &Arc<ContextCore>,
        regions: Vec<(Region, bool)>,
        graph: Option<(Box<dyn Any + Send + Sync>, Vec<Op>)>,
    ) -> Self {
        Self(Arc::new(Inner {
            graph: graph.map(|(native, ops)| Compiled { native, ops }),
            regions,
            context: context.clone(),
        }))
    }

    /// What `compile_graph` returned. With `None` the backend treats this as a marker.
    pub fn graph(&self) -> Option<&(dyn Any + Send + Sync)> {
        self.0.graph.as_ref().map(|graph| &*graph.native)
    }

    pub(crate) fn regions(&self) -> &[(Region, bool)] {
        &self.0.regions
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        if let Some(graph) = self.graph.take() {
            // A held launch has a handle of its own, so only submitted ones can still need it.
            let engine = &self.context.engine;
            engine.dispose(Box::new(graph), engine.tails(Timeline::submitted));
        }
    }
}

impl fmt::Debug for NativeOp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0.graph {
            Some(graph) => write!(f, "graph of {} commands", graph.ops.len()),
            None => f.write_str("another library's work"),
        }
    }
}
