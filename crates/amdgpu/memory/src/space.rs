//! The addresses that kernels see, and what lies at them.
//!
//! Device addresses lie between 2⁴⁷ and 2⁴⁷ + 2⁴⁵. That fits the 48 bits of a buffer descriptor,
//! is above the user half on x86-64, and is below where AArch64 puts a process's memory.

use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::ops::{Index, Range};
use std::sync::Arc;

use super::{Pages, Site};

const DEVICE: Range<u64> = 0x8000_0000_0000..0xa000_0000_0000;
const BUFFER_ZONE: Range<u64> = 0x8100_0000_0000..0x8c00_0000_0000;
/// The addresses that programs reserve, to map memory there themselves.
pub const RESERVED_ZONE: Range<u64> = 0x8c00_0000_0000..0x9800_0000_0000;
const SERVICE_ZONE: Range<u64> = 0x9800_0000_0000..0x9a00_0000_0000;
/// Code for gfx12 extends the sign of its own address from 48 bits, so programs lie in the host's
/// half. Linux and the sanitizers put no memory of a program's there.
const PROGRAM_ZONE: Range<u64> = 0x4a00_0000_0000..0x4e00_0000_0000;
/// Addresses that mean something else to each launch, such as its arguments.
pub const LAUNCH_ZONE: Range<u64> = 0x9f00_0000_0000..0xa000_0000_0000;

/// The least alignment of a device address, and the least gap after an allocation.
const GRANULE: u64 = 2 << 20;
/// The gap grows with an allocation so that large overruns fault too, but must not use up the zone.
const MAX_GAP: u64 = 1 << 30;
/// The hardware maps memory in pages of this size.
const PAGE: u64 = 4 << 10;
const RECENT: usize = 8;
const REMEMBERED_FREES: usize = 64;

/// Whether an address is one of the host's, and so differs from run to run.
#[inline]
pub fn is_host(address: u64) -> bool {
    !DEVICE.contains(&address) && !PROGRAM_ZONE.contains(&address)
}

/// Programs have addresses of their own, so that when one loads moves no buffer.
#[derive(Clone, Copy)]
pub enum Zone {
    /// Allocations.
    Buffers,
    /// Loaded code objects.
    Programs,
    /// What is allocated while kernels run.
    Services,
}

/// What a message calls a mapping.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Label {
    /// The allocation with this number.
    Allocation(u64),
    /// A program's instructions.
    Code,
    /// A program's read-only data.
    Constants,
    /// A program's writable data.
    Variables,
    /// A launch's printf buffer.
    Printf,
    /// What `malloc` in a kernel gives out.
    Heap,
    /// What the runtime lends a launch, such as its hostcall buffer.
    Runtime,
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Allocation(id) => write!(f, "mem{id}"),
            Self::Code => f.write_str("the program's code"),
            Self::Constants => f.write_str("the program's constant data"),
            Self::Variables => f.write_str("the program's variable data"),
            Self::Heap => f.write_str("a block of the device heap"),
            Self::Runtime => f.write_str("a buffer of the runtime"),
            Self::Printf => f.write_str("the printf buffer"),
        }
    }
}

/// Addresses with bytes behind them.
#[derive(Clone)]
pub struct Mapping {
    /// Its addresses.
    pub range: Range<u64>,
    /// Its first byte.
    pub site: Site,
    /// Whether kernels may write it.
    pub writable: bool,
    /// The context whose kernels may use it.
    pub context: u64,
    /// What a message calls it.
    pub label: Label,
}

impl Mapping {
    /// Whether it holds all of `span` for the kernels of `context`.
    #[inline]
    pub fn covers(&self, context: u64, span: &Range<u64>) -> bool {
        self.range.start <= span.start && span.end <= self.range.end && self.context == context
    }

    /// The distance from its start of an address that it holds.
    #[inline]
    pub fn offset(&self, address: u64) -> usize {
        (address - self.range.start) as usize
    }

