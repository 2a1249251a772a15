//! The bytes that a kernel has touched, and the work-item that came first to each.

use std::ops::Range;
use std::sync::Arc;

use super::bits::Bits;
use super::memories::Area;
use ironwave_observe::Entry;
use ironwave_observe::{Grid, LaunchView, Mode};

/// How bytes are used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum UseKind {
    /// A read that is there to see another's write: a wait for a value, a load that bypasses the
    /// cache, or a read-modify-write that changes nothing.
    Poll,
    Read,
    Atomic,
    Write,
}

impl UseKind {
    pub(super) const ALL: [Self; 4] = [Self::Poll, Self::Read, Self::Atomic, Self::Write];

    pub fn verb(self) -> &'static str {
        match self {
            Self::Poll => "polls",
            Self::Read => Mode::Read.verb(),
            Self::Atomic => Mode::Update.verb(),
            Self::Write => Mode::Write.verb(),
        }
    }
}

/// One launch. A command has several if its kernel enqueues others.
#[derive(Clone)]
pub(crate) struct Launched {
    pub name: Arc<str>,
    /// A closure has none.
    pub entry: Option<Arc<Entry>>,
    pub grid: Grid,
}

/// An instruction of a work-group.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Accessor {
    /// A position in [`Footprint::launches`].
    pub launch: u32,
    pub pc: u64,
    /// The work-group's linear index.
    pub group: u64,
}

/// Evenly spaced accesses by consecutive work-items.
pub(super) struct StridedRun {
    accessor: Accessor,
    start: u64,
    stride: i32,
    width: u32,
    count: u16,
    /// The first work-item's index in its group, and the step to the next one's.
    item: u16,
    step: i8,
}

impl StridedRun {
    /// Who touched `address`, if that was one of these.
    pub fn find(&self, address: u64) -> Option<(Accessor, usize)> {
        let start = |at: i64| self.start.wrapping_add_signed(at * i64::from(self.stride));
        let holds = |at: &i64| address.wrapping_sub(start(*at)) < self.width.into();
        let at = (0..i64::from(self.count)).find(holds)?;
        let item = i64::from(self.item) + at * i64::from(self.step);
        Some((self.accessor, item as usize))
    }
}

/// One kind of use of one area. Its runs are no more than its bytes.
#[derive(Default)]
pub(crate) struct Layer {
    pub(super) bits: Bits,
    pub(super) runs: Vec<StridedRun>,
}

impl Layer {
    /// Notes that `count` work-items, from `item` on, touch `range` in equal parts.
    #[inline]
    pub fn add_block(&mut self, range: Range<u64>, accessor: Accessor, item: usize, count: u32) {
        if self.bits.insert(range.clone()) {
            let width = (range.end - range.start) as u32 / count;
            self.runs.push(StridedRun {
                accessor,
                start: range.start,
                stride: width as i32,
                width,
                count: count as u16,
                item: item as u16,
                step: 1,
            });
        }
    }

    #[inline]
    pub fn add(&mut self, range: Range<u64>, accessor: Accessor, item: usize) {
        if self.bits.insert(range.clone()) {
            self.remember(range, accessor, item);
        }
    }

    fn remember(&mut self, range: Range<u64>, accessor: Accessor, item: usize) {
        let width = (range.end - range.start) as u32;
        if let Some(run) = self.runs.last_mut()
            && (run.accessor, run.width) == (accessor, width)
            && run.count < 1024
        {
            let distance = range.start.wrapping_sub(run.start) as i64;
            let (steps, count) = (item as i64 - i64::from(run.item), i64::from(run.count));
            if let (1, Ok(stride), Ok(step)) = (count, distance.try_into(), steps.try_into()) {
                (run.stride, run.step) = (stride, step);
            }
            if (distance, steps) == (count * i64::from(run.stride), count * i64::from(run.step)) {
                run.count += 1;
                return;
            }
        }
        self.runs.push(StridedRun {
            accessor,
            start: range.start,
            stride: 0,
            width,
            count: 1,
            item: item as u16,
            step: 0,
        });
    }
}

/// What a kernel did to one area, by [`UseKind`].
pub(crate) struct Trail {
    pub area: Area,
    pub layers: [Layer; 4],
}

impl Trail {
    pub fn new(area: Area) -> Self {
        let layers = Default::default();
        Self { area, layers }
    }

    /// Shows `visit` the bytes of the area that have these keys, if there are any.
    pub(super) fn read(
        &self,
        keys: &Range<u64>,
        launch: &mut LaunchView<'_>,
        visit: impl FnOnce(&[u8]),
    ) {
        let address =
            |key: u64| self.area.address + key.saturating_sub(self.area.key).min(self.area.len);
        let span = address(keys.start)..address(keys.end);
        if let Some(mapping) = launch.mapping(&span).filter(|_| !span.is_empty()) {
            let (offset, len) = (mapping.offset(span.start), (span.end - span.start) as usize);
            visit(launch.token.bytes(&mapping.site, offset, len));
        }
    }
}

#[derive(Default)]
pub(crate) struct Footprint {
    /// In the order of their first use.
    pub trails: Vec<Trail>,
    pub launches: Vec<Launched>,
}

impl Footprint {
    /// Whether it has changed any of the bytes with these keys.
    pub(super) fn has_changed(&self, keys: &Range<u64>) -> bool {
        let layers = self
            .trails
            .iter()
            .flat_map(|it| &it.layers[UseKind::Atomic as usize..]);
        layers.into_iter().any(|layer| layer.bits.intersects(keys))
    }
}
