//! Rectangular copies and fills, on seeded shapes.

use ironwave_core::command::{CopyBuffer, FillBuffer, ReadBuffer, WriteBuffer};
use ironwave_core::{Error, Layout, Result};

use crate::fixture::{Fixture, assert_error, assert_same, noise};

cases! { Device;
    boxes_are_written,
    boxes_are_read,
    boxes_are_copied,
    boxes_are_filled,
    a_box_moves_within_a_buffer_to_other_pitches,
    interleaved_boxes_of_one_buffer_do_not_overlap,
    a_box_that_does_not_fit_is_an_error,
}

/// An odd size, so that no pitch is aligned by chance.
type Element = [u8; 3];

/// Where a box lies: in an array that begins `skew` elements into its memory.
#[derive(Clone, Copy, Debug)]
struct Site {
    skew: usize,
    shape: [usize; 3],
    origin: [usize; 3],
    extent: [usize; 3],
}

impl Site {
    fn new(seed: u64, extent: [usize; 3]) -> Self {
        let dice = noise::<u8>(seed, 7);
        let roll = |die: usize, sides: usize| usize::from(dice[die]) % sides;
        let origin: [usize; 3] = std::array::from_fn(|axis| roll(axis, 3));
        Self {
            skew: roll(6, 2) * roll(0, 17),
            shape: std::array::from_fn(|axis| origin[axis] + extent[axis] + roll(3 + axis, 3)),
            origin,
            extent,
        }
    }

    fn layout(&self) -> Layout {
        Layout::new(self.shape).at(self.origin)
    }

    /// The position in memory of each element of the box.
    fn positions(self) -> impl Iterator<Item = usize> {
        let ([width, height, depth], [x0, y0, z0]) = (self.extent, self.origin);
        (0..width * height * depth).map(move |i| {
            let (x, y, z) = (i % width, i / width % height, i / width / height);
            self.skew + ((z0 + z) * self.shape[1] + y0 + y) * self.shape[0] + x0 + x
        })
    }

    /// Memory that ends with the box's last element, which is where drivers miscount.
    fn memory(&self, seed: u64) -> Vec<Element> {
        noise(seed, self.positions().last().map_or(0, |last| last + 1))
    }
}

/// A source and a destination for boxes of every shape: points, lines along each axis, planes.
fn pairs() -> impl Iterator<Item = (Site, Site)> {
    (0..24).map(|seed: u64| {
        let side = |axis: u64, len: usize| if seed >> axis & 1 == 0 { len } else { 1 };
        let extent = [side(0, 9), side(1, 5), side(2, 3)];
        (Site::new(seed, extent), Site::new(seed + 100, extent))
    })
}

fn moved(source: &[Element], from: Site, before: &[Element], to: Site) -> Vec<Element> {
    let mut after = before.to_vec();
    for (from, to) in from.positions().zip(to.positions()) {
        after[to] = source[from];
    }
    after
}

fn boxes_are_written(f: &Fixture) -> Result<()> {
    for kind in f.kinds() {
        for (from, to) in pairs() {
            let (source, before) = (from.memory(1), to.memory(2));
            let buffer = f.filled(kind, &before)?;
            let dst = buffer.slice(to.skew..)?;
            let write = WriteBuffer::new(&dst, source[from.skew..].to_vec());
            f.queue
                .enqueue(write.with_rect(to.extent, from.layout(), to.layout()))?;
            let expected = moved(&source, from, &before, to);
            assert_same(&f.read(&buffer)?, &expected, (kind, from, to));
        }
    }
    Ok(())
}

fn boxes_are_read(f: &Fixture) -> Result<()> {
    for kind in f.kinds() {
        for (from, to) in pairs() {
            let (source, before) = (from.memory(1), to.memory(2));
            let src = f.filled(kind, &source)?.slice(from.skew..)?;
            let read = ReadBuffer::new(&src, before[to.skew..].to_vec());
            let read = read.with_rect(to.extent, from.layout(), to.layout());
            let expected = &moved(&source, from, &before, to)[to.skew..];
            assert_same(&f.queue.enqueue(read)?.wait()?, expected, (kind, from, to));
        }
    }
    Ok(())
}

