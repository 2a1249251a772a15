//! The one place where vector memory instructions meet the [`Memory`](crate::Memory).

use super::Operands;
use super::atomic::Atomic;
use super::copy::{self, Offsets};
use crate::builder::Builder;
use crate::memory::active;
use crate::operand::Type;
use crate::registers::{EMPTY, Row, Rows, Slot, ZERO_ROW};
use crate::run::Context;
use crate::simd::Simd;
use crate::{Access, AccessKind, AtomicOp, Fault, Grant, Memory, Pattern, Space, Wave};

/// What an instruction moves, apart from where.
#[derive(Clone, Copy)]
pub(super) struct Transfer {
    /// The instruction's offset in the code.
    pub offset: u64,
    pub kind: AccessKind,
    pub width: u32,
    pub glc: bool,
    /// A store's dwords, or the low and high dwords of an atomic's two operands.
    pub data: [Slot; 4],
    pub dst: Option<Slot>,
    pub wave_size: u32,
    pub mode_flushes: bool,
}

/// How the low dwords of the addresses run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Shape {
    /// Lanes are active in whole groups of eight, and each group has one address.
    Repeats,
    /// Lanes are active in whole groups of eight, and each group is contiguous.
    Runs,
    Any,
    /// The high dwords differ too.
    Far,
}

/// The active lanes' addresses, before a common base is added.
pub(super) struct Addresses<'a> {
    low: &'a Row,
    high: &'a Row,
    lanes: u64,
    least: u64,
    most: u64,
    shape: Shape,
    pattern: Pattern,
}

impl<'a> Addresses<'a> {
    /// The base alone, in every lane.
    #[inline(always)]
    pub fn uniform(lanes: u64) -> Self {
        let shape = if lanes == u64::MAX {
            Shape::Repeats
        } else {
            Shape::Any
        };
        Self {
            low: &ZERO_ROW,
            high: &ZERO_ROW,
            lanes,
            least: 0,
            most: 0,
            shape,
            pattern: Pattern::Uniform,
        }
    }

    /// Finds the range and the shape. `lanes` must not be zero.
    #[inline(always)]
    pub fn survey<S: Simd>(
        simd: S,
        low: &'a Row,
        high: Option<&'a Row>,
        lanes: u64,
        width: u32,
    ) -> Self {
        let first = lanes.trailing_zeros() as usize % 64;
        let mut this = Self {
            low,
            high: high.unwrap_or(&ZERO_ROW),
            pattern: Pattern::Scattered,
            ..Self::uniform(lanes)
        };
        let top = high.map_or(0, |high| high.0[first]);
        // A closure here would be compiled without the vector extensions.
        if let Some(high) = high
            && !simd.rises(high, 0)
            && simd.equal(high, top) & lanes != lanes
        {
            return this.far();
        }
        // Where a predicted branch gives the range, what follows need not wait for the vectors.
        if lanes == u64::MAX
            && let Some(most) = low.0[0].checked_add(63 * width)
            && low.0[63] == most
            && simd.rises(low, width)
        {
            (this.shape, this.pattern) = (Shape::Runs, Pattern::Contiguous);
            this.least = u64::from(top) << 32 | u64::from(low.0[0]);
            this.most = u64::from(top) << 32 | u64::from(most);
            return this;
        }
        let (repeats, runs) = if lanes == u64::MAX {
            simd.groups(low, u64::MAX, width)
        } else if (lanes & 0x0101_0101_0101_0101) * 0xff == lanes {
            simd.groups(low, lanes, width)
        } else {
            (false, false)
        };
        let (least, most) = if lanes == u64::MAX
            && (repeats || runs)
            && let Some(range) = range_of_groups(low)
        {
            range
        } else {
            simd.range(low, lanes)
        };
        // A run that wraps around 32 bits is none.
        let runs = runs && most - least < 1 << 31;
        this.shape = if repeats {
            Shape::Repeats
        } else if runs {
            Shape::Runs
        } else {
            Shape::Any
        };
        if least == most {
            this.pattern = Pattern::Uniform;
        } else if runs && lanes != u64::MAX && is_one_run(low, lanes, width) {
            this.pattern = Pattern::Contiguous;
        }
        this.least = u64::from(top) << 32 | u64::from(least);
        this.most = u64::from(top) << 32 | u64::from(most);
        this
    }

