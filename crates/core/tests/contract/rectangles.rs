//! Boxes, against an element-by-element model.

use std::collections::BTreeSet;

use ironwave_core::backend::{Op, Place};
use ironwave_core::command::CopyBuffer;
use ironwave_core::{Command, Layout};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::driver::open;

const LEN: usize = 120;

/// The bytes of a box of `u16`, unless it leaves its array or the buffer.
fn model(shape: [usize; 2], origin: [usize; 3], extent: [usize; 3]) -> Option<Vec<usize>> {
    let mut bytes = Vec::new();
    for z in origin[2]..origin[2] + extent[2] {
        for y in origin[1]..origin[1] + extent[1] {
            for x in origin[0]..origin[0] + extent[0] {
                let index = (z * shape[1] + y) * shape[0] + x;
                (x < shape[0] && y < shape[1] && index < LEN).then_some(())?;
                bytes.extend([2 * index, 2 * index + 1]);
            }
        }
    }
    Some(bytes)
}

fn bytes(place: &Place, extent: [usize; 3]) -> Vec<usize> {
    let rows = place.rows(extent);
    rows.flat_map(|row| row..row + extent[0]).collect()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_copy_is_accepted_exactly_when_its_boxes_fit_and_are_disjoint(
        shapes in [[3..8usize, 3..6usize], [3..8usize, 3..6usize]],
        origins in [[0..4usize, 0..3, 0..3], [0..4usize, 0..3, 0..3]],
        extent in [1..4usize, 1..3, 1..3],
    ) {
        let data = open().1.buffer::<u16>(LEN).unwrap();
        let [from, to] = [0, 1].map(|side| Layout::new(shapes[side]).at(origins[side]));
        let lowered = CopyBuffer::new(&data, &data).with_rect(extent, from, to).lower();
        let actual = lowered.op().ok().map(|op| match op {
            Op::Copy(copy) => (bytes(&copy.src, copy.extent), bytes(&copy.dst, copy.extent)),
            other => panic!("{other}"),
        });
        let [src, dst] = [0, 1].map(|side| model(shapes[side], origins[side], extent));
        let expected = src.zip(dst).filter(|(src, dst)| {
            BTreeSet::from_iter(src).is_disjoint(&BTreeSet::from_iter(dst))
        });
        prop_assert_eq!(actual, expected);
    }

    #[test]
    fn huge_numbers_never_reach_outside_the_buffer(
        numbers in prop::array::uniform8(
            prop::sample::select(vec![0, 1, 2, 1 << 32, 1 << 63, usize::MAX - 1, usize::MAX])
        ),
    ) {
        let [w, h, x, y, z, ex, ey, ez] = numbers;
        let context = open().1;
        let [a, b] = [(); 2].map(|()| context.buffer::<u16>(LEN).unwrap());
        let layout = Layout::new([w, h]).at([x, y, z]);
        let lowered = CopyBuffer::new(&a, &b).with_rect([ex, ey, ez], layout, layout).lower();
        if let Ok(Op::Copy(copy)) = lowered.op() {
            prop_assert!(copy.src.span(copy.extent).end <= 2 * LEN);
        }
    }
}
