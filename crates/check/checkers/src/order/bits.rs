//! Sets of bytes, as one bit for each byte of the pages that are touched.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use ironwave_observe::mask::bits;

const PAGE: u64 = 4096;
const WORDS: usize = (PAGE / 64) as usize;
/// A page with at most this many runs of bytes is stored as ranges.
const FEW_RUNS: u32 = 4;

/// Some bytes of one page.
#[derive(Clone)]
pub(super) struct Mask([u64; WORDS]);

/// Each word that `range`, which lies in one page, has bits in, and those bits.
fn words(range: &Range<u64>) -> impl Iterator<Item = (usize, u64)> + use<> {
    let first = range.start % PAGE;
    let last = first + (range.end - range.start) - 1;
    (first / 64..last / 64 + 1).map(move |word| {
        let low = first.saturating_sub(word * 64);
        let high = (last - word * 64).min(63);
        (word as usize, (u64::MAX << low) & (u64::MAX >> (63 - high)))
    })
}

impl Mask {
    /// From the first to the last byte of `range` that both have. `None` has every byte.
    pub fn overlap(a: Option<&Self>, b: Option<&Self>, range: &Range<u64>) -> Option<Range<u64>> {
        if a.is_none() && b.is_none() {
            return Some(range.clone());
        }
        let of = |mask: Option<&Self>, word: usize| mask.map_or(u64::MAX, |it| it.0[word]);
        let shared = words(range).map(|(word, bits)| (word, bits & of(a, word) & of(b, word)));
        let mut shared = shared.filter(|(_, bits)| *bits != 0);
        let first = shared.next()?;
        let last = shared.last().unwrap_or(first);
        let at = |word: usize| range.start / PAGE * PAGE + word as u64 * 64;
        let (before, after) = (first.1.trailing_zeros(), last.1.leading_zeros());
        Some(at(first.0) + u64::from(before)..at(last.0 + 1) - u64::from(after))
    }

    /// The bytes of `range` that `mask` has and `self` has not, if there are any.
    pub fn remove_from(&self, mask: Option<&Self>, range: &Range<u64>) -> Option<Arc<Self>> {
        let (mut left, mut any) = ([0; WORDS], 0);
        for (word, bits) in words(range) {
            left[word] = bits & mask.map_or(u64::MAX, |it| it.0[word]) & !self.0[word];
            any |= left[word];
        }
        (any != 0).then(|| Arc::new(Self(left)))
    }

    /// Its runs of bytes, as those of the page with this number.
    fn runs(&self, number: u64) -> impl Iterator<Item = Range<u64>> {
        let mut edges = (0u64..).zip(self.edges()).flat_map(move |(word, edges)| {
            bits(edges).map(move |bit| number * PAGE + word * 64 + u64::from(bit))
        });
        std::iter::from_fn(move || Some(edges.next()?..edges.next().unwrap_or((number + 1) * PAGE)))
    }

    /// Whether the set changes between each byte and the one before.
    fn edges(&self) -> impl Iterator<Item = u64> {
        let carries = std::iter::once(0).chain(self.0.iter().map(|bits| bits >> 63));
        (self.0.iter().zip(carries)).map(|(bits, carry)| bits ^ (bits << 1 | carry))
    }
}

/// A range of addresses, or with a mask some bytes of it. Then it lies in one page.
pub(super) type Piece = (Range<u64>, Option<Arc<Mask>>);

/// From the first to the last byte of a piece that lies in `range`.
pub(super) fn part_of((own, mask): &Piece, range: &Range<u64>) -> Option<Range<u64>> {
    let both = Some(own.start.max(range.start)..own.end.min(range.end));
    Mask::overlap(mask.as_deref(), None, &both.filter(|it| !it.is_empty())?)
}

/// The runs of bytes in a piece.
pub(super) fn runs((range, mask): &Piece) -> Vec<Range<u64>> {
    let Some(mask) = mask else {
        return vec![range.clone()];
    };
    mask.runs(range.start / PAGE).collect()
}

#[derive(Default)]
pub(super) struct Bits {
    pages: Vec<(u64, Mask)>,
    positions: FxHashMap<u64, u32>,
    /// The positions of pages that were used lately, by a hash of their number.
    recent: [u32; 32],
}

impl Bits {
    pub fn is_empty(&self) -> bool {
        self.pages.is_empty()
    }

    /// Adds a range that is not empty, and says whether any of it is new.
    #[inline(always)]
    pub fn insert(&mut self, range: Range<u64>) -> bool {
        let (len, shift) = (range.end - range.start, range.start % 64);
        if shift + len > 64 {
            return self.insert_long(range);
        }
        let bits = (u64::MAX >> (64 - len)) << shift;
        let word = &mut self.page(range.start / PAGE).0[(range.start % PAGE / 64) as usize];
        let is_new = bits & !*word != 0;
        *word |= bits;
        is_new
    }

    fn insert_long(&mut self, Range { mut start, end }: Range<u64>) -> bool {
        let mut new = 0;
        while start < end {
            let stop = end.min((start / PAGE + 1) * PAGE);
            let (first, last) = (start % PAGE, (stop - 1) % PAGE);
            let mut bits = u64::MAX << (first % 64);
            let mask = &mut self.page(start / PAGE).0;
            for word in &mut mask[first as usize / 64..last as usize / 64] {
                (new, *word, bits) = (new | bits & !*word, *word | bits, u64::MAX);
            }
            let (word, bits) = (
                &mut mask[last as usize / 64],
                bits & u64::MAX >> (63 - last % 64),
            );
            (new, *word) = (new | bits & !*word, *word | bits);
            start = stop;
        }
        new != 0
    }

    #[inline(always)]
    fn page(&mut self, number: u64) -> &mut Mask {
        let slot = (number.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 59) as usize;
        if (self.pages.get(self.recent[slot] as usize)).is_none_or(|it| it.0 != number) {
            self.recent[slot] = self.find_page(number);
        }
        &mut self.pages[self.recent[slot] as usize].1
    }

    #[inline(never)]
    fn find_page(&mut self, number: u64) -> u32 {
        *self.positions.entry(number).or_insert_with(|| {
            self.pages.push((number, Mask([0; WORDS])));
            self.pages.len() as u32 - 1
        })
    }

    pub fn intersects(&self, range: &Range<u64>) -> bool {
        (range.start / PAGE..range.end.div_ceil(PAGE)).any(|number| {
            let part = range.start.max(number * PAGE)..range.end.min((number + 1) * PAGE);
            let mask = self.positions.get(&number);
            let mask = mask.map(|at| &self.pages[*at as usize].1);
            mask.is_some() && Mask::overlap(mask, None, &part).is_some()
        })
    }

    /// The set, in ascending order.
    pub fn pieces(&self) -> Vec<Piece> {
        let mut pages: Vec<&(u64, Mask)> = self.pages.iter().collect();
        pages.sort_unstable_by_key(|(number, _)| *number);
        let mut pieces: Vec<Piece> = Vec::new();
        for (number, mask) in pages {
            let page = number * PAGE..(number + 1) * PAGE;
            if mask.edges().map(u64::count_ones).sum::<u32>() > 2 * FEW_RUNS {
                pieces.push((page, Some(Arc::new(mask.clone()))));
                continue;
            }
            for Range { start, end } in mask.runs(*number) {
                match pieces.last_mut() {
                    Some((last, None)) if last.end == start => last.end = end,
                    _ => pieces.push((start..end, None)),
                }
            }
        }
        pieces
    }
}
