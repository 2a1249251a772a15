//! A text segment, ready to run.

use std::fmt;
use std::sync::{Arc, OnceLock};

use crate::block::Block;
use crate::builder::Environment;
use crate::shadow::Rule;
use crate::{FloatMode, InstructionError, Target, Vectors, decode, text};

/// Machine code at an address. Clones are cheap and share what has been decoded.
///
/// Instructions are decoded once, when a wave first reaches them, so bytes that are no instructions
/// are an error only if they are executed.
#[derive(Clone)]
pub struct Code {
    text: Arc<Text>,
    address: u64,
}

/// The part of [`Code`] that does not depend on its address.
pub(crate) struct Text {
    words: Box<[u32]>,
    /// The block that starts at each word, if a wave has started one there.
    blocks: Box<[OnceLock<Box<Block>>]>,
    environment: Arc<Environment>,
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
        Self::with(Environment::new(target, vectors, true), bytes, address)
    }

    /// The same for code compiled with `sramecc-`. It expects a `d16` load to keep the other half
    /// of its register, which is otherwise cleared.
    pub fn without_sram_ecc(target: Target, bytes: &[u8], address: u64, vectors: Vectors) -> Self {
        Self::with(Environment::new(target, vectors, false), bytes, address)
    }

    fn with(environment: Environment, bytes: &[u8], address: u64) -> Self {
        let words: Box<[u32]> = bytes
            .as_chunks()
            .0
            .iter()
            .map(|&word| u32::from_le_bytes(word))
            .collect();
        let text = Text {
            blocks: words.iter().map(|_| OnceLock::new()).collect(),
            words,
            environment: Arc::new(environment),
        };
        Self {
            text: Arc::new(text),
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
        let index = self
            .text
            .index(pc.wrapping_sub(self.address))
            .ok_or(InstructionError::OutsideCode { pc })?;
        let words = &self.text.words[index..];
        let instruction = decode::decode(self.text.environment.target, words).map_err(|what| {
            InstructionError::Illegal {
                pc,
                word: words[0],
                what,
            }
        })?;
        Ok(Disassembly {
            text: text::print(&instruction),
            size: instruction.words * 4,
        })
    }

    #[inline(always)]
    pub(crate) fn text(&self) -> &Text {
        &self.text
    }
}

impl Text {
    #[inline(always)]
    fn index(&self, offset: u64) -> Option<usize> {
        // Rotating makes a misaligned offset huge.
        let index = offset.rotate_right(2);
        (index < self.blocks.len() as u64).then_some(index as usize)
    }

    /// The block at a byte offset, lowered for `mode`.
    #[inline(always)]
    pub fn block(&self, offset: u64, mode: FloatMode) -> Option<&Block> {
        let (index, mode) = (self.index(offset)?, mode.effective());
        match self.blocks[index].get() {
            Some(block) if block.mode == mode => Some(block),
            _ => Some(self.find_or_lower(index, mode)),
        }
    }

    /// The shadow rule of each instruction of `block`.
    #[inline]
    pub fn rules<'a>(&self, block: &'a Block) -> &'a [Rule] {
        block.rules.get_or_init(|| {
            let starts = block.marks[..block.marks.len() - 1].iter();
            let words = starts.map(|mark| &self.words[mark.offset as usize / 4..]);
            let decoded = words.map(|words| decode::decode(self.environment.target, words));
            let rules = decoded.map(|decoded| decoded.map(|found| Rule::of(&found, block.mode)));
            rules.map(Result::unwrap_or_default).collect()
        })
    }

    #[cold]
    fn find_or_lower(&self, index: usize, mode: FloatMode) -> &Block {
        let mut place = &self.blocks[index];
        loop {
            let block = place.get_or_init(|| {
                Box::new(Block::lower(&self.environment, &self.words, index, mode))
            });
            if block.mode == mode {
                return block;
            }
            place = &block.other_mode;
        }
    }
}

impl fmt::Debug for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Code")
            .field("target", &self.text.environment.target)
            .field("address", &format_args!("{:#x}", self.address))
            .field("size", &(self.text.words.len() * 4))
            .finish()
    }
}
