//! Advice about managed memory. It is kept, page by page, and moves nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use super::{Block, HostMallocFlags, MemoryType, PAGE};
use crate::error::require;
use crate::handle::c_enum;
use crate::state::{State, lock};
use crate::{DevicePtr, Hip, Result, Stream};

c_enum! {
    /// `hipMemoryAdvise`
    MemoryAdvise: "hipMemAdvise" {
        SetReadMostly = 1,
        UnsetReadMostly = 2,
        SetPreferredLocation = 3,
        UnsetPreferredLocation = 4,
        SetAccessedBy = 5,
        UnsetAccessedBy = 6,
        SetCoarseGrain = 100,
        UnsetCoarseGrain = 101,
    }
}

/// A device or the host, as the place of managed or mapped memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Location {
    /// The device with this ordinal.
    Device(usize),
    /// `hipCpuDeviceId`
    Cpu,
}

/// The answer of `hipMemRangeGetAttribute`: the advice that holds for every page of a range.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemRange {
    /// Whether it is managed memory. For any other only `coarse_grain` has a meaning.
    pub is_managed: bool,
    /// Whether it is mostly read.
    pub read_mostly: bool,
    /// Where it should be.
    pub preferred_location: Option<Location>,
    /// Who uses it.
    pub accessed_by: BTreeSet<Location>,
    /// Where it was last prefetched to.
    pub last_prefetch_location: Option<Location>,
    /// Whether it is coherent only at synchronisation.
    pub coarse_grain: bool,
}

/// The advice from each page that is a key up to the next.
#[derive(Default)]
pub(super) struct Hints(BTreeMap<usize, MemRange>);

impl Hints {
    fn at(&self, page: usize) -> MemRange {
        let run = self.0.range(..=page).next_back();
        run.map(|(_, hints)| hints.clone()).unwrap_or_default()
    }

    fn change(&mut self, pages: Range<usize>, change: impl Fn(&mut MemRange)) {
        for edge in [pages.start, pages.end] {
            self.0.insert(edge, self.at(edge));
        }
        self.0.range_mut(pages).for_each(|(_, run)| change(run));
    }

    /// The bytes that are advised to be coarse-grained.
    fn coarse_grained(&self) -> Vec<Range<usize>> {
        let runs = self.0.iter().zip(self.0.keys().skip(1));
        let coarse = runs.filter(|((_, run), _)| run.coarse_grain);
        Vec::from_iter(coarse.map(|((first, _), end)| first * PAGE..end * PAGE))
    }

    fn common(&self, pages: Range<usize>) -> MemRange {
        let mut all = self.at(pages.start);
        for (_, run) in self.0.range(pages) {
            all.read_mostly &= run.read_mostly;
            all.coarse_grain &= run.coarse_grain;
            all.accessed_by
                .retain(|user| run.accessed_by.contains(user));
            (all.preferred_location).take_if(|place| Some(*place) != run.preferred_location);
            (all.last_prefetch_location).take_if(|to| Some(*to) != run.last_prefetch_location);
        }
        all
    }
}

impl State {
    pub(crate) fn find_managed(&self, ptr: DevicePtr, len: usize) -> Result<(&Arc<Block>, usize)> {
        let found = self.find_range(ptr, len)?;
        let is_managed = found.0.memory_type() == MemoryType::Managed;
        require(is_managed, "the memory is not managed").map(|()| found)
    }
}

impl Hip {
    /// AMD's runtime takes advice on all that it allocated, and programs give it.
    fn pages(&self, ptr: DevicePtr, len: usize) -> Result<(Arc<Block>, Range<usize>)> {
        require(len > 0, "the range is empty")?;
        let state = self.state();
        let (block, offset) = state.find_range(ptr, len)?;
        Ok((block.clone(), offset / PAGE..(offset + len).div_ceil(PAGE)))
    }

    fn check_location(&self, location: Location) -> Result {
        match location {
            Location::Device(device) => self.info(device).map(drop),
            Location::Cpu => Ok(()),
        }
    }

    /// `hipMemAdvise`
    ///
    /// # Errors
    /// Those of [`Hip::mem_range_get_attributes`], and `InvalidDevice` for a wrong location.
    pub fn mem_advise(
        &self,
        ptr: DevicePtr,
        len: usize,
        advice: MemoryAdvise,
        location: Location,
    ) -> Result {
        use MemoryAdvise as A;
        let (block, pages) = self.pages(ptr, len)?;
        if matches!(
            advice,
            A::SetPreferredLocation | A::SetAccessedBy | A::UnsetAccessedBy
        ) {
            self.check_location(location)?;
        }
        lock(&block.hints).change(pages, |run| match advice {
            A::SetReadMostly | A::UnsetReadMostly => run.read_mostly = advice == A::SetReadMostly,
            A::SetPreferredLocation => run.preferred_location = Some(location),
            A::UnsetPreferredLocation => run.preferred_location = None,
            A::SetAccessedBy => run.accessed_by.extend([location]),
            A::UnsetAccessedBy => run.accessed_by.retain(|user| *user != location),
            A::SetCoarseGrain | A::UnsetCoarseGrain => {
                run.coarse_grain = advice == A::SetCoarseGrain
            }
        });
        if matches!(advice, A::SetCoarseGrain | A::UnsetCoarseGrain) {
            (block.buffer).set_coarse_grained(lock(&block.hints).coarse_grained());
        }
        Ok(())
    }

    /// `hipMemPrefetchAsync`
    ///
    /// # Errors
    /// Those of [`Hip::mem_range_get_attributes`], and `InvalidDevice` for a wrong location.
    pub fn mem_prefetch_async(
        &self,
        ptr: DevicePtr,
        len: usize,
        to: Location,
        stream: Stream,
    ) -> Result {
        let (block, pages) = self.pages(ptr, len)?;
        self.check_location(to)?;
        self.state().resolve(stream)?;
        lock(&block.hints).change(pages, |run| run.last_prefetch_location = Some(to));
        Ok(())
    }

    /// `hipMemRangeGetAttributes`
    ///
    /// # Errors
    /// `InvalidValue` if the range is empty, or not within one HIP allocation.
    pub fn mem_range_get_attributes(&self, ptr: DevicePtr, len: usize) -> Result<MemRange> {
        let (block, pages) = self.pages(ptr, len)?;
        let mut range = lock(&block.hints).common(pages);
        let is_non_coherent = block.flags & HostMallocFlags::NON_COHERENT.bits() != 0;
        range.coarse_grain |= block.is_device_only() || is_non_coherent;
        range.is_managed = block.memory_type() == MemoryType::Managed;
        Ok(range)
    }
}
