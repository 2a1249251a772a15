//! Whole-wave copies between registers and a window of memory. `None` means that it was too short.

use super::super::registers::Row;
use super::super::simd::Simd;
use super::addresses::Shape;
use crate::meaning::atomic::Atomic;
use crate::memory::active;
use crate::{Access, AtomicOp, Pattern, WaveSize};

/// Where each lane is in the window: its `low` minus `least`.
#[derive(Clone, Copy)]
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

    /// Where a group of eight lanes starts, if it is active.
    #[inline(always)]
    fn of_group(&self, group: usize) -> Option<usize> {
        (self.lanes >> (8 * group) & 1 == 1).then(|| self.of(8 * group))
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
    offsets: Offsets<'_>,
    results: &mut [Row],
) -> Option<()> {
    by_width!(simd, width, load_as(window, offsets, results))
}

#[inline(always)]
fn load_as<const W: usize>(window: &[u8], offsets: Offsets<'_>, results: &mut [Row]) -> Option<()> {
    let rows = results.get_mut(..W.div_ceil(4))?;
    match offsets.shape {
        Shape::Repeats => {
            for group in 0..8 {
                let Some(start) = offsets.of_group(group) else {
                    continue;
                };
                let value = *value_at::<W>(window, start)?;
                for (n, row) in rows.iter_mut().enumerate() {
                    row.0.as_chunks_mut().0[group] = [dword(&value, n); 8];
                }
            }
        }
        Shape::Runs => {
            for group in 0..8 {
                let Some(start) = offsets.of_group(group) else {
                    continue;
                };
                let values: [[u8; W]; 8] = *window
                    .get(start..start + 8 * W)?
                    .as_chunks()
                    .0
                    .first_chunk()?;
                for (n, row) in rows.iter_mut().enumerate() {
                    let mut dwords = [0; 8];
                    for (to, value) in dwords.iter_mut().zip(&values) {
                        *to = dword(value, n);
                    }
                    row.0.as_chunks_mut().0[group] = dwords;
                }
            }
        }
        _ => {
            let last = window.len().checked_sub(W)?;
            each_lane(
                offsets.lanes,
                #[inline(always)]
                |lane| {
                    let start = Some(offsets.of(lane)).filter(|&start| start <= last)?;
                    let value = *value_at::<W>(window, start)?;
                    for (n, row) in rows.iter_mut().enumerate() {
                        row.0[lane] = dword(&value, n);
                    }
                    Some(())
                },
            )?;
        }
    }
    Some(())
}

