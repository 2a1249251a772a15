//! Writes each active lane's bytes from registers. Where lanes share an address, the highest one's stay.
//!
//! # Safety
//! Each function needs the bytes of every active lane to be writable.

use super::super::registers::Row;
use super::all;
use super::place::Located;
use super::wide::Wide;
use crate::AtomicOp;
use crate::meaning::atomic::Atomic;
use crate::memory::active;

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
        } else {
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

/// Adds a dword for each lane, as counters and histograms do.
#[inline(always)]
pub(super) unsafe fn add<const LANES: usize>(to: Located<'_>, addends: &Row) {
    let atomic = Atomic::new(AtomicOp::Add, 4, false);
    each_lane::<LANES>(
        to.lanes,
        #[inline(always)]
        |lane| {
            let place = to.at(lane).cast::<u32>();
            // SAFETY: see the module.
            unsafe {
                place.write_unaligned(atomic.apply(
                    place.read_unaligned().into(),
                    addends.0[lane].into(),
                    0,
                ) as u32)
            };
        },
    );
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
