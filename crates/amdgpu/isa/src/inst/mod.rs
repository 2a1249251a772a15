//! A decoded instruction, which knows no target.
//!
//! Nothing after the decoder looks at a mnemonic, an encoding or an operand's number, because
//! targets rename and renumber all of those.

mod conversion;
mod counters;
mod effects;
mod element;
mod latency;
mod matrix;
mod memory;
mod modifiers;
mod opcode;
mod operand;
mod transposition;

pub use self::conversion::Conversion;
pub use self::counters::{Counter, Wait};
pub use self::effects::Effects;
pub use self::element::Element;
pub use self::latency::Latency;
pub use self::matrix::{MatrixBroadcast, MatrixLayout, MatrixModifiers, MatrixShape, Summation};
pub use self::memory::{
    Action, Addressing, Cache, CacheControl, CachePolicy, DescriptorLayout, ImageFormat, ImageVerb,
    MemoryOp, Scope, Segment,
};
pub use self::modifiers::{Dpp, LanePattern, Modifiers, Part, Rest, SourceModifiers};
pub use self::opcode::{Alu, Condition, Control, HardwareRegister, Move, Opcode, Traits};
pub use self::operand::{InlineFloat, Operand, Tuple};
pub use self::transposition::Transposition;

/// One instruction. What its opcode does not use has its default value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Inst {
    /// What it does.
    pub opcode: Opcode,
    /// Its target's name for it. That is for people, and no key.
    pub mnemonic: &'static str,
    /// Its length in bytes.
    pub size: u32,
    /// Where its result goes.
    pub dst: Tuple,
    /// Its sources, in the order of the assembly text. For memory they are the data.
    pub src: [Tuple; 3],
    /// Where a vector compare or carry goes.
    pub mask_out: Tuple,
    /// Where a vector carry or selector comes from.
    pub mask_in: Tuple,
    /// A branch's distance in bytes from the next instruction, a count, or an identifier.
    pub immediate: i32,
    /// What is done to the sources and the result.
    pub modifiers: Modifiers,
    /// Where it accesses memory.
    pub address: Addressing,
    /// How that access uses the caches.
    pub cache: CachePolicy,
    /// The counters that count it until it is complete.
    pub counters: &'static [Counter],
    /// An instruction that is issued with it. Both read their sources before either writes.
    pub dual: Option<Box<Inst>>,
}

impl Inst {
    /// An instruction with no operands.
    pub(crate) fn new(opcode: Opcode, mnemonic: &'static str, size: u32) -> Self {
        Self {
            opcode,
            mnemonic,
            size,
            dst: Tuple::NONE,
            src: [Tuple::NONE; 3],
            mask_out: Tuple::NONE,
            mask_in: Tuple::NONE,
            immediate: 0,
            modifiers: Modifiers::default(),
            address: Addressing::default(),
            cache: CachePolicy::default(),
            counters: &[],
            dual: None,
        }
    }
}
