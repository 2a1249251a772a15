//! The hash map of the checks inside kernels.

pub(super) use rustc_hash::FxHashMap as Map;

/// Empties `map` in a time that follows its length, whatever it once held.
pub(super) fn empty<K, V>(map: &mut Map<K, V>) {
    match map.capacity() > 8 * map.len() + 64 {
        true => *map = Map::default(),
        false => map.clear(),
    }
}
