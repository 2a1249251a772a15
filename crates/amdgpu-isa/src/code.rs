//! A text segment, ready to run.
#![allow(unused)]

use crate::{InstructionError, Target, Vectors};
use std::sync::Arc;

/// Machine code at an address. Clones are cheap and share what has been decoded.
///
/// Instructions are decoded once, when a wave first reaches them, so bytes that are no instructions
/// are an error only if they are executed.
#[derive(Clone, Debug)]
pub struct Code {
    bytes: Arc<[u8]>,
    address: u64,
}

/// One instruction as text, in LLVM's syntax.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Disassembly {
    /// The mnemonic and operands.
    pub text: String,
    /// The length in bytes.
    pub size: u32,
}

impl Code {
    /// Copies `bytes`, whose first byte is loaded at `address`.
    pub fn new(target: Target, bytes: &[u8], address: u64, vectors: Vectors) -> Self {
        Self {
            bytes: bytes.into(),
            address,
        }
    }

    /// The same code loaded at another address.
    pub fn at(&self, address: u64) -> Self {
        Self {
            address,
            ..self.clone()
        }
    }

    /// The address of the first byte.
    pub fn address(&self) -> u64 {
        self.address
    }

    /// The instruction at `pc`.
    pub fn disassemble(&self, pc: u64) -> Result<Disassembly, InstructionError> {
        Err(InstructionError::OutsideCode { pc })
    }
}
