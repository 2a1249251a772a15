//! Memory instructions: what they do, where, and what they say about caches and waiting.

use super::{Part, Transposition, Tuple};
use crate::{AtomicOp, Clock};

/// An instruction of a memory unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemoryOp {
    /// What it does.
    pub action: Action,
    /// What one lane moves to or from one address.
    pub bytes: u32,
    /// Whether a narrow load extends the sign.
    pub is_signed: bool,
    /// The bits of the register that hold a byte or a short.
    pub part: Part,
}

/// What a memory instruction does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Reads memory.
    Load,
    /// Reads it, and moves the elements between lanes.
    Transpose(Transposition),
    /// Writes it.
    Store,
    /// Updates it, and returns the old value if it has a destination.
    Atomic(AtomicOp),
    /// Converts texels as it loads or stores them.
    Image(ImageVerb),
    /// Acts on a whole cache.
    Cache(CacheControl),
    /// Changes only timing.
    Hint,
    /// Reads a clock.
    Clock(Clock),
    /// Moves between lanes by the pattern in the immediate.
    Swizzle,
    /// Each lane reads from (`backward`) or writes to the lane that its byte address names.
    Permute {
        /// Whether a lane reads.
        backward: bool,
        /// Whether inactive lanes can be read.
        reads_inactive: bool,
        /// Whether each 32 lanes keep to themselves.
        within_halves: bool,
    },
    /// Each active lane counts by one, and all receive the value from before the first.
    Count(AtomicOp),
    /// Waits for the waves of other work-groups.
    GridBarrier,
    /// It is not simulated, for this reason.
    Unsupported(&'static str),
}

impl MemoryOp {
    /// The registers of one value.
    pub fn dwords(&self) -> u16 {
        self.bytes.div_ceil(4) as u16
    }

    /// Whether it is an atomic with a second operand.
    pub fn has_second(&self) -> bool {
        matches!(self.action, Action::Atomic(operation) if operation.has_second())
    }
}

/// What an image instruction does with its texels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ImageVerb {
    /// Reads one.
    Load,
    /// Writes one.
    Store,
    /// Reads or blends those that a sampler chooses.
    Sample,
}

/// How an image instruction's registers hold channels and coordinates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ImageFormat {
    /// A bit for each channel that has a place in the data registers.
    pub channels: u8,
    /// Whether two channels share a register.
    pub is_narrow: bool,
    /// Whether two coordinates do: halves for a sample, and otherwise unsigned integers.
    pub has_short_address: bool,
    /// Whether a sample's coordinates count texels, whatever the sampler says.
    pub is_unnormalized: bool,
    /// Whether the instruction says that its layer is the third coordinate, whatever the image is.
    pub is_2d_array: bool,
}

impl ImageFormat {
    /// The number of data registers.
    pub fn registers(self) -> u16 {
        (self.channels.count_ones()).div_ceil(1 + u32::from(self.is_narrow)) as u16
    }
}

/// How an instruction's operands make an address.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Segment {
    /// One global address for the whole wave.
    Scalar,
    /// The same through a buffer descriptor.
    ScalarBuffer,
    /// An offset into the work-group's memory.
    Local,
    /// An address of any memory.
    Flat,
    /// A virtual address.
    #[default]
    Global,
    /// An offset into the lane's own memory.
    Scratch,
    /// An index and an offset, through a buffer descriptor.
    Buffer,
    /// Coordinates, through an image descriptor.
    Image,
}

/// How the descriptors of buffers, images and samplers are arranged.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum DescriptorLayout {
    /// As on CDNA.
    #[default]
    Gfx9,
    /// As on RDNA 2.
    Gfx10,
    /// As on RDNA 3.
    Gfx11,
    /// As on RDNA 4.
    Gfx12,
}

/// Where an instruction accesses memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Addressing {
    /// How the rest is put together.
    pub segment: Segment,
    /// Each lane's address, offset or first coordinate. With none, local memory is addressed by M0
    /// and the lane's number, and global memory by the base and the lane's number.
    pub vector: Tuple,
    /// The registers of an image's further coordinates, unless they follow the first.
    pub further: [Tuple; 2],
    /// Each lane's record in a buffer.
    pub index: Tuple,
    /// The scalar base address or descriptor.
    pub base: Tuple,
    /// How a descriptor's bits are arranged.
    pub layout: DescriptorLayout,
    /// A scalar offset.
    pub scalar_offset: Tuple,
    /// A constant offset in bytes.
    pub offset: i32,
    /// That of a second access, for the next registers.
    pub second_offset: Option<i32>,
    /// Whether what is loaded goes to local memory, at M0 and the lane's number.
    pub to_local: bool,
    /// The descriptor of a sampler.
    pub sampler: Tuple,
    /// The layout of an image instruction's registers.
    pub image: ImageFormat,
}

/// The waves that an access or a fence is coherent with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Scope {
    /// Those of its work-group.
    WorkGroup,
    /// Those of its device.
    Agent,
    /// Those of every device, and the host.
    System,
}

/// How an access uses the caches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CachePolicy {
    /// The narrowest scope that gives this encoding, unless the target encodes all scopes alike.
    pub scope: Option<Scope>,
    /// Whether the data is not expected to be used again.
    pub is_streaming: bool,
}

impl CachePolicy {
    /// Whether the code shows that it sees what other compute units write.
    pub fn is_coherent(self) -> bool {
        self.scope > Some(Scope::WorkGroup)
    }
}

/// A cache that instructions control.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cache {
    /// That of scalar loads.
    Scalar,
    /// Those between vector accesses and this scope.
    Vector(Scope),
}

/// What an instruction does to a whole cache. Fences are made of these and of waits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CacheControl {
    /// Later loads see what others have released.
    Invalidate(Cache),
    /// Earlier stores become visible to others.
    WriteBack(Cache),
}