    /// Where its bytes are. Using them takes the memory token.
    #[inline]
    pub fn pointer(&self) -> *mut u8 {
        self.site
            .at(0, (self.range.end - self.range.start) as usize)
    }

    /// Whether both have some of the same bytes behind them.
    pub fn aliases(&self, other: &Self) -> bool {
        let start = |it: &Self| it.site.pages.address() + it.site.offset() as u64;
        let end = |it: &Self| start(it) + (it.range.end - it.range.start);
        start(self) < end(other) && start(other) < end(self)
    }
}

/// A mapping's address, and a number that tells apart registrations of the same host memory.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key(u64, u64);

impl Key {
    /// The mapping's first address.
    pub fn address(self) -> u64 {
        self.0
    }
}

/// What lies, or lay, near an address.
pub struct Neighbour {
    /// Its addresses.
    pub range: Range<u64>,
    /// What a message calls it.
    pub label: Label,
    /// `None` once it is freed.
    pub context: Option<u64>,
    /// Whether kernels may write it.
    pub writable: bool,
    /// It is the host's own, so any of the host's other memory may lie right beside it.
    is_borrowed: bool,
}

/// A mapping that [`AddressSpace::resolve`] has found. It is an index until the space next changes.
#[derive(Clone, Copy)]
pub struct Resolved(usize);

impl Index<Resolved> for AddressSpace {
    type Output = Mapping;

    #[inline]
    fn index(&self, resolved: Resolved) -> &Mapping {
        &self.recent[resolved.0]
    }
}

/// The mappings of all contexts.
#[derive(Default)]
pub struct AddressSpace {
    mappings: BTreeMap<Key, Arc<Mapping>>,
    mapped: u64,
    /// The size of the largest host range so far: how far back one that covers an address starts.
    longest_host: u64,
    recent: Vec<Arc<Mapping>>,
    evict: usize,
    /// The next free address of each zone. Addresses are not reused until a zone is exhausted, so
    /// a stale pointer faults.
    cursors: [u64; 3],
    freed: VecDeque<(Range<u64>, Label)>,
    /// What kernels have stored in the rest of a mapping's last page, by the mapping's end.
    slack: BTreeMap<u64, Box<[u8]>>,
}

impl AddressSpace {
    /// Finds `size` addresses with a gap on each side.
    pub fn reserve(&mut self, zone: Zone, size: u64, align: u64) -> Option<u64> {
        let bounds = [BUFFER_ZONE, PROGRAM_ZONE, SERVICE_ZONE][zone as usize].clone();
        let gap = size.clamp(GRANULE, MAX_GAP);
        for mut from in [self.cursors[zone as usize].max(bounds.start), bounds.start] {
            loop {
                let start = (from + gap).checked_next_multiple_of(align.max(GRANULE))?;
                let end = start.checked_add(size)?.checked_add(gap)?;
                if end > bounds.end {
                    break;
                }
                match self.mappings.range(..Key(end, 0)).next_back() {
                    Some((_, taken)) if taken.range.end > from => from = taken.range.end,
                    _ => {
                        self.cursors[zone as usize] = end;
                        return Some(start);
                    }
                }
            }
        }
        None
    }

    /// Adds a mapping.
    pub fn map(&mut self, mapping: Mapping) -> Key {
        let Range { start, end } = mapping.range;
        if is_host(start) {
            self.longest_host = self.longest_host.max(end - start);
        }
        self.mapped += 1;
        let key = Key(start, self.mapped);
        self.mappings.insert(key, Arc::new(mapping));
        key
    }

    /// Maps `size` zeroed bytes for the kernels of `context`, and gives their address.
    pub fn provide(&mut self, context: u64, size: u64, label: Label) -> Option<(Key, u64, Site)> {
        let address = self.reserve(Zone::Services, size, 1)?;
        let site = Site::new(Arc::new(Pages::private(size.try_into().ok()?)?));
        let key = self.map(Mapping {
            range: address..address + size,
            site: site.clone(),
            writable: true,
            context,
            label,
        });
        Some((key, address, site))
    }

