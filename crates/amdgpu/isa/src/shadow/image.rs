//! The rule of an image access: a channel is as defined as the field of the texels that it takes.

use super::access::Logged;
use super::frame::Frame;
use super::value::Value;
use crate::inst::ImageVerb;
use crate::memory::active;
use crate::micro::ImageAccess;

/// `value` in another number format: a copy stays one, but any bit may come from any other.
fn converted(value: Value) -> Value {
    let all = value.spread();
    Value {
        computed: if value.computed == 0 { 0 } else { all.computed },
        ..all
    }
}

impl Frame<'_> {
    /// Moves the taints of a micro-op that has run, and whose results count as defined so far.
    pub fn converted(&mut self, op: &ImageAccess, log: &[Logged]) {
        let (width, stores) = (
            if op.format.is_narrow { 16 } else { 32 },
            op.verb == ImageVerb::Store,
        );
        let pairs = (op.places()).flat_map(|place| log.iter().map(move |logged| (place, logged)));
        for ((channel, register, shift), logged) in pairs {
            let Some((first, bits)) = op.field(self.wave, channel, stores) else {
                continue;
            };
            let (access, dword, first) = (logged.access(), first / 32, first % 32);
            let lanes = match stores {
                true => self.registers.lanes(&[register.into()]),
                false => logged.undefined,
            };
            for lane in active(lanes & access.lanes) {
                let held = Value::new(0, self.registers.get(register.into(), lane));
                let texel = Value::new(0, self.memory.load(&access, lane as u32, dword));
                if stores {
                    let field = converted(held.field(shift, width)).low(bits).up(first);
                    self.memory
                        .store(&access, lane as u32, dword, (texel | field).taint());
                } else {
                    let value = converted(texel.field(first, bits)).low(width).up(shift);
                    let value = if op.verb == ImageVerb::Sample {
                        value.derived()
                    } else {
                        value
                    };
                    self.write(register, 1, lane, held | value);
                }
            }
        }
    }
}
