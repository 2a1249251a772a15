//! The shadow of a work-group's local memory, from one barrier to the next.
//!
//! Most phases between barriers only read, or only update. Such accesses are put in a log, which
//! costs a copy of their addresses, and reach the shadow only if a rival comes near them.

use ironwave_amdgpu_isa::{Access, Pattern};

use super::pieces::{Piece, Shape};
use super::shadow::{Conflict, Shadow, Touch};
use ironwave_observe::Mode;
use ironwave_observe::mask::ones;

const MAX_LOGGED: usize = 1024;

struct Logged {
    touch: Touch,
    shape: Shape,
    addresses: [u32; 64],
}

pub(super) struct Local {
    pub shadow: Shadow,
    log: Vec<Logged>,
    /// For each mode, the 64ths of the memory that have been touched, and those in the log.
    touched: [u64; 3],
    logged: [u64; 3],
    /// The log has been full, so the shadow may know enough readers already.
    is_busy: bool,
}

impl Default for Local {
    fn default() -> Self {
        Self {
            shadow: Shadow::new(true),
            log: Vec::new(),
            touched: [0; 3],
            logged: [0; 3],
            is_busy: false,
        }
    }
}

impl Local {
    pub fn clear(&mut self) {
        self.shadow.clear();
        self.log.clear();
        (self.touched, self.logged, self.is_busy) = ([0; 3], [0; 3], false);
    }

    /// Enters the lanes of `shape`, which lie within the memory's `size` bytes.
    #[inline]
    pub fn enter(
        &mut self,
        touch: &Touch,
        (access, shape): (&Access<'_>, Shape),
        size: u64,
        conflicts: &mut Vec<Conflict>,
    ) {
        let (start, end) = (access.start, access.end.min(size));
        let shift = size.next_power_of_two().trailing_zeros().saturating_sub(6);
        let parts = ones(((end - 1) >> shift) + 1) & u64::MAX << (start >> shift);
        let mode = touch.mode;
        let is_safe = mode != Mode::Write && parts & mode.rivals(self.touched) == 0;
        self.touched[mode as usize] |= parts;
        if !is_safe {
            if parts & mode.rivals(self.logged) != 0 {
                self.replay(conflicts);
            }
            let shadow = &mut self.shadow;
            return shape.cut_access(access, |piece| shadow.enter(touch, piece, conflicts));
        }
        if self.is_busy && !touch.has_acquired && self.shadow.is_saturated(start, end, mode) {
            return;
        }
        let addresses = match shape.pattern {
            Pattern::Scattered => std::array::from_fn(|lane| access.address(lane as u32) as u32),
            _ => [start as u32; 64],
        };
        self.logged[mode as usize] |= parts;
        self.log.push(Logged {
            touch: *touch,
            shape,
            addresses,
        });
        if self.log.len() == MAX_LOGGED {
            self.is_busy = true;
            self.replay(conflicts);
        }
    }

    /// Enters a piece of an access from before the last barrier, which that does not order.
    pub fn carry(&mut self, touch: &Touch, piece: Piece, conflicts: &mut Vec<Conflict>) {
        self.touched[touch.mode as usize] = u64::MAX;
        self.shadow.enter(touch, piece, conflicts);
    }

    /// Empties the log. It held nothing that had a rival, so `conflicts` does not grow.
    #[inline(never)]
    fn replay(&mut self, conflicts: &mut Vec<Conflict>) {
        self.logged = [0; 3];
        for logged in self.log.drain(..) {
            logged.shape.cut(
                |lane| logged.addresses[lane as usize % 64].into(),
                |piece| self.shadow.enter(&logged.touch, piece, conflicts),
            );
        }
    }
}
