//! Which bytes of one memory are undefined.
//!
//! It is a tree whose nodes are split only where a range is partly written, and are joined again
//! once it is all defined. A page has a bit for each byte, and taints only once one is stored.

use std::ops::Range;

use ironwave_amdgpu_isa::Taint;

use super::origin::is_unread;
use ironwave_observe::mask::span;

pub(super) const PAGE: usize = 4 << 10;

/// Offsets beyond its length are defined, and stay so.
pub(crate) type Shadow = Table<Table<Page>>;

/// A part of a shadow. Ranges lie within it and are not empty.
pub(crate) trait Level: Sized {
    const SIZE: usize;
    /// All defined, or all unwritten with this origin at its first byte.
    fn new(len: usize, origin: Option<u64>) -> Self;
    fn is_defined(&self) -> bool;
    fn any(&self, range: Range<usize>) -> bool;
    fn define(&mut self, range: Range<usize>);
    /// Makes defined bytes unwritten. Byte 0 would have `origin`.
    fn unwrite(&mut self, range: Range<usize>, origin: u64);
    /// The taint of the aligned dword at `offset`.
    fn cell(&self, offset: usize) -> Taint;
    fn set_cell(&mut self, offset: usize, taint: Taint);
    /// Lists what is undefined, in order. `base` is added to offsets.
    fn visit(&self, range: Range<usize>, base: usize, visit: &mut impl FnMut(Range<usize>, Extent));
}

/// Undefined bytes that follow each other.
#[derive(Clone, Copy)]
pub(crate) enum Extent {
    /// With this origin at the first.
    Unwritten(u64),
    /// Part of one dword.
    Stored(Taint),
}

enum Node<T> {
    Defined,
    Unwritten(u64),
    Mixed(Box<T>),
}

pub(crate) struct Table<T> {
    nodes: Vec<Node<T>>,
    len: usize,
    /// How many nodes are not all defined.
    open: usize,
}

impl<T: Level> Table<T> {
    /// Each node that `range` touches, with its part of the range.
    #[inline]
    fn parts(&self, range: Range<usize>) -> impl Iterator<Item = (usize, Range<usize>)> + use<T> {
        let (start, end) = (range.start, range.end.min(self.len));
        let last = if start < end {
            end.div_ceil(T::SIZE)
        } else {
            0
        };
        (start / T::SIZE..last).map(move |index| {
            let base = index * T::SIZE;
            (index, start.saturating_sub(base)..(end - base).min(T::SIZE))
        })
    }

    fn len_of(&self, index: usize) -> usize {
        (self.len - index * T::SIZE).min(T::SIZE)
    }

    fn replace(&mut self, index: usize, node: Node<T>) {
        self.open += usize::from(!matches!(node, Node::Defined));
        self.open -= usize::from(!matches!(self.nodes[index], Node::Defined));
        self.nodes[index] = node;
    }

    /// Changes a part of a node.
    #[inline]
    fn edit(&mut self, index: usize, edit: impl FnOnce(&mut T)) {
        match self.nodes[index] {
            Node::Defined => self.split(index, None),
            Node::Unwritten(origin) => self.split(index, Some(origin)),
            Node::Mixed(_) => {}
        }
        if let Node::Mixed(child) = &mut self.nodes[index] {
            edit(child);
            if child.is_defined() {
                self.replace(index, Node::Defined);
            }
        }
    }

    #[inline(never)]
    fn split(&mut self, index: usize, origin: Option<u64>) {
        let child = T::new(self.len_of(index), origin);
        self.replace(index, Node::Mixed(Box::new(child)));
    }
}

impl<T: Level> Level for Table<T> {
    const SIZE: usize = 512 * T::SIZE;

    fn new(len: usize, origin: Option<u64>) -> Self {
        let node = |base: usize| origin.map_or(Node::Defined, |o| Node::Unwritten(after(o, base)));
        let nodes: Vec<_> = (0..len).step_by(T::SIZE).map(node).collect();
        let open = origin.map_or(0, |_| nodes.len());
        Self { nodes, len, open }
    }