fn boxes_are_copied(f: &Fixture) -> Result<()> {
    let kinds = f.kinds();
    for (turn, &dst_kind) in kinds.iter().enumerate() {
        for ((from, to), &src_kind) in pairs().zip(kinds.iter().cycle().skip(turn)) {
            let (source, before) = (from.memory(1), to.memory(2));
            let src = f.filled(src_kind, &source)?.slice(from.skew..)?;
            let buffer = f.filled(dst_kind, &before)?;
            let dst = buffer.slice(to.skew..)?;
            let copy = CopyBuffer::new(&src, &dst);
            f.queue
                .enqueue(copy.with_rect(to.extent, from.layout(), to.layout()))?;
            let expected = moved(&source, from, &before, to);
            assert_same(&f.read(&buffer)?, &expected, (src_kind, dst_kind, from, to));
        }
    }
    Ok(())
}

fn boxes_are_filled(f: &Fixture) -> Result<()> {
    for kind in f.kinds() {
        for ((_, to), value) in pairs().zip([[1, 2, 3], [1, 2, 3], [0; 3]].into_iter().cycle()) {
            let mut expected = to.memory(1);
            let buffer = f.filled(kind, &expected)?;
            let dst = buffer.slice(to.skew..)?;
            f.queue
                .enqueue(FillBuffer::new(&dst, value).with_rect(to.extent, to.layout()))?;
            to.positions().for_each(|at| expected[at] = value);
            assert_same(&f.read(&buffer)?, &expected, (kind, to));
        }
    }
    Ok(())
}

fn copy_within(f: &Fixture, from: Site, to: Site) -> Result<()> {
    let before = std::cmp::max_by_key(from.memory(1), to.memory(1), Vec::len);
    for kind in f.kinds() {
        let buffer = f.filled(kind, &before)?;
        let (src, dst) = (buffer.slice(from.skew..)?, buffer.slice(to.skew..)?);
        let copy = CopyBuffer::new(&src, &dst);
        f.queue
            .enqueue(copy.with_rect(to.extent, from.layout(), to.layout()))?;
        let expected = moved(&before, from, &before, to);
        assert_same(&f.read(&buffer)?, &expected, (kind, from, to));
    }
    Ok(())
}

fn a_box_moves_within_a_buffer_to_other_pitches(f: &Fixture) -> Result<()> {
    for (from, to) in pairs().take(8) {
        let skew = from.memory(1).len();
        copy_within(f, from, Site { skew, ..to })?;
        copy_within(f, Site { skew, ..from }, from)?;
    }
    Ok(())
}

fn interleaved_boxes_of_one_buffer_do_not_overlap(f: &Fixture) -> Result<()> {
    let site = |shape: [usize; 3], origin: [usize; 3]| Site {
        skew: 0,
        shape,
        origin,
        extent: [4, 3, 2],
    };
    copy_within(f, site([8, 3, 2], [0; 3]), site([8, 3, 2], [4, 0, 0]))?;
    copy_within(f, site([4, 6, 2], [0, 3, 0]), site([4, 6, 2], [0; 3]))?;
    copy_within(f, site([8, 3, 2], [0; 3]), site([16, 3, 2], [4, 0, 0]))
}

fn a_box_that_does_not_fit_is_an_error(f: &Fixture) -> Result<()> {
    let buffer = f.queue.zeros::<u32>(12)?;
    let rows = Layout::new(4);
    for (extent, layout) in [([2, 2], rows.at([3, 0])), ([2, 2], rows.at([0, 2]))] {
        let fill = FillBuffer::new(&buffer, 1).with_rect(extent, layout);
        assert_error!(f.queue.enqueue(fill), Error::Invalid { .. }, "does not fit");
    }
    let copy = CopyBuffer::new(&buffer, &buffer).with_rect([2, 2], rows, rows.at([1, 1]));
    assert_error!(f.queue.enqueue(copy), Error::Invalid { .. }, "overlap");
    assert_eq!(f.read(&buffer)?, [0; 12]);
    Ok(())
}
