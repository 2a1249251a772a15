//! The lists in `ROCR_VISIBLE_DEVICES` and its like.

/// Those of `devices` that a list of ordinals names, in its order. It ends at its first bad one.
pub fn visible<T>(devices: Vec<T>, list: &str) -> Vec<T> {
    let mut left = Vec::from_iter(devices.into_iter().map(Some));
    let take = |ordinal: &str| left.get_mut(ordinal.trim().parse::<usize>().ok()?)?.take();
    list.split(',').map_while(take).collect()
}
