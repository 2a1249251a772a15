//! What an instruction does, whatever a target calls it.

use super::{Conversion, MatrixShape, MemoryOp, Part, Wait};
use crate::Clock;
use crate::meaning::{Function, Type};

/// An instruction without its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Opcode {
    /// A function of scalar registers. Its flags are SCC.
    Scalar(Alu),
    /// A function in each active lane. Its flags are lane masks.
    Vector(Alu),
    /// A scalar instruction that steers the wave.
    Control(Control),
    /// A vector instruction that is no function of one lane's registers.
    Move(Move),
    /// `D = A * B + C` on matrices that are spread over the lanes.
    Matrix(MatrixShape),
    /// A conversion of packed floats in each active lane.
    Convert(Conversion),
    /// An instruction of a memory unit.
    Memory(MemoryOp),
    /// An instruction that is not simulated, for this reason.
    Unsupported(&'static str),
}

/// A function, and how an instruction wires it to its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Alu {
    /// What it computes.
    pub function: Function,
    /// How it departs from "read the sources, write the destination".
    pub traits: Traits,
}

bitflags::bitflags! {
    /// How an ALU instruction departs from "read the sources, write the destination".
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Traits: u32 {
        /// The function takes the first two sources in the other order.
        const REVERSED = 1 << 0;
        /// The function's flag is negated.
        const NEGATED = 1 << 1;
        /// SCC says whether the result is other than zero.
        const TESTS = 1 << 2;
        /// The destination is also the third source.
        const ACCUMULATES = 1 << 3;
        /// A literal is the second source.
        const LITERAL_FACTOR = 1 << 4;
        /// A literal is the third source.
        const LITERAL_ADDEND = 1 << 5;
        /// Either of those.
        const LITERAL = Self::LITERAL_FACTOR.bits() | Self::LITERAL_ADDEND.bits();
        /// The flag comes from VCC in every encoding.
        const READS_VCC = 1 << 6;
        /// The mask that it computes also goes to EXEC. A scalar one has EXEC as its second source.
        const WRITES_EXEC = 1 << 7;
        /// With `WRITES_EXEC`: the destination gets the old EXEC.
        const SAVES_EXEC = 1 << 8;
        /// The third source is the lane's number.
        const LANE_NUMBER = 1 << 9;
        /// It can pick halves of registers, and keeps the other half of its destination.
        const SELECTS_HALVES = 1 << 10;
        /// The function runs on both halves of each operand.
        const PACKED = 1 << 11;
        /// Each source is a single or a half.
        const MIXED = 1 << 12;
        /// The result is rounded to a half, and goes to the low half.
        const TO_LOW = 1 << 13;
        /// The same for the high half.
        const TO_HIGH = 1 << 14;
        /// The first two sources are pairs, whose halves it can rearrange.
        const PAIRS = 1 << 15;
        /// The immediate is the truth table of a function of three bits.
        const TRUTH_TABLE = 1 << 16;
        /// It is a function of floats in scalar registers, so it runs once, whatever EXEC is.
        const UNIFORM = 1 << 28;
        /// Its source is the high half of a register.
        const FROM_HIGH = 1 << 29;
        /// The bits that would negate its first two sources say whether they are signed.
        const CHOOSES_SIGNS = 1 << 30;
    }
}

impl Alu {
    /// Whether it has any of `traits`.
    pub fn has(self, traits: Traits) -> bool {
        self.traits.intersects(traits)
    }

    /// The types of the sources, in the order of the assembly text.
    pub fn sources(self) -> [Type; 3] {
        let [a, b, c] = self.function.signature().sources;
        match self.has(Traits::REVERSED) {
            true => [b, a, c],
            false => [a, b, c],
        }
    }

    /// The type of the result.
    pub fn result(self) -> Type {
        self.function.signature().result
    }

    /// The registers that an operand of type `ty` takes.
    pub(crate) fn dwords(self, ty: Type) -> u16 {
        match ty {
            Type::F32 if self.has(Traits::PACKED) => 2,
            _ => ty.dwords(),
        }
    }
}

/// When a branch is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    /// Always.
    Always,
    /// Only under a debugger, so never here.
    Debugging,
    /// If SCC has this value.
    Scc(bool),
    /// If "any bit of VCC is set" has this value.
    Vcc(bool),
    /// If "any lane is active" has this value.
    Exec(bool),
}

