//! Who has touched each byte of a memory, as far as a later access could race with it.
//!
//! A chunk has a list of records, each of one instruction of one wave and a mask of bytes. A byte
//! keeps its last write and a few readers: two of different work-groups, or of different waves, are
//! enough, because any writer differs from one of them. Masks that sum up the list let most accesses
//! pass without walking it.

use super::map::{self, Map};
use super::pieces::{CHUNK, Lanes, Piece};
use crate::UseKind;
use ironwave_observe::Mode;
use ironwave_observe::mask::ones;

const PAGE: u64 = 64;
const NONE: u32 = u32::MAX;
/// The records and pages that stay allocated for the next launch.
const KEPT: (usize, usize) = (1 << 21, 1 << 14);

/// A moment in the life of a wave. Time counts the events of the whole launch, from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Point {
    pub group: u32,
    pub wave: u32,
    pub time: u32,
}

impl Point {
    /// Whether lockstep, or the barrier that its work-group passed at `barrier`, puts `earlier` before it.
    #[inline]
    pub fn follows(self, barrier: u32, earlier: Self) -> bool {
        earlier.group == self.group && (earlier.wave == self.wave || earlier.time < barrier)
    }
}

impl From<Mode> for UseKind {
    #[inline]
    fn from(mode: Mode) -> Self {
        match mode {
            Mode::Read => Self::Read,
            Mode::Update => Self::Atomic,
            Mode::Write => Self::Write,
        }
    }
}

/// One instruction of one wave.
#[derive(Clone, Copy)]
pub(super) struct Touch {
    pub point: Point,
    /// When its work-group last passed a barrier.
    pub barrier: u32,
    /// The instruction's offset in its code object.
    pub site: u32,
    pub mode: Mode,
    /// Whether its work-group has synchronised by anything but barriers.
    pub has_acquired: bool,
}

