//! The dwords of global memory that were read, and those that were written.

use std::ops::Range;

use rustc_hash::FxHashMap;

/// The bytes of a block: a dword for each bit of a mask.
const BLOCK: u64 = 256;
/// The blocks of a page, which is found with one search.
const PAGE: usize = 8;

/// For each block, a mask of reads and one of writes.
type Page = [[u64; 2]; PAGE];

#[derive(Default)]
pub(super) struct Marks {
    /// Each page with its number, and its position here by that number.
    pages: Vec<(u64, Page)>,
    positions: FxHashMap<u64, usize>,
    /// The position of the page that was used last.
    recent: usize,
}

impl Marks {
    const ENTRY: usize = size_of::<(u64, Page)>() + size_of::<(u64, usize)>();

    pub fn clear(&mut self) {
        self.pages.clear();
        self.positions.clear();
    }

    /// About the bytes in use.
    #[inline]
    pub fn size(&self) -> usize {
        self.pages.len() * Self::ENTRY
    }

    /// About the bytes that it holds, in use or not.
    pub fn room(&self) -> usize {
        self.pages.capacity() * Self::ENTRY
    }

    /// Notes an access. It fails for a read of a dword that has been written.
    #[inline]
    pub fn mark(&mut self, span: Range<u64>, writes: bool) -> Option<()> {
        (span.start / BLOCK..span.end.div_ceil(BLOCK)).try_for_each(|block| {
            let first = span.start.saturating_sub(block * BLOCK) / 4;
            let last = (span.end - 1 - block * BLOCK).min(BLOCK - 1) / 4;
            let dwords = u64::MAX << first & u64::MAX >> (63 - last);
            let masks = &mut self.page(block / PAGE as u64)[block as usize % PAGE];
            masks[usize::from(writes)] |= dwords;
            (writes || masks[1] & dwords == 0).then_some(())
        })
    }

    /// Adds the marks of `other`, and gives whether either has read what the other has written.
    pub fn merge(&mut self, other: &Self) -> bool {
        let mut clashes = 0;
        for (number, page) in &other.pages {
            for (all, [read, written]) in self.page(*number).iter_mut().zip(page) {
                clashes |= read & all[1] | written & all[0];
                *all = [all[0] | read, all[1] | written];
            }
        }
        clashes != 0
    }

    #[inline]
    fn page(&mut self, number: u64) -> &mut Page {
        if self.pages.get(self.recent).is_none_or(|it| it.0 != number) {
            self.recent = *self.positions.entry(number).or_insert_with(|| {
                self.pages.push((number, Page::default()));
                self.pages.len() - 1
            });
        }
        &mut self.pages[self.recent].1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_read_and_a_write_of_one_dword_clash() {
        // The write crosses from one page to the next.
        for (read, clashes) in [
            (2036..2040, false),
            (2039..2041, true),
            (2055..2056, true),
            (2056..9000, false),
            (0..9000, true),
        ] {
            let (mut writer, mut reader) = (Marks::default(), Marks::default());
            writer.mark(2040..2054, true).unwrap();
            reader.mark(read.clone(), false).unwrap();
            assert_eq!(reader.merge(&writer), clashes, "{read:?}");
            assert_eq!(writer.mark(read, false).is_none(), clashes);
        }
    }
}
