//! Writes each active lane's bytes from registers. Where lanes share an address, the highest one's stay.
//!
//! # Safety
//! Each function needs the bytes of every active lane to be writable.

use super::super::registers::Row;
use super::all;
use super::place::Located;
use super::wide::Wide;
use crate::memory::active;

#[inline(always)]
unsafe fn part_of_run<W: Wide>(w: W, to: *mut u8, lanes: u64, dwords: W::Vector) {
    // SAFETY: see the module.
    unsafe {
        match lanes {
            0 => {}
            _ if lanes == all(W::LANES) => to.cast::<W::Vector>().write_unaligned(dwords),
            _ => w.write_lanes(to, lanes, dwords),
        }
    }
}

/// Consecutive dwords.
#[inline(always)]
pub(super) unsafe fn run<W: Wide, const LANES: usize>(w: W, to: *mut u8, lanes: u64, row: &Row) {
    for part in 0..LANES / W::LANES {
        let to = to.wrapping_add(4 * part * W::LANES);
        // SAFETY: see the module.
        unsafe { part_of_run(w, to, W::bits(lanes, part), w.get(row, part)) };
    }
}

/// `WIDTH` bytes for each lane, from as many of `rows` as that takes.
#[inline(always)]
pub(super) unsafe fn values<W: Wide, const LANES: usize, const WIDTH: usize>(
    w: W,
    to: Located<'_>,
    rows: &[Row],
) {
    let rows = &rows[..WIDTH.div_ceil(4)];
    // SAFETY: see the module.
    unsafe {
        if WIDTH > 4 {
            transposed::<W, LANES, WIDTH>(w, to, rows);
        } else if WIDTH < 4 || runs::<W, LANES>(w, to, &rows[0]).is_none() {
            each_lane::<LANES>(
                to.lanes,
                #[inline(always)]
                |lane| {
                    to.at(lane)
                        .copy_from_nonoverlapping(rows[0].0[lane].to_le_bytes().as_ptr(), WIDTH);
                },
            );
        }
    }
}

#[inline(always)]
fn each_lane<const LANES: usize>(lanes: u64, mut body: impl FnMut(usize)) {
    if lanes == all(LANES) {
        for lane in 0..LANES {
            body(lane);
        }
    } else {
        for lane in active(lanes) {
            body(lane);
        }
    }
}

/// Writes dwords, if those of each part are consecutive.
#[inline(always)]
unsafe fn runs<W: Wide, const LANES: usize>(w: W, to: Located<'_>, row: &Row) -> Option<()> {
    let mut strays = w.splat(0);
    for part in 0..LANES / W::LANES {
        let leader = to.leader::<W>(part);
        let start = to.offsets.0[part * W::LANES + leader].wrapping_sub(4 * leader as u32);
        let other = w.xor(w.get(to.offsets, part), w.add(w.splat(start), w.dwords(0)));
        strays = w.select(W::bits(to.lanes, part), w.or(strays, other), strays);
    }
    // A run could wrap around in more bytes than these.
    (w.is_zero(strays) && to.len < 1 << 31).then_some(())?;
    for part in 0..LANES / W::LANES {
        let leader = to.leader::<W>(part);
        let start = to.at(part * W::LANES + leader).wrapping_sub(4 * leader);
        // SAFETY: each active lane's dword is the one at its offset.
        unsafe { part_of_run(w, start, W::bits(to.lanes, part), w.get(row, part)) };
    }
    Some(())
}

/// Values of several dwords.
#[inline(always)]
unsafe fn transposed<W: Wide, const LANES: usize, const WIDTH: usize>(
    w: W,
    to: Located<'_>,
    rows: &[Row],
) {
    // A lane's value is in the row of its number modulo four, at its number rounded down to that.
    let mut values = [Row::ZERO; 4];
    for part in 0..LANES / W::LANES {
        let mut vectors = [w.splat(0); 4];
        for (vector, row) in vectors.iter_mut().zip(rows) {
            *vector = w.get(row, part);
        }
        for (row, vector) in values.iter_mut().zip(w.transpose(vectors)) {
            w.set(row, part, vector);
        }
    }
    each_lane::<LANES>(
        to.lanes,
        #[inline(always)]
        |lane| {
            let value = &values[lane % 4].0[lane & 60..][..4];
            // SAFETY: see the module. No value is wider than four dwords.
            unsafe {
                to.at(lane)
                    .copy_from_nonoverlapping(value.as_ptr().cast(), WIDTH)
            };
        },
    );
}
