//! What core promises a backend and a caller, checked on a driver that the test controls.

mod arguments;
mod driver;
mod fast_path;
mod graphs;
mod lifetimes;
mod ordering;
mod panics;
mod rectangles;
