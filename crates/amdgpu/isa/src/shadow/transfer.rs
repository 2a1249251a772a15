//! The rules of memory instructions: taints move with the bytes, and an address must be defined.

use super::image::{self, Pixels};
use super::rule::{Input, Rule, Step};
use super::value::Value;
use super::{Decision, moves};
use crate::decode::MemoryFields;
use crate::memory::active;
use crate::operand::{Operand, VGPR};
use crate::table::Encoding;
use crate::transfer::{Action, Def, Place, swizzle_source};
use crate::{Access, AccessKind, AtomicOp};

/// Where the dwords of a memory instruction come from and go to.
pub(super) struct Transfer {
    /// The registers that it stores, or an atomic's first operands, in the order of its accesses.
    data: Vec<Operand>,
    /// An atomic's second operand.
    second: Vec<Operand>,
    /// Both of those.
    pub operands: Vec<Operand>,
    def: Def,
    /// Its accesses are for different lanes, and not for successive dwords.
    is_flat: bool,
    /// An image instruction converts what it moves.
    pixels: Option<Pixels>,
}

/// An access that has to do with undefined bits, kept until its instruction has run.
pub(super) struct Logged {
    /// Without its addresses.
    access: Access<'static>,
    addresses: Box<[[u32; 64]; 2]>,
    /// How many accesses the instruction made before it.
    position: usize,
    /// The lanes that read undefined bits.
    undefined: u64,
}

impl Logged {
    #[cold]
    pub fn new(access: &Access<'_>, position: usize, undefined: u64) -> Self {
        Self {
            access: access.with_addresses(&[0; 64], &[0; 64]),
            addresses: Box::new([*access.low, *access.high]),
            position,
            undefined,
        }
    }
}

pub(super) fn rule(def: &Def, encoding: Encoding, fields: &MemoryFields) -> Rule {
    let (dst, address, offset) = (
        fields.dst,
        fields.address,
        fields.offset.unwrap_or(0) as u32,
    );
    match def.action {
        Action::Load | Action::Store | Action::Atomic(_) => {}
        Action::Image(form) => return image::rule(def, form, fields),
        Action::Clock(_) => return Rule::defining([dst, dst + 1]),
        Action::Count(_) => return Rule::defining([dst]),
        Action::Swizzle => {
            return moves::exchange((address, dst), true, None, move |_, lane| {
                Value::known(swizzle_source(offset, lane as u32).into())
            });
        }
        Action::Permute { backward } => {
            let other = move |step: &Step<'_>, lane: usize| {
                let byte = step.read(Input::registers(address, 1), lane);
                (byte + Value::known(offset.into())).field(2, 6)
            };
            return moves::exchange((fields.data[0], dst), backward, Some(address), other);
        }
        _ => return Rule::default(),
    }
    let span = |first: Operand, count: u16| Vec::from_iter(first..first + count);
    let (dwords, is_local) = (def.dwords(), encoding == Encoding::Ds);
    let [first, next] = match is_local {
        true => fields.data.map(|first| span(first, dwords)),
        false => [0, dwords].map(|skip| span(fields.data[0] + skip, dwords)),
    };
    let (data, second) = match def.action {
        Action::Load => Default::default(),
        _ if def.pair_stride.is_some() => ([first, next].concat(), Vec::new()),
        Action::Atomic(AtomicOp::CompareSwap | AtomicOp::FloatCompareSwap) if is_local => {
            (next, first)
        }
        _ if def.has_second() => (first, next),
        _ => (first, Vec::new()),
    };
    let returns = match def.action {
        Action::Load => !fields.lds,
        Action::Store => false,
        _ => def.returns || fields.glc,
    };
    let results = u16::from(returns) * dwords * (1 + u16::from(def.pair_stride.is_some()));
    let address = address_registers(def, encoding, fields);
    let transfer = Transfer {
        operands: [&data[..], &second].concat(),
        data,
        second,
        def: *def,
        is_flat: encoding == Encoding::Flat,
        pixels: None,
    };
    Rule {
        transfer: Some(transfer),
        ..Rule::new(address.clone(), span(dst, results), move |step| {
            check_address(step, &address);
        })
    }
}

fn address_registers(def: &Def, encoding: Encoding, fields: &MemoryFields) -> Vec<Operand> {
    let has_base = u16::from(fields.base.is_some());
    let (vectors, scalars) = match encoding {
        Encoding::Smem => (0, 2),
        Encoding::Ds => ((!def.by_lane).into(), 0),
        Encoding::Scratch => (1 - has_base, has_base),
        Encoding::Flat | Encoding::Global => (2 - has_base, 2 * has_base),
        _ => (u16::from(fields.idxen) + u16::from(fields.offen), 2),
    };
    let base = fields.base.unwrap_or(0);
    let registers = (fields.address..fields.address + vectors).chain(base..base + scalars);
    registers.chain(fields.scalar_offset).collect()
}

