//! Decodes and executes one wave of AMD GPU machine code.
//!
//! The crate has no threads and does no I/O. A simulator wraps a text segment in a [`Code`], sets up
//! a [`Wave`]'s registers as the kernel descriptor asks, and calls [`Wave::run`] with its own
//! [`Memory`] until the wave ends. [`abi`] has the values for the registers that describe scratch
//! memory.
//!
//! Inside, `table` names each opcode and finds its meaning in `scalar`, `vector` or `transfer`;
//! `decode` extracts the fields; `text` prints them; and `block` lowers a run of instructions to
//! steps whose operands, modifiers and float mode are already resolved. `shadow` follows values from
//! unwritten memory, for a [`Memory`] that has a [`ShadowMemory`].

#![deny(unsafe_code)]

pub mod abi;
mod block;
mod builder;
mod code;
mod decode;
mod memory;
mod mode;
mod operand;
mod registers;
mod run;
mod scalar;
mod shadow;
#[allow(unsafe_code)]
mod simd;
mod stop;
mod table;
mod target;
mod text;
mod transfer;
mod vector;
mod wave;

pub use code::{Code, Disassembly};
pub use memory::{Access, AccessKind, AtomicOp, Clock, Fault, Grant, Memory, Pattern, Space};
pub use mode::FloatMode;
pub use shadow::{Decision, ShadowMemory, Taint};
pub use stop::{InstructionError, Run, Stop};
pub use target::{Target, Vectors};
pub use transfer::Writes;
pub use wave::Wave;
