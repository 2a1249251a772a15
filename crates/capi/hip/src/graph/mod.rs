//! Graphs and stream capture.

pub(crate) mod capture;
pub(crate) mod nodes;
pub(crate) mod params;
pub(crate) mod resources;
pub(crate) mod structure;

use std::collections::BTreeMap;

use ironwave_api_hip::{DevicePtr, GraphNode, Hip, Stream};

use crate::memory::batch::PaddedMemOp;
use crate::memory::pool::PoolProps;

/// The arrays that C has been given pointers into. Each lasts until its owner is asked again.
#[derive(Default)]
pub(crate) struct Lent {
    /// A kernel node's arguments, and the address of each.
    arguments: BTreeMap<GraphNode, (Vec<Vec<u128>>, Vec<DevicePtr>)>,
    batches: BTreeMap<GraphNode, Vec<PaddedMemOp>>,
    /// An allocation node's properties, and its caller's list of access with the list's length.
    allocations: BTreeMap<GraphNode, (PoolProps, DevicePtr, usize)>,
    dependencies: BTreeMap<Stream, Vec<GraphNode>>,
}

impl Lent {
    fn forget_destroyed(&mut self, hip: &Hip) {
        (self.arguments).retain(|node, _| hip.graph_node_get_params(*node).is_ok());
        (self.allocations).retain(|node, _| hip.graph_node_get_params(*node).is_ok());
        (self.batches).retain(|node, _| hip.graph_node_get_params(*node).is_ok());
    }
}
