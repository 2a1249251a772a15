//! What happens when the process exits. A child that it forks leaves all that to the parent.

use std::mem::ManuallyDrop;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;

use ironwave_core::Runtime;

use crate::lock;

/// Each job with the process that it is for. A child must not even drop its parent's.
type Jobs = Mutex<Vec<(u32, ManuallyDrop<Box<dyn FnOnce() + Send>>)>>;

static EARLY: Jobs = Mutex::new(Vec::new());
static LAST: Jobs = Mutex::new(Vec::new());

fn add(jobs: &Jobs, job: impl FnOnce() + Send + 'static) {
    lock(jobs).push((std::process::id(), ManuallyDrop::new(Box::new(job))));
}

/// Says whether there was one.
fn run_newest(jobs: &Jobs) -> bool {
    let Some((process, job)) = lock(jobs).pop() else {
        return false;
    };
    if process == std::process::id() {
        let _ = catch_unwind(AssertUnwindSafe(ManuallyDrop::into_inner(job)));
    }
    true
}

/// Has `job` run at exit, before the static destructors of the libraries that are loaded by now.
pub fn at_exit(job: impl FnOnce() + Send + 'static) {
    extern "C" fn run() {
        run_newest(&EARLY);
    }
    add(&EARLY, job);
    // SAFETY: the C library calls the function before this library is unmapped.
    unsafe { libc::atexit(run) };
}

/// Has the agents of `runtime` finish after the program's static destructors, which may use it.
pub fn finish_last(runtime: &Runtime) {
    extern "C" fn run() {
        while run_newest(&LAST) {}
    }
    #[used]
    #[unsafe(link_section = ".fini_array")]
    static HOOK: extern "C" fn() = run;

    let runtime = ManuallyDrop::new(runtime.clone());
    add(&LAST, move || runtime.detach_all());
}
