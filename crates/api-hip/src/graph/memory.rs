//! The memory of allocation nodes, and its accounts.
//!
//! A node's memory is taken when the node is added, so that its address never changes. The accounts
//! are those of a device that takes it at each launch, and caches it until it is trimmed.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use ironwave_core as core;

use crate::error::invalid;
use crate::handle::c_enum;
use crate::memory::Block;
use crate::state::{Shared, State};
use crate::{GraphNode, Hip, NodeParams, Result};

c_enum! {
    /// `hipGraphMemAttributeType`
    GraphMemAttribute: "hipGraphMemAttr" {
        UsedMemCurrent = 0,
        UsedMemHigh = 1,
        ReservedMemCurrent = 2,
        ReservedMemHigh = 3,
    }
}

/// The bytes of one device's graphs.
#[derive(Default)]
pub(crate) struct GraphMemory {
    used: usize,
    used_high: usize,
    reserved: usize,
    reserved_high: usize,
}

/// The memory of an allocation node, which the node's clones and executables share. It goes with
/// the last of them, unless a launch has left it for the program to free. Drop it with no lock held.
pub(crate) struct GraphBlock {
    hip: Weak<Shared>,
    pub block: Arc<Block>,
}

impl GraphBlock {
    pub fn new(hip: &Hip, block: Arc<Block>) -> Arc<Self> {
        let hip = Arc::downgrade(&hip.0);
        Arc::new(Self { hip, block })
    }

    pub fn is_launched(&self) -> bool {
        self.block.is_launched.load(Relaxed)
    }
}

impl Drop for GraphBlock {
    fn drop(&mut self) {
        if let Some(hip) = self.hip.upgrade().filter(|_| !self.is_launched()) {
            Hip(hip).state().memory.remove(self.block.base.0);
        }
    }
}

impl State {
    /// Gives the program a node's memory, behind `marker`.
    pub fn note_graph_allocation(&mut self, block: &Arc<Block>, marker: &core::Event) {
        // It has left the map if it was freed.
        let _ = (self.memory).insert(block.base.0, block.size() as u64, block.clone());
        block.buffer.note_allocated(Some(marker));
        if !block.is_launched.swap(true, Relaxed) {
            self.track("allocation", block.base.0 as usize, block.size());
            let bytes = &mut self.devices[block.device].graph_memory;
            bytes.used += block.size();
            bytes.used_high = bytes.used_high.max(bytes.used);
            bytes.reserved = bytes.reserved.max(bytes.used);
            bytes.reserved_high = bytes.reserved_high.max(bytes.reserved);
        }
    }

    pub fn note_graph_free(&mut self, block: &Block) {
        if block.is_launched.swap(false, Relaxed) {
            let bytes = &mut self.devices[block.device].graph_memory;
            bytes.used = bytes.used.saturating_sub(block.size());
        }
    }
}

impl Hip {
    /// `hipMemAllocNodeParams::accessDescs`: the devices that may use the memory of an allocation
    /// node without peer access.
    ///
    /// # Errors
    /// `InvalidDevice` if a device does not exist, and `InvalidValue` for another kind of node.
    pub fn graph_mem_set_access(&self, node: GraphNode, devices: &[usize]) -> Result {
        devices.iter().try_for_each(|it| self.info(*it).map(drop))?;
        let NodeParams::MemAlloc { ptr, .. } = self.graph_node_get_params(node)? else {
            return Err(invalid("the node does not allocate"));
        };
        let state = self.state();
        if let Some((block, _)) = state.memory.find(ptr.0) {
            (block.buffer).note_confined(state.device_bits(devices.iter().copied()));
        }
        Ok(())
    }

    /// `hipDeviceGetGraphMemAttribute`, in bytes.
    ///
    /// # Errors
    /// `InvalidDevice` if there is no such device.
    pub fn device_get_graph_mem_attribute(
        &self,
        device: usize,
        attribute: GraphMemAttribute,
    ) -> Result<usize> {
        self.info(device)?;
        let bytes = &self.state().devices[device].graph_memory;
        Ok(match attribute {
            GraphMemAttribute::UsedMemCurrent => bytes.used,
            GraphMemAttribute::UsedMemHigh => bytes.used_high,
            GraphMemAttribute::ReservedMemCurrent => bytes.reserved,
            GraphMemAttribute::ReservedMemHigh => bytes.reserved_high,
        })
    }

    /// `hipDeviceSetGraphMemAttribute`. A high-water mark can only be set to zero, which resets it.
    ///
    /// # Errors
    /// `InvalidDevice` if there is no such device, and `InvalidValue` for any other setting.
    pub fn device_set_graph_mem_attribute(
        &self,
        device: usize,
        attribute: GraphMemAttribute,
        value: usize,
    ) -> Result {
        self.info(device)?;
        let bytes = &mut self.state().devices[device].graph_memory;
        match (attribute, value) {
            (GraphMemAttribute::UsedMemHigh, 0) => bytes.used_high = bytes.used,
            (GraphMemAttribute::ReservedMemHigh, 0) => bytes.reserved_high = bytes.reserved,
            _ => return Err(invalid("the attribute cannot be set to that")),
        }
        Ok(())
    }

    /// `hipDeviceGraphMemTrim`
    ///
    /// # Errors
    /// `InvalidDevice` if there is no such device.
    pub fn device_graph_mem_trim(&self, device: usize) -> Result {
        self.info(device)?;
        let bytes = &mut self.state().devices[device].graph_memory;
        bytes.reserved = bytes.used;
        Ok(())
    }
}
