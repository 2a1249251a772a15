//! Stores and atomics that are recorded now and reach memory later.

use super::super::registers::Row;
use crate::meaning::atomic::Atomic;
use crate::memory::active;
use crate::{Access, AccessKind, AtomicOp, Pattern, Space};

/// A list of writes to global memory. A [`Memory`](crate::Memory) that records one here answers
/// with [`Grant::Deferred`](crate::Grant::Deferred).
#[derive(Default)]
pub struct Writes {
    entries: Vec<Entry>,
    /// For a run, its bytes. For each other lane, its offset from its entry's start and its data.
    words: Vec<u32>,
}

struct Entry {
    start: u64,
    len: u32,
    /// The bytes of one lane, or 0 for a run that stores, or adds to, all `len`.
    width: u8,
    atomic: Option<Atomic>,
    /// Where its part of `words` ends.
    words: usize,
}

impl Writes {
    /// Forgets the writes, and keeps the room.
    pub fn clear(&mut self) {
        self.entries.clear();
        self.words.clear();
    }

    /// The bytes that the list takes.
    #[inline]
    pub fn size(&self) -> usize {
        size_of_val(&self.entries[..]) + size_of_val(&self.words[..])
    }

    /// The bytes that it holds, in use or not.
    pub fn room(&self) -> usize {
        self.entries.capacity() * size_of::<Entry>() + self.words.capacity() * 4
    }

    /// Adds a vector store, or an aligned vector atomic that returns nothing. For any other access
    /// it gives `None`, and changes nothing.
    pub fn record(&mut self, access: &Access<'_>) -> Option<()> {
        let data = access.data.filter(|_| access.space == Space::Global)?;
        let len = u32::try_from(access.end - access.start).ok()?;
        let atomic = match access.kind {
            AccessKind::Atomic(operation) => {
                let all = match access.pattern {
                    Pattern::Scattered => access.addresses().fold(0, |all, (_, at)| all | at),
                    _ => access.start,
                };
                let is_aligned = all & u64::from(access.width - 1) == 0;
                Some((is_aligned && !access.can_poll).then(|| data.atomic(access, operation))?)
            }
            _ => None,
        };
        let is_run = access.pattern == Pattern::Contiguous
            && access.width.is_multiple_of(4)
            && atomic.is_none_or(|it| it.operation == AtomicOp::Add && !it.wide);
        let is_in_eights = access.is_in_eights && access.width == 4 && atomic.is_none();
        let rows = data.rows;
        match (is_run, dwords(access.width as usize, atomic)) {
            (true, 1) => self.words.extend_from_slice(&rows[0].0[..len as usize / 4]),
            (true, dwords) => {
                let lane = |lane: usize| rows[..dwords].iter().map(move |row| row.0[lane]);
                self.words.extend(active(access.lanes).flat_map(lane));
            }
            (false, 1) if is_in_eights => self.add_eights(access, rows[0]),
            (false, 1) => self.add_lanes::<2>(access, rows),
            (false, 2) => self.add_lanes::<3>(access, rows),
            (false, 3) => self.add_lanes::<4>(access, rows),
            (false, _) => self.add_lanes::<5>(access, rows),
        }
        self.entries.push(Entry {
            start: access.start,
            len,
            width: match (is_run, is_in_eights) {
                (true, _) => 0,
                (_, true) => 32,
                _ => access.width as u8,
            },
            atomic,
            words: self.words.len(),
        });
        Some(())
    }

    /// Lists each eight lanes of a tile's row as one wide lane.
    fn add_eights(&mut self, access: &Access<'_>, row: &Row) {
        let shift = access.base.wrapping_sub(access.start) as u32;
        for first in active(access.lanes & 0x0101_0101_0101_0101) {
            self.words.push(access.low[first].wrapping_add(shift));
            self.words.extend_from_slice(&row.0[first..][..8]);
        }
    }

    fn add_lanes<const WORDS: usize>(&mut self, access: &Access<'_>, rows: [&Row; 4]) {
        let shift = access.base.wrapping_sub(access.start) as u32;
        let lane = |lane: usize| -> [u32; WORDS] {
            std::array::from_fn(|n| match n {
                0 => access.low[lane].wrapping_add(shift),
                _ => rows[n - 1].0[lane],
            })
        };
        if access.lanes == u64::MAX {
            let all: [_; 64] = std::array::from_fn(lane);
            self.words.extend_from_slice(all.as_flattened());
        } else {
            active(access.lanes).for_each(|at| self.words.extend_from_slice(&lane(at)));
        }
    }

