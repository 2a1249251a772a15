//! Telling a backend that checks programs of a graph's nodes.

use std::sync::Arc;

use ironwave_core::Runtime;
use ironwave_core::backend::observer::{GraphRole, RuntimeEvent};

use crate::NodeParams;
use crate::memory::Span;
use crate::work::Work;

/// A node that the checks know. Its address is its number.
pub(crate) struct ObservedNode(Runtime);

impl ObservedNode {
    fn number(&self) -> u64 {
        std::ptr::from_ref(self).addr() as u64
    }

    pub fn role(&self) -> GraphRole {
        GraphRole::Node(self.number())
    }
}

impl Drop for ObservedNode {
    fn drop(&mut self) {
        self.0.emit(|| RuntimeEvent::NodeGone(self.number()));
    }
}

impl Work {
    /// It as a node that the current call makes, in the capture with this number if in any.
    pub fn into_node(mut self, runtime: &Runtime, capture: Option<u64>) -> Self {
        if !runtime.is_observed() {
            return self;
        }
        let mut pageable = [None; 2];
        if let NodeParams::Memcpy(copy) = &self.params
            && !copy.extent.is_empty()
        {
            let sides = [(copy.src_ptr, copy.src_pos), (copy.dst_ptr, copy.dst_pos)];
            pageable = [0, 1].map(|side| {
                let span = Span::new(sides[side].0, sides[side].1, copy.extent).ok()?;
                self.pageable[side].then_some(span.start.0)
            });
        }
        let node = self.node.insert(Arc::new(ObservedNode(runtime.clone())));
        runtime.emit(|| RuntimeEvent::NodeMade {
            node: node.number(),
            capture,
            pageable,
        });
        self
    }
}
