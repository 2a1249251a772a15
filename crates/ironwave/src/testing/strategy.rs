//! proptest strategies for seeds, simulated machines, faults and command graphs.

use ironwave_report::Fault;
use proptest::prelude::*;
use proptest::sample::select;

pub use super::command_graph::CommandGraph;
use super::command_graph::{Action, BUFFERS, LEN, QUEUES, Span};
use crate::sim::Config;

/// Any seed. It shrinks towards 0.
pub fn seeds() -> impl Strategy<Value = u64> {
    any::<u64>()
}

/// A simulator with 1 to 4 devices of 64 MiB to 64 GiB, and any seed.
pub fn devices() -> impl Strategy<Value = Config> {
    (1..=4usize, 0..=10u32, seeds()).prop_map(|(devices, halvings, seed)| {
        let config = Config::default().with_devices(devices);
        config.with_memory((64 << 30) >> halvings).with_seed(seed)
    })
}

/// A fault at one of the first `calls` calls of its kind, for [`Config::with_fault`].
pub fn faults(calls: u64) -> impl Strategy<Value = (Fault, u64)> {
    (select(Fault::ALL), 1..=calls.max(1))
}

/// A correctly ordered program of 1 to `commands` fills and copies, on up to four queues.
pub fn command_graphs(commands: usize) -> impl Strategy<Value = CommandGraph> {
    let span = |buffer, start: usize, len: usize| Span {
        buffer,
        range: start % (LEN - len + 1)..start % (LEN - len + 1) + len,
    };
    let fill = (0..BUFFERS, 0..LEN, 1..=LEN, 1..=u32::MAX)
        .prop_map(move |(to, at, len, value)| Action::Fill(span(to, at, len), value));
    let copy = (0..BUFFERS, 1..BUFFERS, [0..LEN, 0..LEN], 1..=LEN).prop_map(
        move |(from, offset, [here, there], len)| {
            let to = (from + offset) % BUFFERS;
            Action::Copy(span(from, here, len), span(to, there, len))
        },
    );
    let command = (0..QUEUES, prop_oneof![fill, copy]);
    proptest::collection::vec(command, 1..=commands.max(1)).prop_map(CommandGraph::new)
}
