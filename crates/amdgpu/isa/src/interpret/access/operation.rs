//! The one place where vector accesses meet the [`Memory`].

use super::super::context::Context;
use super::super::registers::Row;
use super::super::simd::{Portable, Simd};
use super::super::steps::Steps;
use super::addresses::{Addresses, Shape};
use super::copy::{self, Offsets};
use super::data::Data;
use crate::inst::{CachePolicy, Scope};
use crate::memory::active;
use crate::{Access, AccessKind, Fault, Grant, Memory, Pattern, Space, WaveSize, abi};

/// What an access does, apart from where.
#[derive(Clone, Copy)]
pub(crate) struct Operation {
    /// Its instruction's offset in the code.
    pub pc: u64,
    pub kind: AccessKind,
    pub width: u32,
    can_poll: bool,
    scope: Option<Scope>,
    pub wave_size: WaveSize,
    pub flushes: bool,
    pub first_dword: u8,
}

/// The registers of an access.
pub(crate) struct Ports<'a> {
    /// A store's dwords, or the low and high dwords of an atomic's two operands.
    pub data: [&'a Row; 4],
    /// Where the active lanes put what they read.
    pub results: &'a mut [Row],
}

impl Steps<'_> {
    pub(in super::super) fn operation(
        &self,
        kind: AccessKind,
        width: u32,
        returns: bool,
        cache: CachePolicy,
    ) -> Operation {
        Operation {
            pc: self.pc,
            kind,
            width,
            can_poll: kind.can_poll(returns, cache),
            scope: cache.scope,
            wave_size: self.wave_size,
            flushes: false,
            first_dword: 0,
        }
    }
}

impl Operation {
    /// The same operation, with what `FORM` says about it known to the optimiser.
    #[inline(always)]
    pub fn knowing<const FORM: i32>(&self) -> Self {
        let kind = match FORM {
            0 => {
                return Self {
                    first_dword: 0,
                    ..*self
                };
            }
            1.. => AccessKind::Load,
            _ => AccessKind::Store,
        };
        Self {
            kind,
            width: FORM.unsigned_abs(),
            first_dword: 0,
            ..*self
        }
    }

    #[inline(always)]
    pub fn dwords(&self) -> usize {
        self.width.div_ceil(4) as usize
    }

    #[inline(always)]
    pub fn describe<'a>(
        &self,
        code: u64,
        (space, base): (Space, u64),
        addresses: &Addresses<'a>,
    ) -> Access<'a> {
        let start = base.wrapping_add(addresses.least);
        Access {
            pc: code.wrapping_add(self.pc),
            kind: self.kind,
            space,
            can_poll: self.can_poll,
            scope: self.scope,
            width: self.width,
            lanes: addresses.lanes,
            pattern: addresses.pattern,
            start,
            end: start
                .saturating_add(addresses.most - addresses.least)
                .saturating_add(self.width.into()),
            is_in_eights: addresses.shape == Shape::Runs,
            wave_size: self.wave_size,
            first_dword: self.first_dword,
            base,
            low: &addresses.low.0,
            high: &addresses.high.0,
            data: None,
        }
    }

    /// Performs the access at `base` plus `addresses`.
    #[inline(always)]
    pub(in super::super) fn perform<S: Simd>(
        &self,
        simd: S,
        Ports { data, results }: Ports<'_>,
        context: &mut Context<'_>,
        (space, base): (Space, u64),
        addresses: &Addresses<'_>,
    ) -> Result<(), Fault> {
        let mut access = self.describe(context.base, (space, base), addresses);
        let written = Data {
            rows: data,
            flushes: self.flushes,
        };
        access.data = (self.kind != AccessKind::Load).then_some(written);
        if space != Space::Global && access.end > 1 << 32 {
            return self.perform_wrapped(&access, results, context);
        }
        let offsets = Offsets {
            low: addresses.low,
            least: addresses.least as u32,
            lanes: addresses.lanes,
            shape: addresses.shape,
        };
        let fast = addresses.shape != Shape::Far
            && (space != Space::Private || copy::stays_in_dwords(simd, &access));
        let grant = context.memory().access(&access)?;
        if let (Some(bytes), Space::Global, Pattern::Contiguous) =
            (grant.readable(), space, addresses.pattern)
        {
            simd.prefetch(bytes, 64 * self.width as usize);
        }
        let copied = match (grant, self.kind, space) {
            (Grant::PerLane, ..) => return through_calls(&access, results, context.memory()),
            (Grant::Deferred, ..) => return Ok(()),
            (window, ..) if !fast => through_window(&access, results, window),
            (window, AccessKind::Load, _) => {
                let bytes = window.readable().ok_or(Fault)?;
                match space {
                    Space::Private => copy::load_private(simd, &access, bytes, results),
                    _ => copy::load(simd, self.width, bytes, offsets, results),
                }
            }
            (Grant::Window(bytes), AccessKind::Store, Space::Private) => {
                copy::store_private(simd, &access, bytes, data)
            }
            (Grant::Window(bytes), AccessKind::Store, _) => {
                copy::store(simd, self.width, bytes, offsets, data)
            }
            (Grant::Window(bytes), AccessKind::Atomic(operation), Space::Global | Space::Local) => {
                copy::update(
                    written.atomic(&access, operation),
                    bytes,
                    offsets,
                    data,
                    results,
                )
            }
            (window, ..) => through_window(&access, results, window),
        };
        copied.ok_or(Fault)
    }

    /// Local and private addresses are sums of 32 bits: compilers pair negative bases with offsets.
    #[cold]
    fn perform_wrapped(
        self,
        access: &Access<'_>,
        results: &mut [Row],
        context: &mut Context<'_>,
    ) -> Result<(), Fault> {
        let low = Row(access.low.map(|low| low.wrapping_add(access.base as u32)));
        let addresses = Addresses::survey(Portable, &low, None, access.lanes, self.width);
        let access = Access {
            data: access.data,
            ..self.describe(context.base, (access.space, 0), &addresses)
        };
        match context.memory().access(&access)? {
            Grant::PerLane => through_calls(&access, results, context.memory()),
            Grant::Deferred => Ok(()),
            window => through_window(&access, results, window).ok_or(Fault),
        }
    }
}

