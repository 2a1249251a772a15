//! The rule of a function: its meaning, evaluated on values that know their undefined bits.

use super::definedness::Definedness;
use super::frame::Frame;
use super::rule::Rule;
use super::value::Value;
use crate::meaning::{Function, Inputs, Meaning, Op, Var, Visitor};
use crate::memory::active;
use crate::micro::{Lanes, Scalar, Source};
use crate::register::{Sreg, Vreg};

/// From the sources and the flag to the result and its flag.
type Flow = fn([Value; 3], Value) -> (Value, Value);

fn derived(function: Function) -> Flow {
    struct Derive;
    impl Visitor for Derive {
        type Output = Flow;
        fn visit<M: Meaning>(self) -> Flow {
            |sources, flag| {
                let inputs = Inputs::new(sources.map(Var), Var(flag));
                let (Var(value), Var(flag)) = M::evaluate::<Definedness>(inputs);
                (value, flag)
            }
        }
    }
    function.visit(Derive)
}

/// The one flow that is written by hand: an `or` of two vector registers. Packing fields never sets
/// a bit that is already in use, so where that happens the program is accumulating flags, and the
/// result is no mere copy.
const ACCUMULATING_OR: Flow = |[a, b, _], flag| {
    let collides = |a: Value, b: Value| a.undefined & b.bits & !b.undefined != 0;
    match collides(a, b) || collides(b, a) {
        true => ((a | b).derived(), flag),
        false => (a | b, flag),
    }
};

impl Frame<'_> {
    pub fn lanes(&mut self, op: &Lanes, rule: &Rule) {
        let is_named = |i: usize| matches!(op.sources[i][0], Source::Vector(it) if it >= Vreg::V0);
        let flow = match op.function.op() {
            Op::Or if is_named(0) && is_named(1) => ACCUMULATING_OR,
            _ => derived(op.function),
        };
        let (signature, output, flags) =
            (op.function.signature(), op.output, self.mask(op.mask_in));
        // A scalar result that is computed in a row is read from its first lane, active or not.
        let lanes = self.wave.mask(output.lanes) & (self.wave.exec() | 1);
        // The mask of flags is the last that it reads, and has a bit for each lane.
        let masks = usize::from(signature.takes_flag) * usize::from(self.wave.size.mask_dwords());
        let tainted = lanes
            & (self
                .registers
                .lanes(&rule.reads[..rule.reads.len() - masks])
                | flags.undefined);
        let (dwords, mut mask) = (signature.result.dwords(), Value::default());
        for lane in active(tainted) {
            let sources = op.sources.map(|value| self.value(value, lane));
            let (value, flag) = flow(sources, flags.field(lane as u32, 1));
            self.write(output.dst, dwords, lane, value);
            if signature.gives_flag {
                mask = mask | flag.derived().up(lane as u32);
            }
        }
        (self.registers).define(&rule.writes[..dwords.into()], lanes & !tainted);
        if signature.gives_flag {
            self.write(output.mask, self.wave.size.mask_dwords(), 0, mask);
        }
    }

    pub fn scalar_function(&mut self, op: &Scalar) {
        let signature = op.function.signature();
        let sources = [0, 1, 2].map(|i| self.scalar(op.sources[i], signature.sources[i].dwords()));
        let (value, flag) = derived(op.function)(sources, self.dword(Sreg::SCC, 0).low(1));
        self.write(op.flag, 1, 0, flag);
        self.write(op.dst, signature.result.dwords(), 0, value);
    }
}
