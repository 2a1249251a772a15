//! Whole-wave copies between registers and a window of memory. `None` means that it was too short.

use super::access::Shape;
use crate::memory::active;
use crate::registers::Row;
use crate::simd::Simd;
use crate::{Access, Pattern};

/// Where each lane is in the window: its `low` minus `least`.
pub(super) struct Offsets<'a> {
    pub low: &'a Row,
    pub least: u32,
    pub lanes: u64,
    pub shape: Shape,
}

impl Offsets<'_> {
    #[inline(always)]
    fn of(&self, lane: usize) -> usize {
        self.low.0[lane].wrapping_sub(self.least) as usize
    }
}

/// Dword `n` of a value of `W` bytes, zero-extended.
#[inline(always)]
fn dword<const W: usize>(value: &[u8; W], n: usize) -> u32 {
    let mut bytes = [0; 4];
    bytes[..W.min(4)].copy_from_slice(&value[4 * n..][..W.min(4)]);
    u32::from_le_bytes(bytes)
}

#[inline(always)]
fn set_value<const W: usize>(value: &mut [u8; W], data: &[&Row; 4], lane: usize) {
    for (n, row) in data[..W.div_ceil(4)].iter().enumerate() {
        value[4 * n..][..W.min(4)].copy_from_slice(&row.0[lane].to_le_bytes()[..W.min(4)]);
    }
}

#[inline(always)]
fn value_at<const W: usize>(window: &[u8], offset: usize) -> Option<&[u8; W]> {
    window.get(offset..offset + W)?.first_chunk()
}

#[inline(always)]
fn value_at_mut<const W: usize>(window: &mut [u8], offset: usize) -> Option<&mut [u8; W]> {
    window.get_mut(offset..offset + W)?.first_chunk_mut()
}

