//! The micro-ops that work on matrices which are spread over the lanes.

use super::{Source, Value};
use crate::inst::{MatrixBroadcast, MatrixShape, Transposition};
use crate::register::Vreg;

/// `D = A * B + C`, in all lanes whatever EXEC is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Matrix {
    /// How the matrices lie in the registers.
    pub shape: MatrixShape,
    /// How the factors are shared.
    pub broadcast: MatrixBroadcast,
    /// The first registers of A and B.
    pub factors: [Vreg; 2],
    /// The register and the first bit of a sparse product's indices: two bits for each element of A.
    pub indices: Option<(Vreg, u8)>,
    /// For A and for B, the dword and the first bit of the exponents that each scale 32 elements.
    pub scales: Option<[(Source, u8); 2]>,
    /// Whether the even products are negated, and whether the odd ones are.
    pub negates: [bool; 2],
    /// The first dwords of C. The others follow them in vector registers, or else equal them.
    pub addend: Value,
    /// Whether the signs of C are cleared, and whether they are then flipped.
    pub addend_signs: [bool; 2],
    /// The first register of D.
    pub dst: Vreg,
    /// The bit at which the first element of C and of D starts.
    pub first_bit: u8,
    /// Whether integers and halves saturate.
    pub saturates: bool,
    /// Whether denormal sources count as zero. Only products of singles follow this.
    pub flushes_input: bool,
    /// Whether denormal results do, likewise.
    pub flushes_output: bool,
}

impl Matrix {
    /// The register of D, counted from the first, and the bit at which a lane's `item`th element starts.
    pub(crate) fn sum_place(&self, item: u16) -> (u16, u32) {
        let bit = item * self.shape.sum_stride() + u16::from(self.first_bit);
        (bit / 32, (bit % 32).into())
    }

    /// The dwords of C from the `n`th on.
    pub(crate) fn addend(&self, n: u16) -> Value {
        self.addend.map(|source| match source {
            Source::Vector(first) => Source::Vector(first.plus(n)),
            uniform => uniform,
        })
    }

    /// The lane and the first bit of the `k`th element of a line of A (0) or of B (1).
    pub(crate) fn factor_place(&self, factor: usize, line: usize, k: usize) -> (usize, usize) {
        let (offset, element) = self.shape.place(factor, k);
        let bit = element * usize::from(self.shape.factors[factor].bits());
        match factor {
            0 => (line + offset, bit),
            _ => (self.broadcast.stand_in(line + offset), bit),
        }
    }

    /// The lane that has that element's scale.
    pub(crate) fn scale_lane(&self, line: usize, k: usize) -> usize {
        line + k / 32 * self.shape.lines()
    }

    /// Whether D takes only half of each of its registers, and keeps the rest.
    pub(crate) fn keeps_halves(&self) -> bool {
        self.shape.sum_stride() > self.shape.sum.bits()
    }
}

/// Deals what the active lanes loaded out to the active lanes. The other lanes loaded zeros.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transpose {
    /// Which element goes where.
    pub shape: Transposition,
    /// The first of the registers that were loaded.
    pub source: Vreg,
    /// The first register of the result.
    pub dst: Vreg,
}
