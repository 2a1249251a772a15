//! Concluding a checked process's simulators when it exits.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::Simulator;

/// Each with the process that opened it: the child of a fork must leave its parent's alone.
static OPEN: Mutex<Vec<(u32, Simulator)>> = Mutex::new(Vec::new());

// This runs after the program's `atexit` handlers and static destructors, which may free things.
#[cfg(target_os = "linux")]
#[expect(unsafe_code, reason = "std has no hook at exit")]
#[used]
// SAFETY: the section holds functions that take nothing, and this one does not unwind.
#[unsafe(link_section = ".fini_array")]
static AT_EXIT: extern "C" fn() = {
    extern "C" fn at_exit() {
        if let Some(open) = OPEN.try_lock().map(|mut open| std::mem::take(&mut *open)) {
            let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| conclude(open)));
        }
    }
    at_exit
};

impl Simulator {
    /// Those of this process that will be concluded at exit.
    #[doc(hidden)]
    pub fn checked() -> Vec<Self> {
        let open = OPEN.lock();
        let own = open.iter().filter(|it| it.0 == std::process::id());
        own.map(|it| it.1.clone()).collect()
    }

    /// Has [`Simulator::conclude`] called at exit, or once nothing else holds this simulator and
    /// another is opened.
    #[doc(hidden)]
    pub fn conclude_at_exit(&self) {
        let mut open = OPEN.lock();
        let unused = open.extract_if(.., |(_, it)| Arc::strong_count(&it.0) == 1);
        let unused = unused.collect();
        open.push((std::process::id(), self.clone()));
        drop(open);
        conclude(unused);
    }
}

fn conclude(simulators: Vec<(u32, Simulator)>) {
    for (process, simulator) in simulators {
        match process == std::process::id() {
            true => simulator.conclude(),
            false => std::mem::forget(simulator),
        }
    }
}