/// With all lanes active this is a plain count, which unrolls.
#[inline(always)]
fn each_lane(lanes: u64, mut body: impl FnMut(usize) -> Option<()>) -> Option<()> {
    if lanes == u64::MAX {
        for group in 0..8 {
            for lane in 0..8 {
                body(8 * group + lane)?;
            }
        }
    } else {
        for lane in active(lanes) {
            body(lane)?;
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
    offsets: Offsets<'_>,
    data: [&Row; 4],
) -> Option<()> {
    by_width!(simd, width, store_as(window, offsets, data))
}

#[inline(always)]
fn store_as<const W: usize>(
    window: &mut [u8],
    offsets: Offsets<'_>,
    data: [&Row; 4],
) -> Option<()> {
    if offsets.shape != Shape::Runs {
        return each_lane(
            offsets.lanes,
            #[inline(always)]
            |lane| {
                set_value::<W>(value_at_mut(window, offsets.of(lane))?, &data, lane);
                Some(())
            },
        );
    }
    for group in 0..8 {
        let Some(start) = offsets.of_group(group) else {
            continue;
        };
        let mut values = [[0; W]; 8];
        for (lane, value) in values.iter_mut().enumerate() {
            set_value(value, &data, 8 * group + lane);
        }
        window
            .get_mut(start..start + 8 * W)?
            .copy_from_slice(values.as_flattened());
    }
    Some(())
}

/// An atomic, lowest lane first. `old` is empty unless its old values are wanted.
#[inline(never)]
pub(super) fn update(
    atomic: Atomic,
    window: &mut [u8],
    offsets: Offsets<'_>,
    data: [&Row; 4],
    old: &mut [Row],
) -> Option<()> {
    let known = |operation| Atomic {
        operation,
        wide: false,
        ..atomic
    };
    match atomic.operation {
        _ if atomic.wide => update_as::<8>(atomic, window, offsets, data, old),
        // The most common ones get loops of their own.
        AtomicOp::Add if old.is_empty() => {
            update_as::<4>(known(AtomicOp::Add), window, offsets, data, &mut [])
        }
        AtomicOp::Add => update_as::<4>(known(AtomicOp::Add), window, offsets, data, old),
        AtomicOp::FloatAdd => update_as::<4>(known(AtomicOp::FloatAdd), window, offsets, data, old),
        _ => update_as::<4>(atomic, window, offsets, data, old),
    }
}

/// The same for `lanes` at these offsets in the window.
#[inline(always)]
pub(crate) fn update_at(
    atomic: Atomic,
    window: &mut [u8],
    (low, lanes): (&Row, u64),
    data: [&Row; 4],
    old: &mut [Row],
) -> Option<()> {
    let (least, shape) = (0, Shape::Any);
    update(
        atomic,
        window,
        Offsets {
            low,
            least,
            lanes,
            shape,
        },
        data,
        old,
    )
}

#[inline(always)]
fn update_as<const W: usize>(
    atomic: Atomic,
    window: &mut [u8],
    offsets: Offsets<'_>,
    data: [&Row; 4],
    results: &mut [Row],
) -> Option<()> {
    let (results, last) = (
        results.get_mut(..W / 4).unwrap_or_default(),
        window.len().checked_sub(W)?,
    );
    each_lane(
        offsets.lanes,
        #[inline(always)]
        |lane| {
            let start = Some(offsets.of(lane)).filter(|&start| start <= last)?;
            let value = value_at_mut::<W>(window, start)?;
            let operand = |n: usize| {
                let high = if W == 8 { data[n + 1].0[lane] } else { 0 };
                u64::from(high) << 32 | u64::from(data[n].0[lane])
            };
            let mut bytes = [0; 8];
            bytes[..W].copy_from_slice(value);
            let old = u64::from_le_bytes(bytes);
            value.copy_from_slice(&atomic.apply(old, operand(0), operand(2)).to_le_bytes()[..W]);
            for (n, row) in results.iter_mut().enumerate() {
                row.0[lane] = (old >> (32 * n)) as u32;
            }
            Some(())
        },
    )
}

/// Whether a private access is aligned, so that none of its dwords straddles two of the scratch's.
#[inline(always)]
pub(super) fn stays_in_dwords<S: Simd>(simd: S, access: &Access<'_>) -> bool {
    let low_bits = access.width.min(4) - 1;
    if access.pattern == Pattern::Uniform {
        return access.start as u32 & low_bits == 0;
    }
    let mut misalignments = Row(*access.low);
    for address in &mut misalignments.0 {
        *address = address.wrapping_add(access.base as u32) & low_bits;
    }
    simd.equal(&misalignments, 0) & access.lanes == access.lanes
}

/// The offsets in a private window of each lane's first dword. Later dwords follow a row apart.
#[inline(always)]
fn private_offsets(access: &Access<'_>) -> Row {
    let shift = (access.base as u32).wrapping_sub(access.start as u32 & !3);
    let mut offsets = Row(*access.low);
    for (lane, offset) in offsets.0.iter_mut().enumerate() {
        let byte = offset.wrapping_add(shift);
        *offset = (byte & !3)
            .wrapping_mul(access.wave_size.lanes())
            .wrapping_add(lane as u32 * 4 + (byte & 3));
    }
    offsets
}

/// Whether each dword of a private access is one whole row of the scratch.
#[inline(always)]
fn is_whole_rows(access: &Access<'_>) -> bool {
    access.pattern == Pattern::Uniform
        && access.width >= 4
        && access.wave_size == WaveSize::Wave64
        && cfg!(target_endian = "little")
}

#[inline(always)]
pub(super) fn load_private<S: Simd>(
    simd: S,
    access: &Access<'_>,
    window: &[u8],
    results: &mut [Row],
) -> Option<()> {
    simd.outlined(
        #[inline(always)]
        move || {
            for n in 0..access.width.div_ceil(4) as usize {
                let window = window.get(n * 4 * access.wave_size.lanes() as usize..)?;
                if is_whole_rows(access) {
                    let row = Row(bytemuck::cast(*window.first_chunk::<256>()?));
                    simd.blend(results.get_mut(n)?, &row, access.lanes);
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
                        offsets,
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
                let window = window.get_mut(n * 4 * access.wave_size.lanes() as usize..)?;
                if is_whole_rows(access) && access.lanes == u64::MAX {
                    *window.first_chunk_mut::<256>()? = bytemuck::cast(row.0);
                } else if is_whole_rows(access) {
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
                    store(simd, access.width.min(4), window, offsets, [row; 4])?;
                }
            }
            Some(())
        },
    )
}
