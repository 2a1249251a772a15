//! Virtual memory management: reserved addresses, and the memory that is mapped at them.

use std::collections::BTreeMap;
use std::ptr::NonNull;
use std::sync::Arc;

use ironwave_core::backend::{self, MemoryDesc, Region};
use ironwave_core::{Error, Result};
use parking_lot::Mutex;

use crate::context::{Backing, Context, Lease};
use crate::fabric::Role;
use crate::observers::Announced;
use crate::queue::region_site;
use crate::simulator::Shared;
use ironwave_amdgpu_memory::{Key, Label, Mapping, RESERVED_ZONE};

/// The context of a mapping that no device may use. No real context has this number.
pub(crate) const NO_ACCESS: u64 = u64::MAX;

/// The least alignment of a reservation, and the gap after one that asked for no address.
const GAP: u64 = 2 << 20;

/// The end of each reserved range, by its start.
#[derive(Default)]
pub(crate) struct Reservations {
    ends: BTreeMap<u64, u64>,
    /// Addresses are not handed out again until the zone is exhausted, so a stale pointer faults.
    cursor: u64,
}

impl Reservations {
    /// The end of the last reservation that has any of the addresses from `start` to `end`.
    fn obstacle(&self, start: u64, end: u64) -> Option<u64> {
        let (_, &last) = self.ends.range(..end).next_back()?;
        (last > start).then_some(last)
    }

    fn first_fit(&self, mut from: u64, len: u64, align: u64) -> Option<u64> {
        loop {
            let start = (from + GAP).checked_next_multiple_of(align.max(GAP))?;
            let end = start.checked_add(len)?.checked_add(GAP)?;
            if end > RESERVED_ZONE.end {
                return None;
            }
            match self.obstacle(from, end) {
                Some(taken) => from = taken,
                None => return Some(start),
            }
        }
    }

    fn take(&mut self, len: u64, align: u64, hint: u64) -> Option<u64> {
        let end = hint.saturating_add(len);
        let is_free = RESERVED_ZONE.start <= hint
            && end <= RESERVED_ZONE.end
            && hint.is_multiple_of(align)
            && self.obstacle(hint, end).is_none();
        let mut origins = [self.cursor.max(RESERVED_ZONE.start), RESERVED_ZONE.start].into_iter();
        let start = match is_free {
            true => hint,
            false => origins.find_map(|from| self.first_fit(from, len, align))?,
        };
        self.ends.insert(start, start + len);
        self.cursor = if is_free { self.cursor } else { start + len };
        Some(start)
    }
}

struct Reservation {
    shared: Arc<Shared>,
    start: u64,
}

impl backend::Memory for Reservation {
    fn device_address(&self) -> Option<u64> {
        Some(self.start)
    }

    fn host_address(&self) -> Option<NonNull<u8>> {
        None
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        let mut machine = self.shared.machine.lock();
        machine.reservations.ends.remove(&self.start);
    }
}

/// A second address of an allocation's bytes.
pub(crate) struct Alias {
    /// The allocation's own address of the first of them. Observers know the bytes by it.
    pub origin: u64,
    context: u64,
    label: Label,
    len: u64,
    /// `None` once it is unmapped. Lock it before the machine.
    entry: Mutex<Option<(Key, Option<Announced>)>>,
}

impl Alias {
    fn mapping(&self, memory: &Backing, reads: bool, writable: bool) -> Mapping {
        Mapping {
            range: memory.address..memory.address + self.len,
            site: memory.site.clone(),
            writable,
            context: if reads { self.context } else { NO_ACCESS },
            label: self.label,
        }
    }

    pub fn set_access(&self, memory: &Backing, reads: bool, writes: bool) {
        if let Some((key, _)) = &mut *self.entry.lock() {
            let space = &mut memory._lease.shared.machine.lock().world.space;
            space.unmap(*key);
            *key = space.map(self.mapping(memory, reads, writes));
        }
    }

    pub fn unmap(&self, memory: &Backing) {
        if let Some((key, _announced)) = self.entry.lock().take() {
            memory._lease.shared.machine.lock().world.space.unmap(key);
        }
    }
}

impl Context {
    pub(crate) fn reserve(
        &self,
        len: usize,
        align: u64,
        hint: u64,
    ) -> Result<Box<dyn backend::Memory>> {
        let start = self
            .shared
            .machine
            .lock()
            .reservations
            .take(len as u64, align, hint);
        let start = start.ok_or(Error::OutOfMemory { requested: len })?;
        let shared = self.shared.clone();
        Ok(Box::new(Reservation { shared, start }))
    }

    pub(crate) fn alias(
        &self,
        desc: &MemoryDesc,
        address: u64,
        source: &Region,
    ) -> Result<Backing> {
        let origin = source.allocation.device_address().unwrap_or_default() + source.offset as u64;
        let memory = Backing {
            site: region_site(source)?,
            address,
            host_visible: false,
            role: Some(Role::Alias(Alias {
                origin,
                context: self.id,
                label: Label::Allocation(desc.id),
                len: desc.size as u64,
                entry: Mutex::new(None),
            })),
            _announced: None,
            _lease: Arc::new(Lease {
                shared: self.shared.clone(),
                keys: Vec::new(),
                charge: None,
            }),
        };
        if let Some(alias) = memory.alias() {
            let mapping = alias.mapping(&memory, false, false);
            let key = self.shared.machine.lock().world.space.map(mapping);
            let announced = self
                .shared
                .announce(desc, &memory, self.devices[desc.device]);
            *alias.entry.lock() = Some((key, announced));
        }
        Ok(memory)
    }
}

impl Backing {
    pub fn alias(&self) -> Option<&Alias> {
        match &self.role {
            Some(Role::Alias(alias)) => Some(alias),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hint_is_followed_only_where_it_is_free() {
        let mut all = Reservations::default();
        let first = all.take(4096, 1, 0).unwrap();
        assert_eq!(all.take(4096, 1, first + 4096), Some(first + 4096));
        assert!(all.take(4096, 1, first).unwrap() > first + GAP);
        assert_eq!(all.take(u64::MAX, 1, first), None);
    }

    #[test]
    fn an_exhausted_zone_is_reused_around_what_is_still_reserved() {
        let (mut all, len) = (Reservations::default(), 1 << 40);
        let kept = all.take(len, 1, 0).unwrap();
        for _ in 0..100 {
            let start = all.take(len, 1 << 30, 0).unwrap();
            assert!(start > kept + len && start.is_multiple_of(1 << 30));
            all.ends.remove(&start);
        }
    }
}
