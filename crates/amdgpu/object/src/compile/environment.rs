//! The environment variables that a compiler was made with.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// Variables that change what clang produces, and so are part of a cache key.
pub(super) const SIGNIFICANT: &[&str] = &[
    "CPATH",
    "C_INCLUDE_PATH",
    "CPLUS_INCLUDE_PATH",
    "SOURCE_DATE_EPOCH",
    "CLANG_NO_DEFAULT_CONFIG",
];

/// Variables that would load the host program's libraries into clang, or rewrite its arguments.
const WITHHELD: &[&str] = &["LD_PRELOAD", "CCC_OVERRIDE_OPTIONS"];

#[derive(Clone, PartialEq)]
pub(super) struct Environment(pub BTreeMap<OsString, OsString>);

impl Environment {
    /// A variable that is set and not empty.
    pub fn get(&self, name: &str) -> Option<&OsStr> {
        self.0
            .get(OsStr::new(name))
            .map(OsString::as_os_str)
            .filter(|value| !value.is_empty())
    }

    /// It is made absolute, so that no program takes it for an option.
    pub fn path(&self, name: &str) -> Option<PathBuf> {
        std::path::absolute(self.get(name)?).ok()
    }

    pub fn number(&self, name: &str, default: u64) -> u64 {
        self.get(name).map_or(default, |value| {
            value.to_string_lossy().trim().parse().unwrap_or_else(|_| {
                tracing::warn!(?value, "{name} is not a whole number; using {default}");
                default
            })
        })
    }

    /// The absolute directories of `PATH`: a compiler is never taken from the working directory.
    pub fn search_path(&self) -> impl Iterator<Item = PathBuf> {
        std::env::split_paths(self.get("PATH").unwrap_or_default()).filter(|dir| dir.is_absolute())
    }

    pub fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.0).stdin(Stdio::null());
        for name in WITHHELD {
            command.env_remove(name);
        }
        command
    }
}

/// The values may be secrets, so they are not shown.
impl fmt::Debug for Environment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Environment").finish_non_exhaustive()
    }
}