/// Calls `$function` with the width as a constant, in a function of its own.
macro_rules! by_width {
    ($simd:expr, $width:expr, $function:ident $arguments:tt) => {
        by_width!($simd, $width, $function $arguments, 4 8 16 1 2 12)
    };
    ($simd:expr, $width:expr, $function:ident $arguments:tt, $($w:literal)*) => {
        match $width {
            $($w => $simd.outlined(#[inline(always)] move || $function::<$w> $arguments),)*
            _ => None,
        }
    };
}

#[inline(always)]
pub(super) fn load<S: Simd>(
    simd: S,
    width: u32,
    window: &[u8],
    offsets: &Offsets<'_>,
    results: &mut [Box<Row>],
) -> Option<()> {
    by_width!(simd, width, load_as(window, offsets, results))
}

#[inline(always)]
fn load_as<const W: usize>(
    window: &[u8],
    offsets: &Offsets<'_>,
    results: &mut [Box<Row>],
) -> Option<()> {
    for (n, row) in results.get_mut(..W.div_ceil(4))?.iter_mut().enumerate() {
        let row = &mut row.0;
        match offsets.shape {
            Shape::Repeats => {
                for (group, lanes) in row.as_chunks_mut::<8>().0.iter_mut().enumerate() {
                    *lanes = [dword::<W>(value_at(window, offsets.of(8 * group))?, n); 8];
                }
            }
            Shape::Runs => {
                for (group, lanes) in row.as_chunks_mut::<8>().0.iter_mut().enumerate() {
                    let start = offsets.of(8 * group);
                    let values: &[[u8; W]; 8] = window
                        .get(start..start + 8 * W)?
                        .as_chunks()
                        .0
                        .first_chunk()?;
                    let mut dwords = [0; 8];
                    for (to, value) in dwords.iter_mut().zip(values) {
                        *to = dword(value, n);
                    }
                    *lanes = dwords;
                }
            }
            _ if offsets.lanes == u64::MAX => {
                for (lane, to) in row.iter_mut().enumerate() {
                    *to = dword::<W>(value_at(window, offsets.of(lane))?, n);
                }
            }
            _ => {
                for lane in active(offsets.lanes) {
                    row[lane] = dword::<W>(value_at(window, offsets.of(lane))?, n);
                }
            }
        }
    }
    Some(())
}

/// Where lanes share an address, the highest one's value stays.
#[inline(always)]
pub(super) fn store<S: Simd>(
    simd: S,
    width: u32,
    window: &mut [u8],
    offsets: &Offsets<'_>,
    data: [&Row; 4],
) -> Option<()> {
    by_width!(simd, width, store_as(window, offsets, &data))
}

#[inline(always)]
fn store_as<const W: usize>(
    window: &mut [u8],
    offsets: &Offsets<'_>,
    data: &[&Row; 4],
) -> Option<()> {
    if offsets.shape == Shape::Runs {
        for group in 0..8 {
            let mut values = [[0; W]; 8];
            for (lane, value) in values.iter_mut().enumerate() {
                set_value(value, data, 8 * group + lane);
            }
            let start = offsets.of(8 * group);
            window
                .get_mut(start..start + 8 * W)?
                .copy_from_slice(values.as_flattened());
        }
        return Some(());
    }
    for lane in active(offsets.lanes) {
        set_value::<W>(value_at_mut(window, offsets.of(lane))?, data, lane);
    }
    Some(())
}

/// The most common atomic.
#[inline(never)]
pub(super) fn add(
    window: &mut [u8],
    offsets: &Offsets<'_>,
    data: &Row,
    old: &mut Row,
) -> Option<()> {
    for lane in active(offsets.lanes) {
        let value = value_at_mut(window, offsets.of(lane))?;
        old.0[lane] = u32::from_le_bytes(*value);
        *value = old.0[lane].wrapping_add(data.0[lane]).to_le_bytes();
    }
    Some(())
}

/// Whether a private access is aligned, so that none of its dwords straddles two of the scratch's.
#[inline(always)]
pub(super) fn stays_in_dwords(access: &Access<'_>) -> bool {
    let mut bits = access.start as u32;
    if access.pattern != Pattern::Uniform {
        for lane in active(access.lanes) {
            bits |= access.address(lane as u32) as u32;
        }
    }
    bits & (access.width.min(4) - 1) == 0
}

/// The offsets in a private window of each lane's first dword. Later dwords follow a row apart.
#[inline(always)]
fn private_offsets(access: &Access<'_>) -> Row {
    let shift = (access.base as u32).wrapping_sub(access.start as u32 & !3);
    let mut offsets = Row(*access.low);
    for (lane, offset) in offsets.0.iter_mut().enumerate() {
        let byte = offset.wrapping_add(shift);
        *offset = (byte & !3)
            .wrapping_mul(access.wave_size)
            .wrapping_add(lane as u32 * 4 + (byte & 3));
    }
    offsets
}

/// Whether each dword of a private access is one whole row of the scratch.
#[inline(always)]
fn is_whole_rows(access: &Access<'_>) -> bool {
    access.pattern == Pattern::Uniform
        && access.width >= 4
        && access.wave_size == 64
        && cfg!(target_endian = "little")
}

#[inline(always)]
pub(super) fn load_private<S: Simd>(
    simd: S,
    access: &Access<'_>,
    window: &[u8],
    results: &mut [Box<Row>],
) -> Option<()> {
    simd.outlined(
        #[inline(always)]
        move || {
            for n in 0..access.width.div_ceil(4) as usize {
                let window = window.get(n * 4 * access.wave_size as usize..)?;
                if is_whole_rows(access) {
                    results.get_mut(n)?.0 = bytemuck::cast(*window.first_chunk::<256>()?);
                } else {
                    let offsets = Offsets {
                        low: &private_offsets(access),
                        least: 0,
                        lanes: access.lanes,
                        shape: Shape::Any,
                    };
                    load(
                        simd,
                        access.width.min(4),
                        window,
                        &offsets,
                        results.get_mut(n..)?,
                    )?;
                }
            }
            Some(())
        },
    )
}

#[inline(always)]
pub(super) fn store_private<S: Simd>(
    simd: S,
    access: &Access<'_>,
    window: &mut [u8],
    data: [&Row; 4],
) -> Option<()> {
    simd.outlined(
        #[inline(always)]
        move || {
            for (n, &row) in data
                .iter()
                .enumerate()
                .take(access.width.div_ceil(4) as usize)
            {
                let window = window.get_mut(n * 4 * access.wave_size as usize..)?;
                if is_whole_rows(access) {
                    let bytes = window.first_chunk_mut::<256>()?;
                    let mut merged = Row(bytemuck::cast(*bytes));
                    simd.blend(&mut merged, row, access.lanes);
                    *bytes = bytemuck::cast(merged.0);
                } else {
                    let offsets = Offsets {
                        low: &private_offsets(access),
                        least: 0,
                        lanes: access.lanes,
                        shape: Shape::Any,
                    };
                    store(simd, access.width.min(4), window, &offsets, [row; 4])?;
                }
            }
            Some(())
        },
    )
}