/// A reported address counts as defined from then on.
pub(super) fn check_address(step: &mut Step<'_>, address: &[Operand]) {
    let lanes = step.registers.lanes(address) & step.wave.exec();
    let first = lanes.trailing_zeros() as usize % 64;
    let parts = address
        .iter()
        .map(|&part| Value::new(0, step.registers.get(part, first)));
    let value = parts.fold(Value::default(), Value::mix);
    step.decide(Decision::Address, lanes, value);
    if lanes != 0 {
        step.registers.define(address, lanes);
    }
}

impl Transfer {
    pub fn of_pixels(def: &Def, stored: Vec<Operand>, pixels: Pixels) -> Self {
        Self {
            data: Vec::new(),
            second: Vec::new(),
            operands: stored,
            def: *def,
            is_flat: false,
            pixels: Some(pixels),
        }
    }

    /// Moves the taints of an instruction that has run. `results` are its destination registers.
    pub fn finish(&self, step: &mut Step<'_>, log: &[Logged], results: &[Operand]) {
        if let Some(pixels) = &self.pixels {
            let log = log.iter().map(|it| {
                let [low, high] = &*it.addresses;
                (it.access.with_addresses(low, high), it.undefined)
            });
            return pixels.finish(step, &Vec::from_iter(log), results);
        }
        let mut loaded = Vec::new();
        for logged in log {
            let [low, high] = &*logged.addresses;
            let access = logged.access.with_addresses(low, high);
            let dwords = access.width.div_ceil(4);
            let first = usize::from(!self.is_flat) * logged.position * dwords as usize;
            let lanes = logged.undefined | step.registers.lanes(&self.operands);
            for lane in active(lanes & access.lanes) {
                if let AccessKind::Atomic(operation) = access.kind {
                    let old = self.update(step, &access, operation, (first, lane), results);
                    let parts = (0..dwords).map(|n| (first + n as usize, old.field(32 * n, 32)));
                    loaded.extend(parts.map(|(index, value)| (index, lane, value)));
                    continue;
                }
                for (n, index) in (0..dwords).zip(first..) {
                    if access.kind != AccessKind::Store {
                        let taint = step.memory.load(&access, lane as u32, n);
                        loaded.push((index, lane, self.placed(Value::new(0, taint))));
                    } else if let Some(&data) = self.data.get(index) {
                        let skipped = 16 * u32::from(self.def.place == Place::HighHalf);
                        let value = Value::new(0, step.registers.get(data, lane));
                        let value = value.field(skipped, 8 * access.width.min(4));
                        if !value.is_defined() {
                            step.memory.store(&access, lane as u32, n, value.taint());
                        }
                    }
                }
            }
        }
        step.registers.define(results, step.wave.exec());
        for (index, lane, value) in loaded {
            if let Some(&register) = results.get(index) {
                step.write(register, 1, lane, value);
            }
        }
        if results.first().is_some_and(|&first| first < VGPR) {
            step.check_exec();
        }
    }

    fn placed(&self, mut value: Value) -> Value {
        if self.def.signed {
            value = value.signed(8 * self.def.bytes);
        }
        match self.def.place {
            Place::Whole => value,
            Place::LowHalf => value.low(16),
            Place::HighHalf => value.up(16),
        }
    }

    /// One lane's atomic. Returns what it read.
    fn update(
        &self,
        step: &mut Step<'_>,
        access: &Access<'_>,
        operation: AtomicOp,
        (first, lane): (usize, usize),
        results: &[Operand],
    ) -> Value {
        let dwords = access.width / 4;
        let operand = |register: Option<&Operand>| {
            let input = register.map(|&first| Input::registers(first, dwords as u16));
            input.map_or_else(Value::default, |input| step.read(input, lane))
        };
        let (data, second) = (operand(self.data.get(first)), operand(self.second.first()));
        let old = (0..dwords).fold(Value::default(), |old, n| {
            old | Value::new(0, step.memory.load(access, lane as u32, n)).up(32 * n)
        });
        let is_overwritten = self.operands.iter().any(|data| results.contains(data));
        let new = match operation {
            AtomicOp::Swap => data,
            // One that fails is tried again, as a rule.
            AtomicOp::CompareSwap | AtomicOp::FloatCompareSwap if old.mix(second).is_defined() => {
                data
            }
            // The mask's value is gone, and it may have settled every bit.
            AtomicOp::And | AtomicOp::Or | AtomicOp::MaskOr if is_overwritten => Value::default(),
            AtomicOp::And => (old & data).derived(),
            AtomicOp::Or => (old | data).derived(),
            AtomicOp::MaskOr => (old & !data | second).derived(),
            AtomicOp::Xor => (old ^ data).derived(),
            AtomicOp::PackedHalfAdd => {
                let half = |first: u32| old.field(first, 16).mix(data.field(first, 16));
                half(0).low(16) | half(16).up(16)
            }
            _ => old.mix(data).mix(second),
        };
        for n in 0..dwords {
            let taint = new.field(32 * n, 32).taint();
            step.memory.store(access, lane as u32, n, taint);
        }
        old
    }
}