    /// Makes, in their order, the parts of the writes that lie in `window`, whose address is
    /// `origin`. So threads can each take a window, if those meet at multiples of eight.
    pub fn apply(&self, window: &mut [u8], origin: u64) {
        let (mut from, end) = (0, origin + window.len() as u64);
        for entry in &self.entries {
            let words = &self.words[std::mem::replace(&mut from, entry.words)..entry.words];
            if entry.start >= end || entry.start + u64::from(entry.len) <= origin {
                continue;
            }
            let (start, width) = (entry.start.wrapping_sub(origin), usize::from(entry.width));
            let place = |offset: u32| start.wrapping_add(offset.into());
            let lanes = words.chunks_exact(1 + dwords(width, entry.atomic));
            match (width, entry.atomic) {
                (0, None) => put(window, start, words, entry.len as usize),
                (0, Some(_)) => {
                    let skipped = origin.saturating_sub(entry.start) as usize / 4;
                    let places = &mut window[entry.start.saturating_sub(origin) as usize..];
                    for (place, word) in places.as_chunks_mut().0.iter_mut().zip(&words[skipped..])
                    {
                        *place = u32::from_le_bytes(*place).wrapping_add(*word).to_le_bytes();
                    }
                }
                (4, None) => {
                    for &[offset, word] in words.as_chunks().0 {
                        put(window, place(offset), &[word], 4);
                    }
                }
                (32, None) => {
                    for [offset, words @ ..] in words.as_chunks::<9>().0 {
                        put(window, place(*offset), words, 32);
                    }
                }
                (_, None) => lanes.for_each(|it| put(window, place(it[0]), &it[1..], width)),
                (4, Some(atomic)) => {
                    lanes.for_each(|it| _ = update::<4>(window, place(it[0]), atomic, &it[1..]));
                }
                (_, Some(atomic)) => {
                    lanes.for_each(|it| _ = update::<8>(window, place(it[0]), atomic, &it[1..]));
                }
            }
        }
    }
}

/// The dwords of data that a lane has.
fn dwords(width: usize, atomic: Option<Atomic>) -> usize {
    match atomic {
        Some(atomic) if atomic.operation.has_second() => 4,
        _ => width.div_ceil(4),
    }
}

/// Stores those of the first `len` bytes of `words` that fall in `window`. `at` may have wrapped.
#[inline(always)]
fn put(window: &mut [u8], at: u64, words: &[u32], len: usize) {
    let bytes: &[u8] = bytemuck::cast_slice(words);
    let is_outside = at >= window.len() as u64 && at.checked_add(len as u64).is_some();
    let rest = usize::try_from(at).ok().and_then(|at| window.get_mut(at..));
    match rest.and_then(|rest| rest.get_mut(..len)) {
        Some(place) if cfg!(target_endian = "little") => place.copy_from_slice(&bytes[..len]),
        None if is_outside => {}
        _ => put_bytes(window, at, words, len),
    }
}

#[cold]
fn put_bytes(window: &mut [u8], at: u64, words: &[u32], len: usize) {
    let bytes = words.iter().flat_map(|word| word.to_le_bytes());
    for (n, byte) in (0..len as u64).zip(bytes) {
        let index = usize::try_from(at.wrapping_add(n)).ok();
        if let Some(place) = index.and_then(|index| window.get_mut(index)) {
            *place = byte;
        }
    }
}

#[inline(always)]
fn update<const W: usize>(window: &mut [u8], at: u64, atomic: Atomic, data: &[u32]) -> Option<()> {
    let place = window.get_mut(usize::try_from(at).ok()?..)?;
    let place = place.first_chunk_mut::<W>()?;
    let dword = |n: usize| u64::from(data.get(n).copied().unwrap_or(0));
    let operand = |n: usize| dword(n) | if W == 8 { dword(n + 1) << 32 } else { 0 };
    let mut old = [0; 8];
    old[..W].copy_from_slice(place);
    let new = atomic.apply(u64::from_le_bytes(old), operand(0), operand(2));
    place.copy_from_slice(&new.to_le_bytes()[..W]);
    Some(())
}
