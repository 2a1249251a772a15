//! Keeps the waves of a work-group nearly in step, as hardware does.
//!
//! Real libraries have kernels that lack a barrier, and that work because every wave makes its load
//! before any wave gets to the store a few instructions later. So the wave that is furthest behind
//! runs next, and its turn ends early where it changes between loading and storing the same
//! memory. A kernel that only streams from some buffers to others never meets that.

use ironwave_amdgpu_isa::{Access, AccessKind, Fault, Pattern, Run, Space, Stop};

use super::access::writes;
use super::group::waves;

/// The most instructions that a wave gets ahead of another, and the turn of one that runs alone.
const LEAD: u64 = 256;
const ALONE: u64 = 2 << 10;
/// A turn tells apart this many regions of global memory, by their addresses. Local memory is one
/// more. Regions that it confuses only end it sooner.
const REGIONS: usize = 32;
const REGION_SIZE: u64 = 2 << 20;

/// The instructions that each wave of a group has run since the last barrier.
#[derive(Default)]
pub(super) struct Lockstep([u64; 32]);

impl Lockstep {
    /// The one of the `ready` waves that is furthest behind, and how many instructions it gets.
    #[inline]
    pub fn next(&self, ready: u32) -> (usize, u64) {
        let index = waves(ready).min_by_key(|index| self.0[*index]);
        let budget = if ready.is_power_of_two() { ALONE } else { LEAD };
        (index.unwrap_or(0), budget)
    }

    /// Counts a turn. One that ended before an access has merely spent its budget.
    #[inline]
    pub fn end_turn(&mut self, index: usize, turn: &Turn, run: &mut Run) {
        self.0[index] += run.executed;
        if turn.is_over {
            run.stop = Stop::Budget;
        }
    }
}

/// The regions that a wave has used in its turn, as bits.
pub(super) struct Turn {
    /// Whether other waves wait to be kept in step with it.
    is_shared: bool,
    is_over: bool,
    loaded: u64,
    stored: u64,
    /// Those in which it has used more than one span, or one word for all its lanes.
    roamed: u64,
    /// A digest of the last span in each.
    spans: [u32; REGIONS + 1],
    last_pc: u64,
}

impl Turn {
    #[inline]
    pub fn new(is_shared: bool) -> Self {
        Self {
            is_shared,
            is_over: false,
            loaded: 0,
            stored: 0,
            roamed: 0,
            spans: [0; _],
            last_pc: 0,
        }
    }

    /// Ends the turn before the current instruction, unless the wave has nobody to wait for.
    pub fn end(&mut self) -> Result<(), Fault> {
        self.is_over = self.is_shared;
        if self.is_over { Err(Fault) } else { Ok(()) }
    }

    /// Notes an access, or ends the turn if the other waves must catch up first.
    #[inline]
    pub fn admit(&mut self, access: &Access<'_>) -> Result<(), Fault> {
        let region = match access.space {
            _ if !self.is_shared => return Ok(()),
            Space::Private => return Ok(()),
            Space::Local => REGIONS,
            Space::Global => (access.start / REGION_SIZE) as usize % REGIONS,
        };
        let (bit, writes) = (1 << region, writes(access.kind));
        let span = access.start as u32 ^ (access.end as u32).rotate_left(16);
        let has_moved = std::mem::replace(&mut self.spans[region], span) != span;
        if access.pattern == Pattern::Uniform
            || (has_moved && (self.loaded | self.stored) & bit != 0)
        {
            self.roamed |= bit;
        }
        let opposite = if writes { self.loaded } else { self.stored };
        // An instruction that has made one of its accesses cannot start again.
        let is_first = std::mem::replace(&mut self.last_pc, access.pc) != access.pc;
        let must_wait = match access.kind {
            // A load and the swap that depends on it share a turn, or one wave would win every swap.
            // An unlock and the next try for the lock do not.
            AccessKind::Atomic(_) => access.can_poll && self.stored & bit != 0,
            _ => opposite & self.roamed & bit != 0,
        };
        if must_wait && is_first {
            return self.end();
        }
        match (writes, access.space) {
            // Its lanes have updated their own elements, which concerns no other wave.
            (true, Space::Global) if opposite & !self.roamed & bit != 0 => self.loaded &= !bit,
            (true, _) => self.stored |= bit,
            (false, _) => self.loaded |= bit,
        }
        Ok(())
    }
}
