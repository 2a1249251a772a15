//! C agents with AMD's binary interface, for Ironwave's C libraries. It is not a stable API; the
//! header `include/ironwave/agent.h` is.
//!
//! Each C library links this crate, and so has a list of agents of its own. The OpenCL library
//! calls [`fire`] with its handles. The HIP library has none, and uses [`relay`].

mod callback;
mod exit;
mod interface;
mod load;
mod relay;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use self::callback::{Callback, Class, fire};
pub use self::exit::{at_exit, finish_last};
pub use self::interface::{OpenCl, now};
pub use self::load::{is_requested, load, unload};
pub use self::relay::relay;

/// A handle of an OpenCL object.
pub type Handle = *mut std::ffi::c_void;

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
