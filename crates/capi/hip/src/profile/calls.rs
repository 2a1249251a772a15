//! The numbers by which tracers know HIP's calls, and where they find the arguments.

use std::collections::HashMap;
use std::sync::LazyLock;

use crate::Abi;

/// A call that tracers are shown.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TracedCall {
    /// Its name.
    pub name: &'static str,
    /// Its `hip_api_id_t`.
    pub id: u32,
    /// The offset of each parameter in the `args` of `hip_api_data_t`.
    pub offsets: Vec<usize>,
}

/// The calls that the tracers of a version know. ROCm 5 has the numbers of 6.
pub fn traced_calls(abi: Abi) -> Vec<TracedCall> {
    let version = if abi >= Abi::V7 { '7' } else { '6' };
    let parse = |line: &'static str| {
        let mut words = line.split(' ');
        let (name, id) = (words.next()?, words.next()?.parse().ok()?);
        let offsets = words.map(|it| it.parse().ok()).collect::<Option<_>>()?;
        Some(TracedCall { name, id, offsets })
    };
    let sections = include_str!("calls.txt").split('[');
    let sections = sections.filter_map(|section| section.split_once("]\n"));
    let ours = sections.filter(|(versions, _)| versions.contains(version));
    ours.flat_map(|it| it.1.lines()).filter_map(parse).collect()
}

static CALLS: LazyLock<HashMap<&str, TracedCall>> = LazyLock::new(|| {
    let calls = traced_calls(Abi::get()).into_iter();
    calls.map(|call| (call.name, call)).collect()
});

/// A call on the per-thread stream counts as the plain one.
pub(super) fn named(name: &str) -> Option<&'static TracedCall> {
    CALLS.get(name.trim_end_matches("_spt"))
}

pub(super) fn numbered(id: u32) -> Option<&'static TracedCall> {
    CALLS.values().find(|call| call.id == id)
}
