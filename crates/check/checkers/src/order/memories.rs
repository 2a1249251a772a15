//! The allocations of a checked run: who made each, who owns it, and who has freed it.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use ironwave_callers::CallSite;
use ironwave_core::backend::Allocation;
use ironwave_core::backend::observer::{Call, CommandId};
use ironwave_observe::Allocated;
use ironwave_report::{Bytes, Finding};
use rustc_hash::FxHashMap;

use crate::Origin;
use ironwave_amdgpu_memory::{Label, Mapping, Pages};

/// Sets the keys of bus addresses apart from all others.
pub(super) const BUS: u64 = 1 << 62;
/// How many released allocations are remembered.
const MAX_GRAVES: usize = 4096;
/// How much released host-visible memory is kept, so that nothing else gets its addresses.
const MAX_KEPT: u64 = 64 << 20;
/// How many owners of one block are remembered.
const MAX_LIVES: usize = 8192;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Name {
    Allocation(u64),
    Variables,
    /// Memory that no allocation covers.
    Host,
    /// The marker of bus-addressable memory.
    Marker,
    /// The device heap. Only its synchronisation is followed.
    Heap,
    /// What no command can race on, or what is the runtime's own.
    Exempt,
}

/// A range of addresses. Its bytes have keys, which are equal wherever the bytes are the same.
#[derive(Clone, Copy)]
pub(crate) struct Area {
    pub name: Name,
    pub address: u64,
    pub len: u64,
    pub key: u64,
}

impl Area {
    pub fn plain(name: Name, address: u64, len: u64) -> Self {
        let key = address;
        Self {
            name,
            address,
            len,
            key,
        }
    }

    #[inline]
    pub fn holds(&self, address: u64) -> bool {
        address.wrapping_sub(self.address) < self.len
    }

    /// The keys of up to `len` bytes from an address that it holds.
    #[inline]
    pub fn keys(&self, address: u64, len: u64) -> Range<u64> {
        let offset = address - self.address;
        self.key + offset..self.key + self.len.min(offset + len)
    }

    pub(super) fn all_keys(&self) -> Range<u64> {
        self.key..self.key + self.len
    }

    pub(super) fn title(&self) -> String {
        match self.name {
            Name::Allocation(id) => format!("mem{id}"),
            Name::Variables => Label::Variables.to_string(),
            Name::Marker => "a signal's marker".into(),
            _ => "host memory".into(),
        }
    }
}

/// A call that takes effect at a point in a queue, or else at once.
#[derive(Clone, Copy)]
pub(super) struct Act {
    pub call: &'static str,
    pub site: CallSite,
    pub at: Option<CommandId>,
    /// The command at that point, if the call made it.
    pub origin: Option<Origin>,
    /// The latest command's serial, and the host's tick, at the call.
    pub serial: u64,
    pub tick: u64,
}

/// The time for which an allocation has one owner.
pub(super) struct Life {
    pub birth: Act,
    pub free: Option<Act>,
    /// The free has taken effect.
    pub is_over: bool,
}

/// The devices that may use an allocation without peer access, as bits.
#[derive(Clone, Copy, Default)]
pub(super) struct Guests {
    now: u64,
    /// Those that once could, and the serial of the last command before the latest change.
    former: u64,
    changed_at: u64,
}

impl Guests {
    pub fn set(&mut self, guests: u64, serial: u64) {
        (self.former, self.now, self.changed_at) = (self.former | self.now, guests, serial);
    }

    /// A command keeps the access that it was enqueued with.
    pub fn of_command(self, serial: u64) -> u64 {
        self.now
            | if serial <= self.changed_at {
                self.former
            } else {
                0
            }
    }
}

pub(super) struct AllocationRecord {
    pub area: Area,
    /// For bus-addressable memory, the bus address of its marker.
    pub marker: Option<u64>,
    pub device: usize,
    /// Present if other devices need leave to use it.
    pub confined: Option<Guests>,
    /// For a mapping, the devices that may read it and that may write it, as bits.
    pub granted: Option<[u64; 2]>,
    /// The oldest first. Each is known by the serial of its birth.
    pub lives: VecDeque<Life>,
    /// The host's own memory stays usable when the allocation is gone.
    is_borrowed: bool,
    pages: Option<Arc<Pages>>,
}

impl AllocationRecord {
    /// The life that the command with this serial was enqueued in.
    pub fn life(&self, serial: u64) -> Option<&Life> {
        let later = self.lives.partition_point(|it| it.birth.serial < serial);
        self.lives.get(later.checked_sub(1)?)
    }
}

#[derive(Default)]
pub(crate) struct Memories {
    records: FxHashMap<u64, AllocationRecord>,
    /// The allocations that the program may no longer use, by address.
    dead: BTreeMap<u64, u64>,
    /// Those that are released too, the oldest first.
    graves: VecDeque<u64>,
    kept: u64,
}

impl Memories {
    pub(super) fn get(&self, name: Name) -> Option<&AllocationRecord> {
        match name {
            Name::Allocation(id) => self.records.get(&id),
            _ => None,
        }
    }

    pub(super) fn get_mut(&mut self, id: u64) -> Option<&mut AllocationRecord> {
        self.records.get_mut(&id)
    }