    #[inline]
    fn is_defined(&self) -> bool {
        self.open == 0
    }

    #[inline]
    fn any(&self, range: Range<usize>) -> bool {
        self.parts(range)
            .any(|(index, part)| match &self.nodes[index] {
                Node::Defined => false,
                Node::Unwritten(_) => true,
                Node::Mixed(child) => child.any(part),
            })
    }

    #[inline]
    fn define(&mut self, range: Range<usize>) {
        for (index, part) in self.parts(range) {
            match self.nodes[index] {
                Node::Defined => {}
                _ if part.len() == self.len_of(index) => self.replace(index, Node::Defined),
                _ => self.edit(index, |child| child.define(part)),
            }
        }
    }

    fn unwrite(&mut self, range: Range<usize>, origin: u64) {
        for (index, part) in self.parts(range) {
            let origin = after(origin, index * T::SIZE);
            match part.len() == self.len_of(index) {
                true => self.replace(index, Node::Unwritten(origin)),
                false => self.edit(index, |child| child.unwrite(part, origin)),
            }
        }
    }

    #[inline]
    fn cell(&self, offset: usize) -> Taint {
        match self.nodes.get(offset / T::SIZE) {
            Some(Node::Mixed(child)) => child.cell(offset % T::SIZE),
            Some(Node::Unwritten(origin)) if offset < self.len => unwritten(
                low_bytes(self.len - offset),
                after(*origin, offset % T::SIZE),
            ),
            _ => Taint::default(),
        }
    }

    #[inline]
    fn set_cell(&mut self, offset: usize, mut taint: Taint) {
        if offset < self.len {
            taint.undefined &= low_bytes(self.len - offset);
            self.edit(offset / T::SIZE, |child| {
                child.set_cell(offset % T::SIZE, taint)
            });
        }
    }

    fn visit(
        &self,
        range: Range<usize>,
        base: usize,
        visit: &mut impl FnMut(Range<usize>, Extent),
    ) {
        for (index, part) in self.parts(range) {
            let base = base + index * T::SIZE;
            match &self.nodes[index] {
                Node::Defined => {}
                Node::Unwritten(origin) => {
                    let run = Extent::Unwritten(after(*origin, part.start));
                    visit(base + part.start..base + part.end, run);
                }
                Node::Mixed(child) => child.visit(part, base, visit),
            }
        }
    }
}

pub(crate) struct Page {
    /// The bytes that have an undefined bit.
    bytes: [u64; PAGE / 64],
    /// The words of `bytes` that are not zero.
    words: u64,
    /// That of the first byte, while there are no cells.
    origin: u64,
    /// A taint for each dword, valid in the undefined bytes.
    cells: Option<Box<[Taint]>>,
}

impl Page {
    /// The words that `range` touches, and its bits in each.
    #[inline]
    fn masks(range: Range<usize>) -> impl Iterator<Item = (usize, u64)> {
        (range.start / 64..range.end.div_ceil(64)).map(move |word| {
            let base = word * 64;
            let part = range.start.saturating_sub(base)..(range.end - base).min(64);
            (word % 64, span(part))
        })
    }

    #[inline]
    fn mark(&mut self, word: usize, bytes: u64) {
        self.bytes[word] = bytes;
        self.words = self.words & !(1 << word) | u64::from(bytes != 0) << word;
    }
}

impl Level for Page {
    const SIZE: usize = PAGE;

    fn new(len: usize, origin: Option<u64>) -> Self {
        let mut page = Self {
            bytes: [0; _],
            words: 0,
            origin: 0,
            cells: None,
        };
        origin.inspect(|origin| page.unwrite(0..len, *origin));
        page
    }

    #[inline]
    fn is_defined(&self) -> bool {
        self.words == 0
    }

