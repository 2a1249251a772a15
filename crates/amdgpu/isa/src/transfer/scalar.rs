//! SMEM instructions: scalar loads, stores and atomics, and the clocks.

use super::access::{Addresses, Transfer};
use super::atomic::Atomic;
use super::buffer::Descriptor;
use super::{Action, Def, base_registers, scalar_offset};
use crate::builder::{Builder, Refusal};
use crate::decode::MemoryFields;
use crate::registers::{ScalarSource, Scalars};
use crate::run::Context;
use crate::{Access, AccessKind, Fault, Grant, Memory, Space};

pub(super) fn lower(
    builder: &mut Builder<'_>,
    def: &Def,
    fields: &MemoryFields,
) -> Result<(), Refusal> {
    let data = builder.scalar_registers(fields.dst, def.data_dwords())?;
    let kind = match def.action {
        Action::Clock(clock) => {
            builder.ops.push(Box::new(move |wave, context| {
                wave.scalars.set_pair(data, context.memory.clock(clock));
                Ok(())
            }));
            return Ok(());
        }
        Action::Store => AccessKind::Store,
        Action::Atomic(operation) => AccessKind::Atomic(operation),
        _ => AccessKind::ScalarLoad,
    };
    let step = ScalarAccess {
        transfer: Transfer::new(builder, kind, def.bytes, fields.glc),
        data,
        base: base_registers(builder, fields, if def.buffer { 4 } else { 2 })?,
        scalar_offset: scalar_offset(builder, fields)?,
        offset: i64::from(fields.offset.unwrap_or(0)) as u64,
    };
    builder.ops.push(match (def.buffer, kind, def.dwords()) {
        (true, ..) => Box::new(move |wave, context| step.buffer(&mut wave.scalars, context)),
        (_, AccessKind::ScalarLoad, 1) => {
            Box::new(move |wave, context| step.load::<1>(&mut wave.scalars, context))
        }
        (_, AccessKind::ScalarLoad, 2) => {
            Box::new(move |wave, context| step.load::<2>(&mut wave.scalars, context))
        }
        (_, AccessKind::ScalarLoad, 4) => {
            Box::new(move |wave, context| step.load::<4>(&mut wave.scalars, context))
        }
        (_, AccessKind::ScalarLoad, 8) => {
            Box::new(move |wave, context| step.load::<8>(&mut wave.scalars, context))
        }
        _ => Box::new(move |wave, context| {
            let access = step.describe(&wave.scalars, context);
            step.perform(&access, &mut wave.scalars, context.memory)
        }),
    });
    Ok(())
}

struct ScalarAccess {
    transfer: Transfer,
    data: u8,
    base: u8,
    scalar_offset: ScalarSource,
    offset: u64,
}

impl ScalarAccess {
    #[inline(always)]
    fn offset(&self, scalars: &Scalars) -> u64 {
        self.offset
            .wrapping_add(self.scalar_offset.get(scalars).into())
    }

    /// The low two bits of a scalar address are ignored.
    #[inline(always)]
    fn describe(&self, scalars: &Scalars, context: &Context<'_>) -> Access<'static> {
        let address = scalars.pair(self.base).wrapping_add(self.offset(scalars));
        self.transfer.describe(
            context.base,
            Space::Global,
            address & !3,
            &Addresses::uniform(1),
        )
    }

    #[inline(always)]
    fn load<const DWORDS: usize>(
        &self,
        scalars: &mut Scalars,
        context: &mut Context<'_>,
    ) -> Result<(), Fault> {
        let access = self.describe(scalars, context);
        read(
            &access,
            context.memory,
            &mut scalars.0[usize::from(self.data)..][..DWORDS],
        )
    }

    /// Dwords that are out of range read as zero, and are not written.
    fn buffer(&self, scalars: &mut Scalars, context: &mut Context<'_>) -> Result<(), Fault> {
        let descriptor = Descriptor::read(scalars, self.base);
        let offset = self.offset(scalars) & !3;
        let size = u64::from(descriptor.records) * u64::from(descriptor.stride.max(1));
        let mut transfer = self.transfer;
        transfer.width = size.saturating_sub(offset).min(transfer.width.into()) as u32 & !3;
        let is_atomic = matches!(transfer.kind, AccessKind::Atomic(_));
        if is_atomic && transfer.width < self.transfer.width {
            transfer.width = 0;
        }
        if transfer.width != 0 {
            let address = descriptor.base.wrapping_add(offset) & !3;
            let access =
                transfer.describe(context.base, Space::Global, address, &Addresses::uniform(1));
            self.perform(&access, scalars, context.memory)?;
        }
        if transfer.kind == AccessKind::ScalarLoad || is_atomic && transfer.glc {
            scalars.0[usize::from(self.data)..][transfer.dwords()..self.transfer.dwords()].fill(0);
        }
        Ok(())
    }

    fn perform(
        &self,
        access: &Access<'_>,
        scalars: &mut Scalars,
        memory: &mut dyn Memory,
    ) -> Result<(), Fault> {
        let (width, first) = (access.width as usize, usize::from(self.data));
        if access.kind == AccessKind::ScalarLoad {
            return read(access, memory, &mut scalars.0[first..][..width / 4]);
        }
        let operands: Vec<u8> = scalars.0[first..][..4]
            .iter()
            .flat_map(|dword| dword.to_le_bytes())
            .collect();
        let number = |bytes: &[u8]| {
            bytes[..width]
                .iter()
                .rev()
                .fold(0, |value, &byte| value << 8 | u64::from(byte))
        };
        let window = match memory.access(access)? {
            Grant::Window(bytes) => Some(bytes.get_mut(..width).ok_or(Fault)?),
            Grant::ReadOnly(_) | Grant::Deferred => return Err(Fault),
            Grant::PerLane => None,
        };
        let AccessKind::Atomic(operation) = access.kind else {
            match window {
                Some(bytes) => bytes.copy_from_slice(&operands[..width]),
                None => memory.write(access, 0, &operands[..width])?,
            }
            return Ok(());
        };
        let atomic = Atomic {
            operation,
            wide: width == 8,
            flushes: false,
        };
        let update = |old: u64| {
            number(
                &atomic
                    .apply(old, number(&operands), number(&operands[width..]))
                    .to_le_bytes(),
            )
        };
        let old = match window {
            Some(bytes) => {
                let old = number(bytes);
                bytes.copy_from_slice(&update(old).to_le_bytes()[..width]);
                old
            }
            None => memory.update(access, 0, &update)?,
        };
        if access.glc {
            scalars.0[first..][..width / 4]
                .copy_from_slice(&[old as u32, (old >> 32) as u32][..width / 4]);
        }
        Ok(())
    }
}

#[inline(always)]
fn read(access: &Access<'_>, memory: &mut dyn Memory, registers: &mut [u32]) -> Result<(), Fault> {
    let bytes: &mut [u8] = bytemuck::cast_slice_mut(registers);
    match memory.access(access)?.readable() {
        Some(window) => bytes.copy_from_slice(window.get(..bytes.len()).ok_or(Fault)?),
        None => memory.read(access, 0, bytes)?,
    }
    registers
        .iter_mut()
        .for_each(|register| *register = u32::from_le(*register));
    Ok(())
}
