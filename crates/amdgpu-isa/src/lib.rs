//! Decodes and executes one wave of AMD GPU machine code.
//!
//! The crate has no threads and does no I/O. A simulator wraps a text segment in a [`Code`], sets up
//! a [`Wave`]'s registers as the kernel descriptor asks, and calls [`Wave::run`] with its own
//! [`Memory`] until the wave ends. [`abi`] has the values for the registers that describe scratch
//! memory.

pub mod abi;
mod code;
mod memory;
mod stop;
mod target;
mod wave;

pub use code::{Code, Disassembly};
pub use memory::{Access, AccessKind, AtomicOp, Clock, Fault, Grant, Memory, Pattern, Space};
pub use stop::{InstructionError, Run, Stop};
pub use target::{Target, Vectors};
pub use wave::{FloatMode, Wave};