    /// Lets kernels write to the mapping of device addresses that holds `address`.
    pub fn allow_writes(&mut self, address: u64) {
        if let Some((_, mapping)) = self
            .mappings
            .range_mut(..=Key(address, u64::MAX))
            .next_back()
        {
            *mapping = Arc::new(Mapping {
                writable: true,
                ..Mapping::clone(mapping)
            });
            self.recent.clear();
        }
    }

    /// Removes a mapping, and remembers where it was.
    pub fn unmap(&mut self, key: Key) {
        let Some(mapping) = self.mappings.remove(&key) else {
            return;
        };
        self.recent.retain(|other| !Arc::ptr_eq(other, &mapping));
        self.slack.remove(&mapping.range.end);
        self.freed.truncate(REMEMBERED_FREES - 1);
        self.freed
            .push_front((mapping.range.clone(), mapping.label));
    }

    /// Finds the mapping that holds all of `span`, and keeps it in the cache.
    #[inline]
    pub fn resolve(&mut self, context: u64, span: &Range<u64>) -> Option<Resolved> {
        let hit = self.recent.iter().position(|m| m.covers(context, span));
        hit.or_else(|| self.remember(context, span)).map(Resolved)
    }

    /// The same, as a reference.
    #[inline]
    pub fn find(&mut self, context: u64, span: &Range<u64>) -> Option<&Mapping> {
        let resolved = self.resolve(context, span)?;
        Some(&self[resolved])
    }

    /// The same, without a change to the cache.
    #[inline]
    pub fn get(&self, context: u64, span: &Range<u64>) -> Option<&Mapping> {
        let hit = self.recent.iter().find(|m| m.covers(context, span));
        hit.or_else(|| self.search(context, span)).map(|it| &**it)
    }

    /// The same, without the cache.
    pub fn search(&self, context: u64, span: &Range<u64>) -> Option<&Arc<Mapping>> {
        (self.candidates(span.start)).find(|mapping| mapping.covers(context, span))
    }

    /// The mapping that `span` runs past, if it stays within that one's last page.
    pub fn overrun(&self, context: u64, span: &Range<u64>) -> Option<&Arc<Mapping>> {
        self.candidates(span.start).find(|mapping| {
            let end = mapping.range.end;
            mapping.context == context && end < span.end && span.end <= end.next_multiple_of(PAGE)
        })
    }

    /// The rest of the page from a mapping's `end`. These bytes start as zeros and are no other
    /// memory's, though the host's own may lie at their addresses.
    pub fn slack(&mut self, end: u64) -> &mut [u8] {
        let zeros = || vec![0; (end.next_multiple_of(PAGE) - end) as usize].into();
        self.slack.entry(end).or_insert_with(zeros)
    }

    /// Whether some of the host's own memory that starts in `range` is mapped.
    pub fn has_registration_in(&self, range: Range<u64>) -> bool {
        let mut inside = self.mappings.range(Key(range.start, 0)..Key(range.end, 0));
        inside.any(|(_, mapping)| mapping.site.pages.is_borrowed())
    }

    /// The mappings whose pages may hold `address`, the nearest first.
    fn candidates(&self, address: u64) -> impl Iterator<Item = &Arc<Mapping>> {
        // Only registered host ranges can overlap, so any other search ends at its first candidate.
        let mut below = self.mappings.range(..=Key(address, u64::MAX)).rev();
        let nearest = below.next().into_iter();
        let reach = match is_host(address) {
            true => self.longest_host + PAGE,
            false => 0,
        };
        let others = below.take_while(move |(key, _)| address - key.0 < reach);
        nearest.chain(others).map(|(_, mapping)| mapping)
    }

