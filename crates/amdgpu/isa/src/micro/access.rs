//! The micro-ops that access memory.

use super::ScalarSource;
use crate::AccessKind;
use crate::inst::{CachePolicy, DescriptorLayout, ImageFormat, ImageVerb};
use crate::register::{Sreg, Vreg};

/// An access of each active lane's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct VectorAccess {
    /// What it does.
    pub kind: AccessKind,
    /// The bytes at each address. A narrow load is zero-extended.
    pub width: u32,
    /// Where.
    pub address: Address,
    /// What is stored at each address, or an atomic's two operands.
    pub data: [Option<Vreg>; 2],
    /// Where a load goes, or an atomic's old value. An atomic's never overlaps its operands.
    pub dst: Option<Vreg>,
    /// Whether the instruction returns an atomic's old value. If not, `dst` is a temporary.
    pub returns: bool,
    /// How it uses the caches.
    pub cache: CachePolicy,
    /// Whether an atomic sum of singles has no denormals.
    pub flushes: bool,
}

impl VectorAccess {
    /// The registers of one value.
    pub fn dwords(&self) -> u16 {
        self.width.div_ceil(4) as u16
    }

    /// Whether a wave could wait with it.
    pub fn can_poll(&self) -> bool {
        self.kind.can_poll(self.returns, self.cache)
    }

    /// The addresses that each lane has.
    pub fn count(&self) -> u16 {
        match self.address {
            Address::Local {
                second: Some(_), ..
            } => 2,
            _ => 1,
        }
    }
}

/// How each lane's address is made. Every part that is there is added.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Address {
    /// In global memory.
    Global {
        /// The lane's part.
        vector: Vreg,
        /// Whether that has two dwords.
        is_wide: bool,
        /// A pair of registers.
        base: Sreg,
        /// A constant.
        offset: i32,
    },
    /// In the memory that the top dword of the lane's part names.
    Flat {
        /// The lane's part, of two dwords.
        vector: Vreg,
        /// A constant.
        offset: i32,
    },
    /// In the lane's own memory.
    Private {
        /// The lane's part.
        vector: Option<Vreg>,
        /// One register.
        base: Sreg,
        /// A constant.
        offset: i32,
    },
    /// In the work-group's memory.
    Local {
        /// The lane's part.
        vector: Vreg,
        /// A constant.
        offset: i32,
        /// The constant of a second address.
        second: Option<i32>,
    },
    /// In a buffer. Out of its range a load reads zero and a store is dropped, dword by dword.
    Buffer {
        /// Four registers.
        descriptor: Sreg,
        /// How their bits are arranged.
        layout: DescriptorLayout,
        /// The lane's record.
        index: Option<Vreg>,
        /// The lane's offset in it.
        vector: Option<Vreg>,
        /// An offset for all lanes.
        scalar_offset: ScalarSource,
        /// A constant.
        offset: i32,
    },
}

/// One access to global memory for the whole wave. Its address is rounded down to a dword,
/// or to the size of a narrower load, which is zero-extended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ScalarAccess {
    /// What it does.
    pub kind: AccessKind,
    /// Its bytes.
    pub width: u32,
    /// The base address, or a buffer's descriptor.
    pub base: Sreg,
    /// Whether it is a descriptor. Dwords that are out of range read as zero, and are not written.
    pub is_buffer: bool,
    /// Is added to the base.
    pub scalar_offset: ScalarSource,
    /// So is this.
    pub offset: i32,
    /// What is stored, or an atomic's two operands.
    pub data: [Option<Sreg>; 2],
    /// Where a load goes, or an atomic's old value. An atomic's is a temporary.
    pub dst: Option<Sreg>,
    /// Whether the instruction returns an atomic's old value.
    pub returns: bool,
    /// How it uses the caches.
    pub cache: CachePolicy,
}

impl ScalarAccess {
    /// The registers of its value.
    pub fn dwords(&self) -> u16 {
        self.width.div_ceil(4) as u16
    }
}

/// Accesses that convert texels. Each texel that a lane needs is an access to global memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ImageAccess {
    /// What it does.
    pub verb: ImageVerb,
    /// The layout of its registers.
    pub format: ImageFormat,
    /// The image's descriptor of eight registers, or a buffer's of four.
    pub descriptor: Sreg,
    /// How the descriptors' bits are arranged.
    pub layout: DescriptorLayout,
    /// For a buffer whose records are texels, both parts of the offset in each.
    pub buffer_offset: Option<(ScalarSource, i32)>,
    /// Whether each lane adds an offset of its own, which is then its second coordinate.
    pub has_lane_offset: bool,
    /// The sampler's descriptor of four registers.
    pub sampler: Option<Sreg>,
    /// The registers of the coordinates. Only the descriptor says how many there are.
    pub coordinates: [Vreg; 3],
    /// The first register of the channels.
    pub data: Vreg,
    /// How it uses the caches.
    pub cache: CachePolicy,
}
