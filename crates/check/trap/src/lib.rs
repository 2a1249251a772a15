//! Sees a process's own loads and stores to watched bytes.
//!
//! On x86-64 Linux the pages are protected, each fault is decoded and logged, and the instruction
//! is let through by a single step. Elsewhere a [`Watcher`] logs nothing.
//!
//! A system call would fail on a protected page. So from the first watch on, the system calls of
//! every thread are intercepted, and get copies of their buffers or have those pages held open.

mod access;
mod gap;
mod place;
mod setting;
mod watcher;

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
#[path = "linux/mod.rs"]
mod platform;
#[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
#[path = "elsewhere.rs"]
mod platform;

pub use ironwave_callers::Place;

pub use self::access::{Access, Action, Callers, Changed, Sight};
pub use self::gap::Gap;
pub use self::platform::{Mirror, own_thread};
pub use self::setting::{MPI_SETTINGS, check_setting};
pub use self::watcher::{Pause, Running, Scope, Watch, Watcher, is_paused, pause};
