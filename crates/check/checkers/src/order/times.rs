//! The entries of a large vector clock, as a radix tree whose nodes many clocks share.
//!
//! Thousands of commands can follow one that follows thousands. Each then holds one pointer.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// The bits of a strand's number that each level takes.
const BITS: u32 = 4;
const WIDTH: usize = 1 << BITS;
const ROOT_SHIFT: u32 = u32::BITS - BITS;
const UNKNOWN: u64 = u64::MAX;

/// A time for each strand. Most are 0.
#[derive(Clone, Debug)]
pub(super) struct Times(Arc<Node>);

#[derive(Debug)]
struct Node {
    slots: Slots,
    /// A tick at which the host knew of all these times.
    known_at: AtomicU64,
}

#[derive(Clone, Debug, PartialEq)]
enum Slots {
    Leaf([u64; WIDTH]),
    Branch([Option<Times>; WIDTH]),
}

/// Whether they are the same node. That takes no time, and equal copies are rare.
impl PartialEq for Times {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Clone for Node {
    fn clone(&self) -> Self {
        Self::new(self.slots.clone())
    }
}

impl Node {
    fn new(slots: Slots) -> Self {
        let known_at = UNKNOWN.into();
        Self { slots, known_at }
    }
}

fn index(strand: u32, shift: u32) -> usize {
    (strand >> shift) as usize % WIDTH
}

impl Default for Times {
    fn default() -> Self {
        Self::empty(ROOT_SHIFT)
    }
}

impl Times {
    fn empty(shift: u32) -> Self {
        Self(Arc::new(Node::new(match shift {
            0 => Slots::Leaf([0; WIDTH]),
            _ => Slots::Branch(Default::default()),
        })))
    }

    pub fn get(&self, strand: u32) -> u64 {
        let (mut node, mut shift) = (self, ROOT_SHIFT);
        loop {
            match &node.0.slots {
                Slots::Leaf(times) => return times[index(strand, 0)],
                Slots::Branch(children) => match &children[index(strand, shift)] {
                    Some(child) => (node, shift) = (child, shift - BITS),
                    None => return 0,
                },
            }
        }
    }

    /// Makes the time of `strand` at least `time`.
    pub fn raise(&mut self, strand: u32, time: u64) {
        if self.get(strand) >= time {
            return;
        }
        let (mut node, mut shift) = (self, ROOT_SHIFT);
        loop {
            let Node { slots, known_at } = Arc::make_mut(&mut node.0);
            *known_at.get_mut() = UNKNOWN;
            match slots {
                Slots::Leaf(times) => return times[index(strand, 0)] = time,
                Slots::Branch(children) => {
                    let child = &mut children[index(strand, shift)];
                    shift -= BITS;
                    node = child.get_or_insert_with(|| Self::empty(shift));
                }
            }
        }
    }

    /// The later time of each strand. It shares all that it can with both.
    pub fn union(&self, other: &Self) -> Self {
        let slots = match (&self.0.slots, &other.0.slots) {
            (Slots::Leaf(a), Slots::Leaf(b)) => {
                Slots::Leaf(std::array::from_fn(|i| a[i].max(b[i])))
            }
            (Slots::Branch(a), Slots::Branch(b)) if self != other => {
                Slots::Branch(std::array::from_fn(|i| match (&a[i], &b[i]) {
                    (Some(a), Some(b)) => Some(a.union(b)),
                    (a, b) => a.as_ref().or(b.as_ref()).cloned(),
                }))
            }
            _ => return self.clone(),
        };
        match [self, other].into_iter().find(|it| it.0.slots == slots) {
            Some(same) => same.clone(),
            None => Self(Arc::new(Node::new(slots))),
        }
    }

    /// Whether the host knew all the times at `tick`, as `is_known` says of a strand and its time.
    /// A part that it has known before is not asked about again.
    pub fn is_known_at(&self, tick: u64, is_known: &mut impl FnMut(u32, u64) -> bool) -> bool {
        self.is_known_below(0, tick, is_known)
    }

    fn is_known_below(
        &self,
        prefix: u32,
        tick: u64,
        is_known: &mut impl FnMut(u32, u64) -> bool,
    ) -> bool {
        let mut numbers = (0..WIDTH).map(|i| (prefix << BITS | i as u32, i));
        let is_all_known = self.0.known_at.load(Relaxed) <= tick
            || numbers.all(|(number, i)| match &self.0.slots {
                Slots::Leaf(times) => times[i] == 0 || is_known(number, times[i]),
                Slots::Branch(children) => (children[i].as_ref())
                    .is_none_or(|it| it.is_known_below(number, tick, is_known)),
            });
        if is_all_known {
            self.0.known_at.fetch_min(tick, Relaxed);
        }
        is_all_known
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use ironwave_random::Random;

    #[test]
    fn trees_that_share_nodes_act_as_separate_maps() {
        let mut all = vec![(Times::default(), BTreeMap::<u32, u64>::new()); 4];
        let mut random = Random::new(1);
        for step in 0..2000 {
            let [to, from, strand, time] = [(); 4].map(|()| random.bits());
            let (other, theirs) = all[from as usize % 4].clone();
            let (tree, map) = &mut all[to as usize % 4];
            let mut raised = BTreeMap::from([(strand as u32 >> (step % 32), 1 + time % 99)]);
            match step % 7 {
                0 => (*tree, raised) = (tree.union(&other), theirs),
                _ => (raised.iter()).for_each(|(strand, time)| tree.raise(*strand, *time)),
            }
            for (strand, time) in raised {
                let known = map.entry(strand).or_default();
                *known = time.max(*known);
            }
        }
        for (tick, (tree, map)) in (0..4).rev().zip(all) {
            assert!(map.iter().all(|(strand, time)| tree.get(*strand) == *time));
            let mut listed = BTreeMap::new();
            assert!(tree.is_known_at(tick, &mut |strand, time| {
                listed.insert(strand, time).is_none()
            }));
            assert_eq!(listed, map);
            assert!(tree.is_known_at(tick, &mut |_, _| false));
        }
    }
}
