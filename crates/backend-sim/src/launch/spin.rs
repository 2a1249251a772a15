//! Proves that a work-group spins: that it does nothing until somebody else changes memory.
//!
//! A wave is a function of its state and of what it reads. If it comes back to a state, and no
//! memory has changed on the way, it will go round for ever. The proof is part of the group's real
//! execution, so a failed attempt loses only speed. Cycles are found by Brent's method: keep one
//! earlier state, and replace it at doubling intervals.

use std::collections::BTreeMap;

use ironwave_amdgpu_isa::Space;
use ironwave_core::Result;
use smallvec::SmallVec;

use super::Dispatch;
use super::access::resolve;
use super::group::{Env, Group, Slot, waves};
use ironwave_amdgpu_memory::{AddressSpace, MemoryToken, is_host};

/// A loop that reads more places than this is left to the step limit.
const MAX_WATCHED: usize = 4096;

/// The global memory that a group has read, with the values that it saw.
#[derive(Default)]
pub(super) struct Watch {
    seen: BTreeMap<(u64, usize), SmallVec<[u8; 16]>>,
    /// Something has changed, so nothing can be proved.
    spoiled: bool,
}

impl Watch {
    pub fn read(&mut self, address: u64, bytes: &[u8]) {
        let seen = self.seen.entry((address, bytes.len()));
        self.spoiled |= **seen.or_insert_with(|| bytes.into()) != *bytes;
        self.spoiled |= self.seen.len() > MAX_WATCHED;
    }

    /// A store of the value already there changes nothing, until somebody stores another.
    pub fn write(&mut self, space: Space, address: u64, old: &[u8], new: &[u8]) {
        if old != new {
            self.spoil();
        } else if space == Space::Global {
            self.read(address, old);
        }
    }

    pub fn spoil(&mut self) {
        self.spoiled = true;
    }

    pub fn is_empty(&self) -> bool {
        self.seen.is_empty()
    }

    pub fn addresses(&self) -> impl Iterator<Item = u64> {
        self.seen.keys().map(|(address, _)| *address)
    }

    pub fn reads_host(&self) -> bool {
        self.addresses().any(is_host)
    }

    pub fn has_changed(
        &self,
        token: &mut MemoryToken,
        space: &mut AddressSpace,
        dispatch: &Dispatch,
    ) -> bool {
        self.seen.iter().any(|(&(address, len), seen)| {
            let mapping = resolve(space, dispatch, &(address..address + len as u64));
            mapping.is_none_or(|m| *token.bytes(&m.site, m.offset(address), len) != **seen)
        })
    }
}

/// Runs `group` on for about `effort` instructions a wave. If it spins, returns what it reads.
pub(super) fn prove(group: &mut Group, env: &mut Env<'_>, effort: u64) -> Result<Option<Watch>> {
    let mut watch = attempt(group, env, effort)?;
    if watch.is_some() {
        // The first attempt may have seen reads on the way into the loop.
        watch = attempt(group, env, effort)?;
    }
    group.probed_at = group.steps;
    if watch.is_some() {
        group.woke_at = group.steps;
    }
    Ok(watch)
}

fn attempt(group: &mut Group, env: &mut Env<'_>, effort: u64) -> Result<Option<Watch>> {
    let mut watch = Watch::default();
    let end = group.steps + 2 * effort * u64::from((group.ready | group.waiting).count_ones());
    let mut earlier = None;
    for round in 1u32.. {
        let (mut spins, mut left) = (false, group.ready);
        while left != 0 {
            let index = group.first_of(left);
            left &= !(1 << index);
            match follow(group, env, index, effort, &mut watch)? {
                Some(cycles) => spins |= cycles,
                None => return Ok(None),
            }
        }
        // A spinning wave never reaches the barrier, so the waves that wait there stay.
        if spins {
            return Ok(Some(watch));
        }
        group.open_barrier();
        if group.has_ended() || group.steps > end {
            break;
        }
        let state = || waves(group.ready).map(|index| &group.slots[index]);
        if let Some((ready, slots)) = &earlier
            && *ready == group.ready
            && state().eq(slots)
        {
            return Ok(Some(watch));
        }
        if round.is_power_of_two() {
            earlier = Some((group.ready, state().cloned().collect::<Vec<_>>()));
        }
    }
    Ok(None)
}

/// Steps one wave until it repeats a state (`true`), or ends or reaches the barrier (`false`).
/// Returns `None` if memory changes or the effort is spent.
fn follow(
    group: &mut Group,
    env: &mut Env<'_>,
    index: usize,
    effort: u64,
    watch: &mut Watch,
) -> Result<Option<bool>> {
    let (mut earlier, mut due) = (None, 8);
    for step in 1..=effort {
        group.run_wave(env, index, 1.into(), Some(watch))?;
        if watch.spoiled {
            break;
        }
        if group.ready & (1 << index) == 0 {
            return Ok(Some(false));
        }
        let slot = &group.slots[index];
        let same_place = |earlier: &&Slot| earlier.wave.pc() == slot.wave.pc();
        if earlier.as_ref().filter(same_place) == Some(slot) {
            return Ok(Some(true));
        }
        if step >= due && slot.wave.is_settled() {
            (earlier, due) = (Some(slot.clone()), 2 * step);
        }
    }
    Ok(None)
}
