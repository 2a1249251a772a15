//! Scalar loads, stores and atomics.

use super::super::context::Context;
use super::super::registers::{ScalarOperand, Scalars};
use super::super::steps::Steps;
use super::descriptor::Descriptor;
use super::{Addresses, Operation};
use crate::meaning::atomic::Atomic;
use crate::micro::ScalarAccess;
use crate::register::Sreg;
use crate::{Access, AccessKind, Fault, Grant, Memory, Space};

impl Steps<'_> {
    pub(in super::super) fn scalar_access(&mut self, op: ScalarAccess) {
        let step = Step {
            operation: self.operation(op.kind, op.width, op.returns, op.cache),
            data: op.data.map(|first| first.unwrap_or(Sreg::ZERO)),
            dst: op.dst.unwrap_or(Sreg::SINK),
            base: op.base,
            scalar_offset: op.scalar_offset.into(),
            offset: i64::from(op.offset) as u64,
            alignment: !u64::from(op.width.min(4) - 1),
        };
        match (op.is_buffer, op.kind, op.dwords()) {
            (true, ..) => {
                self.fallible(move |wave, context| step.buffer(&mut wave.scalars, context))
            }
            (_, AccessKind::ScalarLoad, 1) if op.width == 4 => self.scalar_load::<1>(step),
            (_, AccessKind::ScalarLoad, 2) => self.scalar_load::<2>(step),
            (_, AccessKind::ScalarLoad, 4) => self.scalar_load::<4>(step),
            (_, AccessKind::ScalarLoad, 8) => self.scalar_load::<8>(step),
            _ => self.fallible(move |wave, context| {
                let access = step.describe(&wave.scalars, context);
                step.perform(&access, &mut wave.scalars, context.memory())
            }),
        }
    }

    fn scalar_load<const DWORDS: usize>(&mut self, step: Step) {
        self.fallible(move |wave, context| {
            let access = step.describe(&wave.scalars, context);
            read(
                &access,
                context.memory(),
                wave.scalars.span_mut(step.dst, DWORDS),
            )
        });
    }
}

struct Step {
    operation: Operation,
    data: [Sreg; 2],
    dst: Sreg,
    base: Sreg,
    scalar_offset: ScalarOperand,
    offset: u64,
    /// The bits of an address that count.
    alignment: u64,
}

#[inline(always)]
fn describe(operation: &Operation, context: &Context<'_>, address: u64) -> Access<'static> {
    operation.describe(
        context.base,
        (Space::Global, address),
        &Addresses::uniform(1),
    )
}

impl Step {
    #[inline(always)]
    fn offset(&self, scalars: &Scalars) -> u64 {
        (self.offset).wrapping_add(self.scalar_offset.get(scalars).into())
    }

    #[inline(always)]
    fn describe(&self, scalars: &Scalars, context: &Context<'_>) -> Access<'static> {
        let address = scalars.pair(self.base).wrapping_add(self.offset(scalars));
        describe(&self.operation, context, address & self.alignment)
    }

    fn buffer(&self, scalars: &mut Scalars, context: &mut Context<'_>) -> Result<(), Fault> {
        let (base, size) = Descriptor::extent(scalars, self.base);
        let offset = self.offset(scalars) & self.alignment;
        let mut inside = self.operation;
        inside.width =
            (size.saturating_sub(offset).min(inside.width.into()) & self.alignment) as u32;
        if matches!(inside.kind, AccessKind::Atomic(_)) && inside.width < self.operation.width {
            inside.width = 0;
        }
        if inside.width != 0 {
            let access = describe(&inside, context, base.wrapping_add(offset) & self.alignment);
            self.perform(&access, scalars, context.memory())?;
        }
        scalars.span_mut(self.dst, self.operation.dwords())[inside.dwords()..].fill(0);
        Ok(())
    }

    fn perform(
        &self,
        access: &Access<'_>,
        scalars: &mut Scalars,
        memory: &mut dyn Memory,
    ) -> Result<(), Fault> {
        let (width, dwords) = (access.width as usize, access.width as usize / 4);
        if access.kind == AccessKind::ScalarLoad && width < 4 {
            let mut bytes = [0; 4];
            read_bytes(access, memory, &mut bytes[..width])?;
            scalars.set(self.dst, u32::from_le_bytes(bytes));
            return Ok(());
        }
        if access.kind == AccessKind::ScalarLoad {
            return read(access, memory, scalars.span_mut(self.dst, dwords));
        }
        let [data, second] = self.data.map(|first| {
            let registers = scalars.span(first, dwords).iter().rev();
            registers.fold(0, |value, &dword| value << 32 | u128::from(dword))
        });
        let new = |old: u64| match access.kind {
            AccessKind::Atomic(operation) => {
                let atomic = Atomic::new(operation, access.width, false);
                atomic.apply(old, data as u64, second as u64).into()
            }
            _ => data,
        };
        let old = match (memory.access(access)?, access.kind) {
            (Grant::Window(bytes), _) => {
                let bytes = bytes.get_mut(..width).ok_or(Fault)?;
                let old = (bytes.iter().rev()).fold(0, |old, &byte| old << 8 | u64::from(byte));
                bytes.copy_from_slice(&new(old).to_le_bytes()[..width]);
                old
            }
            (Grant::PerLane, AccessKind::Store) => {
                return memory.write(access, 0, &data.to_le_bytes()[..width]);
            }
            (Grant::PerLane, _) => memory.update(access, 0, &|old| new(old) as u64)?,
            (Grant::ReadOnly(_) | Grant::Deferred, _) => return Err(Fault),
        };
        scalars.write(self.dst, dwords as u16, old);
        Ok(())
    }
}

#[inline(always)]
fn read_bytes(access: &Access<'_>, memory: &mut dyn Memory, bytes: &mut [u8]) -> Result<(), Fault> {
    match memory.access(access)?.readable() {
        Some(window) => bytes.copy_from_slice(window.get(..bytes.len()).ok_or(Fault)?),
        None => memory.read(access, 0, bytes)?,
    }
    Ok(())
}

#[inline(always)]
fn read(access: &Access<'_>, memory: &mut dyn Memory, registers: &mut [u32]) -> Result<(), Fault> {
    read_bytes(access, memory, bytemuck::cast_slice_mut(registers))?;
    registers
        .iter_mut()
        .for_each(|register| *register = u32::from_le(*register));
    Ok(())
}
