//! How long a matrix product takes. The hardware does not wait for its result, so the code must.
//!
//! The numbers are those of the tables of required wait states in AMD's CDNA manuals.

use super::{Element, MatrixShape};
use crate::Target;

/// The timing of a matrix product, in wait states.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Latency {
    /// How long it keeps the next product from starting.
    pub passes: u8,
    /// The least that lie between it and a use of its result, other than as the next product's addend.
    pub result: u8,
}

impl MatrixShape {
    /// Its timing on `target`. Where that depends on more than the shape, it is the shortest.
    pub fn latency(self, target: Target) -> Latency {
        let is_single = self.factors[0] == Element::F32;
        let is_fast = target != Target::Gfx90a
            && self.blocks() == 1
            && !(is_single && u16::from(self.size) * u16::from(self.depth) == 64);
        let passes = self.size / if is_fast { 4 } else { 2 };
        let (passes, result) = match self.size {
            _ if target.generation() > 9 => (0, 1),
            4 if self.sum == Element::F64 => (4, 6),
            _ if self.sum == Element::F64 => (8, 11),
            _ if is_single && target != Target::Gfx90a => (passes, passes + 2),
            _ => (passes, passes + 3),
        };
        Latency { passes, result }
    }
}
