//! DS instructions: local memory, and the lane exchanges that borrow its crossbar.

use super::access::{Addresses, Transfer, specialised};
use super::{Action, Def, atomic, place, prepare, stage};
use crate::builder::{Builder, Refusal, Step};
use crate::decode::MemoryFields;
use crate::memory::active;
use crate::operand::EXEC;
use crate::registers::{Row, Slot, Source};
use crate::run::Context;
use crate::simd::Simd;
use crate::vector::apply::Output;
use crate::{AccessKind, AtomicOp, Fault, Space, Wave};

const NO_GDS: &str = "the global data share is not simulated";

pub(super) fn named(name: &str) -> Option<Def> {
    let returns = name.contains("_rtn");
    let name = name.replace("_rtn", "");
    let (stem, ty) = name.split_once('_').unwrap_or((&name, ""));
    let (stem, pair_stride) = match (stem.strip_suffix("2st64"), stem.strip_suffix('2')) {
        (Some(stem), _) => (stem, Some(64)),
        (_, Some(stem)) if stem != "condxchg3" => (stem, Some(1)),
        _ => (stem, None),
    };
    let (ty, by_lane) = ty
        .strip_prefix("addtid_")
        .map_or((ty, false), |ty| (ty, true));
    let def = match stem {
        "nop" => Def::new(Action::Hint, 0),
        "read" => Def::sized(Action::Load, ty)?,
        "write" => Def::sized(Action::Store, ty)?,
        "swizzle" => Def::new(Action::Swizzle, 4),
        "permute" | "bpermute" => Def::new(
            Action::Permute {
                backward: stem == "bpermute",
            },
            4,
        ),
        "append" => Def::new(Action::Count(AtomicOp::Add), 4),
        "consume" => Def::new(Action::Count(AtomicOp::Sub), 4),
        "gws" if ty == "barrier" => Def::new(Action::GridBarrier, 0),
        "gws" => Def::new(Action::Unsupported(NO_GDS), 0),
        "condxchg32" => Def::new(
            Action::Unsupported("conditional exchange is not simulated"),
            8,
        ),
        _ => Def::sized(Action::Atomic(atomic::named(&format!("{stem}_{ty}"))?), ty)?,
    };
    Some(Def {
        pair_stride,
        returns,
        by_lane,
        ..def
    })
}

pub(super) fn lower(
    builder: &mut Builder<'_>,
    def: &Def,
    fields: &MemoryFields,
) -> Result<(), Refusal> {
    if fields.gds {
        return Err(Refusal::Unsupported(NO_GDS));
    }
    let offset = fields.offset.unwrap_or(0) as u32;
    let address = builder.vector_registers(fields.address, 1)?;
    let [first, second] = fields.data;
    match (def.action, def.pair_stride) {
        (Action::Swizzle, _) => {
            let from = builder.per_lane(|lane| swizzle_source(offset, lane) * 4);
            let dst = builder.vector_registers(fields.dst, 1)?;
            builder.step(Permute {
                backward: true,
                lanes: from,
                offset: 0,
                data: address,
                dst,
            });
        }
        (Action::Permute { backward }, _) => {
            let (data, dst) = (
                builder.vector_registers(first, 1)?,
                builder.vector_registers(fields.dst, 1)?,
            );
            builder.step(Permute {
                backward,
                lanes: builder.slot(address),
                offset,
                data,
                dst,
            });
        }
        (Action::Count(operation), _) => count(builder, operation, fields)?,
        (_, Some(stride)) => {
            let mut transfers = [
                prepare(builder, def, fields, [first; 2], true)?,
                prepare(builder, def, fields, [second; 2], true)?,
            ];
            if transfers[1].dst.is_some() {
                transfers[1].dst =
                    Some(builder.vector_registers(fields.dst, 2 * def.dwords())? + def.dwords());
            }
            let offsets =
                [offset & 0xff, offset >> 8].map(|units| (units * stride * def.bytes).into());
            specialised!(
                builder,
                transfers[0],
                Local {
                    transfers,
                    offsets,
                    address
                },
                2
            );
        }
        _ => {
            // Only here does the expected value come before the new one.
            let compares = matches!(
                def.action,
                Action::Atomic(AtomicOp::CompareSwap | AtomicOp::FloatCompareSwap)
            );
            let mut transfer = prepare(
                builder,
                def,
                fields,
                if compares {
                    [second, first]
                } else {
                    [first, second]
                },
                def.returns,
            )?;
            let staged = stage(builder, def, &mut transfer, false);
            let address = if def.by_lane {
                lane_addresses(builder, 4)
            } else {
                address
            };
            let (transfers, offsets) = ([transfer], [offset.into()]);
            specialised!(
                builder,
                transfer,
                Local {
                    transfers,
                    offsets,
                    address
                },
                1
            );
            if let Some((loaded, dst)) = staged {
                place(builder, def, loaded, dst);
            }
        }
    }
    Ok(())
}

