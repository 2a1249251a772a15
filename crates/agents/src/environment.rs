//! Attaching the agents that the environment asks for.

use std::fmt::Display;
use std::sync::Arc;

use ironwave_core::{Agent, Error, Interests, Notice, Result, Runtime, Stamp};

use crate::{Leaks, Summary, Trace};

const TRACE: &str = "IRONWAVE_TRACE";
const AGENTS: &str = "IRONWAVE_AGENTS";

/// Attaches a [`Trace`] that adds to the file in `IRONWAVE_TRACE`, and the agents that
/// `IRONWAVE_AGENTS` lists: `summary` and `leaks`, which print to standard error when they finish.
///
/// `ironwave::open` and `Options` call this.
///
/// # Errors
/// [`Error::Invalid`] if `IRONWAVE_AGENTS` lists another name, or [`Trace::append`] fails for the
/// file. Nothing is attached then.
pub fn attach_from_env(runtime: &Runtime) -> Result<()> {
    let list = std::env::var_os(AGENTS).unwrap_or_default();
    let list = list.to_string_lossy().to_ascii_lowercase();
    let names = || list.split(',').map(str::trim).filter(|it| !it.is_empty());
    if let Some(name) = names().find(|name| !["summary", "leaks"].contains(name)) {
        let reason = format!("`{name}` is neither summary nor leaks");
        return Err(Error::invalid(AGENTS, reason));
    }
    if let Some(path) = std::env::var_os(TRACE).filter(|path| !path.is_empty()) {
        let reason = |error| format!("cannot write {}: {error}", path.display());
        let trace = Trace::append(&path, runtime).map_err(|e| Error::invalid(TRACE, reason(e)))?;
        runtime.attach(Arc::new(trace));
    }
    if names().any(|name| name == "leaks") {
        runtime.attach(Arc::new(Printed(Leaks::new())));
    }
    if names().any(|name| name == "summary") {
        runtime.attach(Arc::new(Printed(Summary::new(runtime))));
    }
    Ok(())
}

/// An agent that prints itself when it finishes.
struct Printed<A>(A);

impl<A: Agent + Display> Agent for Printed<A> {
    fn interests(&self) -> Interests {
        self.0.interests()
    }

    fn notify(&self, notice: &Notice, stamp: Stamp) {
        self.0.notify(notice, stamp);
    }

    fn finish(&self) {
        crate::say(&self.0);
    }
}
