//! What the checks keep about a resident work-group and its waves.

use ironwave_amdgpu_isa::Space;

use super::lanes::Clash;
use super::local::Local;
use super::pieces::Piece;
use super::pipeline::StateId;
use super::shadow::Touch;
use super::skips::{Departure, Skips};
use super::waits::Flight;

/// A wave of a resident work-group.
#[derive(Default)]
pub(super) struct WaveState {
    pub state: StateId,
    pub flights: Vec<Flight>,
    pub skips: Skips,
    /// When it last made an atomic update.
    pub updated: u32,
    /// When a fence of each kind was last kept.
    pub fenced: [u32; 4],
    /// The last thing that it acquired, it took with a compare-and-swap.
    pub holds_lock: bool,
    /// Its last access in the kernel's own function.
    pub last_pc: u64,
}

/// A resident work-group.
#[derive(Default)]
pub(super) struct Group {
    /// Its position in the grid, x fastest.
    pub number: u32,
    /// When it last passed a barrier.
    pub barrier: u32,
    /// When it last wrote global memory, and when it last synchronised by anything but barriers. The
    /// next barrier moves each to its own time, since that tells the other waves.
    pub published: u32,
    pub acquired: u32,
    pub local: Local,
    /// The waves that have signalled a split barrier, and what they have touched since.
    pub signalled: u32,
    pub late: Vec<(Space, Touch, Piece)>,
    /// The time of the accesses that were not complete at the last barrier.
    pub unawaited: u32,
    pub departure: Option<Departure>,
    /// Stores of different values to one place in local memory, which nothing has read yet.
    pub clashes: Vec<Clash>,
    pub waves: Vec<WaveState>,
}

impl Group {
    /// Notes that a wave has acquired something, which its next release passes on.
    pub fn acquire(&mut self, touch: &mut Touch) {
        (self.acquired, self.published) = (touch.point.time, touch.point.time);
        touch.has_acquired = true;
    }
}
