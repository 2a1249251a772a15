//! What a wave asks of the machine around it: memory and clocks.

use std::ops::Range;

use crate::inst::{CachePolicy, Scope};
use crate::interpret::Data;
use crate::{Direct, Notice, ShadowMemory, WaveSize};

/// The memories of one wave: the device's, its work-group's and its own.
///
/// Every access is announced to [`Memory::access`], once for the whole wave, before any byte moves.
/// That is one call an instruction, except that a `ds_*2` instruction makes one for each of its two
/// addresses and a FLAT instruction one for each space that its lanes point into. An access with no
/// active lane is not announced, nor one that [`Memory::lend`] covers.
pub trait Memory {
    /// Checks an access, and says how its bytes are reached.
    fn access(&mut self, access: &Access<'_>) -> Result<Grant<'_>, Fault>;

    /// Reads one lane's bytes, after [`Grant::PerLane`].
    fn read(&mut self, access: &Access<'_>, lane: u32, bytes: &mut [u8]) -> Result<(), Fault>;

    /// Writes one lane's bytes, after [`Grant::PerLane`].
    fn write(&mut self, access: &Access<'_>, lane: u32, bytes: &[u8]) -> Result<(), Fault>;

    /// Replaces one lane's 4 or 8 bytes by `update(old)` and returns `old`, after
    /// [`Grant::PerLane`]. Memory that host threads share overrides this with a real atomic.
    fn update(
        &mut self,
        access: &Access<'_>,
        lane: u32,
        update: &dyn Fn(u64) -> u64,
    ) -> Result<u64, Fault> {
        let width = (access.width as usize).min(8);
        let mut bytes = [0; 8];
        self.read(access, lane, &mut bytes[..width])?;
        let old = u64::from_le_bytes(bytes);
        self.write(access, lane, &update(old).to_le_bytes()[..width])?;
        Ok(old)
    }

    /// Reads a clock. Each reading must be later than the one before, or timed loops never end.
    fn clock(&mut self, clock: Clock) -> u64;

    /// Puts in the loan what hot code may reach unannounced, if anything. A wave with a
    /// [shadow](Memory::shadow) does not ask.
    fn lend<'a>(&'a mut self, _loan: &mut Option<Direct<'a>>) {}

    /// What knows which bytes are undefined. With it, the wave follows them through its registers.
    fn shadow(&mut self) -> Option<&mut dyn ShadowMemory> {
        None
    }

    /// Precedes each [`Memory::access`] where there is a [shadow](Memory::shadow). It defines the
    /// bytes of a store, and gives the lanes of any other access that meet undefined bits.
    fn show(&mut self, _: &Access<'_>) -> u64 {
        0
    }

    /// Is told what else the wave does. Only a memory with a [shadow](Memory::shadow) misses none.
    fn notice(&mut self, _: Notice) {}
}

/// How the bytes of an [`Access`] are reached.
#[derive(Debug)]
pub enum Grant<'a> {
    /// The bytes of [`Access::span`], starting at its start; the slice may be longer. This is the
    /// fast way. Only the bytes that active lanes address are used, and only a store or an atomic
    /// writes. A window that is too short stops the wave with a fault.
    Window(&'a mut [u8]),
    /// The same for bytes that must not change. A store or an atomic stops the wave with a fault.
    ReadOnly(&'a [u8]),
    /// The span is not one piece (the lanes point into several allocations, say). The wave calls
    /// [`Memory::read`], [`Memory::write`] or [`Memory::update`] for each active lane, lowest first.
    PerLane,
    /// The memory has put the access in a list of [`Writes`](crate::Writes), so nothing moves.
    Deferred,
}

impl Grant<'_> {
    /// The window, of either kind.
    #[inline(always)]
    pub(crate) fn readable(&self) -> Option<&[u8]> {
        match self {
            Self::Window(bytes) => Some(bytes),
            Self::ReadOnly(bytes) => Some(bytes),
            Self::PerLane | Self::Deferred => None,
        }
    }
}

/// A refused access. The [`Memory`] that refused it keeps the cause.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fault;

/// A clock that a wave can read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clock {
    /// Shader cycles (`s_memtime`).
    Cycles,
    /// The constant-rate clock (`s_memrealtime`).
    RealTime,
}

/// The memory that an address refers to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Space {
    /// Addresses are virtual addresses.
    Global,
    /// Addresses are byte offsets into the work-group's local memory (LDS).
    Local,
    /// Addresses are byte offsets into each lane's own memory.
    Private,
}

/// What an access does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AccessKind {
    /// A vector load.
    Load,
    /// A vector store, or a scalar one (as lane 0).
    Store,
    /// A read-modify-write, lane by lane from the lowest. A scalar one appears as lane 0.
    Atomic(AtomicOp),
    /// A scalar load, as lane 0. Compilers widen these past the end of what the source reads.
    ScalarLoad,
}

impl AccessKind {
    /// Whether it can change memory.
    #[inline(always)]
    pub fn writes(self) -> bool {
        matches!(self, Self::Store | Self::Atomic(_))
    }

    /// Whether a wave could wait with it. `returns` is whether it is an atomic that gives the old value.
    pub(crate) fn can_poll(self, returns: bool, cache: CachePolicy) -> bool {
        returns || matches!(self, Self::Load | Self::ScalarLoad) && cache.is_coherent()
    }
}