/// A register of the hardware's that is no operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HardwareRegister {
    /// Rounding, denormals and indexing.
    Mode,
    /// SCC, and whether VCC and EXEC are zero.
    Status,
    /// The top bits of the two apertures.
    MemoryBases,
    /// One that reads as zero here: the exceptions that occurred, or where the wave runs.
    Blank,
    /// One that can also be written, to no effect here: the base of scratch, or how to schedule.
    Unused,
    /// One dword of a clock.
    Clock(Clock, u8),
    /// One that is not simulated.
    Other,
}

/// A scalar instruction that steers the wave.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Control {
    /// Changes only timing or tracing.
    Hint,
    /// Passes as many wait states as the immediate says.
    Idle,
    /// Waits for memory.
    Wait(Wait),
    /// Goes the immediate's distance.
    Branch(Condition),
    /// Waits for the other waves of the work-group.
    Barrier,
    /// Arrives at that barrier, and goes on.
    Signal,
    /// Ends the wave.
    End,
    /// Sleeps for about as many cycles as the immediate says.
    Sleep,
    /// Sends the immediate to the host.
    Message {
        /// Whether the wave then halts.
        halt: bool,
    },
    /// Sends a message, and writes the answer to so many registers. Decoding makes it the reading
    /// of a clock or a register.
    Query {
        /// The dwords of the answer.
        dwords: u16,
    },
    /// Enters the trap handler, with the immediate as the cause.
    Trap,
    /// Writes the address of the next instruction.
    GetPc,
    /// Goes to the address in its source.
    SetPc,
    /// Does both: a call through a pointer.
    SwapPc,
    /// Writes that address, and goes the immediate's distance.
    Call,
    /// Reads a part of a hardware register.
    GetRegister(HardwareRegister, Part),
    /// Writes one.
    SetRegister(HardwareRegister, Part),
    /// Turns vector instructions off or on, by a bit of its first source.
    SkipVector,
    /// Starts adding its source to the vector operands that the immediate's bits name.
    IndexingOn,
    /// Stops that.
    IndexingOff,
    /// Changes only what is added.
    IndexingIndex,
    /// Changes only the operands.
    IndexingMode,
    /// A move with M0 added to one register's number.
    MoveRelative {
        /// Whether that is the destination.
        to: bool,
        /// The registers that it moves.
        dwords: u16,
    },
}

/// A vector instruction that is no function of one lane's registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Move {
    /// Does nothing.
    Nothing,
    /// Copies the first active lane to a scalar register.
    ReadFirstLane,
    /// Copies the lane that the second source names.
    ReadLane,
    /// Copies a scalar to the lane that the second source names.
    WriteLane,
    /// Exchanges two registers.
    Swap,
    /// Exchanges two halves of registers.
    SwapShorts,
    /// Each lane reads the one 32 away. In a wave of 32 it does nothing.
    OtherHalf,
    /// Each lane reads one of a row of sixteen, by four bits that its other sources have for it.
    WithinRow {
        /// Whether that is the row beside its own.
        across: bool,
        /// Whether each lane has its own bits. Otherwise two scalars have those of a row.
        by_lane: bool,
    },
    /// A copy with these bits of M0 added to the numbers of its source and its destination.
    Relative([Option<Part>; 2]),
    /// Exchanges the destination's odd rows of so many lanes with the source's even ones.
    SwapRows(u8),
    /// Makes a pair of one dword of each source.
    Pair,
    /// Copies an accumulation register to a vector register.
    ReadAccumulator,
    /// Copies to an accumulation register.
    WriteAccumulator,
    /// Copies between two of them.
    CopyAccumulator,
    /// Four masked sums of differences, the only ALU result of four dwords.
    QuadDifferences,
}

impl Move {
    /// The dwords of its result and of its sources.
    pub(crate) fn dwords(self) -> (u16, [u16; 3]) {
        match self {
            Self::Nothing => (0, [0; 3]),
            Self::ReadLane | Self::WriteLane => (1, [1, 1, 0]),
            Self::WithinRow { by_lane, .. } => (1, [1, 1, (!by_lane).into()]),
            Self::Pair => (2, [2, 2, 0]),
            Self::QuadDifferences => (4, [2, 1, 4]),
            _ => (1, [1, 0, 0]),
        }
    }
}
