//! The GPU that code is decoded for, and the host instructions that run its lanes.

/// A GPU architecture: its wave size and its opcode tables.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Target {
    /// CDNA 2 (Instinct MI200).
    Gfx90a,
}

impl Target {
    /// The processor name.
    pub fn name(self) -> &'static str {
        match self {
            Self::Gfx90a => "gfx90a",
        }
    }

    /// The lanes in a wave.
    #[inline]
    pub fn wave_size(self) -> u32 {
        match self {
            Self::Gfx90a => 64,
        }
    }

    /// The mnemonic of every instruction that is decoded.
    pub fn mnemonics(self) -> impl Iterator<Item = &'static str> {
        crate::table::Table::of(self).names()
    }

    /// The mask of all lanes.
    pub(crate) fn all_lanes(self) -> u64 {
        u64::MAX >> (64 - self.wave_size())
    }
}

/// The host instructions that lanes run on. Results are the same bits with either.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Vectors {
    /// AVX2 and FMA if this processor has them, else the portable path.
    #[default]
    Detect,
    /// Only what the compiler's target guarantees.
    Portable,
}
