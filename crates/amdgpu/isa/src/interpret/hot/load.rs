//! Reads each lane's bytes into registers.
//!
//! # Safety
//! Each function needs the bytes of every lane, active or not, to be readable, and so all `len` bytes.

use std::arch::x86_64::__m128i;

use super::super::registers::Row;
use super::all;
use super::place::Located;
use super::wide::Wide;

/// Consecutive dwords.
#[inline(always)]
pub(super) unsafe fn run<W: Wide, const LANES: usize>(
    w: W,
    from: *const u8,
    lanes: u64,
    row: &mut Row,
) {
    for part in 0..LANES / W::LANES {
        // SAFETY: see the module.
        let dwords = unsafe { from.cast::<W::Vector>().add(part).read_unaligned() };
        w.merge::<LANES>(row, part, lanes, dwords);
    }
}

/// The dwords of `WIDTH` bytes, and then zeros.
#[inline(always)]
unsafe fn value<const WIDTH: usize>(from: *const u8) -> [u32; 4] {
    let mut dwords = [0_u32; 4];
    // SAFETY: see the module. No value is wider than four dwords.
    unsafe { from.copy_to_nonoverlapping(dwords.as_mut_ptr().cast(), WIDTH) };
    dwords
}

/// `WIDTH` bytes for each lane, into as many of `rows` as that takes.
#[inline(always)]
pub(super) unsafe fn values<W: Wide, const LANES: usize, const WIDTH: usize>(
    w: W,
    from: Located<'_>,
    is_uniform: bool,
    rows: &mut [Row],
) {
    let rows = &mut rows[..WIDTH.div_ceil(4)];
    // SAFETY: see the module.
    unsafe {
        if is_uniform {
            for (row, dword) in rows.iter_mut().zip(value::<WIDTH>(from.at(0))) {
                for part in 0..LANES / W::LANES {
                    w.merge::<LANES>(row, part, from.lanes, w.splat(dword));
                }
            }
        } else if WIDTH > 4 {
            transposed::<W, LANES, WIDTH>(w, from, rows);
        } else if nearby::<W, LANES, WIDTH>(w, from, &mut rows[0]).is_none() {
            scattered::<W, LANES, WIDTH>(w, from, &mut rows[0]);
        }
    }
}

/// Takes each part's values out of one vector of memory, if that holds them. Runs, the rows of tiles,
/// repeated values and clamped neighbours are like that.
#[inline(always)]
unsafe fn nearby<W: Wide, const LANES: usize, const WIDTH: usize>(
    w: W,
    from: Located<'_>,
    row: &mut Row,
) -> Option<()> {
    let size = 4 * W::LANES;
    let (last, mut starts, mut bits) = (from.len.checked_sub(size)?, [0; 8], w.splat(0));
    for (part, start) in starts[..LANES / W::LANES].iter_mut().enumerate() {
        *start = last.min(from.offsets.0[part * W::LANES + from.leader::<W>(part)] as usize);
        let distance = w.sub(w.get(from.offsets, part), w.splat(*start as u32));
        bits = w.select(W::bits(from.lanes, part), w.or(bits, distance), bits);
    }
    w.is_zero(w.and(bits, w.splat(!(size - WIDTH) as u32)))
        .then_some(())?;
    for (part, &start) in starts[..LANES / W::LANES].iter().enumerate() {
        let distance = w.sub(w.get(from.offsets, part), w.splat(start as u32));
        // SAFETY: it starts no later than `last`.
        let near = unsafe { from.bytes.add(start).cast::<W::Vector>().read_unaligned() };
        let mut values = w.permute(near, w.right(distance, w.splat(2)));
        if WIDTH < 4 {
            let shift = w.left(w.and(distance, w.splat(3)), w.splat(3));
            values = w.and(
                w.right(values, shift),
                w.splat(all(8 * WIDTH.min(4)) as u32),
            );
        }
        w.merge::<LANES>(row, part, from.lanes, values);
    }
    Some(())
}

#[inline(always)]
unsafe fn scattered<W: Wide, const LANES: usize, const WIDTH: usize>(
    w: W,
    from: Located<'_>,
    row: &mut Row,
) {
    for part in 0..LANES / W::LANES {
        if W::bits(from.lanes, part) != 0 {
            let mut values = Row::ZERO;
            for lane in 0..W::LANES {
                // SAFETY: see the module.
                values.0[lane] = unsafe { value::<WIDTH>(from.at(part * W::LANES + lane)) }[0];
            }
            w.merge::<LANES>(row, part, from.lanes, w.get(&values, 0));
        }
    }
}

/// Values of several dwords.
#[inline(always)]
unsafe fn transposed<W: Wide, const LANES: usize, const WIDTH: usize>(
    w: W,
    from: Located<'_>,
    rows: &mut [Row],
) {
    for part in 0..LANES / W::LANES {
        let mut vectors = [w.splat(0); 4];
        for (n, vector) in vectors.iter_mut().enumerate() {
            let mut quads = [bytemuck::Zeroable::zeroed(); 4];
            for (square, quad) in quads[..W::LANES / 4].iter_mut().enumerate() {
                // SAFETY: see the module.
                let dwords = unsafe { value::<WIDTH>(from.at(part * W::LANES + 4 * square + n)) };
                *quad = bytemuck::cast::<_, __m128i>(dwords);
            }
            *vector = w.join(quads);
        }
        for (row, dwords) in rows.iter_mut().zip(w.transpose(vectors)) {
            w.merge::<LANES>(row, part, from.lanes, dwords);
        }
    }
}
