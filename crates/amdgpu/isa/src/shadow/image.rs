//! The rule of image instructions: a channel is as defined as the field of the texels that it takes.

use super::rule::{Rule, Step};
use super::transfer::{Transfer, check_address};
use super::value::Value;
use crate::decode::MemoryFields;
use crate::memory::active;
use crate::operand::Operand;
use crate::transfer::Def;
use crate::transfer::image::{Form, Operands};
use crate::{Access, AccessKind};

/// An image instruction's data registers.
pub(super) struct Pixels {
    operands: Operands,
    data: Operand,
}

pub(super) fn rule(def: &Def, form: Form, fields: &MemoryFields) -> Rule {
    let (operands, data, address) = (form.operands(fields), fields.dst, fields.address);
    let registers = Vec::from_iter(data..data + operands.registers());
    let (stored, results) = match operands.stores() {
        true => (registers, Vec::new()),
        false => (Vec::new(), registers),
    };
    // Only the descriptor says how many of these hold coordinates.
    let coordinates = [address, address + 1, address + 2];
    Rule {
        transfer: Some(Transfer::of_pixels(def, stored, Pixels { operands, data })),
        ..Rule::new(coordinates, results, move |step| {
            check_address(step, &coordinates[..operands.address_registers(step.wave)]);
        })
    }
}

/// `value` in another number format: a copy stays one, but any bit may come from any other.
fn converted(value: Value) -> Value {
    let all = value.spread();
    Value {
        computed: if value.computed == 0 { 0 } else { all.computed },
        ..all
    }
}

impl Pixels {
    /// Moves the taints of an instruction that has run. `log` has its accesses that met undefined
    /// bits, each with the lanes that read some.
    pub fn finish(&self, step: &mut Step<'_>, log: &[(Access<'_>, u64)], results: &[Operand]) {
        step.registers.define(results, step.wave.exec());
        let width = if self.operands.is_narrow { 16 } else { 32 };
        for ((channel, index, shift), (access, undefined)) in self
            .operands
            .places()
            .flat_map(|place| log.iter().map(move |it| (place, it)))
        {
            let stores = access.kind == AccessKind::Store;
            let Some((first, bits)) = self.operands.field(step.wave, channel, stores) else {
                continue;
            };
            let (register, dword, first) = (self.data + index, first / 32, first % 32);
            let lanes = if stores {
                step.registers.lanes(&[register])
            } else {
                *undefined
            };
            for lane in active(lanes & access.lanes) {
                let held = Value::new(0, step.registers.get(register, lane));
                let texel = Value::new(0, step.memory.load(access, lane as u32, dword));
                if stores {
                    let field = converted(held.field(shift, width)).low(bits).up(first);
                    step.memory
                        .store(access, lane as u32, dword, (texel | field).taint());
                } else {
                    let value = converted(texel.field(first, bits)).low(width).up(shift);
                    let value = if self.operands.samples() {
                        value.derived()
                    } else {
                        value
                    };
                    step.write(register, 1, lane, held | value);
                }
            }
        }
    }
}
