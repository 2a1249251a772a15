//! A text segment, ready to run.

use std::fmt;
use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};

use crate::gfx9::Encoded;
use crate::inst::{Counter, Inst};
use crate::interpret::{Block, Environment};
use crate::micro::MicroOp;
use crate::{InstructionError, Refusal, Target, Variant, Vectors, WaveSize, lower};

/// Machine code at an address. Clones are cheap and share what has been decoded.
///
/// Instructions are decoded once, when a wave first reaches them, so bytes that are no instructions
/// are an error only if they are executed.
#[derive(Clone)]
pub struct Code {
    text: Arc<Text>,
    address: u64,
}

/// The part of [`Code`] that does not depend on its address. To it, a `pc` is an offset.
pub(crate) struct Text {
    target: Target,
    /// Whether registers have ECC, so that a load cannot write half of one.
    sram_ecc: bool,
    words: Box<[u32]>,
    /// Most of a library's code never runs, so a page is made when a wave first reaches it.
    pages: Box<[OnceLock<Box<Page>>]>,
    pub environment: Environment,
}

/// The block that starts at each of some words, if a wave has started one there.
type Page = [OnceLock<Box<Block>>; PAGE];
const PAGE: usize = 256;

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
        let text = Arc::new(Text::new(target, true, bytes, vectors));
        Self { text, address }
    }

    /// The same for code compiled with `sramecc-`. It expects a `d16` load to keep the other half
    /// of its register, which is otherwise cleared.
    pub fn without_sram_ecc(target: Target, bytes: &[u8], address: u64, vectors: Vectors) -> Self {
        let text = Arc::new(Text::new(target, false, bytes, vectors));
        Self { text, address }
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

    /// How many of its instructions have been compiled to the host's machine code so far.
    pub fn compiled(&self) -> usize {
        self.text.environment.compiled.load(Ordering::Relaxed)
    }

    /// The text of the instruction at `pc`.
    ///
    /// # Errors
    ///
    /// If `pc` is outside the code, or its bytes are no instruction.
    pub fn disassemble(&self, pc: u64) -> Result<Disassembly, InstructionError> {
        self.disassemble_for(pc, self.text.target.wave_sizes()[0])
    }

    /// The same in a kernel with waves of `wave_size`, which is the size of its lane masks.
    ///
    /// # Errors
    ///
    /// As [`Code::disassemble`].
    pub fn disassemble_for(
        &self,
        pc: u64,
        wave_size: WaveSize,
    ) -> Result<Disassembly, InstructionError> {
        let encoded = self.text.encoded(pc.wrapping_sub(self.address));
        let encoded = encoded.map_err(|error| error.relocated(self.address))?;
        Ok(Disassembly {
            text: encoded.text(wave_size),
            size: encoded.size(),
        })
    }

    /// The instruction at `pc`, in a kernel with waves of `wave_size`.
    ///
    /// # Errors
    ///
    /// As [`Code::disassemble`], and if the instruction is not simulated.
    pub fn decode(&self, pc: u64, wave_size: WaveSize) -> Result<Inst, InstructionError> {
        let inst = self.text.decode(pc.wrapping_sub(self.address), wave_size);
        inst.map_err(|error| error.relocated(self.address))
    }

    #[inline(always)]
    pub(crate) fn text(&self) -> &Text {
        &self.text
    }
}

impl Text {
    fn new(target: Target, sram_ecc: bool, bytes: &[u8], vectors: Vectors) -> Self {
        let words = bytes.as_chunks().0.iter();
        let words: Box<[u32]> = words.map(|&word| u32::from_le_bytes(word)).collect();
        Self {
            target,
            sram_ecc,
            pages: words.chunks(PAGE).map(|_| OnceLock::new()).collect(),
            words,
            environment: Environment::new(vectors),
        }
    }

    /// The word at `pc`, unless that is misaligned or outside.
    #[inline(always)]
    pub fn index(&self, pc: u64) -> Option<usize> {
        // Rotating makes a misaligned offset huge.
        let index = pc.rotate_right(2);
        (index < self.words.len() as u64).then_some(index as usize)
    }

    fn encoded(&self, pc: u64) -> Result<Encoded, InstructionError> {
        let index = self.index(pc).ok_or(InstructionError::OutsideCode { pc })?;
        let (words, word) = (&self.words[index..], self.words[index]);
        let illegal = |what: String| InstructionError::Illegal { pc, word, what };
        Encoded::read(self.target, words).map_err(illegal)
    }

    fn refused(&self, refusal: Refusal, pc: u64, name: &'static str) -> InstructionError {
        refusal.at(pc, self.words[pc as usize / 4], name)
    }

    fn decode(&self, pc: u64, wave_size: WaveSize) -> Result<Inst, InstructionError> {
        let encoded = self.encoded(pc)?;
        let inst = encoded.decode(wave_size, self.sram_ecc);
        let mut inst = inst.map_err(|refusal| self.refused(refusal, pc, encoded.mnemonic()))?;
        inst.counters = Counter::of(&inst, self.target.generation());
        Ok(inst)
    }

    /// Appends the micro-ops of the instruction at `pc`, and returns its size.
    pub fn lower(
        &self,
        pc: u64,
        variant: Variant,
        ops: &mut Vec<MicroOp>,
    ) -> Result<u32, InstructionError> {
        let inst = self.decode(pc, variant.wave_size())?;
        let lowered = lower::lower(&inst, pc, variant.on(self.target), ops);
        lowered.map_err(|refusal| self.refused(refusal, pc, inst.mnemonic))?;
        Ok(inst.size)
    }

    /// The block that starts at `pc`.
    #[inline(always)]
    pub fn block(&self, pc: u64, variant: Variant) -> Option<&Block> {
        let index = self.index(pc)?;
        let page =
            self.pages[index / PAGE].get_or_init(|| Box::new([const { OnceLock::new() }; PAGE]));
        let place = &page[index % PAGE];
        match place.get() {
            Some(block) if block.variant == variant => Some(block),
            _ => Some(self.find_or_build(place, pc, variant)),
        }
    }

    #[cold]
    fn find_or_build<'a>(
        &self,
        mut place: &'a OnceLock<Box<Block>>,
        pc: u64,
        variant: Variant,
    ) -> &'a Block {
        loop {
            let block = place.get_or_init(|| Box::new(Block::new(self, pc, variant, |_, _, _| {})));
            if block.variant == variant {
                return block;
            }
            place = &block.other_variant;
        }
    }
}

impl fmt::Debug for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Code")
            .field("target", &self.text.target)
            .field("address", &format_args!("{:#x}", self.address))
            .field("size", &(self.text.words.len() * 4))
            .finish()
    }
}
