//! Compiles arithmetic on the lanes of a wave to the host's vector instructions.
//!
//! A [`Graph`] describes a straight run of instructions: each [`Value`] is a dword in every lane,
//! computed from scalar registers and rows of vector registers. [`Program::compile`] turns graphs into
//! [`Routine`]s of AVX-512 or AVX2 code, which have three stages:
//!
//! ```text
//! before   what is the same in all lanes, once
//! loop     the rest, sixteen or eight lanes at a time, with values in the host's registers
//! after    what depends on the lane masks that the loop has made
//! ```
//!
//! The code touches only the registers that it is handed, at offsets that are fixed when it is
//! compiled. No value of a kernel's ever becomes an address, so the interface is safe.

#![deny(unsafe_code)]

mod allocate;
mod assembler;
mod bytes;
mod floats;
mod graph;
mod integers;
mod logic;
#[allow(unsafe_code)]
mod program;
mod routine;
mod x86;

pub use bytes::{Pick, Picks};
pub use floats::{Relation, Rounding};
pub use graph::{Graph, Value};
pub use program::{Program, Routine};
pub use routine::Body;
pub use x86::Width;