    #[inline]
    fn any(&self, range: Range<usize>) -> bool {
        self.words & span(range.start / 64..range.end.div_ceil(64)) != 0
            && Self::masks(range).any(|(word, mask)| self.bytes[word] & mask != 0)
    }

    #[inline]
    fn define(&mut self, range: Range<usize>) {
        Self::masks(range).for_each(|(word, mask)| self.mark(word, self.bytes[word] & !mask));
    }

    fn unwrite(&mut self, range: Range<usize>, origin: u64) {
        if self.is_defined() {
            (self.origin, self.cells) = (origin, None);
        }
        if self.origin == origin && self.cells.is_none() {
            return Self::masks(range)
                .for_each(|(word, mask)| self.mark(word, self.bytes[word] | mask));
        }
        for offset in range {
            self.set(offset, 1, unwritten(0xff, after(origin, offset)));
        }
    }

    #[inline]
    fn cell(&self, offset: usize) -> Taint {
        let bytes = (self.bytes[offset / 64] >> (offset % 64) & 15) as u32;
        // The product moves each of the four bits to a byte of its own.
        let mask = ((bytes * 0x0020_4081) & 0x0101_0101) * 0xff;
        match &self.cells {
            Some(cells) => masked(cells[offset / 4], mask),
            None => unwritten(mask, after(self.origin, offset)),
        }
    }

    fn set_cell(&mut self, offset: usize, taint: Taint) {
        let mut cells = self.cells.take().unwrap_or_else(|| {
            let offsets = (0..PAGE).step_by(4);
            Box::from_iter(offsets.map(|offset| unwritten(u32::MAX, after(self.origin, offset))))
        });
        cells[offset / 4] = taint;
        self.cells = Some(cells);
        let bytes = taint.undefined.to_be_bytes().into_iter();
        let bytes = bytes.fold(0, |bytes, byte| bytes << 1 | u64::from(byte != 0));
        let (word, first) = (offset / 64, offset % 64);
        self.mark(word, self.bytes[word] & !(15 << first) | bytes << first);
    }

    fn visit(
        &self,
        range: Range<usize>,
        base: usize,
        visit: &mut impl FnMut(Range<usize>, Extent),
    ) {
        let mut at = range.start;
        while at < range.end {
            let ahead = self.bytes[at / 64] >> (at % 64);
            let (len, run) = match self.cells {
                _ if ahead & 1 == 0 => {
                    at += (ahead.trailing_zeros() as usize).min(64 - at % 64);
                    continue;
                }
                Some(_) => {
                    let len = (4 - at % 4).min(range.end - at);
                    (len, Extent::Stored(self.get(at, len)))
                }
                None => {
                    let len = (ahead.trailing_ones() as usize).min(range.end - at);
                    (len, Extent::Unwritten(after(self.origin, at)))
                }
            };
            visit(base + at..base + at + len, run);
            at += len;
        }
    }
}

/// Up to four bytes at any offset. The origin of unread bytes is that of the first undefined one.
pub(crate) trait Dwords: Level {
    fn get(&self, offset: usize, len: usize) -> Taint {
        let (skip, head) = (offset % 4, len.min(4 - offset % 4));
        let mut taint = masked(self.cell(offset - skip), low_bytes(head) << (8 * skip));
        if taint.undefined != 0 && is_unread(taint.origin) {
            taint.origin = after(taint.origin, taint.undefined.trailing_zeros() as usize / 8);
        }
        let taint = moved(taint, |bits| bits >> (8 * skip));
        match len - head {
            0 => taint,
            rest => joined(
                taint,
                moved(self.get(offset + head, rest), |b| b << (8 * head)),
            ),
        }
    }

