//! Decodes and executes one wave of AMD GPU machine code.
//!
//! The crate has no threads and does no I/O. A simulator wraps a text segment in a [`Code`], sets up
//! a [`Wave`]'s registers as the kernel descriptor asks, and calls [`Wave::run`] with its own
//! [`Memory`] until the wave ends. [`abi`] has the values for the registers that describe scratch
//! memory.
//!
//! ```text
//! bytes --gfx9--> inst::Inst --lower--> micro::MicroOp --+--> interpret   runs it
//!                                                        +--> compile     makes machine code of it
//!                                                        +--> shadow      follows undefined bits
//!                                                        +--> Effects     says what it reads and writes
//! ```
//!
//! Only `gfx9` knows encodings and mnemonics. What each operation computes is written once, in
//! [`meaning`], for the interpreter, the JIT and the shadow.

#![deny(unsafe_code)]

pub mod abi;
mod code;
mod compile;
#[allow(unsafe_code)]
mod direct;
#[macro_use]
mod entry;
mod gfx9;
pub mod inst;
mod interpret;
mod lower;
pub mod meaning;
mod memory;
pub mod micro;
mod mode;
mod notice;
mod rdna;
pub mod register;
mod shadow;
mod stop;
mod target;
mod turn;

pub use code::{Code, Disassembly};
pub use direct::{Direct, Rights, Windows};
pub use interpret::{Wave, Writes};
pub use memory::{Access, AccessKind, AtomicOp, Clock, Fault, Grant, Memory, Pattern, Space};
pub use mode::{FloatMode, Rounding, Variant};
pub use notice::{Notice, Underrun};
pub use shadow::{Decision, ShadowMemory, Taint};
pub use stop::{Budget, InstructionError, Refusal, Run, Stop};
pub use target::{Target, Vectors, WaveSize};
pub use turn::Turn;
