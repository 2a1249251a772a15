//! Telling the C agents of `CL_AGENT` about the program's OpenCL objects.
//!
//! Without that variable, each hook here costs one load.

mod entries;
mod events;
mod objects;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use ironwave::{AgentId, Runtime};
use ironwave_capi_common::{self as c_agents, Callback, OpenCl, PerProcess, fire};

use crate::handle::Kind;
use crate::prelude::*;

static IS_ACTIVE: AtomicBool = AtomicBool::new(false);
static LISTENER: PerProcess<(Runtime, AgentId)> = PerProcess::new();

fn is_active() -> bool {
    IS_ACTIVE.load(Relaxed)
}

/// Loads the agents, once. They may replace any entry, so this comes before the program's calls.
pub(crate) fn start(platform: &Platform) {
    if !c_agents::is_requested() || IS_ACTIVE.swap(true, Relaxed) {
        return;
    }
    entries::install();
    observe(platform);
    c_agents::load(Some(OpenCl {
        platform: || expose(crate::platform::platform().clone()),
        dispatch: crate::table::entries(),
    }));
    c_agents::at_exit(|| {
        // This waits for the statuses that another thread is still delivering.
        if let Some((runtime, listener)) = LISTENER.slot().get() {
            runtime.detach(*listener);
        }
        objects::sweep();
        c_agents::unload();
    });
}

/// Has the agents hear of a platform's commands. A forked child makes a platform of its own.
pub(crate) fn observe(platform: &Platform) {
    if is_active() {
        platform.on_enqueue(events::enqueued);
    }
}

/// Connects a runtime that has just opened, and has its own agents finish at exit.
pub(crate) fn attach(runtime: &Runtime) {
    if is_active() {
        let listener = runtime.attach(Arc::new(events::Listener));
        let _ = LISTENER.slot().set((runtime.clone(), listener));
    }
    c_agents::finish_last(runtime);
}

/// The program is about to get `object`, perhaps for the first time.
pub(crate) fn handed_out<T: Kind>(object: &Arc<T>) {
    if is_active() {
        objects::announce(object);
    }
}

/// The program has released its last reference.
pub(crate) fn released(handle: Handle) {
    if is_active() {
        objects::suspect(handle);
    }
}

/// A build, a compilation or a link has ended.
pub(crate) fn built(program: Handle) {
    if is_active() && !program.is_null() {
        fire(program, Callback::Build);
    }
}

/// An entry point is about to return, and holds no object any more.
pub(crate) fn leaving() {
    if is_active() {
        objects::sweep();
    }
}