/// The low half of M0, plus `stride` for each lane.
fn lane_addresses(builder: &mut Builder<'_>, stride: u32) -> Slot {
    let slot = builder.temporaries(1);
    builder.plain(move |wave| {
        let base = wave.scalars.m0() & 0xffff;
        wave.rows.get_mut(slot).0 = std::array::from_fn(|lane| base + lane as u32 * stride);
    });
    slot
}

/// The second half of a load with the `lds` bit.
pub(super) fn store_by_lane(builder: &mut Builder<'_>, data: Slot, fields: &MemoryFields) {
    let mut transfer = Transfer::new(builder, AccessKind::Store, 4, false);
    transfer.data[0] = data;
    let address = lane_addresses(builder, 4);
    builder.step(Local::<0, 1> {
        transfers: [transfer],
        offsets: [fields.offset.unwrap_or(0) as u64],
        address,
    });
}

/// Each active lane counts by one, and all receive the value from before the first.
fn count(
    builder: &mut Builder<'_>,
    operation: AtomicOp,
    fields: &MemoryFields,
) -> Result<(), Refusal> {
    let dst = builder.vector_registers(fields.dst, 1)?;
    let (ones, old) = (builder.temporaries(1), builder.temporaries(1));
    builder.copy(builder.word(1), Output::new(ones, EXEC as u8));
    let mut transfer = Transfer::new(builder, AccessKind::Atomic(operation), 4, true);
    (transfer.data[0], transfer.dst) = (ones, Some(old));
    let address = lane_addresses(builder, 0);
    builder.step(Local::<0, 1> {
        transfers: [transfer],
        offsets: [fields.offset.unwrap_or(0) as u64],
        address,
    });
    builder.plain(move |wave| {
        let first = wave.rows.get(old).0[wave.exec().trailing_zeros() as usize % 64];
        active(wave.exec()).for_each(|lane| wave.rows.get_mut(dst).0[lane] = first);
    });
    Ok(())
}

/// One or two accesses, at different offsets from the same addresses.
struct Local<const FORM: i32, const N: usize> {
    transfers: [Transfer; N],
    offsets: [u64; N],
    address: Slot,
}

impl<const FORM: i32, const N: usize> Step for Local<FORM, N> {
    #[inline(always)]
    fn run<S: Simd>(
        &self,
        simd: S,
        wave: &mut Wave,
        context: &mut Context<'_>,
    ) -> Result<(), Fault> {
        let lanes = wave.exec();
        if lanes != 0 {
            let addresses = Addresses::survey(
                simd,
                wave.rows.get(self.address),
                None,
                lanes,
                self.transfers[0].knowing::<FORM>().width,
            );
            for (n, (transfer, &offset)) in self.transfers.iter().zip(&self.offsets).enumerate() {
                transfer.knowing::<FORM>().perform(
                    simd,
                    (&wave.rows, &mut wave.results[2 * n..]),
                    context,
                    (Space::Local, offset),
                    &addresses,
                )?;
            }
            for (n, transfer) in self.transfers.iter().enumerate() {
                transfer.knowing::<FORM>().commit(simd, wave, 2 * n, lanes);
            }
        }
        Ok(())
    }
}

/// The lane that `lane` reads under a `ds_swizzle_b32` pattern.
pub(crate) fn swizzle_source(pattern: u32, lane: u32) -> u32 {
    let (mask, amount) = (pattern & 31, pattern >> 5 & 31);
    let within = match pattern {
        0xe000.. => (lane % 32).reverse_bits() >> 27 >> mask.count_ones() | lane & mask,
        0xc000.. => {
            let rotated = if pattern & 1 << 10 == 0 {
                lane + amount
            } else {
                lane.wrapping_sub(amount)
            };
            lane & mask | rotated & !mask
        }
        0x8000.. => lane & !3 | pattern >> (lane % 4 * 2) & 3,
        _ => (lane & mask | amount) ^ pattern >> 10,
    };
    lane & 32 | within & 31
}

/// Each lane reads from (`backward`) or writes to the lane that its byte address names. Inactive
/// lanes give nothing, and a lane that receives nothing gets zero.
struct Permute {
    backward: bool,
    lanes: Source,
    offset: u32,
    data: Slot,
    dst: Slot,
}

impl Step for Permute {
    #[inline(always)]
    fn run<S: Simd>(&self, simd: S, wave: &mut Wave, _: &mut Context<'_>) -> Result<(), Fault> {
        let (exec, last) = (wave.exec(), wave.target.wave_size() - 1);
        let (addresses, result) = (wave.rows.source(&self.lanes), &mut wave.results[0]);
        let other =
            |lane: usize| (addresses.0[lane].wrapping_add(self.offset) >> 2 & last) as usize % 64;
        let mut data = Row::ZERO;
        simd.blend(&mut data, wave.rows.get(self.data), exec);
        if self.backward {
            (0..64).for_each(|lane| result.0[lane] = data.0[other(lane)]);
        } else {
            **result = Row::ZERO;
            active(exec).for_each(|lane| result.0[other(lane)] = data.0[lane]);
        }
        wave.commit(simd, self.dst, 0, exec);
        Ok(())
    }
}
