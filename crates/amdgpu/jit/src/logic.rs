//! Logic on bits, and on truths. Under AVX-512 a truth stays in a mask register for as long as it can.

use crate::graph::{Graph, Node, Stage, Value};
use crate::x86::*;

/// Added to a predicate of AVX-512's comparisons, it gives the opposite one.
const OPPOSITE: u8 = 4;

/// What an instruction of logic does to two truth tables.
fn combined(instruction: Instruction, a: u8, b: u8) -> Option<u8> {
    match instruction {
        VPAND => Some(a & b),
        VPANDN => Some(!a & b),
        VPOR => Some(a | b),
        VPXOR => Some(a ^ b),
        _ => None,
    }
}

impl Graph {
    /// The mask register that `value` is, or is a copy of.
    fn as_mask(&self, value: Value) -> Option<Value> {
        match self.class(value) {
            Class::Mask => Some(value),
            Class::Vector => self.made_by(value, VPMOVM2D).map(|it| it[0]),
        }
    }

    /// What `value` is the complement of.
    fn complemented(&self, value: Value) -> Option<Value> {
        match self.node(self.as_mask(value).unwrap_or(value)) {
            Node::Op(KNOTW, [inner, ..]) => Some(inner),
            Node::Op(VPXOR, [inner, ones, _]) if self.bits(ones) == Some(u32::MAX) => Some(inner),
            _ => None,
        }
    }

    /// One operation, as its instructions for vectors and for masks.
    fn logic(
        &mut self,
        [plain, on_masks]: [Instruction; 2],
        a: Value,
        b: Value,
        zeros: u32,
    ) -> Value {
        if let (Some(a), Some(b)) = (self.as_mask(a), self.as_mask(b)) {
            return self.apply(on_masks, &[a, b]);
        }
        match self.ternary(plain, a, b) {
            Some((table, sources)) => self.apply_knowing(VPTERNLOGD.with(table), &sources, zeros),
            None => self.apply_knowing(plain, &[a, b], zeros),
        }
    }

    /// The table and the sources of one instruction that also does the logic which makes `a` or `b`.
    fn ternary(&self, outer: Instruction, a: Value, b: Value) -> Option<(u8, [Value; 3])> {
        let inner = |value: Value| match self.node(value) {
            Node::Op(inner, [x, y, _]) if self.has_masks() && self.stage(value) == Stage::Loop => {
                Some((combined(inner, 0xf0, 0xaa)?, x, y))
            }
            _ => None,
        };
        match (inner(a), inner(b)) {
            (Some((table, x, y)), _) => Some((combined(outer, table, 0xcc)?, [b, y, x])),
            (_, Some((table, x, y))) => Some((combined(outer, 0xcc, table)?, [a, y, x])),
            _ => None,
        }
    }

    /// The rotation whose two parts are `right` and `left`.
    fn rotation(&mut self, right: Value, left: Value) -> Option<Value> {
        let Node::Op(shift, [source, ..]) = self.node(right) else {
            return None;
        };
        let count = shift
            .immediate
            .filter(|_| self.has_masks() && shift.bare() == VPSRLD)?;
        let [same, ..] = self.made_by(left, VPSLLD.with(32 - count))?;
        (same == source).then(|| self.apply(VPRORD.with(count), &[source]))
    }

    /// `a & b`.
    pub fn and(&mut self, a: Value, b: Value) -> Value {
        match self.ordered(a, b) {
            Err((a, b)) => self.constant(a & b),
            Ok((a, b, bits))
                if a == b || bits.is_some_and(|bits| bits | self.zeros(a) == u32::MAX) =>
            {
                a
            }
            Ok((a, b, _)) => {
                let zeros = self.zeros(a) | self.zeros(b);
                match (self.complemented(a), self.complemented(b)) {
                    (Some(inner), _) => self.logic([VPANDN, KANDNW], inner, b, zeros),
                    (_, Some(inner)) => self.logic([VPANDN, KANDNW], inner, a, zeros),
                    _ => self.logic([VPAND, KANDW], a, b, zeros),
                }
            }
        }
    }

    /// `a | b`.
    pub fn or(&mut self, a: Value, b: Value) -> Value {
        match self.ordered(a, b) {
            Err((a, b)) => self.constant(a | b),
            Ok((a, b, bits)) if a == b || bits == Some(0) => a,
            Ok((_, ones, Some(u32::MAX))) => ones,
            Ok((a, b, _)) => (self.rotation(a, b).or_else(|| self.rotation(b, a)))
                .unwrap_or_else(|| self.logic([VPOR, KORW], a, b, self.zeros(a) & self.zeros(b))),
        }
    }

    /// `a ^ b`.
    pub fn xor(&mut self, a: Value, b: Value) -> Value {
        match self.ordered(a, b) {
            Err((a, b)) => self.constant(a ^ b),
            Ok((a, _, Some(0))) => a,
            Ok((a, _, Some(u32::MAX))) if let Some(mask) = self.as_mask(a) => self.opposite(mask),
            Ok((a, b, _)) => match self.made_by(a, VPXOR) {
                Some([inner, same, _]) if same == b => inner,
                _ => self.logic([VPXOR, KXORW], a, b, self.zeros(a) & self.zeros(b)),
            },
        }
    }

    fn opposite(&mut self, mask: Value) -> Value {
        match self.node(mask) {
            Node::Op(KNOTW, [inner, ..]) => inner,
            Node::Op(comparison, [a, b, _]) if let Some(predicate) = comparison.immediate => {
                self.apply(comparison.with(predicate ^ OPPOSITE), &[a, b])
            }
            _ => self.apply(KNOTW, &[mask]),
        }
    }

    /// `!a`.
    pub fn not(&mut self, a: Value) -> Value {
        let ones = self.constant(u32::MAX);
        self.xor(a, ones)
    }

    /// `a & bits`.
    pub fn masked(&mut self, a: Value, bits: u32) -> Value {
        let bits = self.constant(bits);
        self.and(a, bits)
    }

    /// A truth that is the same in every lane.
    pub fn truth(&mut self, holds: bool) -> Value {
        self.constant(u32::from(holds).wrapping_neg())
    }

    /// `a` where `truth` holds, and elsewhere `b`.
    pub fn select(&mut self, truth: Value, a: Value, b: Value) -> Value {
        let is_vector = self.as_mask(truth).is_none();
        match (self.bits(truth), self.bits(a), self.bits(b)) {
            (Some(0), ..) => b,
            (Some(_), ..) => a,
            _ if a == b => a,
            (_, _, Some(0)) if is_vector => self.and(truth, a),
            (_, Some(0), _) if is_vector => {
                let untrue = self.not(truth);
                self.and(untrue, b)
            }
            _ => match self.complemented(truth) {
                Some(untrue) => self.select(untrue, b, a),
                None => {
                    let blend = if self.has_masks() {
                        VPBLENDMD
                    } else {
                        VBLENDVPS
                    };
                    self.apply_knowing(blend, &[b, a, truth], self.zeros(a) & self.zeros(b))
                }
            },
        }
    }
}
