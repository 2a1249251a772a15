//! What a command other than a kernel does to memory, which its operation says in full.

use std::sync::Arc;

use ironwave_core::backend::observer::Enqueued;
use ironwave_core::backend::{BusOp, Op, Place, Region, Storage};
use smallvec::SmallVec;

use super::bits::{Bits, Piece};
use super::footprint::UseKind;
use super::memories::{Area, BUS, Memories, Name};

/// Rows of at least this many bytes are entered one by one.
const WIDE: u64 = 4096;
/// A copy or a fill of at most this many bytes may be there to raise a flag.
const FLAG: u64 = 16;

/// A box of bytes that a command uses.
pub(super) struct Touch {
    pub area: Area,
    pub kind: UseKind,
    /// The key of its first byte.
    pub start: u64,
    /// The bytes of a row, the rows and the slices.
    extent: [u64; 3],
    pitches: [u64; 2],
}

impl Touch {
    fn linear(area: Area, kind: UseKind, offset: usize, len: usize) -> Self {
        Self {
            area,
            kind,
            start: area.key + offset as u64,
            extent: [len as u64, 1, 1],
            pitches: [len as u64; 2],
        }
    }

    fn region(memories: &Memories, region: &Region, kind: UseKind) -> Self {
        Self::linear(
            memories.area_of(&region.allocation),
            kind,
            region.offset,
            region.len,
        )
    }

    fn place(memories: &Memories, place: &Place, extent: [usize; 3], kind: UseKind) -> Self {
        let area = match &place.storage {
            Storage::Allocation(allocation) => memories.area_of(allocation),
            Storage::Host(host) => {
                let len = place.span(extent).end as u64;
                Area::plain(Name::Host, host.get().addr().get() as u64, len)
            }
        };
        Self {
            extent: extent.map(|len| len as u64),
            pitches: [place.row_pitch as u64, place.slice_pitch as u64],
            ..Self::linear(area, kind, place.offset, 0)
        }
    }

    pub fn len(&self) -> u64 {
        self.extent.iter().product()
    }

    /// The key after its last byte.
    pub fn end(&self) -> u64 {
        let ([width, height, depth], [row, slice]) = (self.extent, self.pitches);
        self.start + (depth - 1) * slice + (height - 1) * row + width
    }

    pub fn is_bulk(&self) -> bool {
        self.len() > FLAG
    }

    pub fn pieces(&self) -> Vec<Piece> {
        let ([width, height, depth], [row, slice]) = (self.extent, self.pitches);
        if self.end() - self.start == self.len() {
            return vec![(self.start..self.end(), None)];
        }
        let starts = (0..depth).flat_map(|z| (0..height).map(move |y| z * slice + y * row));
        let rows = starts.map(|offset| self.start + offset..self.start + offset + width);
        if width >= WIDE {
            return rows.map(|row| (row, None)).collect();
        }
        let mut bits = Bits::default();
        rows.for_each(|row| _ = bits.insert(row));
        bits.pieces()
    }
}

/// What is kept of an operation until its command ends.
pub(crate) struct Plan {
    pub(super) touches: SmallVec<[Touch; 2]>,
    pub(super) kernel: Option<Arc<str>>,
    pub(super) is_host_fn: bool,
    /// The devices whose memory its device could use when it was enqueued.
    pub(super) peers: u64,
}

impl Plan {
    pub(super) fn new(command: &Enqueued<'_>, memories: &Memories, peers: u64) -> Self {
        let mut touches = SmallVec::<[Touch; 2]>::new();
        let mut kernel = None;
        match command.op {
            Op::Copy(copy) => {
                touches.push(Touch::place(
                    memories,
                    &copy.src,
                    copy.extent,
                    UseKind::Read,
                ));
                touches.push(Touch::place(
                    memories,
                    &copy.dst,
                    copy.extent,
                    UseKind::Write,
                ));
                touches.retain(|it| !(command.owns_host_memory && it.area.name == Name::Host));
            }
            Op::Fill(fill) => touches.push(Touch::place(
                memories,
                &fill.dst,
                fill.extent,
                UseKind::Write,
            )),
            Op::WriteValue(write) => {
                touches.push(Touch::region(memories, &write.dst, UseKind::Write))
            }
            Op::WaitValue(wait) => touches.push(Touch::region(memories, &wait.src, UseKind::Poll)),
            Op::Map(region) => touches.push(Touch::region(memories, region, UseKind::Read)),
            Op::Unmap(region) if command.owns_host_memory => {
                touches.push(Touch::region(memories, region, UseKind::Write));
            }
            Op::Bus(allocation, op) => {
                let bus = memories.get(Name::Allocation(allocation.id()));
                let bus = bus.and_then(|it| it.marker);
                let marker = |offset: u64, kind: UseKind| {
                    let key = BUS | (bus?.wrapping_add(offset) % BUS);
                    Some(Touch::linear(Area::plain(Name::Marker, key, 4), kind, 0, 4))
                };
                touches.extend(match *op {
                    BusOp::WaitSignal { .. } => marker(0, UseKind::Poll),
                    BusOp::WriteSignal { offset, .. } => marker(offset, UseKind::Write),
                    _ => None,
                });
            }
            Op::Launch(launch) => kernel = Some(launch.kernel.name().into()),
            _ => {}
        }
        Self {
            touches,
            kernel,
            is_host_fn: matches!(command.op, Op::HostFn),
            peers,
        }
    }

    /// The value that it waits for, if it is a wait.
    pub(super) fn awaited(&self) -> Option<&Touch> {
        self.touches.first().filter(|it| it.kind == UseKind::Poll)
    }
}
