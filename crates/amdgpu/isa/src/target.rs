//! The GPU that code is decoded for, the width of a kernel's waves, and the host instructions
//! that run their lanes.

use crate::inst::DescriptorLayout;

/// An instruction set, named after one of the processors that have it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Target {
    /// CDNA 2 (Instinct MI200).
    Gfx90a,
    /// CDNA 3 (Instinct MI300).
    Gfx942,
    /// CDNA 4 (Instinct MI350).
    Gfx950,
    /// RDNA 2 (Radeon RX 6000).
    Gfx1030,
    /// RDNA 3 (Radeon RX 7000).
    Gfx1100,
    /// RDNA 3.5 (Ryzen AI).
    Gfx1151,
    /// RDNA 4 (Radeon RX 9000).
    Gfx1201,
}

impl Target {
    /// Every instruction set.
    pub const ALL: [Self; 7] = [
        Self::Gfx90a,
        Self::Gfx942,
        Self::Gfx950,
        Self::Gfx1030,
        Self::Gfx1100,
        Self::Gfx1151,
        Self::Gfx1201,
    ];

    /// The instruction set of a processor, such as `gfx1102`.
    pub fn of(processor: &str) -> Option<Self> {
        let has = |target: &Self| target.processors().contains(&processor);
        Self::ALL.into_iter().find(has)
    }

    /// The processors that have it, the one that it is named after first.
    pub const fn processors(self) -> &'static [&'static str] {
        match self {
            Self::Gfx90a => &["gfx90a"],
            Self::Gfx942 => &["gfx942"],
            Self::Gfx950 => &["gfx950"],
            Self::Gfx1030 => &[
                "gfx1030", "gfx1031", "gfx1032", "gfx1033", "gfx1034", "gfx1035", "gfx1036",
            ],
            Self::Gfx1100 => &["gfx1100", "gfx1101", "gfx1102", "gfx1103"],
            Self::Gfx1151 => &["gfx1151", "gfx1150", "gfx1152", "gfx1153"],
            Self::Gfx1201 => &["gfx1201", "gfx1200"],
        }
    }

    /// The processor that it is named after.
    pub const fn name(self) -> &'static str {
        self.processors()[0]
    }

    /// The major version of its processors: 9 for CDNA, and 10, 11 or 12 for RDNA.
    pub const fn generation(self) -> u8 {
        match self {
            Self::Gfx90a | Self::Gfx942 | Self::Gfx950 => 9,
            Self::Gfx1030 => 10,
            Self::Gfx1100 | Self::Gfx1151 => 11,
            Self::Gfx1201 => 12,
        }
    }

    /// How its descriptors of buffers, images and samplers are arranged.
    pub const fn descriptor_layout(self) -> DescriptorLayout {
        match self.generation() {
            9 => DescriptorLayout::Gfx9,
            10 => DescriptorLayout::Gfx10,
            11 => DescriptorLayout::Gfx11,
            _ => DescriptorLayout::Gfx12,
        }
    }

    /// The sizes that its kernels can ask for, the compilers' default first.
    pub const fn wave_sizes(self) -> &'static [WaveSize] {
        match self.generation() {
            9 => &[WaveSize::Wave64],
            _ => &[WaveSize::Wave32, WaveSize::Wave64],
        }
    }

    /// The mnemonic of every instruction that is decoded.
    pub fn mnemonics(self) -> impl Iterator<Item = &'static str> {
        let names: Vec<_> = match self.generation() {
            9 => crate::gfx9::mnemonics(self).collect(),
            _ => crate::rdna::mnemonics(self).collect(),
        };
        names.into_iter()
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

/// The host instructions that lanes run on. Results are the same bits with each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Vectors {
    /// The widest that this processor has. Code that runs often is compiled, where the system allows that.
    #[default]
    Detect,
    /// The same, with code compiled before it first runs.
    Compiled,
    /// As `Detect` and `Compiled`, but no wider than AVX2.
    DetectAvx2,
    /// See `DetectAvx2`.
    CompiledAvx2,
    /// AVX2 and FMA if this processor has them, with nothing compiled.
    Interpreted,
    /// One lane at a time.
    Portable,
}
