//! The lists of properties that queues and samplers are made with.

use crate::Result;
use crate::consts::*;
use crate::error::ensure;

/// Checks that `list` has only `known` properties, each once, and gives it as C passes it.
pub(crate) fn check(list: &[(u64, u64)], known: &[u32], owner: &str) -> Result<Vec<u64>> {
    for (index, &(name, _)) in list.iter().enumerate() {
        ensure!(
            known.iter().any(|&it| name == it.into()),
            CL_INVALID_VALUE,
            "{name:#x} is no property of {owner}"
        );
        ensure!(
            list[..index].iter().all(|it| it.0 != name),
            CL_INVALID_VALUE,
            "the property {name:#x} is given twice"
        );
    }
    let words = list.iter().flat_map(|&(name, value)| [name, value]);
    Ok(words.chain([0]).collect())
}

pub(crate) fn value(list: &[(u64, u64)], name: u32) -> Option<u64> {
    list.iter().find(|it| it.0 == name.into()).map(|it| it.1)
}