    fn set(&mut self, offset: usize, len: usize, taint: Taint) {
        let (skip, head) = (offset % 4, len.min(4 - offset % 4));
        let mask = low_bytes(head) << (8 * skip);
        let mut new = masked(moved(taint, |bits| bits << (8 * skip)), mask);
        if new.undefined == 0 {
            self.define(offset..offset + head);
        } else {
            if is_unread(new.origin) {
                let first = new.undefined.trailing_zeros() / 8;
                new.origin = new.origin.wrapping_sub(first.into());
            }
            let old = masked(self.cell(offset - skip), !mask);
            self.set_cell(offset - skip, joined(new, old));
        }
        if head < len {
            self.set(offset + head, len - head, moved(taint, |b| b >> (8 * head)));
        }
    }
}

impl<T: Level> Dwords for T {}

fn after(origin: u64, bytes: usize) -> u64 {
    origin.wrapping_add(bytes as u64)
}

/// The mask of `count` bytes, of which there is at least one.
fn low_bytes(count: usize) -> u32 {
    u32::MAX >> (32 - 8 * count.min(4))
}

fn unwritten(undefined: u32, origin: u64) -> Taint {
    Taint {
        undefined,
        computed: 0,
        origin,
    }
}

fn moved(taint: Taint, rearrange: impl Fn(u32) -> u32) -> Taint {
    Taint {
        undefined: rearrange(taint.undefined),
        computed: rearrange(taint.computed),
        origin: taint.origin,
    }
}

fn masked(taint: Taint, mask: u32) -> Taint {
    moved(taint, |bits| bits & mask)
}

/// The bits of both, with the origin of a computed one, or else of the first.
fn joined(a: Taint, b: Taint) -> Taint {
    let is_second = a.undefined == 0 || (a.computed == 0 && b.computed != 0);
    Taint {
        undefined: a.undefined | b.undefined,
        computed: a.computed | b.computed,
        origin: if is_second { b.origin } else { a.origin },
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use ironwave_random::Random;

    #[test]
    fn it_agrees_with_an_array_of_bytes() {
        let (len, mut choices) = (3 * PAGE + 77, Random::new(1));
        let (mut shadow, mut model) = (Shadow::new(len, Some(0)), vec![0xffu8; len]);
        for _ in 0..3000 {
            let start = choices.below(len);
            let longest = [4, 100, 2 * PAGE][choices.below(3usize)];
            let range = start..(start + 1 + choices.below(longest)).min(len);
            assert_eq!(
                shadow.any(range.clone()),
                model[range.clone()].iter().any(|b| *b != 0)
            );
            let mut seen = vec![0; len];
            shadow.visit(range.clone(), 0, &mut |at, run| match run {
                Extent::Unwritten(_) => seen[at].fill(0xff),
                Extent::Stored(taint) => {
                    seen[at.clone()].copy_from_slice(&taint.undefined.to_le_bytes()[..at.len()]);
                }
            });
            assert_eq!(seen[range.clone()], model[range.clone()]);
            shadow.define(range.clone());
            model[range.clone()].fill(0);
            if range.len() <= 4 {
                let bits = choices.below(1u32 << 31) & low_bytes(range.len());
                shadow.set(start, range.len(), unwritten(bits, 1 << 63));
                assert_eq!(shadow.get(start, range.len()).undefined, bits);
                model[range.clone()].copy_from_slice(&bits.to_le_bytes()[..range.len()]);
            } else if choices.one_in(2) {
                shadow.unwrite(range.clone(), 0);
                model[range].fill(0xff);
            }
        }
        shadow.define(0..len);
        assert!(shadow.is_defined());
    }

    #[test]
    fn only_what_is_touched_is_split() {
        let mut shadow = Shadow::new(10 << 30, Some(0));
        shadow.define(5 << 30..(5 << 30) + 4);
        let mixed = |node: &&Node<_>| matches!(node, Node::Mixed(_));
        assert_eq!(shadow.nodes.iter().filter(mixed).count(), 1);
        assert_eq!(
            shadow.get((5 << 30) + 2, 4),
            unwritten(0xffff_0000, (5 << 30) + 4)
        );
    }
}
