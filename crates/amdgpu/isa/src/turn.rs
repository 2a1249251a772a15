//! What a wave's accesses add up to while it runs, and when it must let other waves catch up.
//!
//! Real libraries have kernels that lack a barrier, and that work because every wave makes its load
//! before any wave gets to the store a few instructions later. So a turn in lockstep ends early where
//! its wave changes between loading and storing the same memory. A kernel that only streams from some
//! buffers to others never meets that.

use crate::{Access, AccessKind, Fault, Space};

/// A turn tells apart this many regions of global memory, by their addresses. Local memory is one
/// more. Regions that it confuses only end it sooner.
const REGIONS: usize = 32;
const LOCAL: u64 = 1 << REGIONS;
const REGION_SIZE: u64 = 2 << 20;
/// The host's addresses lie below this. They differ from run to run, so all are in one region.
const HOST_END: u64 = 1 << 47;

/// One wave's time on the machine.
pub struct Turn {
    /// What its accesses have cost on top of their instructions.
    pub steps: u64,
    /// Whether it has read global memory in a way that can see others' writes.
    pub polls: bool,
    /// Whether other waves wait to be kept in step with it.
    is_shared: bool,
    is_over: bool,
    /// The regions that it has used, as bits.
    loaded: u64,
    stored: u64,
    /// Those of global memory in which it has used more than one place, or one word for all its lanes.
    roamed: u64,
    /// The last place in each that it has used.
    places: [u32; REGIONS],
    last_pc: u64,
}

/// What a turn needs to know of an access.
#[derive(Clone, Copy)]
pub(crate) struct Touch {
    pub pc: u64,
    pub kind: AccessKind,
    pub space: Space,
    pub can_poll: bool,
    /// The address of its first active lane, and whether the last has the same low dword.
    pub first: u64,
    pub is_uniform: bool,
}

impl Default for Turn {
    fn default() -> Self {
        Self {
            steps: 0,
            polls: false,
            is_shared: false,
            is_over: false,
            loaded: 0,
            stored: 0,
            roamed: 0,
            places: [0; _],
            last_pc: 0,
        }
    }
}

impl Turn {
    /// Starts another. Only one that `is_shared` with waves in lockstep can end early.
    #[inline]
    pub fn begin(&mut self, is_shared: bool) {
        (self.steps, self.polls, self.is_shared, self.is_over) = (0, false, is_shared, false);
        (self.loaded, self.stored, self.roamed, self.last_pc) = (0, 0, 0, 0);
    }

    /// Whether it has ended early. The wave then stops as at a fault, and can go on from there.
    #[inline]
    pub fn is_over(&self) -> bool {
        self.is_over
    }

    /// Ends it before the current instruction, unless the wave has nobody to wait for.
    #[inline]
    pub fn end(&mut self) -> Result<(), Fault> {
        self.is_over = self.is_shared;
        if self.is_over { Err(Fault) } else { Ok(()) }
    }

    /// Counts an access of these lanes.
    #[inline(always)]
    pub fn charge(&mut self, kind: AccessKind, lanes: u64) {
        self.steps += match kind {
            AccessKind::Atomic(_) => 2 + u64::from(lanes.count_ones() / 4),
            _ => 1,
        };
    }

    /// Notes an access, or ends the turn if the other waves must catch up first.
    #[inline]
    pub fn admit(&mut self, access: &Access<'_>) -> Result<(), Fault> {
        if !self.is_shared {
            return Ok(());
        }
        let [first, last] =
            [access.lanes.trailing_zeros(), access.lanes.ilog2()].map(|lane| access.address(lane));
        self.note(Touch {
            pc: access.pc,
            kind: access.kind,
            space: access.space,
            can_poll: access.can_poll,
            first,
            is_uniform: first as u32 == last as u32,
        })
    }

    #[inline(always)]
    pub(crate) fn note(&mut self, touch: Touch) -> Result<(), Fault> {
        let bit = match touch.space {
            _ if !self.is_shared => return Ok(()),
            Space::Private => return Ok(()),
            Space::Local => LOCAL,
            Space::Global => self.visit(touch),
        };
        let writes = touch.kind.writes();
        let opposite = if writes { self.loaded } else { self.stored };
        // An instruction that has made one of its accesses cannot start again.
        let is_first = std::mem::replace(&mut self.last_pc, touch.pc) != touch.pc;
        let must_wait = match touch.kind {
            // A load and the swap that depends on it share a turn, or one wave would win every swap.
            // An unlock and the next try for the lock do not.
            AccessKind::Atomic(_) => touch.can_poll && self.stored & bit != 0,
            _ if touch.space == Space::Local => opposite & bit != 0,
            _ => opposite & self.roamed & bit != 0,
        };
        if must_wait && is_first {
            return self.end();
        }
        match (writes, touch.space) {
            // Its lanes have updated their own elements, which concerns no other wave.
            (true, Space::Global) if opposite & !self.roamed & bit != 0 => self.loaded &= !bit,
            (true, _) => self.stored |= bit,
            (false, _) => self.loaded |= bit,
        }
        Ok(())
    }

    /// Notes the place of a global access, and gives the bit of its region.
    #[inline(always)]
    fn visit(&mut self, touch: Touch) -> u64 {
        let region = (touch.first.max(HOST_END - 1) / REGION_SIZE) as usize % REGIONS;
        let (bit, place) = (1 << region, touch.first as u32);
        let has_moved = std::mem::replace(&mut self.places[region], place) != place;
        if touch.is_uniform || (has_moved && (self.loaded | self.stored) & bit != 0) {
            self.roamed |= bit;
        }
        bit
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn where_host_memory_lies_decides_no_turn() {
        let ends_early = |host: u64| {
            let (mut turn, device) = (Turn::default(), 0x8100_0060_0000);
            turn.begin(true);
            [(AccessKind::Load, host), (AccessKind::Store, device)]
                .into_iter()
                .zip(1..)
                .any(|((kind, first), pc)| {
                    let (space, can_poll, is_uniform) = (Space::Global, false, true);
                    turn.note(Touch {
                        pc,
                        kind,
                        space,
                        can_poll,
                        first,
                        is_uniform,
                    })
                    .is_err()
                })
        };
        assert!(!(0..64).any(|n| ends_early(0x7f00_0000_0000 + n * REGION_SIZE)));
    }
}
