//! What core promises a backend and a caller, checked on a driver that the test controls.

mod arguments;
mod driver;
mod fast_path;
mod graphs;
mod lifetimes;
mod machine;
mod ordering;
mod panics;
mod pointers;
mod rectangles;

/// What [`machine`] runs on.
mod primitives {
    pub use std::sync::{Condvar, Mutex, MutexGuard};
    pub use std::thread;
}
