//! The MODE register, and the rest of a wave's state that changes what an instruction means.

use crate::meaning::Type;
use crate::{Target, WaveSize};

/// The direction in which inexact results are rounded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    /// To the nearest value, and to the even one of two.
    Nearest,
    /// Toward positive infinity.
    Up,
    /// Toward negative infinity.
    Down,
    /// Toward zero.
    TowardZero,
}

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
    pub(crate) const EFFECTIVE: u32 =
        0x3ff | Self::HALF_OVERFLOW | Self::INDEXING | Self::SKIP_VECTOR;

    /// The two-bit field for `ty`: singles have one, halves and doubles share the next.
    fn field(self, first: u32, ty: Type) -> u32 {
        self.0 >> (first + if ty == Type::F32 { 0 } else { 2 }) & 3
    }

    pub(crate) fn rounding(self, ty: Type) -> Rounding {
        match self.field(0, ty) {
            1 if ty.is_float() => Rounding::Up,
            2 if ty.is_float() => Rounding::Down,
            3 if ty.is_float() => Rounding::TowardZero,
            _ => Rounding::Nearest,
        }
    }

    pub(crate) fn skips_vector(self) -> bool {
        self.0 & Self::SKIP_VECTOR != 0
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

/// All that an instruction's micro-ops depend on besides its bytes. Code is lowered once for each
/// variant that it runs in, so none of this is tested while it runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Variant(u64);

impl Variant {
    /// The bits of M0 that count while MODE asks for indexing: the index, and above it a bit for
    /// each operand that it is added to.
    pub(crate) const INDEX_BITS: u32 = 0xf0ff;

    /// The variant of a wave with this mode and M0.
    #[inline(always)]
    pub fn new(wave_size: WaveSize, mode: FloatMode, m0: u32) -> Self {
        let index = match mode.0 & FloatMode::INDEXING {
            0 => 0,
            _ => m0 & Self::INDEX_BITS,
        };
        let mode = u64::from(mode.0 & FloatMode::EFFECTIVE);
        Self(mode | u64::from(index) << 32 | u64::from(wave_size.lanes()) << 48)
    }

    /// The same without the bits of MODE that mean something else on `target`.
    pub(crate) fn on(self, target: Target) -> Self {
        let indexing = FloatMode::INDEXING | FloatMode::SKIP_VECTOR;
        let (cleared, set) = match target.generation() {
            9 => (0, 0),
            10 | 11 => (indexing, 0),
            _ => (indexing | FloatMode::IEEE, FloatMode::DX10_CLAMP),
        };
        Self(self.0 & !u64::from(cleared) | u64::from(set))
    }

    pub(crate) fn mode(self) -> FloatMode {
        FloatMode(self.0 as u32)
    }

    pub(crate) fn wave_size(self) -> WaveSize {
        match self.0 >> 48 {
            32 => WaveSize::Wave32,
            _ => WaveSize::Wave64,
        }
    }

    pub(crate) fn is_indexing(self) -> bool {
        self.mode().0 & FloatMode::INDEXING != 0
    }

    /// What is added to the number of a vector register: a source's, or at 3 the destination's.
    pub(crate) fn index(self, position: usize) -> u8 {
        let m0 = self.0 >> 32;
        m0 as u8 * (m0 >> (12 + position) & 1) as u8
    }
}