impl Touch {
    /// Whether lockstep or a barrier puts `earlier` before it.
    #[inline]
    pub fn follows(&self, earlier: Point) -> bool {
        self.point.follows(self.barrier, earlier)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Record {
    pub bytes: u64,
    group: u32,
    time: u32,
    wave: u16,
    next: u32,
    pub site: u32,
    pub mode: Mode,
    /// It is a write of what an unordered one had written.
    pub echoes: bool,
    pub lanes: Lanes,
}

impl Record {
    #[inline]
    fn new(touch: &Touch, piece: Piece, next: u32) -> Self {
        Self {
            bytes: piece.bytes,
            group: touch.point.group,
            time: touch.point.time,
            wave: touch.point.wave as u16,
            next,
            site: touch.site,
            mode: touch.mode,
            echoes: false,
            lanes: piece.lanes,
        }
    }

    #[inline]
    pub fn point(&self) -> Point {
        Point {
            group: self.group,
            wave: self.wave.into(),
            time: self.time,
        }
    }
}

/// Two accesses to the same bytes that neither lockstep nor a barrier orders.
#[derive(Clone, Copy)]
pub(super) struct Conflict {
    pub earlier: Record,
    pub later: Record,
    pub chunk: u64,
    pub bytes: u64,
    /// What was added to the later side's addresses.
    pub shift: u64,
}

impl Conflict {
    /// The later side's address of a byte of the chunk.
    pub fn address_of(&self, byte: u32) -> u64 {
        self.chunk * CHUNK + u64::from(byte) - self.shift
    }

    /// The same for its first byte.
    pub fn address(&self) -> u64 {
        self.address_of(self.bytes.trailing_zeros())
    }
}

#[derive(Clone, Copy)]
struct Chunk {
    /// The bytes that have a record, by mode.
    seen: [u64; 3],
    /// The bytes that have enough reads, and enough updates.
    saturated: [u64; 2],
    /// The newest record.
    head: u32,
    /// The dwords that an access has polled.
    polled: u16,
}

const UNTOUCHED: Chunk = Chunk {
    seen: [0; 3],
    saturated: [0; 2],
    head: NONE,
    polled: 0,
};

pub(super) struct Shadow {
    /// Only one work-group uses the memory, and the shadow is cleared at each of its barriers.
    is_local: bool,
    /// Where each page's chunks start.
    pages: Map<u64, usize>,
    recent: [(u64, usize); 8],
    chunks: Vec<Chunk>,
    records: Vec<Record>,
    /// The first of the records that can be used again.
    free: u32,
}

impl Shadow {
    pub fn new(is_local: bool) -> Self {
        Self {
            is_local,
            pages: Map::default(),
            recent: [(u64::MAX, 0); 8],
            chunks: Vec::new(),
            records: Vec::new(),
            free: NONE,
        }
    }

    pub fn clear(&mut self) {
        if self.chunks.is_empty() {
            return;
        }
        map::empty(&mut self.pages);
        (self.recent, self.free) = ([(u64::MAX, 0); 8], NONE);
        self.chunks.clear();
        self.records.clear();
        self.records.shrink_to(KEPT.0);
        self.chunks.shrink_to(KEPT.1 * PAGE as usize);
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.chunks.is_empty()
    }

    /// Whether its records can no longer be numbered.
    pub fn is_full(&self) -> bool {
        self.records.len() > NONE as usize / 2
    }

    #[inline]
    fn locate(&mut self, chunk: u64) -> usize {
        let page = chunk / PAGE;
        // Buffers start at multiples of 2 MiB, so the low bits alone would make them collide.
        let slot = (page.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 61) as usize;
        if self.recent[slot].0 != page {
            self.recent[slot] = (page, self.find_page(page));
        }
        self.recent[slot].1 + (chunk % PAGE) as usize
    }

    #[inline(never)]
    fn find_page(&mut self, page: u64) -> usize {
        *self.pages.entry(page).or_insert_with(|| {
            let first = self.chunks.len();
            self.chunks.resize(first + PAGE as usize, UNTOUCHED);
            first
        })
    }

    /// Enters a piece of an access, and adds what it conflicts with to `conflicts`.
    #[inline]
    pub fn enter(&mut self, touch: &Touch, piece: Piece, conflicts: &mut Vec<Conflict>) {
        let (index, mode) = (self.locate(piece.chunk), touch.mode as usize);
        let chunk = &self.chunks[index];
        if piece.bytes & (chunk.seen[0] | chunk.seen[1] | chunk.seen[2]) != 0 {
            let is_safe = piece.bytes & touch.mode.rivals(chunk.seen) == 0 && !touch.has_acquired;
            if is_safe && piece.bytes & !chunk.saturated[mode % 2] == 0 {
                return;
            }
            self.compare(index, touch, piece, conflicts);
        }
        let chunk = &mut self.chunks[index];
        let record = Record::new(touch, piece, chunk.head);
        chunk.seen[mode] |= piece.bytes;
        match self.records.get_mut(self.free as usize) {
            Some(unused) => {
                chunk.head = self.free;
                self.free = std::mem::replace(unused, record).next;
            }
            None => {
                chunk.head = self.records.len() as u32;
                self.records.push(record);
            }
        }
    }

    /// Walks a chunk's records, and takes from them the bytes that the new one makes needless.
    #[inline(never)]
    fn compare(&mut self, index: usize, touch: &Touch, piece: Piece, out: &mut Vec<Conflict>) {
        let chunk = &mut self.chunks[index];
        // The bytes for which a record of this work-group, and one of another, has been kept.
        let mut kept = [0; 2];
        let (mut before, mut at) = (NONE, chunk.head);
        while let Some(record) = self.records.get_mut(at as usize) {
            let (bytes, next) = (record.bytes & piece.bytes, record.next);
            if bytes != 0 {
                let is_ordered = touch.follows(record.point());
                let is_peer = record.mode == touch.mode && touch.mode != Mode::Write;
                if !is_ordered && !is_peer {
                    out.push(Conflict {
                        earlier: *record,
                        later: Record::new(touch, piece, NONE),
                        chunk: piece.chunk,
                        bytes,
                        shift: 0,
                    });
                }
                if touch.mode == Mode::Write || is_peer && is_ordered {
                    record.bytes &= !bytes;
                } else if is_peer {
                    let kept = &mut kept[usize::from(record.group != touch.point.group)];
                    record.bytes &= !(bytes & *kept);
                    *kept |= bytes;
                }
            }
            if record.bytes == 0 {
                record.next = std::mem::replace(&mut self.free, at);
                match self.records.get_mut(before as usize) {
                    Some(record) => record.next = next,
                    None => chunk.head = next,
                }
            } else {
                before = at;
            }
            at = next;
        }
        if touch.mode == Mode::Write {
            let masks = chunk.seen.iter_mut().chain(&mut chunk.saturated);
            masks.for_each(|mask| *mask &= !piece.bytes);
        } else {
            chunk.saturated[touch.mode as usize] |= kept[usize::from(!self.is_local)];
        }
    }

    /// Whether further reads, or updates, of these addresses would add nothing.
    pub fn is_saturated(&mut self, start: u64, end: u64, mode: Mode) -> bool {
        (start / CHUNK..end.div_ceil(CHUNK)).all(|chunk| {
            let (index, first) = (self.locate(chunk), chunk * CHUNK);
            let bytes = ones((end - first).min(CHUNK)) & u64::MAX << start.saturating_sub(first);
            bytes & !self.chunks[index].saturated[mode as usize % 2] == 0
        })
    }

    /// Notes that a piece is polled, and gives the writes whose values it holds.
    pub fn poll(&mut self, piece: Piece, mut writer: impl FnMut(Point)) {
        self.each_write(piece, |record| writer(record.point()))
            .polled |= dwords(piece.bytes);
    }

    #[inline]
    fn each_write(&mut self, piece: Piece, mut visit: impl FnMut(&Record)) -> &mut Chunk {
        let index = self.locate(piece.chunk);
        let chunk = &mut self.chunks[index];
        let (mut left, mut at) = (piece.bytes & chunk.seen[Mode::Write as usize], chunk.head);
        while let Some(record) = self.records.get(at as usize).filter(|_| left != 0) {
            if record.mode == Mode::Write && record.bytes & left != 0 {
                left &= !record.bytes;
                visit(record);
            }
            at = record.next;
        }
        chunk
    }

    /// Adds the writes whose values a piece holds to `conflicts`, and enters nothing.
    pub fn writes(&mut self, touch: &Touch, piece: Piece, conflicts: &mut Vec<Conflict>) {
        self.each_write(piece, |earlier| {
            conflicts.push(Conflict {
                earlier: *earlier,
                later: Record::new(touch, piece, NONE),
                chunk: piece.chunk,
                bytes: earlier.bytes & piece.bytes,
                shift: 0,
            });
        });
    }

    pub fn is_polled(&mut self, conflict: &Conflict) -> bool {
        let index = self.locate(conflict.chunk);
        dwords(conflict.bytes) & !self.chunks[index].polled == 0
    }

    /// Notes that the later write of `conflict` changed nothing.
    pub fn mark_echo(&mut self, conflict: &Conflict) {
        if let Some(record) = self.later(conflict) {
            record.echoes = true;
        }
    }

    pub fn is_echo(&mut self, conflict: &Conflict) -> bool {
        self.later(conflict).is_some_and(|record| record.echoes)
    }

    /// The record of the later side of a conflict that has just been found.
    fn later(&mut self, conflict: &Conflict) -> Option<&mut Record> {
        let index = self.locate(conflict.chunk);
        let mut at = self.chunks[index].head;
        loop {
            let record = self.records.get(at as usize)?;
            if record.bytes & conflict.bytes != 0 {
                return self.records.get_mut(at as usize);
            }
            at = record.next;
        }
    }
}

/// The dwords that hold any of `bytes`.
fn dwords(bytes: u64) -> u16 {
    (0..16).fold(0, |all, n| all | u16::from(bytes >> (4 * n) & 15 != 0) << n)
}
