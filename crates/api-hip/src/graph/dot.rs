//! A graph as text in Graphviz's DOT language.

use crate::memory::Origin;
use crate::state::State;
use crate::{DevicePtr, Graph, Hip, NodeParams, Result};

/// The letter for a side of a copy in AMD's labels: an array, a device or the host.
fn place(state: &State, ptr: DevicePtr) -> char {
    match state.find(ptr) {
        Ok((block, _)) if block.origin == Origin::Array => 'A',
        Ok((block, _)) if block.is_device_only() => 'D',
        _ => 'H',
    }
}

/// A node's kind, and its parameters. No address is shown, so a graph's text is the same in each run.
fn describe(state: &State, params: &NodeParams) -> (String, String) {
    let sizes = |[x, y, z]: [usize; 3]| format!("{x} x {y} x {z}");
    let (kind, details) = match params {
        NodeParams::Kernel(launch) => {
            let function = state.functions.0.get(&launch.func);
            let name = function.map_or("?", |it| it.kernel.name());
            let [grid, block] = [launch.grid_dim, launch.block_dim].map(|it| sizes(it.axes()));
            let shared = launch.shared_mem_bytes;
            let details = format!("grid {grid}, block {block}, {shared} shared bytes");
            return (format!("KERNEL {name}"), details);
        }
        NodeParams::Memcpy(copy) => {
            let extent = sizes(copy.extent.axes());
            let [from, to] = [copy.src_ptr, copy.dst_ptr].map(|side| place(state, side.ptr));
            return (format!("MEMCPY {from}to{to}"), format!("{extent} bytes"));
        }
        NodeParams::Memset(fill) => {
            let (extent, value) = (sizes(fill.extent.axes()), fill.value);
            ("MEMSET", format!("{extent} elements of {value}"))
        }
        NodeParams::MemAlloc { size, .. } => ("MEM_ALLOC", format!("{size} bytes")),
        NodeParams::MemFree(_) => ("MEM_FREE", String::new()),
        NodeParams::Empty => ("EMPTY", String::new()),
        NodeParams::Host(_) => ("HOST", String::new()),
        NodeParams::Graph(_) => ("GRAPH", String::new()),
        NodeParams::EventRecord(_) => ("EVENT_RECORD", String::new()),
        NodeParams::WaitEvent(_) => ("EVENT_WAIT", String::new()),
        NodeParams::WriteValue { .. }
        | NodeParams::WaitValue { .. }
        | NodeParams::BatchMemOp(_) => ("BATCH_MEM_OP", String::new()),
    };
    (kind.into(), details)
}

fn quoted(text: &str) -> String {
    let text = text.replace('\\', "\\\\").replace('"', "\\\"");
    format!("\"{}\"", text.replace('\n', "\\n"))
}

impl State {
    fn write_dot(&self, graph: Graph, name: &str, is_verbose: bool, text: &mut String) -> Result {
        let body = self.graphs.get(graph)?.body();
        *text += &format!("subgraph cluster_{name} {{\n");
        for (id, item) in body.nodes() {
            let node = format!("{name}_{}", id.index());
            let (mut label, details) = describe(self, &item.work.params);
            if is_verbose && !details.is_empty() {
                label = format!("{label}\n{details}");
            }
            *text += &format!("{node} [label={}];\n", quoted(&label));
            if let NodeParams::Graph(child) = item.work.params {
                self.write_dot(child, &node, is_verbose, text)?;
            }
        }
        for (from, to) in body.edges() {
            *text += &format!("{name}_{} -> {name}_{};\n", from.index(), to.index());
        }
        *text += "}\n";
        Ok(())
    }
}

impl Hip {
    /// `hipGraphDebugDotPrint`. With `is_verbose` each node shows its parameters too.
    ///
    /// # Errors
    /// `InvalidValue` if the graph is stale.
    pub fn graph_debug_dot(&self, graph: Graph, is_verbose: bool) -> Result<String> {
        let mut text = String::from("digraph dot {\n");
        self.state()
            .write_dot(graph, "node", is_verbose, &mut text)?;
        Ok(text + "}\n")
    }
}