/// Any access, lane by lane.
#[inline(never)]
fn through_window(access: &Access<'_>, results: &mut [Row], mut window: Grant<'_>) -> Option<()> {
    let (width, start) = (access.width as usize, access.span().start);
    for lane in active(access.lanes) {
        let address = access.address(lane as u32);
        let index = |byte: usize| {
            let at = match (access.space, address.wrapping_add(byte as u64)) {
                (Space::Private, at) => abi::scratch_index(access.wave_size, lane as u32, at),
                (_, at) => at,
            };
            usize::try_from(at.wrapping_sub(start)).ok()
        };
        // Private bytes are not adjacent beyond their dword.
        let piece = if access.space == Space::Private {
            1
        } else {
            width
        };
        let mut value = [0; 16];
        if access.kind != AccessKind::Store {
            let bytes = window.readable()?;
            for (n, to) in value[..width].chunks_mut(piece).enumerate() {
                copy_bytes(to, bytes.get(index(n)?..)?.get(..piece)?);
            }
            deliver(access, results, lane, value);
        }
        if let Some(data) = access.data {
            let Grant::Window(bytes) = &mut window else {
                return None;
            };
            let value = data.value(access, lane, u128::from_le_bytes(value) as u64);
            for (n, from) in value.to_le_bytes()[..width].chunks(piece).enumerate() {
                copy_bytes(bytes.get_mut(index(n)?..)?.get_mut(..piece)?, from);
            }
        }
    }
    Some(())
}

#[inline(never)]
fn through_calls(
    access: &Access<'_>,
    results: &mut [Row],
    memory: &mut dyn Memory,
) -> Result<(), Fault> {
    let width = access.width as usize;
    for lane in active(access.lanes) {
        let mut value = [0; 16];
        match (access.kind, access.data) {
            (AccessKind::Store, Some(data)) => {
                let bytes = data.value(access, lane, 0).to_le_bytes();
                memory.write(access, lane as u32, &bytes[..width])?;
                continue;
            }
            (_, Some(data)) => {
                let update = |old: u64| data.value(access, lane, old) as u64;
                value = u128::from(memory.update(access, lane as u32, &update)?).to_le_bytes();
            }
            (_, None) => memory.read(access, lane as u32, &mut value[..width])?,
        }
        deliver(access, results, lane, value);
    }
    Ok(())
}

#[inline(always)]
fn deliver(access: &Access<'_>, results: &mut [Row], lane: usize, value: [u8; 16]) {
    let dwords = &value.as_chunks().0[..access.width.div_ceil(4) as usize];
    for (row, &dword) in results.iter_mut().zip(dwords) {
        row.0[lane] = u32::from_le_bytes(dword);
    }
}

/// Spares the widths of atomics a call of `memcpy`.
#[inline(always)]
fn copy_bytes(to: &mut [u8], from: &[u8]) {
    match from.len() {
        4 => to[..4].copy_from_slice(&from[..4]),
        8 => to[..8].copy_from_slice(&from[..8]),
        _ => to.copy_from_slice(from),
    }
}
