//! Has Python's frameworks show the checks each of their arrays, and not only the slabs that they
//! carve them from. `docs/checks-pools.md` says what each setting does.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Context;

use crate::store::{self, Entry, Layout};

/// Each framework's variables, and the value that the first gets unless the user has set any.
const SETTINGS: [(&[&str], &str); 3] = [
    (
        &[
            "PYTORCH_CUDA_ALLOC_CONF",
            "PYTORCH_HIP_ALLOC_CONF",
            "PYTORCH_ALLOC_CONF",
        ],
        "backend:cudaMallocAsync",
    ),
    (&["XLA_PYTHON_CLIENT_ALLOCATOR"], "platform"),
    (&["NO_MEMORY_PLANNER"], "1"),
];

/// The folder with the module that Python imports as it starts.
pub(crate) struct Pools(PathBuf);

impl Pools {
    pub fn new() -> anyhow::Result<Self> {
        let module = Entry::text(include_str!("sitecustomize.py"));
        let layout = Layout::from([("sitecustomize.py".into(), module)]);
        store::provide(store::hash(&layout), &layout).map(Self)
    }

    pub fn open_up(&self, command: &mut Command, seed: u64) -> anyhow::Result<()> {
        let others = env::var_os("PYTHONPATH").filter(|it| !it.is_empty());
        let others = others.iter().flat_map(env::split_paths);
        let path = [self.0.clone()]
            .into_iter()
            .chain(others.filter(|it| *it != self.0));
        command.env(
            "PYTHONPATH",
            env::join_paths(path).context("cannot extend PYTHONPATH")?,
        );
        // A setting changes how blocks are reused, and so can hide a race between their owners.
        for (names, value) in SETTINGS.iter().filter(|_| seed.is_multiple_of(2)) {
            if names.iter().all(|name| env::var_os(name).is_none()) {
                command.env(names[0], value);
            }
        }
        Ok(())
    }
}
