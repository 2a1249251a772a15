//! FLAT, GLOBAL and SCRATCH instructions.

use super::access::{Addresses, Transfer, specialised};
use super::base_registers;
use crate::abi::{PRIVATE_APERTURE, SHARED_APERTURE};
use crate::builder::{Builder, Refusal, Step};
use crate::decode::MemoryFields;
use crate::registers::Slot;
use crate::run::Context;
use crate::simd::Simd;
use crate::table::Encoding;
use crate::{Fault, Space, Wave};

pub(super) fn lower(
    builder: &mut Builder<'_>,
    transfer: Transfer,
    encoding: Encoding,
    fields: &MemoryFields,
) -> Result<(), Refusal> {
    let offset = i64::from(fields.offset.unwrap_or(0)) as u64;
    let scratch = encoding == Encoding::Scratch;
    let address_dwords = match (scratch, fields.base) {
        (true, Some(_)) => 0,
        (true, None) | (false, Some(_)) => 1,
        (false, None) => 2,
    };
    let address = builder.vector_registers(fields.address, address_dwords)?;
    let base = base_registers(builder, fields, if scratch { 1 } else { 2 })?;
    match encoding {
        Encoding::Flat => builder.step(Flat {
            transfer,
            address,
            offset,
        }),
        Encoding::Scratch => builder.step(Scratch {
            transfer,
            address: fields.base.is_none().then_some(address),
            base,
            offset,
        }),
        _ => {
            let wide = address_dwords == 2;
            specialised!(
                builder,
                transfer,
                Global {
                    transfer,
                    address,
                    wide,
                    base,
                    offset
                }
            );
        }
    }
    Ok(())
}

struct Global<const FORM: i32> {
    transfer: Transfer,
    address: Slot,
    /// Whether the vector registers hold a whole address, not an offset from `base`.
    wide: bool,
    base: u8,
    offset: u64,
}

impl<const FORM: i32> Step for Global<FORM> {
    #[inline(always)]
    fn run<S: Simd>(
        &self,
        simd: S,
        wave: &mut Wave,
        context: &mut Context<'_>,
    ) -> Result<(), Fault> {
        let (lanes, transfer) = (wave.exec(), self.transfer.knowing::<FORM>());
        if lanes != 0 {
            let high = self.wide.then(|| wave.rows.get(self.address + 1));
            let addresses = Addresses::survey(
                simd,
                wave.rows.get(self.address),
                high,
                lanes,
                transfer.width,
            );
            let base = wave.scalars.pair(self.base).wrapping_add(self.offset);
            transfer.perform(
                simd,
                (&wave.rows, &mut wave.results),
                context,
                (Space::Global, base),
                &addresses,
            )?;
            transfer.commit(simd, wave, 0, lanes);
        }
        Ok(())
    }
}

/// A private access at a scalar base plus a vector offset.
struct Scratch {
    transfer: Transfer,
    address: Option<Slot>,
    base: u8,
    offset: u64,
}

impl Step for Scratch {
    #[inline(always)]
    fn run<S: Simd>(
        &self,
        simd: S,
        wave: &mut Wave,
        context: &mut Context<'_>,
    ) -> Result<(), Fault> {
        let base = u64::from(wave.scalars.get(self.base)).wrapping_add(self.offset);
        private(simd, &self.transfer, wave, context, self.address, base)
    }
}

#[inline(always)]
pub(super) fn private<S: Simd>(
    simd: S,
    transfer: &Transfer,
    wave: &mut Wave,
    context: &mut Context<'_>,
    address: Option<Slot>,
    base: u64,
) -> Result<(), Fault> {
    let lanes = wave.exec();
    if lanes != 0 {
        let addresses = match address {
            Some(slot) => Addresses::survey(simd, wave.rows.get(slot), None, lanes, transfer.width),
            None => Addresses::uniform(lanes),
        };
        transfer.perform(
            simd,
            (&wave.rows, &mut wave.results),
            context,
            (Space::Private, base),
            &addresses,
        )?;
        transfer.commit(simd, wave, 0, lanes);
    }
    Ok(())
}

/// Each lane's address, before the offset is added, picks that lane's memory.
struct Flat {
    transfer: Transfer,
    address: Slot,
    offset: u64,
}

impl Step for Flat {
    #[inline(always)]
    fn run<S: Simd>(
        &self,
        simd: S,
        wave: &mut Wave,
        context: &mut Context<'_>,
    ) -> Result<(), Fault> {
        let (exec, high) = (wave.exec(), wave.rows.get(self.address + 1));
        let local = simd.equal(high, (SHARED_APERTURE >> 32) as u32) & exec;
        let private = simd.equal(high, (PRIVATE_APERTURE >> 32) as u32) & exec;
        for (space, lanes) in [
            (Space::Global, exec & !local & !private),
            (Space::Local, local),
            (Space::Private, private),
        ] {
            if lanes != 0 {
                let high = (space == Space::Global).then(|| wave.rows.get(self.address + 1));
                let addresses = Addresses::survey(
                    simd,
                    wave.rows.get(self.address),
                    high,
                    lanes,
                    self.transfer.width,
                );
                self.transfer.perform(
                    simd,
                    (&wave.rows, &mut wave.results),
                    context,
                    (space, self.offset),
                    &addresses,
                )?;
                // This can replace only the addresses of lanes that are done.
                self.transfer.commit(simd, wave, 0, lanes);
            }
        }
        Ok(())
    }
}
