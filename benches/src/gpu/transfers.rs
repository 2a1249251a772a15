//! Bandwidth, from pageable and from pinned memory.

use anyhow::{Context, Result, ensure};

use crate::gpu::table::{Goal, Table, Unit, race};
use crate::gpu::{Fixture, LARGEST};

/// Two timings of one thing differ by about this much, so a tie may come out this low.
const TIE: f64 = 0.95;

fn pattern(len: usize) -> impl Iterator<Item = u8> {
    (0..len as u32).map(|at| (at.wrapping_mul(0x9e37_79b1) >> 24) as u8)
}

fn label(len: usize) -> String {
    match len >> 20 {
        0 => format!("{} KiB", len >> 10),
        mebibytes => format!("{mebibytes} MiB"),
    }
}

pub fn pageable(fixture: &Fixture, table: &mut Table) -> Result<()> {
    let (source, whole) = (
        Vec::from_iter(pattern(LARGEST)),
        fixture.queue.buffer(LARGEST)?,
    );
    let (mut theirs, mut ours) = (vec![1_u8; LARGEST], vec![1_u8; LARGEST]);
    let mebibytes = [1, 2, 4, 8, 12, 16, 64, 256].map(|count: usize| count << 20);
    for len in [4 << 10, 64 << 10, 256 << 10].into_iter().chain(mebibytes) {
        let (repeats, device) = (((16 << 20) / len).clamp(1, 200), whole.slice(..len)?);
        let goal = Goal::SpeedAtLeast(if len == LARGEST { 4.0 } else { TIE });
        let (source, unit) = (&source[..len], Unit::Bytes(len * repeats));
        let times = race(
            || (0..repeats).try_for_each(|_| fixture.raw.upload(source)),
            || (0..repeats).try_for_each(|_| Ok(fixture.queue.write_blocking(&device, source)?)),
        )?;
        table.add(
            &format!("pageable upload, {}", label(len)),
            times,
            unit,
            goal,
        );
        let (theirs, ours) = (&mut theirs[..len], &mut ours[..len]);
        let times = race(
            || (0..repeats).try_for_each(|_| fixture.raw.download(theirs)),
            || (0..repeats).try_for_each(|_| Ok(fixture.queue.read_blocking(&device, ours)?)),
        )?;
        table.add(
            &format!("pageable download, {}", label(len)),
            times,
            unit,
            goal,
        );
        ensure!(
            theirs == source && ours == source,
            "the bytes came back changed"
        );
    }
    Ok(())
}

pub fn pinned(fixture: &Fixture, table: &mut Table) -> Result<()> {
    let (queue, goal, unit) = (
        &fixture.queue,
        Goal::SpeedAtLeast(0.97),
        Unit::Bytes(LARGEST),
    );
    let (device, mut ours) = (
        queue.buffer(LARGEST)?,
        queue.context().host_buffer(LARGEST)?,
    );
    let mut theirs = fixture.raw.pinned().context("cannot pin memory")?;
    // SAFETY: the memory is never freed, and this is the only reference to it.
    let theirs = unsafe { theirs.as_mut() };
    for ((ours, theirs), byte) in ours.iter_mut().zip(&mut *theirs).zip(pattern(LARGEST)) {
        (*ours, *theirs) = (byte, byte);
    }
    let times = race(
        || fixture.raw.upload(theirs),
        || Ok(queue.write_blocking(&device, &ours)?),
    )?;
    table.add("pinned upload, 256 MiB", times, unit, goal);
    ours.fill(0);
    let download = || Ok(queue.read_blocking(&device, &mut ours)?);
    let times = race(|| fixture.raw.download(theirs), download)?;
    table.add("pinned download, 256 MiB", times, unit, goal);
    ensure!(*ours == *theirs, "the bytes came back changed");
    Ok(())
}