    #[cold]
    fn remember(&mut self, context: u64, span: &Range<u64>) -> Option<usize> {
        let found = self.search(context, span)?.clone();
        if self.recent.len() < RECENT {
            self.recent.push(found);
            return Some(self.recent.len() - 1);
        }
        self.evict = (self.evict + 1) % RECENT;
        self.recent[self.evict] = found;
        Some(self.evict)
    }

    /// What an address most likely meant. For a host address only a close one counts, since the
    /// distance between two host ranges is chance.
    pub fn nearest(&self, address: u64) -> Option<Neighbour> {
        let live = self.mappings.values().map(|mapping| Neighbour {
            range: mapping.range.clone(),
            label: mapping.label,
            context: Some(mapping.context),
            writable: mapping.writable,
            is_borrowed: mapping.site.pages.is_borrowed(),
        });
        let freed = self.freed.iter().map(|(range, label)| Neighbour {
            range: range.clone(),
            label: *label,
            context: None,
            writable: false,
            is_borrowed: false,
        });
        let distance = |near: &Neighbour| {
            let after = address.saturating_sub(near.range.end - 1);
            after.max(near.range.start.saturating_sub(address))
        };
        let reach = |near: &Neighbour| match (near.context, is_host(near.range.start)) {
            (None, _) => 0,
            _ if near.is_borrowed => (near.range.end - near.range.start).min(Pages::GUARD as u64),
            (_, true) => Pages::GUARD as u64,
            (_, false) => BUFFER_ZONE.start - DEVICE.start,
        };
        let candidates = live.chain(freed);
        let candidates = candidates.filter(|near| distance(near) <= reach(near));
        candidates.min_by_key(distance)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn map(space: &mut AddressSpace, range: Range<u64>, id: u64) -> Key {
        space.map(Mapping {
            range,
            site: Site::new(Arc::new(Pages::private(1).unwrap())),
            writable: true,
            context: 1,
            label: Label::Allocation(id),
        })
    }

    #[test]
    fn an_exhausted_zone_is_reused_around_what_still_lives() {
        let (mut space, size) = (AddressSpace::default(), 1 << 40);
        let kept = space.reserve(Zone::Buffers, size, 1).unwrap();
        map(&mut space, kept..kept + size, 1);
        for _ in 0..100 {
            let start = space.reserve(Zone::Buffers, size, 1).unwrap();
            assert!(start > kept + size && start + size < BUFFER_ZONE.end);
        }
        assert_eq!(space.reserve(Zone::Buffers, 1 << 46, 1), None);
    }

    #[test]
    #[expect(unsafe_code, reason = "registering the host's memory")]
    fn a_host_address_is_blamed_only_on_a_close_registration() {
        let (mut space, mut word) = (AddressSpace::default(), [0; 4]);
        // SAFETY: nothing is accessed through it.
        let pages = unsafe { Pages::borrowed(std::ptr::NonNull::from(&mut word[0]), 4) };
        space.map(Mapping {
            range: 0x1000..0x1004,
            site: Site::new(Arc::new(pages)),
            writable: true,
            context: 1,
            label: Label::Allocation(1),
        });
        assert!(space.nearest(0x1004).is_some_and(|near| near.is_borrowed));
        assert!(space.nearest(0x1040).is_none());
    }

    #[test]
    fn a_registration_inside_another_does_not_hide_it() {
        let mut space = AddressSpace::default();
        let outer = map(&mut space, 0x1000..0x9000, 1);
        map(&mut space, 0x2000..0x3000, 2);
        assert!(space.find(1, &(0x5000..0x5004)).is_some());
        assert!(space.find(2, &(0x5000..0x5004)).is_none());
        space.unmap(outer);
        assert!(space.find(1, &(0x5000..0x5004)).is_none());
        assert!(space.find(1, &(0x2ffc..0x3000)).is_some());
    }
}
