//! What a vector instruction does to its sources and its result, whichever encoding says so.

use super::{InlineFloat, MatrixModifiers};

/// Some bits of an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Part {
    /// The lowest.
    pub first: u8,
    /// How many.
    pub width: u8,
}

impl Part {
    /// All of it.
    pub const WHOLE: Self = Self {
        first: 0,
        width: 64,
    };

    /// The `n`th piece of `width` bits.
    pub const fn nth(n: u8, width: u8) -> Self {
        let first = n * width;
        Self { first, width }
    }

    /// Its bits in a dword.
    pub(crate) fn mask(self) -> u32 {
        !u32::MAX.unbounded_shl(self.width.into()) << self.first
    }
}

impl Default for Part {
    fn default() -> Self {
        Self::WHOLE
    }
}

/// What becomes of the bits of a register around a narrow result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Rest {
    /// They are cleared.
    #[default]
    Zero,
    /// Those above take the result's sign, and those below are cleared.
    Sign,
    /// They stay.
    Kept,
}

/// What is done to one source, in this order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SourceModifiers {
    /// The bits that are taken.
    pub part: Part,
    /// Whether they are extended by their sign.
    pub extends_sign: bool,
    /// Whether the sign bit is cleared.
    pub abs: bool,
    /// Whether it is flipped.
    pub neg: bool,
}

/// What is done to the sources and the result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Modifiers {
    /// How the first source moves between lanes, before anything else.
    pub dpp: Option<Dpp>,
    /// For each source, or for the low half of each in a packed instruction.
    pub sources: [SourceModifiers; 3],
    /// For the high halves.
    pub high: Option<[SourceModifiers; 3]>,
    /// What a float result is multiplied by.
    pub scale: Option<InlineFloat>,
    /// Whether a float result is held to [0, 1], or an integer one saturates.
    pub clamp: bool,
    /// The bits of the destination that get the result.
    pub result: Part,
    /// What becomes of the others.
    pub rest: Rest,
    /// What a matrix product does besides.
    pub matrix: MatrixModifiers,
    /// Whether an atomic sum of singles has no denormals, whatever the mode.
    pub flushes: bool,
}

/// A move between lanes as part of another instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dpp {
    /// The lane that each one reads.
    pub pattern: LanePattern,
    /// The lanes that may be written.
    pub enabled: u64,
    /// Whether a lane with no source reads zero. Otherwise it is not written.
    pub zero_fills: bool,
    /// Whether an inactive lane can be a source.
    pub reads_inactive: bool,
}

/// Which lane each lane reads. A row is sixteen lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LanePattern {
    /// Two bits for each lane of four say which of them.
    Quad(u8),
    /// Three bits for each lane of eight say which of them.
    Octet(u32),
    /// The lane so many higher in the row, if there is one.
    RowShift(i8),
    /// The same, around the row.
    RowRotate(i8),
    /// The lane so many higher in the wave, if there is one.
    WaveShift(i8),
    /// The same, around the wave.
    WaveRotate(i8),
    /// The lane whose number differs in these bits.
    Xor(u8),
    /// The last lane of the row before. The first row reads itself.
    LastOfRowBefore,
    /// Lane 31. The lanes below it read themselves.
    LastOfHalfBefore,
    /// This lane of the row.
    OfRow(u8),
    /// The pattern of `ds_swizzle_b32`, within 32 lanes.
    Swizzle(u16),
}

impl LanePattern {
    /// The lane that `lane` reads in a wave of `lanes`, if any.
    pub fn source(self, lane: u32, lanes: u32) -> Option<u32> {
        let shifted = |by: i8, within: u32| {
            let place = (lane % within).checked_add_signed(by.into());
            Some(lane / within * within + place.filter(|&place| place < within)?)
        };
        let rotated = |by: i8, within: u32| {
            lane / within * within + lane.wrapping_add_signed(by.into()) % within
        };
        Some(match self {
            Self::Quad(choices) => lane & !3 | u32::from(choices) >> (lane % 4 * 2) & 3,
            Self::Octet(choices) => lane & !7 | choices >> (lane % 8 * 3) & 7,
            Self::RowShift(by) => shifted(by, 16)?,
            Self::RowRotate(by) => rotated(by, 16),
            Self::WaveShift(by) => shifted(by, lanes)?,
            Self::WaveRotate(by) => rotated(by, lanes),
            Self::Xor(bits) => lane ^ u32::from(bits),
            Self::LastOfRowBefore => (lane & !15).checked_sub(1).unwrap_or(lane),
            Self::LastOfHalfBefore => lane.min(31),
            Self::OfRow(n) => lane & !15 | u32::from(n),
            Self::Swizzle(pattern) => lane & 32 | swizzle(pattern.into(), lane) & 31,
        })
    }
}

fn swizzle(pattern: u32, lane: u32) -> u32 {
    let (mask, amount) = (pattern & 31, pattern >> 5 & 31);
    match pattern {
        0xe000.. => (lane % 32).reverse_bits() >> 27 >> mask.count_ones() | lane & mask,
        0xc000.. if pattern & 1 << 10 == 0 => lane & mask | (lane + amount) & !mask,
        0xc000.. => lane & mask | lane.wrapping_sub(amount) & !mask,
        0x8000.. => lane & !3 | pattern >> (lane % 4 * 2) & 3,
        _ => (lane & mask | amount) ^ pattern >> 10,
    }
}