    #[cold]
    fn far(self) -> Self {
        let addresses = active(self.lanes)
            .map(|lane| u64::from(self.high.0[lane]) << 32 | u64::from(self.low.0[lane]));
        let (least, most) = addresses.fold((u64::MAX, 0), |(least, most), address| {
            (address.min(least), address.max(most))
        });
        Self {
            least,
            most,
            shape: Shape::Far,
            ..self
        }
    }
}

/// The least and the greatest lane, where all groups of eight rise alike, unless one wraps.
#[inline(always)]
fn range_of_groups(low: &Row) -> Option<(u32, u32)> {
    let (mut least, mut last) = (u32::MAX, 0);
    for group in low.0.as_chunks::<8>().0 {
        (least, last) = (least.min(group[0]), last.max(group[0]));
    }
    Some((least, last.checked_add(low.0[7].wrapping_sub(low.0[0]))?))
}

/// Whether contiguous groups also follow each other, with no idle one between them.
#[inline(always)]
fn is_one_run(low: &Row, lanes: u64, width: u32) -> bool {
    let mut strays = u32::from(lanes & lanes.wrapping_add(1) != 0);
    for lane in (8..64).step_by(8) {
        let active = u32::from(lanes >> lane & 1 == 1).wrapping_neg();
        strays |= (low.0[lane].wrapping_sub(low.0[0]) ^ (lane as u32 * width)) & active;
    }
    strays == 0
}

/// Adds a step whose first constant is the transfer's [`Transfer::form`].
macro_rules! specialised {
    ($builder:expr, $transfer:expr, $step:ident $fields:tt $(, $n:literal)?) => {
        match $transfer.form() {
            4 => $builder.step($step::<4 $(, $n)?> $fields),
            8 => $builder.step($step::<8 $(, $n)?> $fields),
            16 => $builder.step($step::<16 $(, $n)?> $fields),
            -4 => $builder.step($step::<-4 $(, $n)?> $fields),
            _ => $builder.step($step::<0 $(, $n)?> $fields),
        }
    };
}

pub(super) use specialised;

impl Transfer {
    /// The width of a load, the negated width of a store, or zero.
    pub fn form(&self) -> i32 {
        match self.kind {
            AccessKind::Load => self.width as i32,
            AccessKind::Store => -(self.width as i32),
            _ => 0,
        }
    }

    /// The same transfer, with what `FORM` says about it known to the optimiser.
    #[inline(always)]
    pub fn knowing<const FORM: i32>(&self) -> Self {
        let width = FORM.unsigned_abs();
        match FORM {
            0 => *self,
            1.. => Self {
                kind: AccessKind::Load,
                width,
                ..*self
            },
            _ => Self {
                kind: AccessKind::Store,
                width,
                dst: None,
                ..*self
            },
        }
    }

    pub fn new(builder: &Builder<'_>, kind: AccessKind, width: u32, glc: bool) -> Self {
        Self {
            offset: builder.offset,
            kind,
            width,
            glc,
            data: [EMPTY; 4],
            dst: None,
            wave_size: builder.environment.target.wave_size(),
            mode_flushes: builder.mode.flushes_output(Type::F32),
        }
    }

    #[inline(always)]
    pub fn dwords(&self) -> usize {
        self.width.div_ceil(4) as usize
    }

    /// Moves what `perform` left in the wave's results to the destination.
    #[inline(always)]
    pub fn commit<S: Simd>(&self, simd: S, wave: &mut Wave, first: usize, lanes: u64) {
        if let Some(dst) = self.dst {
            for n in 0..self.dwords() {
                wave.commit(simd, dst + n as Slot, first + n, lanes);
            }
        }
    }

