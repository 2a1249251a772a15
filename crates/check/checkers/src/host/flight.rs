//! A command that the host does not know to be finished, and what it does to the host's memory.

use std::ops::Range;

use ironwave_core::backend::{Op, Place, Region, Storage};
use ironwave_trap::Watch;

use super::ranges::Ranges;
use super::report::Race;
use crate::Origin;
use ironwave_amdgpu_memory::is_host;

/// A box with more rows than this is watched as one range, and judged by its first rows.
const MAX_WATCHED_ROWS: usize = 32;
const MAX_ROWS: usize = 1 << 16;

/// How a device uses bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Manner {
    Write,
    /// An atomic whose result is unused.
    Update,
    /// An arithmetic atomic whose result is used: a counter, or a way to poll.
    Fetch,
    /// An atomic of the kinds that locks and flags are made of.
    Exchange,
    Read,
    /// A load that bypasses the cache, or a queue's wait for a value.
    Poll,
}

impl Manner {
    pub const ALL: [Self; 6] = [
        Self::Write,
        Self::Update,
        Self::Fetch,
        Self::Exchange,
        Self::Read,
        Self::Poll,
    ];

    pub fn writes(self) -> bool {
        !matches!(self, Self::Read | Self::Poll)
    }

    /// Whether it can wait for a store of the host's.
    pub fn acquires(self) -> bool {
        matches!(self, Self::Fetch | Self::Exchange | Self::Poll)
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Job {
    Copy,
    Fill,
    /// A queue's store of a value, or its wait for one.
    Signal,
    Kernel(String),
}

pub(super) struct Flight {
    pub origin: Origin,
    pub job: Job,
    /// The number of the last access of the host's that came before its enqueue.
    pub since: u64,
    /// What it will do, unless it is a kernel.
    pub planned: Vec<(Manner, Range<u64>)>,
    /// What it has done, by manner.
    pub done: [Ranges; 6],
    /// What it has written with stores too wide for a flag.
    pub results: Ranges,
    pub watches: Vec<Watch>,
    /// Races that are none if the host turns out to be polling.
    pub suspects: Vec<Race>,
    /// Whether no thread may touch its bytes, so that any change of them is a race.
    pub is_strict: bool,
    pub has_begun: bool,
    pub is_reported: bool,
    /// The program's thread whose call ran its latest store, unless the runtime ran that unasked;
    /// and how many waits had ended by then.
    pub writer: Option<(u64, u64)>,
    /// Whether it has polled a flag that the host stored meanwhile, so that its stores may be answers.
    pub has_polled: bool,
    pub is_in_order: bool,
}

impl Flight {
    /// Whether the host can learn from one of its stores that earlier work has finished.
    pub fn can_signal(&self) -> bool {
        let is_word = |(_, bytes): &(Manner, Range<u64>)| bytes.end - bytes.start <= 8;
        self.planned.len() <= 2 && self.planned.iter().all(is_word)
    }

    pub fn has_written(&self) -> bool {
        let mut writing = Manner::ALL.into_iter().filter(|manner| manner.writes());
        writing.any(|it| !self.done[it as usize].is_empty())
    }
}

/// One side of a command in the host's address space.
pub(super) struct Footprint {
    pub manner: Manner,
    pub rows: Vec<Range<u64>>,
    pub hull: Range<u64>,
    pub is_pageable: bool,
}

impl Footprint {
    fn of_place(place: &Place, extent: [usize; 3], manner: Manner) -> Option<Self> {
        let base = match &place.storage {
            Storage::Host(host) => host.get().addr().get() as u64,
            Storage::Allocation(it) => it.device_address().filter(|at| is_host(*at))?,
        };
        let span = place.span(extent);
        let hull = base + span.start as u64..base + span.end as u64;
        let row = |start: usize| base + start as u64..base + (start + extent[0]) as u64;
        let rows = match span.len() == extent.iter().product::<usize>() {
            true => vec![hull.clone()],
            false => place.rows(extent).take(MAX_ROWS).map(row).collect(),
        };
        Some(Self {
            manner,
            rows,
            hull,
            is_pageable: matches!(place.storage, Storage::Host(_)),
        })
    }

    fn of_region(region: &Region, manner: Manner) -> Option<Self> {
        let base = region.allocation.device_address();
        let start = base.filter(|at| is_host(*at))? + region.offset as u64;
        let hull = start..start + region.len as u64;
        Some(Self {
            manner,
            rows: vec![hull.clone()],
            hull,
            is_pageable: false,
        })
    }

    /// What a command other than a kernel does to the host's memory, if that is known.
    pub fn of(op: &Op) -> Option<(Job, Vec<Self>)> {
        let (job, sides) = match op {
            Op::Copy(copy) => {
                let side = |place, manner| Self::of_place(place, copy.extent, manner);
                let sides = [
                    side(&copy.src, Manner::Read),
                    side(&copy.dst, Manner::Write),
                ];
                (Job::Copy, sides)
            }
            Op::Fill(fill) => {
                let side = Self::of_place(&fill.dst, fill.extent, Manner::Write);
                (Job::Fill, [side, None])
            }
            Op::WriteValue(op) => (Job::Signal, [Self::of_region(&op.dst, Manner::Write), None]),
            Op::WaitValue(op) => (Job::Signal, [Self::of_region(&op.src, Manner::Poll), None]),
            Op::Marker | Op::HostFn | Op::Map(_) | Op::Unmap(_) => (Job::Signal, [None, None]),
            _ => return None,
        };
        Some((job, sides.into_iter().flatten().collect()))
    }

    /// The ranges to watch.
    pub fn watched(&self) -> &[Range<u64>] {
        match self.rows.len() <= MAX_WATCHED_ROWS {
            true => &self.rows,
            false => std::slice::from_ref(&self.hull),
        }
    }
}
