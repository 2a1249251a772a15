//! The GPU that code is decoded for, the width of a kernel's waves, and the host instructions
//! that run their lanes.

/// A GPU architecture.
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

    /// The sizes that its kernels can ask for, the compilers' default first.
    pub const fn wave_sizes(self) -> &'static [WaveSize] {
        match self {
            Self::Gfx90a => &[WaveSize::Wave64],
        }
    }

    /// The mnemonic of every instruction that is decoded.
    pub fn mnemonics(self) -> impl Iterator<Item = &'static str> {
        crate::gfx9::mnemonics(self)
    }
}

/// The lanes in each wave of a kernel. Its descriptor chooses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WaveSize {
    /// 32 lanes.
    Wave32 = 32,
    /// 64 lanes.
    Wave64 = 64,
}

impl WaveSize {
    /// The number of lanes.
    #[inline]
    pub fn lanes(self) -> u32 {
        self as u32
    }

    /// The mask of all lanes.
    #[inline]
    pub fn all_lanes(self) -> u64 {
        u64::MAX >> (64 - self.lanes())
    }

    /// The scalar registers that a lane mask takes.
    pub(crate) fn mask_dwords(self) -> u16 {
        self as u16 / 32
    }
}

/// The host instructions that lanes run on. Results are the same bits with either.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Vectors {
    /// AVX2 and FMA if this processor has them, else the portable path.
    #[default]
    Detect,
    /// One lane at a time.
    Portable,
}