    #[inline(always)]
    pub fn describe<'a>(
        &self,
        code: u64,
        space: Space,
        base: u64,
        addresses: &Addresses<'a>,
    ) -> Access<'a> {
        let start = base.wrapping_add(addresses.least);
        Access {
            pc: code.wrapping_add(self.offset),
            kind: self.kind,
            space,
            glc: self.glc,
            width: self.width,
            lanes: addresses.lanes,
            pattern: addresses.pattern,
            start,
            end: start
                .saturating_add(addresses.most - addresses.least)
                .saturating_add(self.width.into()),
            is_in_eights: addresses.shape == Shape::Runs,
            wave_size: self.wave_size,
            base,
            low: &addresses.low.0,
            high: &addresses.high.0,
            operands: None,
        }
    }

    /// Performs the access at `base` plus `addresses`. What it reads goes to `results`.
    #[inline(always)]
    pub fn perform<S: Simd>(
        &self,
        simd: S,
        (rows, results): (&Rows, &mut [Box<Row>]),
        context: &mut Context<'_>,
        (space, base): (Space, u64),
        addresses: &Addresses<'_>,
    ) -> Result<(), Fault> {
        let mut access = self.describe(context.base, space, base, addresses);
        access.operands = Operands::of(self, rows);
        if space != Space::Global && access.end > 1 << 32 {
            return self.perform_wrapped(&access, rows, results, context.memory);
        }
        let offsets = Offsets {
            low: addresses.low,
            least: addresses.least as u32,
            lanes: addresses.lanes,
            shape: addresses.shape,
        };
        let fast = addresses.shape != Shape::Far
            && (space != Space::Private || copy::stays_in_dwords(simd, &access));
        let bytes = match context.memory.access(&access)? {
            Grant::Window(bytes) => bytes,
            Grant::ReadOnly(bytes)
                if fast && (self.kind, space) == (AccessKind::Load, Space::Global) =>
            {
                if addresses.pattern == Pattern::Contiguous {
                    simd.prefetch(bytes, 64 * self.width as usize);
                }
                return copy::load(simd, self.width, bytes, offsets, results).ok_or(Fault);
            }
            Grant::ReadOnly(bytes) => {
                let copied = self.through_window(&access, rows, results, Grant::ReadOnly(bytes));
                return copied.ok_or(Fault);
            }
            Grant::PerLane => return self.through_calls(&access, rows, results, context.memory),
            Grant::Deferred => return Ok(()),
        };
        if (space, addresses.pattern) == (Space::Global, Pattern::Contiguous) {
            simd.prefetch(bytes, 64 * self.width as usize);
        }
        let copied = match (self.kind, space) {
            _ if !fast => self.through_window(&access, rows, results, Grant::Window(bytes)),
            (AccessKind::Load, Space::Private) => copy::load_private(simd, &access, bytes, results),
            (AccessKind::Load, _) => copy::load(simd, self.width, bytes, offsets, results),
            (AccessKind::Store, Space::Private) => {
                copy::store_private(simd, &access, bytes, self.sources(rows))
            }
            (AccessKind::Store, _) => {
                copy::store(simd, self.width, bytes, offsets, self.sources(rows))
            }
            (AccessKind::Atomic(operation), Space::Global | Space::Local) => {
                let atomic = self.atomic(operation, space);
                copy::update(atomic, bytes, offsets, self.sources(rows), results)
            }
            _ => self.through_window(&access, rows, results, Grant::Window(bytes)),
        };
        copied.ok_or(Fault)
    }

    #[inline(always)]
    fn sources<'a>(&self, rows: &'a Rows) -> [&'a Row; 4] {
        [
            rows.get(self.data[0]),
            rows.get(self.data[1]),
            rows.get(self.data[2]),
            rows.get(self.data[3]),
        ]
    }

    /// Local and private addresses are sums of 32 bits: compilers pair negative bases with offsets.
    #[cold]
    fn perform_wrapped(
        self,
        access: &Access<'_>,
        rows: &Rows,
        results: &mut [Box<Row>],
        memory: &mut dyn Memory,
    ) -> Result<(), Fault> {
        let low = Row(access.low.map(|low| low.wrapping_add(access.base as u32)));
        let addresses =
            Addresses::survey(crate::simd::Portable, &low, None, access.lanes, self.width);
        let mut access = self.describe(
            access.pc.wrapping_sub(self.offset),
            access.space,
            0,
            &addresses,
        );
        access.operands = Operands::of(&self, rows);
        match memory.access(&access)? {
            Grant::PerLane => self.through_calls(&access, rows, results, memory),
            Grant::Deferred => Ok(()),
            window => self
                .through_window(&access, rows, results, window)
                .ok_or(Fault),
        }
    }

    fn atomic(&self, operation: AtomicOp, space: Space) -> Atomic {
        Atomic::new(operation, (space, self.width), self.mode_flushes)
    }

    /// Any access, lane by lane.
    #[inline(never)]
    fn through_window(
        self,
        access: &Access<'_>,
        rows: &Rows,
        results: &mut [Box<Row>],
        mut window: Grant<'_>,
    ) -> Option<()> {
        let (data, width, start) = (self.sources(rows), self.width as usize, access.span().start);
        for lane in active(access.lanes) {
            let address = access.address(lane as u32);
            let index = |byte: usize| {
                let at = address.wrapping_add(byte as u64);
                let at = match access.space {
                    Space::Private => {
                        (at & !3) * u64::from(self.wave_size) + lane as u64 * 4 + (at & 3)
                    }
                    _ => at,
                };
                usize::try_from(at.wrapping_sub(start)).ok()
            };
            let whole = access.space != Space::Private;
            let mut value = [0; 16];
            if self.kind != AccessKind::Store {
                let bytes = window.readable()?;
                if whole {
                    copy_bytes(&mut value[..width], bytes.get(index(0)?..)?.get(..width)?);
                } else {
                    (0..width).try_for_each(|byte| {
                        bytes.get(index(byte)?).map(|&read| value[byte] = read)
                    })?;
                }
                self.deliver(results, lane, value);
            }
            let operands = operands(data, lane);
            value = match self.kind {
                AccessKind::Store => operands.to_le_bytes(),
                AccessKind::Atomic(operation) => {
                    let old = u128::from_le_bytes(value) as u64;
                    u128::from(self.atomic(operation, access.space).apply(
                        old,
                        operands as u64,
                        (operands >> 64) as u64,
                    ))
                    .to_le_bytes()
                }
                _ => continue,
            };
            let Grant::Window(bytes) = &mut window else {
                return None;
            };
            if whole {
                copy_bytes(
                    bytes.get_mut(index(0)?..)?.get_mut(..width)?,
                    &value[..width],
                );
            } else {
                (0..width).try_for_each(|byte| {
                    bytes
                        .get_mut(index(byte)?)
                        .map(|written| *written = value[byte])
                })?;
            }
        }
        Some(())
    }

    #[inline(never)]
    fn through_calls(
        self,
        access: &Access<'_>,
        rows: &Rows,
        results: &mut [Box<Row>],
        memory: &mut dyn Memory,
    ) -> Result<(), Fault> {
        let (data, width) = (self.sources(rows), self.width as usize);
        for lane in active(access.lanes) {
            let operands = operands(data, lane);
            let mut value = [0; 16];
            match self.kind {
                AccessKind::Store => {
                    memory.write(access, lane as u32, &operands.to_le_bytes()[..width])?;
                    continue;
                }
                AccessKind::Atomic(operation) => {
                    let atomic = self.atomic(operation, access.space);
                    let significant = u64::MAX >> (64 - 8 * width);
                    let update = |old: u64| {
                        atomic.apply(old, operands as u64, (operands >> 64) as u64) & significant
                    };
                    value = u128::from(memory.update(access, lane as u32, &update)?).to_le_bytes();
                }
                _ => memory.read(access, lane as u32, &mut value[..width])?,
            }
            self.deliver(results, lane, value);
        }
        Ok(())
    }

    #[inline(always)]
    fn deliver(&self, results: &mut [Box<Row>], lane: usize, value: [u8; 16]) {
        for (row, &dword) in results
            .iter_mut()
            .zip(value.as_chunks().0)
            .take(self.dwords())
        {
            row.0[lane] = u32::from_le_bytes(dword);
        }
    }
}

#[inline(always)]
fn operands(data: [&Row; 4], lane: usize) -> u128 {
    data.iter()
        .rev()
        .fold(0, |all, row| all << 32 | u128::from(row.0[lane]))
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
