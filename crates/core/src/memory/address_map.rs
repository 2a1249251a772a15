//! Finding the allocation that a pointer points into.

use std::collections::BTreeMap;

/// Values that each cover a range of addresses, for API surfaces that hand out pointers.
#[derive(Clone, Debug)]
pub struct AddressMap<V> {
    /// Length and value, by first address.
    ranges: BTreeMap<u64, (u64, V)>,
}

impl<V> Default for AddressMap<V> {
    fn default() -> Self {
        let ranges = BTreeMap::new();
        Self { ranges }
    }
}

impl<V> AddressMap<V> {
    /// A map with no range.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether any range shares an address with the `len` bytes at `start`.
    pub fn overlaps(&self, start: u64, len: u64) -> bool {
        let last_before_end = self.ranges.range(..start.saturating_add(len)).next_back();
        len > 0 && last_before_end.is_some_and(|(&base, &(size, _))| base + size > start)
    }

    /// Adds a range.
    ///
    /// # Errors
    /// Hands `value` back if the range is empty, wraps around or overlaps another.
    pub fn insert(&mut self, start: u64, len: u64, value: V) -> Result<(), V> {
        if len == 0 || start.checked_add(len).is_none() || self.overlaps(start, len) {
            return Err(value);
        }
        self.ranges.insert(start, (len, value));
        Ok(())
    }

    /// The value whose range holds `address`, and the address's offset in that range.
    pub fn find(&self, address: u64) -> Option<(&V, u64)> {
        let (start, (len, value)) = self.ranges.range(..=address).next_back()?;
        (address - start < *len).then_some((value, address - start))
    }

    /// Removes the range that begins exactly at `start`.
    pub fn remove(&mut self, start: u64) -> Option<V> {
        self.ranges.remove(&start).map(|(_, value)| value)
    }

    /// The value whose range holds `address`, to change it.
    pub fn find_mut(&mut self, address: u64) -> Option<&mut V> {
        let (start, (len, value)) = self.ranges.range_mut(..=address).next_back()?;
        (address - start < *len).then_some(value)
    }

    /// The first address and the value of each range, ascending.
    pub fn iter(&self) -> impl Iterator<Item = (u64, &V)> {
        self.ranges.iter().map(|(&start, (_, v))| (start, v))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_have_exact_ends() {
        let mut map = AddressMap::new();
        assert_eq!(map.insert(100, 10, 'a'), Ok(()));
        assert_eq!(map.insert(110, 1, 'b'), Ok(()));
        assert_eq!(map.insert(91, 10, 'c'), Err('c'));
        assert_eq!(map.insert(u64::MAX, 2, 'd'), Err('d'));
        let found = [99, 100, 109, 110, 111].map(|address| map.find(address));
        let (a, b) = (&'a', &'b');
        assert_eq!(
            found,
            [None, Some((a, 0)), Some((a, 9)), Some((b, 0)), None]
        );
        assert_eq!((map.remove(101), map.remove(100)), (None, Some('a')));
    }
}
