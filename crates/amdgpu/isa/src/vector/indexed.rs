//! Vector instructions while `s_set_gpr_idx_on` adds M0 to their register numbers.
//!
//! Out of range, a source reads v0 and a destination is not written.

use super::Traits;
use super::apply::Output;
use crate::builder::{Builder, Refusal, Step};
use crate::decode::{Form, VectorFields};
use crate::operand::{AGPR, Operand, VGPR};
use crate::registers::{Scalars, Slot};
use crate::run::Context;
use crate::simd::Simd;
use crate::table::Meaning;
use crate::{Fault, Wave};

/// `operand` with the index added, if M0 enables that for `position`: a source, or 3.
#[inline(always)]
fn shifted(operand: Operand, m0: u32, position: usize) -> Option<Operand> {
    if !(VGPR..AGPR).contains(&operand) || m0 >> (12 + position) & 1 == 0 {
        return Some(operand);
    }
    Some(operand + (m0 & 0xff) as u16).filter(|&shifted| shifted < AGPR)
}

/// `fields` with the index added, unless that takes the destination out of range.
pub(crate) fn shifted_fields(
    fields: &VectorFields,
    meaning: &Meaning,
    m0: u32,
) -> Option<VectorFields> {
    // A destination that is also the third source follows the destination's enable bit.
    let positions = match meaning {
        Meaning::Vector(def) if def.traits.contains(Traits::ACCUMULATES) => [0, 1, 3],
        _ => [0, 1, 2],
    };
    Some(VectorFields {
        dst: shifted(fields.dst, m0, 3)?,
        src: std::array::from_fn(|i| shifted(fields.src[i], m0, positions[i]).unwrap_or(VGPR)),
        ..fields.clone()
    })
}

pub(crate) fn lower(
    builder: &mut Builder<'_>,
    name: &str,
    meaning: &'static Meaning,
    fields: &VectorFields,
) -> Result<(), Refusal> {
    if name == "v_mov_b32" && matches!(fields.form, Form::Short) {
        let mut src = fields.src[0];
        if src < VGPR {
            let value = builder.source(src, crate::operand::Type::U32, 1)?;
            let slot = builder.temporaries(1);
            builder.copy(value, Output::new(slot, Scalars::ALL_LANES));
            src = VGPR + slot;
        }
        builder.step(Move {
            src,
            dst: fields.dst,
        });
        return Ok(());
    }
    // Compilers index only moves, so anything else is lowered again each time that it runs.
    let steps = builder.ops.len();
    super::lower(builder, meaning, fields)?;
    builder.ops.truncate(steps);
    let (environment, mode, literal, fields) = (
        builder.environment.clone(),
        builder.mode,
        builder.literal,
        fields.clone(),
    );
    builder.ops.push(Box::new(move |wave, context| {
        let Some(fields) = shifted_fields(&fields, meaning, wave.scalars.m0()) else {
            return Ok(());
        };
        let mut builder = Builder::new(&environment, mode);
        builder.begin(0, literal);
        match super::lower(&mut builder, meaning, &fields) {
            Ok(()) => builder.ops.iter().try_for_each(|op| op(wave, context)),
            // The index moved the end of a register tuple out of range.
            Err(_) => Ok(()),
        }
    }));
    Ok(())
}

struct Move {
    src: Operand,
    dst: Operand,
}

impl Step for Move {
    #[inline(always)]
    fn run<S: Simd>(&self, simd: S, wave: &mut Wave, _: &mut Context<'_>) -> Result<(), Fault> {
        let m0 = wave.scalars.m0();
        if let Some(dst) = shifted(self.dst, m0, 3) {
            let src: Slot = shifted(self.src, m0, 0).unwrap_or(VGPR) - VGPR;
            wave.results[0].0 = wave.rows.get(src).0;
            wave.commit(simd, dst - VGPR, 0, wave.exec());
        }
        Ok(())
    }
}