    pub fn area(&self, mapping: &Mapping) -> Area {
        let name = match mapping.label {
            Label::Allocation(id) => Name::Allocation(id),
            // The host can write constants.
            Label::Variables | Label::Constants => Name::Variables,
            Label::Heap => Name::Heap,
            _ => Name::Exempt,
        };
        let Range { start, end } = mapping.range;
        let known = self.get(name).map(|memory| memory.area);
        known.unwrap_or(Area::plain(name, start, end - start))
    }

    /// The area of an allocation, or of a view of a program's variable.
    pub fn area_of(&self, allocation: &Allocation) -> Area {
        let name = Name::Allocation(allocation.id());
        let address = allocation.device_address().unwrap_or_default();
        let known = self.get(name).map(|memory| memory.area);
        known.unwrap_or(Area::plain(name, address, allocation.size() as u64))
    }

    pub fn add(&mut self, memory: &Allocated<'_>, site: CallSite) {
        let Allocated {
            desc,
            device,
            address,
            ..
        } = *memory;
        let own = memory.alias_of.unwrap_or(address);
        let area = Area {
            key: memory.bus.map_or(own, |bus| BUS | (bus.surface % BUS)),
            ..Area::plain(Name::Allocation(desc.id), address, desc.size as u64)
        };
        let birth = Act {
            call: Call::current().unwrap_or("Context::buffer"),
            site,
            at: None,
            origin: None,
            serial: 0,
            tick: 0,
        };
        let (free, is_over) = (None, false);
        let is_borrowed = memory.site.pages.is_borrowed();
        let record = AllocationRecord {
            area,
            marker: memory.bus.map(|bus| bus.marker),
            device,
            confined: None,
            granted: None,
            lives: [Life {
                birth,
                free,
                is_over,
            }]
            .into(),
            is_borrowed,
            pages: (memory.is_host_visible && !is_borrowed).then(|| memory.site.pages.clone()),
        };
        // Reserved addresses are mapped again and again.
        if memory.alias_of.is_some() {
            let first = self.dead_at(memory.address);
            let first = first.map_or(memory.address, |it| it.area.address);
            let reused = first..memory.address + record.area.len;
            self.dead.extract_if(reused, |_, _| true).for_each(drop);
        }
        self.records.insert(desc.id, record);
    }

    /// Gives a block a new owner. No command up to the serial `spent` can still run.
    pub(super) fn renew(&mut self, id: u64, birth: Act, spent: u64) {
        if let Some(AllocationRecord { area, lives, .. }) = self.records.get_mut(&id) {
            self.dead.remove(&area.address);
            let (free, is_over) = (None, false);
            lives.push_back(Life {
                birth,
                free,
                is_over,
            });
            while lives.len() > MAX_LIVES || lives.get(1).is_some_and(|it| it.birth.serial <= spent)
            {
                lives.pop_front();
            }
        }
    }

    /// Notes the first free by a block's owner, and gives the serial of that life.
    pub(super) fn free(&mut self, id: u64, free: Act) -> Option<u64> {
        let memory = self.records.get_mut(&id)?;
        let life = memory.lives.back_mut().filter(|it| it.free.is_none())?;
        life.free = Some(free);
        if !memory.is_borrowed {
            self.dead.insert(memory.area.address, id);
        }
        Some(life.birth.serial)
    }

    /// Notes that an allocation is gone, and gives its area.
    pub fn release(&mut self, id: u64) -> Option<Area> {
        let memory = self.records.get_mut(&id)?;
        let area = memory.area;
        memory.lives.drain(..memory.lives.len() - 1);
        memory.lives.shrink_to_fit();
        if memory.is_borrowed || (memory.pages.is_some() && area.len > MAX_KEPT) {
            self.bury(id);
            return Some(area);
        }
        self.kept += memory.pages.as_ref().map_or(0, |_| area.len);
        self.dead.insert(area.address, id);
        self.graves.push_back(id);
        while (self.graves.len() > MAX_GRAVES || self.kept > MAX_KEPT)
            && let Some(oldest) = self.graves.pop_front()
        {
            let gone = self.bury(oldest).filter(|it| it.pages.is_some());
            self.kept = self.kept.saturating_sub(gone.map_or(0, |it| it.area.len));
        }
        Some(area)
    }

    fn bury(&mut self, id: u64) -> Option<AllocationRecord> {
        let memory = self.records.remove(&id)?;
        if self.dead.get(&memory.area.address) == Some(&id) {
            self.dead.remove(&memory.area.address);
        }
        Some(memory)
    }

    /// The freed allocation that `address` points into.
    pub(super) fn dead_at(&self, address: u64) -> Option<&AllocationRecord> {
        let (_, id) = self.dead.range(..=address).next_back()?;
        self.records.get(id).filter(|it| it.area.holds(address))
    }

    /// Adds the bytes `keys` of `area` to a finding about the command with this serial.
    pub fn describe(&self, finding: &mut Finding, area: &Area, keys: &Range<u64>, serial: u64) {
        let offset = |key: u64| key.wrapping_sub(area.key) as i64;
        let size = matches!(area.name, Name::Allocation(_)).then_some(area.len);
        let range = offset(keys.start)..offset(keys.end);
        finding.bytes = Some(Bytes::new(area.title(), size, range));
        if let Some(memory) = self.get(area.name)
            && let Some(life) = memory.life(serial).or(memory.lives.back())
        {
            let (title, call) = (area.title(), life.birth.call);
            finding.notes.push(format!("{title} comes from {call}"));
            let line = crate::side::line(life.birth.site);
            (finding.bytes.iter_mut()).for_each(|it| it.allocated_at.clone_from(&line));
        }
    }
}
