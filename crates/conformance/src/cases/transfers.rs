//! Linear copies and fills.

use std::fmt::Debug;

use ironwave_core::{Error, Pod, Result};

use crate::fixture::{Fixture, assert_error, assert_same, noise};

cases! { Device;
    blocking_transfers_of_any_size_keep_their_place,
    slices_of_every_kind_are_written_and_read,
    every_kind_copies_to_every_kind,
    a_copy_within_one_buffer,
    patterns_of_any_size_fill,
    a_large_odd_pattern_fills,
    large_transfers_keep_every_byte,
    large_slices_move_between_their_neighbours,
    pinned_host_buffers_come_back,
    a_blocking_write_is_done_with_its_source,
    a_refused_transfer_gives_its_buffer_back,
}

fn slices_of_every_kind_are_written_and_read(f: &Fixture) -> Result<()> {
    for kind in f.kinds() {
        let (mut expected, patch) = (noise::<u8>(1, 1001), noise::<u8>(2, 333));
        let buffer = f.filled(kind, &expected)?;
        let back = f.queue.write(&buffer.slice(5..338)?, patch.clone())?;
        expected[5..338].copy_from_slice(&patch);
        assert_same(&f.read(&buffer)?, &expected, kind);
        assert_eq!(back.wait()?, patch);
        let mut tail = [0; 7];
        f.queue.read_blocking(&buffer.slice(994..)?, &mut tail)?;
        assert_eq!(tail, expected[994..], "{kind:?}");
    }
    Ok(())
}

fn every_kind_copies_to_every_kind(f: &Fixture) -> Result<()> {
    let (source, before) = (noise::<u8>(1, 500), noise::<u8>(2, 500));
    let mut expected = before.clone();
    expected[9..].copy_from_slice(&source[2..493]);
    for from in f.kinds() {
        for to in f.kinds() {
            let (src, dst) = (f.filled(from, &source)?, f.filled(to, &before)?);
            f.queue.copy(&src.slice(2..493)?, &dst.slice(9..)?)?;
            assert_same(&f.read(&dst)?, &expected, (from, to));
        }
    }
    Ok(())
}

fn a_copy_within_one_buffer(f: &Fixture) -> Result<()> {
    for kind in f.kinds() {
        let mut expected = noise::<u16>(1, 100);
        let buffer = f.filled(kind, &expected)?;
        let overlapping = f.queue.copy(&buffer.slice(..50)?, &buffer.slice(49..99)?);
        assert_error!(overlapping, Error::Invalid { .. }, "overlap");
        f.queue.copy(&buffer.slice(50..)?, &buffer.slice(..50)?)?;
        expected.copy_within(50.., 0);
        assert_same(&f.read(&buffer)?, &expected, kind);
    }
    Ok(())
}

/// Fills `len` elements that start `skew` bytes into a buffer of each kind.
fn fill_at<T: Pod + Debug>(f: &Fixture, value: T, skew: usize, len: usize) -> Result<()> {
    let filled = skew..skew + len * size_of::<T>();
    let before = noise::<u8>(1, filled.end + 5);
    let mut expected = before.clone();
    expected[filled.clone()].copy_from_slice(&bytemuck::bytes_of(&value).repeat(len));
    for kind in f.kinds() {
        let bytes = f.filled(kind, &before)?;
        f.queue.fill(&bytes.slice(filled.clone())?.cast()?, value)?;
        assert_same(&f.read(&bytes)?, &expected, (kind, size_of::<T>(), skew));
    }
    Ok(())
}

fn patterns_of_any_size_fill(f: &Fixture) -> Result<()> {
    fn counting<const N: usize>() -> [u8; N] {
        std::array::from_fn(|i| (i % 251 + 1) as u8)
    }
    for (skew, len) in [(0, 37), (3, 1), (128, 5)] {
        fill_at(f, counting::<1>(), skew, len)?;
        fill_at(f, counting::<3>(), skew, len)?;
        fill_at(f, counting::<4>(), skew, len)?;
        fill_at(f, counting::<12>(), skew, len)?;
        fill_at(f, counting::<128>(), skew, len)?;
        fill_at(f, counting::<256>(), skew, len)?;
        fill_at(f, [0_u8; 20], skew, len)?;
    }
    fill_at(f, 1.5_f64, 8, 100)
}

