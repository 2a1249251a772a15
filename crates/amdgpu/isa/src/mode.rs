//! The MODE register.

use crate::operand::Type;

/// Rounding, denormal and NaN handling: the MODE register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FloatMode(pub(crate) u32);

impl FloatMode {
    const DX10_CLAMP: u32 = 1 << 8;
    const IEEE: u32 = 1 << 9;
    const HALF_OVERFLOW: u32 = 1 << 23;
    pub(crate) const INDEXING: u32 = 1 << 27;
    pub(crate) const SKIP_VECTOR: u32 = 1 << 28;

    /// The mode that a kernel descriptor's `compute_pgm_rsrc1` asks for.
    pub fn from_rsrc1(rsrc1: u32) -> Self {
        let bit = |from: u32, to: u32| (rsrc1 >> from & 1) * to;
        let float_mode = rsrc1 >> 12 & 0xff;
        Self(
            float_mode
                | bit(21, Self::DX10_CLAMP)
                | bit(23, Self::IEEE)
                | bit(26, Self::HALF_OVERFLOW),
        )
    }

    /// The bits that change what an instruction does.
    #[inline]
    pub(crate) fn effective(self) -> Self {
        Self(self.0 & (0x3ff | Self::HALF_OVERFLOW | Self::INDEXING | Self::SKIP_VECTOR))
    }

    /// The two-bit field for `ty`: singles have one, halves and doubles share the next.
    fn field(self, first: u32, ty: Type) -> u32 {
        self.0 >> (first + if ty == Type::F32 { 0 } else { 2 }) & 3
    }

    /// 0 is to nearest even, 1 up, 2 down, 3 toward zero.
    pub(crate) fn rounding(self, ty: Type) -> u32 {
        if ty.is_float() { self.field(0, ty) } else { 0 }
    }

    pub(crate) fn flushes_input(self, ty: Type) -> bool {
        ty.is_float() && self.field(4, ty) & 1 == 0
    }

    pub(crate) fn flushes_output(self, ty: Type) -> bool {
        ty.is_float() && self.field(4, ty) & 2 == 0
    }

    pub(crate) fn clamps_nan(self) -> bool {
        self.0 & Self::DX10_CLAMP != 0
    }

    pub(crate) fn ieee(self) -> bool {
        self.0 & Self::IEEE != 0
    }

    pub(crate) fn saturates_halves(self) -> bool {
        self.0 & Self::HALF_OVERFLOW != 0
    }
}

impl Default for FloatMode {
    /// What compilers ask for: round to nearest even, keep denormals, IEEE NaNs.
    fn default() -> Self {
        Self(0xf0 | Self::DX10_CLAMP | Self::IEEE)
    }
}
