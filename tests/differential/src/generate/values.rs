//! Expressions. Each function emits the declarations that it needs and gives the value's name.

use super::operations::{self, Operation};
use super::{Generator, POOL, Place};
use crate::random::Values;
use crate::types::{Scalar, Type};

impl Generator {
    pub(super) fn any_type(&mut self) -> Type {
        let scalar = match self.random.below(5) {
            0 => self.random.pick(&[Scalar::Float, Scalar::Double]),
            _ => self.random.pick(&Scalar::PORTABLE),
        };
        let width = match self.random.below(32) {
            0 => self.random.pick(&[8, 16]).min(32 / scalar.bytes()),
            1..10 => self.random.pick(&[2, 2, 3, 4]),
            _ => 1,
        };
        scalar.times(width)
    }

    pub(super) fn value(&mut self, ty: Type, depth: usize) -> String {
        let Some(depth) = depth.checked_sub(1) else {
            return self.leaf(ty);
        };
        match self.random.below(12) {
            0 | 1 => self.conversion(ty, depth),
            2 => self.rearrangement(ty, depth),
            _ => {
                let operation = self.random.pick(&operations::giving(ty.scalar));
                self.apply(operation, ty, |this, ty| {
                    let depth = this.random.below(depth + 1);
                    this.value(ty, depth)
                })
            }
        }
    }

    pub(super) fn apply(
        &mut self,
        operation: Operation,
        ty: Type,
        mut operand: impl FnMut(&mut Self, Type) -> String,
    ) -> String {
        let types = operation.0.iter().map(|kind| ty.of(kind.scalar(ty.scalar)));
        let operands: Vec<_> = types.map(|ty| operand(self, ty)).collect();
        self.bind(ty, operations::expand(operation, ty, &operands))
    }

    /// An expression below `bound`.
    pub(super) fn index(&mut self, bound: usize) -> String {
        let value = match self.random.below(3) {
            0 if !self.scope.counters.is_empty() => self.random.pick(&self.scope.counters),
            1 => self.uniformly(|this| this.input(Scalar::Uint.into())),
            _ => self.input(Scalar::Uint.into()),
        };
        format!("({value} % {bound}u)")
    }

    /// A scalar truth value, which mostly differs between work-items.
    pub(super) fn condition(&mut self) -> String {
        if self.random.one_in(5) && !self.uniform {
            return self.uniformly(Self::condition);
        }
        let ty = self.any_type();
        let (left, right) = (self.value(ty, 1), self.input(ty));
        let operator = self.random.pick(&["<", "<=", ">", ">="]);
        match ty.width {
            1 => format!("{left} {operator} {right}"),
            _ => format!(
                "{}({left} {operator} {right})",
                self.random.pick(&["any", "all"])
            ),
        }
    }

    pub(super) fn uniformly(&mut self, make: impl FnOnce(&mut Self) -> String) -> String {
        let outer = std::mem::replace(&mut self.uniform, true);
        let value = make(self);
        self.uniform = outer;
        value
    }

    /// The text of a place, with its index chosen.
    pub(super) fn locate(&mut self, place: &Place) -> String {
        match place.text.contains('#') {
            true => place.text.replace('#', &self.index(place.len)),
            false => place.text.clone(),
        }
    }

    /// A load from the input, which changes with the work-item and with the iteration.
    pub(super) fn input(&mut self, ty: Type) -> String {
        let offset = self
            .pools
            .iter()
            .find(|pool| pool.0 == ty.scalar)
            .map_or(0, |pool| pool.1);
        let (stride, start) = (self.random.below(16) * 2 + 1, self.random.below(POOL));
        let base = match (self.uniform, self.scope.counters.last()) {
            (true, _) => "group".into(),
            (false, Some(counter)) => format!("(id + {counter})"),
            (false, None) => "id".into(),
        };
        let index = format!(
            "({base} * {stride}u + {start}u) % {}u",
            POOL / ty.width.next_power_of_two()
        );
        let pointer = format!("((global const {} *)(in + {offset}))", ty.scalar);
        self.bind(ty, ty.load(&pointer, &index))
    }

    fn leaf(&mut self, ty: Type) -> String {
        let places: Vec<_> = self
            .scope
            .places
            .iter()
            .filter(|place| place.ty.scalar == ty.scalar)
            .cloned()
            .collect();
        match self.random.below(6) {
            0 => {
                let bits = self.random.values(ty.scalar, ty.width);
                let parts: Vec<_> = bits
                    .into_iter()
                    .map(|bits| ty.scalar.literal(bits))
                    .collect();
                self.bind(ty, format!("({ty})({})", parts.join(", ")))
            }
            1..4 if !self.uniform && !places.is_empty() => {
                let place = self.random.pick(&places);
                let text = self.locate(&place);
                self.resize(&text, place.ty, ty)
            }
            _ => self.input(ty),
        }
    }

    /// Makes a value of another width from the components of `value`.
    fn resize(&mut self, value: &str, from: Type, to: Type) -> String {
        let component = |_| match from.width {
            1 => value.to_owned(),
            width => format!("{value}.s{:x}", self.random.below(width)),
        };
        let parts: Vec<_> = (0..to.width).map(component).collect();
        self.bind(to, format!("({to})({})", parts.join(", ")))
    }

    /// Swizzles, shuffles by a computed mask, or splits and joins integers.
    fn rearrangement(&mut self, ty: Type, depth: usize) -> String {
        let part = self.random.pick(&Scalar::PORTABLE[..8]);
        let parts = ty.scalar.bytes() * ty.width / part.bytes();
        let source = ty.scalar.times(self.random.pick(&[2, 4, 8]));
        match self.random.below(3) {
            0 if !ty.scalar.is_float() && ty.width != 3 && (1..=8).contains(&parts) => {
                let value = self.value(part.times(parts), depth);
                self.bind(ty, format!("as_{ty}({value})"))
            }
            1 if matches!(ty.width, 2 | 4) => {
                let (value, mask) = (self.leaf(source), self.leaf(ty.of(ty.scalar.unsigned())));
                self.bind(ty, format!("shuffle({value}, {mask})"))
            }
            _ => {
                let value = self.leaf(source);
                self.resize(&value, source, ty)
            }
        }
    }

    fn conversion(&mut self, to: Type, depth: usize) -> String {
        let from = to.of(self.random.pick(&Scalar::PORTABLE));
        let mut value = self.value(from, depth);
        if from.scalar.is_float() && !to.scalar.is_float() {
            value = format!("({value} * ({from}){})", operations::ONE);
        }
        let rounding = self.random.pick(&["", "_rte", "_rtz", "_rtp", "_rtn"]);
        let unsigned = to.of(to.scalar.unsigned());
        let text = if to.scalar.is_float() {
            format!("convert_{to}{rounding}({value})")
        } else if self.random.one_in(2) {
            // AMD's device library does not take NaN to 0.
            format!("convert_{to}_sat{rounding}({value} == {value} ? {value} : ({from})0)")
        } else if from.scalar.is_float() {
            // Without saturation, a value out of range is implementation-defined.
            let value = if to.scalar.is_signed() {
                value
            } else {
                format!("fabs({value})")
            };
            let limit = format!("({from})0x1.ep{}f", to.scalar.range().1.ilog2());
            format!("convert_{to}{rounding}(fabs({value}) < {limit} ? {value} : ({from})1)")
        } else {
            format!("as_{to}(convert_{unsigned}({value}))")
        };
        self.bind(to, text)
    }
}
