//! The values that a simulator hands a wave so that local and private addresses resolve.
//!
//! Every wave gets the same values, and its [`Memory`](crate::Memory) then sees private accesses as
//! a lane and a byte offset from zero, whichever instruction made them.
//!
//! | Where the kernel asks for | Give it |
//! |---|---|
//! | the private segment buffer (4 SGPRs) | [`scratch_descriptor`] |
//! | flat scratch init (2 SGPRs) | [`FLAT_SCRATCH_INIT`] |
//! | the private segment wave offset (1 SGPR) | [`SCRATCH_WAVE_OFFSET`] |
//! | `hidden_shared_base`, and offset 0x40 of the queue | the high half of [`SHARED_APERTURE`] |
//! | `hidden_private_base`, and offset 0x44 of the queue | the high half of [`PRIVATE_APERTURE`] |

use crate::WaveSize;
pub use crate::interpret::buffer_format;

/// The start of the 4 GiB of flat addresses that mean local memory. No host address is this high.
pub const SHARED_APERTURE: u64 = 0x1000_0000_0000_0000;

/// The start of the 4 GiB of flat addresses that mean the lane's private memory.
pub const PRIVATE_APERTURE: u64 = 0x2000_0000_0000_0000;

/// The value of the flat scratch init register pair.
pub const FLAT_SCRATCH_INIT: u64 = 0;

/// The value of the private segment wave offset register.
pub const SCRATCH_WAVE_OFFSET: u32 = 0;

/// The buffer descriptor of a wave's scratch: base zero, swizzled by dwords, indexed by lane.
///
/// Its range is unlimited, so that an overrun reaches the [`Memory`](crate::Memory) unmasked.
pub fn scratch_descriptor(wave_size: WaveSize) -> [u32; 4] {
    const SWIZZLE: u32 = 1 << 31;
    const ADD_LANE_ID: u32 = 1 << 23;
    let index_stride = wave_size.lanes().trailing_zeros() - 3;
    [0, SWIZZLE, u32::MAX, ADD_LANE_ID | index_stride << 21]
}

/// Where byte `offset` of `lane`'s private memory lies in its wave's scratch.
///
/// Lanes are interleaved by dwords, as on the hardware, so a spill is one contiguous copy. A wave
/// with `n` private bytes a lane needs `n.next_multiple_of(4) * wave_size` bytes.
#[inline]
pub fn scratch_index(wave_size: WaveSize, lane: u32, offset: u64) -> u64 {
    (offset & !3) * u64::from(wave_size.lanes()) + u64::from(lane) * 4 + (offset & 3)
}
