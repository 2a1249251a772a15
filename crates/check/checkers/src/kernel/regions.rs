//! The global memory that a launch has touched, and how closely each part is watched.

use std::ops::Range;

use ironwave_observe::BufferArgument;
use smallvec::SmallVec;

use super::CheckContext;
use super::map::{self, Map};
use ironwave_amdgpu_memory::{Label, Mapping, RESERVED_ZONE};

/// How many regions are remembered that are no argument.
const MAX_OTHERS: usize = 32;
/// From here on there is no memory, so the shadow has room for what is mapped at reserved addresses.
const HOMES: u64 = 1 << 60;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Watch {
    /// Nothing can write it.
    Nothing,
    /// The device library's own: its atomics give order, and its races are not the program's.
    Atomics,
    /// It was passed as read-only, so its readers are of no interest until somebody writes it.
    Writes,
    All,
}

pub(super) struct Region {
    pub range: Range<u64>,
    pub watch: Watch,
    /// The first argument that points into it.
    pub argument: Option<usize>,
    /// If the kernel was given only parts of it, their addresses.
    pub slices: SmallVec<[Range<u64>; 1]>,
    /// Added to an address, it gives a number that is the same at every address of those bytes.
    pub shift: u64,
    /// It is constant data that the device does not protect.
    pub is_constant: bool,
}

#[derive(Default)]
pub(super) struct Regions {
    list: Vec<Region>,
    pub trusts_read_only: bool,
    /// The addresses of the tensor views that the launch was given.
    pub views: Vec<Range<u64>>,
    /// The offset from [`HOMES`] of each allocation that is mapped, by its place in the host.
    homes: Map<u64, u64>,
    housed: u64,
}

impl Regions {
    pub fn clear(&mut self) {
        self.list.clear();
        map::empty(&mut self.homes);
        self.housed = 0;
    }

    /// Only reserved addresses can show the same bytes twice.
    fn shift(&mut self, mapping: &Mapping) -> u64 {
        let (start, site) = (mapping.range.start, &mapping.site);
        if !RESERVED_ZONE.contains(&start) {
            return 0;
        }
        let home = *self.homes.entry(site.pages.address()).or_insert_with(|| {
            let next = self.housed + site.pages.len() as u64;
            std::mem::replace(&mut self.housed, next)
        });
        HOMES + home + site.offset() as u64 - start
    }

    #[inline]
    pub fn find(&mut self, cx: &mut CheckContext<'_>, address: u64) -> Option<&mut Region> {
        match self.list.iter().position(|it| it.range.contains(&address)) {
            Some(index) => Some(&mut self.list[index]),
            None => self.add(cx, address),
        }
    }

    #[inline(never)]
    fn add(&mut self, cx: &mut CheckContext<'_>, address: u64) -> Option<&mut Region> {
        let dispatch = cx.dispatch;
        let span = address..address.checked_add(1)?;
        let mapping = cx.mapping_of(&span)?;
        let (range, label) = (mapping.range.clone(), mapping.label);
        let given = dispatch.buffers.iter();
        let given = given.filter(|given| Label::Allocation(given.allocation) == label);
        let shift = self.shift(mapping);
        let mut region = Region {
            watch: match label {
                // Another address of the same bytes may allow what this one does not.
                _ if shift != 0 => Watch::All,
                _ if !mapping.writable => Watch::Nothing,
                Label::Heap | Label::Runtime => Watch::Atomics,
                _ => Watch::All,
            },
            argument: given.clone().next().map(|given| given.index),
            slices: SmallVec::new(),
            range: range.clone(),
            shift,
            is_constant: label == Label::Constants && mapping.writable,
        };
        // A struct among the arguments may hold another pointer into the same allocation.
        let words = dispatch.arguments().as_chunks().0.iter();
        let pointers = words.filter(|word| range.contains(&u64::from_le_bytes(**word)));
        if region.argument.is_some() && pointers.count() <= given.clone().count() {
            if region.watch == Watch::All
                && self.trusts_read_only
                && shift == 0
                && given.clone().all(|given| !given.writes)
            {
                region.watch = Watch::Writes;
            }
            // A bare pointer comes as all that follows it, and may be indexed backwards.
            let place = |given: &BufferArgument| {
                range.start + given.range.start..range.start + given.range.end
            };
            if given.clone().all(|given| place(given).end < range.end) {
                region.slices = joined(given.map(place).collect());
            }
        }
        let views = self.views.iter().filter(|it| range.contains(&it.start));
        let views = joined(views.cloned().collect());
        if views.first().is_some_and(|view| *view != range) {
            region.slices = views;
        }
        if self.list.len() > dispatch.buffers.len() + MAX_OTHERS {
            self.list.retain(|region| region.argument.is_some());
        }
        self.list.push(region);
        self.list.last_mut()
    }
}

/// The same addresses in ranges that neither overlap nor touch.
fn joined(mut ranges: SmallVec<[Range<u64>; 1]>) -> SmallVec<[Range<u64>; 1]> {
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|next, range| {
        let touches = next.start <= range.end;
        if touches {
            range.end = range.end.max(next.end);
        }
        touches
    });
    ranges
}
