//! Makes an [`Inst`] of an instruction's fields.

mod matrix;
mod memory;
mod scalar;
mod vector;

use super::fields::{Encoded, Fields};
use super::number::{Number, operand};
use crate::inst::{Inst, Opcode, Tuple};
use crate::{Refusal, WaveSize};

impl Encoded {
    /// With `sram_ecc`, a load cannot write half of a register, and clears the other half.
    pub(crate) fn decode(&self, wave_size: WaveSize, sram_ecc: bool) -> Result<Inst, Refusal> {
        let mut inst = Inst::new(self.entry.opcode, self.entry.name, self.size());
        match (inst.opcode, &self.fields) {
            (Opcode::Unsupported(reason), _) => return Err(Refusal::Unsupported(reason)),
            (_, Fields::Scalar(fields)) => self.scalar(&mut inst, fields)?,
            (_, Fields::Vector(fields)) => self.vector(&mut inst, fields, wave_size)?,
            (_, Fields::Memory(fields)) if self.target.generation() > 9 => {
                self.rdna_memory(&mut inst, fields, wave_size)?
            }
            (_, Fields::Memory(fields)) => self.memory(&mut inst, fields, sram_ecc)?,
        }
        if let Some(second) = &self.dual {
            if wave_size != WaveSize::Wave32 {
                return Err(Refusal::Illegal("a wave of 64"));
            }
            inst.dual = Some(Box::new(second.decode(wave_size, sram_ecc)?));
        }
        Ok(inst)
    }

    pub(crate) fn tuple(&self, first: Number, dwords: u16) -> Tuple {
        Tuple::new(operand(first, self.literal), dwords)
    }
}
