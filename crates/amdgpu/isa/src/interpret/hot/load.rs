//! Reads each lane's bytes into registers.
//!
//! # Safety
//! Each function needs the bytes of every lane, active or not, to be readable, and so all `len` bytes.

use std::arch::x86_64::__m128i;

use super::super::registers::Row;
use super::place::Located;
use super::wide::Wide;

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
    rows: &mut [Row],
) {
    let rows = &mut rows[..WIDTH.div_ceil(4)];
    // SAFETY: see the module.
    unsafe {
        match WIDTH {
            ..=4 => scattered::<W, LANES, WIDTH>(w, from, &mut rows[0]),
            _ => transposed::<W, LANES, WIDTH>(w, from, rows),
        }
    }
}

#[inline(always)]
unsafe fn scattered<W: Wide, const LANES: usize, const WIDTH: usize>(
    w: W,
    from: Located<'_>,
    row: &mut Row,
) {
    for part in 0..LANES / W::LANES {
        if W::bits(from.lanes, part) == 0 {
            continue;
        }
        let (offsets, last) = (w.get(from.offsets, part), from.len.wrapping_sub(4));
        let values = if last < 1 << 31 {
            // The dword around a narrow value must lie within the bytes too.
            let starts = if WIDTH < 4 {
                w.min(offsets, w.splat(last as u32))
            } else {
                offsets
            };
            // SAFETY: see the module.
            let dwords = unsafe { w.gather(from.bytes, starts) };
            let shifts = w.left(w.sub(offsets, starts), w.splat(3));
            w.and(
                w.right(dwords, shifts),
                w.splat(super::all(8 * WIDTH.min(4)) as u32),
            )
        } else {
            let mut values = Row::ZERO;
            for lane in 0..W::LANES {
                // SAFETY: see the module.
                values.0[lane] = unsafe { value::<WIDTH>(from.at(part * W::LANES + lane)) }[0];
            }
            w.get(&values, 0)
        };
        w.merge::<LANES>(row, part, from.lanes, values);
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
