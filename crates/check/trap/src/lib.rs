//! Sees a process's own loads and stores to watched bytes.
//!
//! On x86-64 Linux the pages are protected, each fault is decoded and logged, and the instruction
//! is let through by a single step. Elsewhere a [`Watcher`] logs nothing.
//!
//! A page is *exclusive* if every access that faults there is a bug, and otherwise *shared*.
//! Exclusive pages trap on all threads. Shared pages trap only on *armed* threads, which have an
//! alternate signal stack and whose system calls are stepped too, so that none fails on such a page.

mod access;
mod gap;
mod peek;
mod place;
mod setting;
mod watcher;

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
#[path = "linux/mod.rs"]
mod platform;
#[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
#[path = "elsewhere.rs"]
mod platform;

pub use self::access::{Access, Action, Callers};
pub use self::gap::Gap;
pub use self::place::Place;
pub use self::setting::check_setting;
pub use self::watcher::{Pause, Watch, Watcher, pause};
