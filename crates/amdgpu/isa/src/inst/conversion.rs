//! Conversions to and from floats that are packed into registers.

use super::{Element, Modifiers, Part, Rest};
use crate::meaning::Type;

/// A conversion of some elements in each lane. Its sources are the elements, then any random bits,
/// then any scale.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Conversion {
    /// What they are.
    pub from: Element,
    /// What they become.
    pub to: Element,
    /// How many there are.
    pub count: u8,
    /// Whether they come from two sources in turn.
    pub alternates: bool,
    /// Whether random bits decide the direction of rounding. Otherwise it is to nearest even.
    pub is_stochastic: bool,
    /// Whether the narrower side counts in units of the power of two in a single.
    pub is_scaled: bool,
}

impl Conversion {
    /// The sources that hold elements.
    pub fn inputs(self) -> usize {
        1 + usize::from(self.alternates)
    }

    /// The number of its sources.
    pub fn arity(self) -> usize {
        self.inputs() + usize::from(self.is_stochastic) + usize::from(self.is_scaled)
    }

    /// The bits that it takes of each of those.
    pub fn input_bits(self) -> u16 {
        u16::from(self.count) * self.from.bits() / self.inputs() as u16
    }

    /// The bits that it writes.
    pub fn result_bits(self) -> u16 {
        u16::from(self.count) * self.to.bits()
    }

    /// The type that a constant has as each source, and the source's registers.
    pub fn sources(self) -> [(Type, u16); 3] {
        let input = (self.from.operand_type(), self.input_bits().div_ceil(32));
        let mut sources = std::iter::repeat_n(input, self.inputs())
            .chain(self.is_stochastic.then_some((Type::U32, 1)))
            .chain(self.is_scaled.then_some((Type::F32, 1)));
        [(); 3].map(|()| sources.next().unwrap_or((Type::None, 0)))
    }

    /// The registers of its result and of its sources.
    pub(crate) fn dwords(self) -> (u16, [u16; 3]) {
        let sources = self.sources().map(|(_, dwords)| dwords);
        (self.result_bits().div_ceil(32), sources)
    }

    /// Chooses the bytes or the halves, by their numbers, where elements take only part of a register.
    pub(crate) fn select(self, modifiers: &mut Modifiers, from: u8, to: u8) {
        let part = |n: u8, bits: u16| match bits {
            8 | 16 => Part::nth(n % (32 / bits as u8), bits as u8),
            _ => Part::WHOLE,
        };
        modifiers.sources[0].part = part(from, self.input_bits());
        (modifiers.result, modifiers.rest) = (part(to, self.result_bits()), Rest::Kept);
    }
}
