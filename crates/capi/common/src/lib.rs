//! What Ironwave's C libraries share: C agents with AMD's binary interface, and their dealings with
//! the process. It is not a stable API; the header `include/ironwave/agent.h` is.
//!
//! Each C library links this crate, and so has a list of agents of its own. The OpenCL library
//! calls [`fire`] with its handles. The HIP library has none, and uses [`relay`].

mod callback;
mod exit;
mod fork;
mod heap;
mod interface;
mod load;
mod mapped;
mod output;
mod relay;
mod visible;

pub use ironwave_core::surface::lock;
pub use ironwave_journal::{end_test, inconclusive};

pub use self::callback::{Callback, Class, fire};
pub use self::exit::{at_exit, finish_last};
pub use self::fork::{PerProcess, open_unless_inherited};
pub use self::interface::{OpenCl, now};
pub use self::load::{is_requested, load, unload};
pub use self::mapped::{is_mapped, may_hold};
pub use self::output::flush_c_output;
pub use self::relay::relay;
pub use self::visible::visible;

/// A handle of an OpenCL object.
pub type Handle = *mut std::ffi::c_void;