/// The operation of an atomic access.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum AtomicOp {
    /// Stores the operand.
    Swap,
    /// Stores the operand if memory has the expected bits.
    CompareSwap,
    /// Integer addition.
    Add,
    /// Memory minus the operand.
    Sub,
    /// The operand minus memory.
    ReverseSub,
    /// Memory minus the operand, or zero if that borrows.
    ClampedSub,
    /// Memory minus the operand, unless that borrows.
    ConditionalSub,
    /// Signed minimum.
    SignedMin,
    /// Unsigned minimum.
    UnsignedMin,
    /// Signed maximum.
    SignedMax,
    /// Unsigned maximum.
    UnsignedMax,
    /// Bitwise and.
    And,
    /// Bitwise or.
    Or,
    /// Bitwise exclusive or.
    Xor,
    /// Clears the bits of one operand and sets those of another.
    MaskOr,
    /// Counts up, wrapping to zero at the operand.
    Increment,
    /// Counts down, wrapping to the operand at zero.
    Decrement,
    /// Subtracts one operand if that does not borrow, else adds another.
    Wrap,
    /// Floating-point addition.
    FloatAdd,
    /// Floating-point minimum.
    FloatMin,
    /// Floating-point maximum.
    FloatMax,
    /// Stores the operand if memory equals the expected value as a float.
    FloatCompareSwap,
    /// Adds two pairs of halves.
    PackedHalfAdd,
    /// Adds two pairs of bfloats.
    PackedBfloatAdd,
}

impl AtomicOp {
    /// Whether it has a second operand.
    #[inline]
    pub const fn has_second(self) -> bool {
        use AtomicOp::{CompareSwap, FloatCompareSwap, MaskOr, Wrap};
        matches!(self, CompareSwap | FloatCompareSwap | MaskOr | Wrap)
    }
}

/// What is known about the addresses of the active lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pattern {
    /// They are all equal.
    Uniform,
    /// Each is `width` bytes after the one before, so together they cover the span exactly.
    Contiguous,
    /// Nothing is promised.
    Scattered,
}

/// One instruction's access to one space, for all its lanes.
#[derive(Clone, Debug)]
pub struct Access<'a> {
    /// The address of the instruction.
    pub pc: u64,
    /// What it does.
    pub kind: AccessKind,
    /// The memory that it addresses.
    pub space: Space,
    /// Whether a wave could wait with it: it is a load that sees what other compute units write,
    /// or an atomic that returns the old value.
    pub can_poll: bool,
    /// Who it is coherent with, if its code shows that.
    pub scope: Option<Scope>,
    /// The bytes that each lane touches.
    pub width: u32,
    /// The active lanes; never zero. Lanes that a buffer's range masks are left out.
    pub lanes: u64,
    /// What is known about their addresses.
    pub pattern: Pattern,
    /// The lowest address of an active lane.
    pub start: u64,
    /// The highest address of an active lane plus the width, saturating.
    pub end: u64,
    /// The lanes that its wave has.
    pub wave_size: WaveSize,
    pub(crate) is_in_eights: bool,
    /// Which dword of a lane's registers it starts with, if its instruction makes several.
    pub(crate) first_dword: u8,
    pub(crate) base: u64,
    pub(crate) low: &'a [u32; 64],
    pub(crate) high: &'a [u32; 64],
    pub(crate) data: Option<Data<'a>>,
}

impl Access<'_> {
    /// The same access, with its lanes' addresses kept elsewhere.
    pub(crate) fn with_addresses<'a>(&self, low: &'a [u32; 64], high: &'a [u32; 64]) -> Access<'a> {
        Access {
            low,
            high,
            data: None,
            ..*self
        }
    }

    /// The address of an active lane. It need not be aligned.
    #[inline]
    pub fn address(&self, lane: u32) -> u64 {
        let lane = lane as usize % 64;
        self.base
            .wrapping_add(u64::from(self.high[lane]) << 32 | u64::from(self.low[lane]))
    }

    /// Whether lanes are active in aligned groups of eight, each of which is contiguous. The rows
    /// of a tile are like that.
    #[inline]
    pub fn is_in_eights(&self) -> bool {
        self.is_in_eights
    }

    /// If it [is in eights](Access::is_in_eights): gives the first lane and the length of each contiguous run.
    #[inline]
    pub fn each_run(&self, mut visit: impl FnMut(u32, u32)) {
        let (mut groups, step) = (self.lanes & 0x0101_0101_0101_0101, u64::from(self.width));
        while groups != 0 {
            let (first, mut count) = (groups.trailing_zeros(), 8);
            groups &= groups - 1;
            while groups != 0
                && groups.trailing_zeros() == first + count
                && self.address(first + count)
                    == self.address(first).wrapping_add(u64::from(count) * step)
            {
                (groups, count) = (groups & (groups - 1), count + 8);
            }
            visit(first, count);
        }
    }

    /// The active lanes and their addresses, lowest lane first.
    #[inline]
    pub fn addresses(&self) -> impl Iterator<Item = (u32, u64)> {
        active(self.lanes).map(|lane| (lane as u32, self.address(lane as u32)))
    }

    /// What an active lane of a vector store or atomic leaves in memory that holds `old`, in the
    /// low [`Access::width`] bytes. Other accesses give `None`.
    #[inline]
    pub fn written(&self, lane: u32, old: u64) -> Option<u128> {
        self.data?.written(self, lane as usize % 64, old)
    }

    /// The bytes that a window must cover.
    ///
    /// For global and local memory this is `start..end`. For private memory it is a range of the
    /// wave's scratch, laid out as [`abi::scratch_index`](crate::abi::scratch_index) says.
    #[inline]
    pub fn span(&self) -> Range<u64> {
        match self.space {
            Space::Private => {
                let lanes = u64::from(self.wave_size.lanes());
                (self.start & !3) * lanes..self.end.next_multiple_of(4) * lanes
            }
            _ => self.start..self.end,
        }
    }
}

/// The set bits of a lane mask, lowest first.
#[inline(always)]
pub(crate) fn active(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        (mask != 0).then(|| {
            let lane = mask.trailing_zeros() as usize % 64;
            mask &= mask - 1;
            lane
        })
    })
}
