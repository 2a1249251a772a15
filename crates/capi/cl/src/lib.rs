//! Ironwave as an installable OpenCL driver (ICD): `libironwave_cl.so`.
//!
//! The rules of OpenCL are in [`ironwave::cl`]. This crate turns handles into objects, pointers
//! into slices and results into codes. `IRONWAVE_BACKEND` and `IRONWAVE_SEED` choose the backend.
#![allow(non_snake_case, reason = "the entry points have OpenCL's names")]
#![allow(clippy::too_many_arguments, reason = "and OpenCL's parameters")]

mod absent;
mod agents;
mod annotate;
mod args;
mod bus;
mod context;
mod counted;
mod entry;
mod event;
mod gl;
mod handle;
mod image;
mod kernel;
mod memory;
mod pixels;
mod platform;
mod program;
mod python;
mod queue;
mod svm;
mod table;
mod transfer;

/// What every file of entry points needs.
mod prelude {
    pub use std::ffi::{c_char, c_void};
    pub use std::sync::Arc;

    pub use ironwave::cl::consts::*;
    pub use ironwave::cl::{
        Context, Device, Error, Event, Info, Kernel, Mem, Object, Platform, Program, Queue, Result,
    };

    pub(crate) use crate::args::*;
    pub(crate) use crate::entry::{creates, returns_status};
    pub(crate) use crate::handle::{Handle, expose, get, hand_out, info, release, retain};
}