fn a_large_odd_pattern_fills(f: &Fixture) -> Result<()> {
    fill_at(f, [1_u8, 2, 3, 4, 5, 6, 7], 1, 50_001)
}

fn large_transfers_keep_every_byte(f: &Fixture) -> Result<()> {
    let data = noise::<u8>(1, 4099).repeat(3100);
    let (first, second) = (f.queue.upload(&data)?, f.queue.buffer(data.len())?);
    f.queue.copy(&first, &second)?;
    assert!(f.read(&second)? == data, "the bytes differ");
    Ok(())
}

fn large_slices_move_between_their_neighbours(f: &Fixture) -> Result<()> {
    let data = noise::<u8>(1, 4099).repeat(3100);
    let (buffer, len) = (f.queue.buffer::<u8>(data.len() + 8)?, data.len());
    let slice = buffer.slice(3..3 + len)?;
    f.queue.fill(&buffer, 7)?;
    f.queue.write(&slice, data.clone())?;
    let all = f.queue.download(&buffer)?;
    let mut back = vec![0; len];
    f.queue.read_blocking(&slice, &mut back)?;
    f.queue.fill(&buffer, 9)?;
    assert!(back == data, "the slice differs");
    assert!(
        all.wait()? == [&[7; 3], &data[..], &[7; 5]].concat(),
        "the buffer differs"
    );
    Ok(())
}

fn pinned_host_buffers_come_back(f: &Fixture) -> Result<()> {
    let data = noise::<u32>(1, 70_000);
    let mut up = f.context.host_buffer::<u32>(data.len())?;
    assert!(up.iter().all(|&x| x == 0));
    up.copy_from_slice(&data);
    let (buffer, address) = (f.queue.buffer(data.len())?, up.as_ptr());
    let up = f.queue.write(&buffer, up)?;
    let down = f.queue.read(&buffer, f.context.host_buffer(data.len())?)?;
    assert_same(&down.wait()?, &data, "the download");
    assert_eq!(up.wait()?.as_ptr(), address);
    Ok(())
}

fn a_blocking_write_is_done_with_its_source(f: &Fixture) -> Result<()> {
    let (buffer, mut host) = (f.queue.buffer(4096)?, vec![1_u32; 4096]);
    f.queue.write_blocking(&buffer, &host)?;
    host.fill(2);
    assert_same(&f.read(&buffer)?, &[1; 4096], "the buffer");
    Ok(())
}

fn a_refused_transfer_gives_its_buffer_back(f: &Fixture) -> Result<()> {
    let buffer = f.queue.upload(&[1_u32, 2])?;
    let Err(failed) = f.queue.write(&buffer, vec![7, 8, 9]) else {
        panic!("three elements fitted in two");
    };
    assert_eq!(failed.value, Some(vec![7, 8, 9]));
    assert_error!(Err::<(), _>(failed), Error::Invalid { .. }, "3", "2");
    assert_eq!(f.read(&buffer)?, [1, 2]);
    Ok(())
}

/// A GPU has other ways for short transfers, and for those that find it idle.
fn blocking_transfers_of_any_size_keep_their_place(f: &Fixture) -> Result<()> {
    let other = f.context.queue()?;
    for len in [
        1,
        4 << 10,
        (64 << 10) + 1,
        512 << 10,
        (512 << 10) + 1,
        (1 << 20) + 1,
    ] {
        let (data, mut back) = (f.queue.buffer::<u8>(len)?, vec![0; len]);
        let bytes = noise::<u8>(len as u64, len);
        f.queue.write_blocking(&data, &bytes)?;
        other.read_blocking(&data, &mut back)?;
        assert!(back == bytes, "{len} bytes, with nothing in flight");
        other.fill(&data, 7)?;
        f.queue.read_blocking(&data, &mut back)?;
        assert!(back == vec![7; len], "{len} bytes, behind a fill");
        other.fill(&data, 8)?;
        f.queue.write_blocking(&data, &bytes)?;
        assert!(f.read(&data)? == bytes, "{len} bytes, over a fill");
    }
    Ok(())
}
