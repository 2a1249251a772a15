//! Sets of the host's addresses.

use std::collections::BTreeMap;
use std::ops::Range;

/// Ranges that do not touch, each as its start and its end.
#[derive(Clone, Default)]
pub(crate) struct Ranges(BTreeMap<u64, u64>);

pub(super) fn common(a: &Range<u64>, b: &Range<u64>) -> Option<Range<u64>> {
    Some(a.start.max(b.start)..a.end.min(b.end)).filter(|both| !both.is_empty())
}

impl Ranges {
    pub fn add(&mut self, Range { mut start, mut end }: Range<u64>) {
        while let Some((&from, &to)) = self.0.range(..=end).next_back()
            && to >= start
        {
            if from <= start && end <= to {
                return;
            }
            self.0.remove(&from);
            (start, end) = (start.min(from), end.max(to));
        }
        self.0.insert(start, end);
    }

    pub fn remove(&mut self, range: &Range<u64>) {
        while let Some((&from, &to)) = self.0.range(..range.end).next_back()
            && to > range.start
        {
            self.0.remove(&from);
            let rests = [(from, range.start), (range.end, to)];
            self.0.extend(rests.into_iter().filter(|(a, b)| a < b));
        }
    }

    /// The runs of the set inside `range`, lowest first.
    pub fn within(&self, range: &Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let before = self.0.range(..range.start).next_back();
        let near = before
            .into_iter()
            .chain(self.0.range(range.start..range.end.max(range.start)));
        near.filter_map(|(start, end)| common(&(*start..*end), range))
    }

    pub fn first_in(&self, range: &Range<u64>) -> Option<Range<u64>> {
        self.within(range).next()
    }

    pub fn iter(&self) -> impl Iterator<Item = Range<u64>> {
        self.0.iter().map(|(start, end)| *start..*end)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_join_and_split() {
        let mut set = Ranges::default();
        for range in [10..20, 40..50, 20..25, 0..5, 24..41] {
            set.add(range);
        }
        set.remove(&(15..30));
        assert_eq!(set.iter().collect::<Vec<_>>(), [0..5, 10..15, 30..50]);
        assert_eq!(set.first_in(&(5..35)), Some(10..15));
        assert_eq!(set.first_in(&(15..30)), None);
    }
}
