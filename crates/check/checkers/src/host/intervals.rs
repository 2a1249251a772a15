//! Values that are found by the addresses that they cover.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

/// Ranges that may overlap. Each is filed by the order of its length, so a search knows how far
/// back one that reaches an address can start.
pub(super) struct Intervals<T> {
    /// By order and start: each one's end and value, oldest first.
    items: BTreeMap<(u32, u64), VecDeque<(u64, T)>>,
    /// One bit for each order that has been used.
    orders: u64,
    len: usize,
}

impl<T> Default for Intervals<T> {
    fn default() -> Self {
        Self {
            items: BTreeMap::new(),
            orders: 0,
            len: 0,
        }
    }
}

fn key(range: &Range<u64>) -> (u32, u64) {
    ((range.end - range.start).max(1).ilog2() / 3, range.start)
}

impl<T> Intervals<T> {
    pub fn insert(&mut self, range: &Range<u64>, value: T) {
        let key = key(range);
        self.items
            .entry(key)
            .or_default()
            .push_back((range.end, value));
        self.orders |= 1 << key.0;
        self.len += 1;
    }

    /// Takes the oldest value with exactly this range that `is_it` picks.
    pub fn remove(&mut self, range: &Range<u64>, is_it: impl Fn(&T) -> bool) -> Option<T> {
        let alike = self.items.get_mut(&key(range))?;
        let index = alike
            .iter()
            .position(|it| it.0 == range.end && is_it(&it.1))?;
        let (_, value) = alike.remove(index)?;
        if alike.is_empty() {
            self.items.remove(&key(range));
        }
        self.len -= 1;
        Some(value)
    }

    /// The values that have some of `range`, in no useful order.
    pub fn overlapping(&self, range: &Range<u64>) -> impl Iterator<Item = &T> + use<'_, T> {
        let (Range { start, end }, orders) = (range.clone(), self.orders);
        let orders =
            (0..u64::BITS - orders.leading_zeros()).filter(move |it| orders >> it & 1 != 0);
        let near = orders.flat_map(move |order| {
            let longest = 1u64.checked_shl(3 * order + 3).unwrap_or(u64::MAX);
            self.items
                .range((order, start.saturating_sub(longest))..(order, end.max(start)))
        });
        let items = near.flat_map(|(_, alike)| alike);
        items.filter(move |it| it.0 > start).map(|it| &it.1)
    }

    pub fn retain(&mut self, keep: impl Fn(&T) -> bool) {
        self.len = 0;
        self.items.retain(|_, alike| {
            alike.retain(|it| keep(&it.1));
            self.len += alike.len();
            !alike.is_empty()
        });
    }

    pub fn clear(&mut self) {
        *self = Self::default();
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_search_finds_what_a_scan_does() {
        let range = |n: u64| n * 37 % 500..n * 37 % 500 + 1 + n * n % 700;
        let mut set = Intervals::default();
        (0..200).for_each(|n| set.insert(&range(n), n));
        (0..200)
            .step_by(3)
            .for_each(|n| assert_eq!(set.remove(&range(n), |it| *it == n), Some(n)));
        for sought in (0..1300).step_by(7).map(|start| start..start + 5) {
            let mut found = Vec::from_iter(set.overlapping(&sought).copied());
            found.sort_unstable();
            let meets = |n: &u64| range(*n).start < sought.end && sought.start < range(*n).end;
            assert_eq!(
                found,
                Vec::from_iter((0..200).filter(|n| n % 3 != 0).filter(meets))
            );
        }
    }
}
