//! Variables, assignments and control flow.

use super::{Generator, Place};

impl Generator {
    /// Declares a few variables and a private array, all initialised.
    pub(super) fn declare_variables(&mut self) {
        for _ in 0..3 {
            let (ty, text) = (self.any_type(), self.name("v"));
            let value = self.input(ty);
            self.line(format!("{ty} {text} = {value};"));
            self.scope.places.push(Place { text, ty, len: 1 });
        }
        // The compiler keeps a short array in registers, and a long one in scratch memory.
        let (ty, name) = (self.any_type(), self.name("a"));
        let len = self.random.pick(&[2, 4, 7, 8, 16, 33]);
        self.line(format!("{ty} {name}[{len}];"));
        self.count_to(&len.to_string(), |this, counter| {
            let value = this.input(ty);
            this.line(format!("{name}[{counter}] = {value};"));
        });
        self.scope.places.push(Place {
            text: format!("{name}[#]"),
            ty,
            len,
        });
        self.declare_records();
    }

    pub(super) fn observe_variables(&mut self) {
        for place in self.scope.places.clone() {
            let text = self.locate(&place);
            self.observe(place.ty, &text);
        }
    }

    /// A `for` loop up to `bound`.
    pub(super) fn count_to(&mut self, bound: &str, inside: impl FnOnce(&mut Self, &str)) {
        let counter = self.name("i");
        self.block(
            &format!("for (uint {counter} = 0; {counter} < {bound}; {counter}++)"),
            |this| {
                this.scope.counters.push(counter.clone());
                inside(this, &counter);
            },
        );
    }

    /// Writes `count` statements, which nest at most `depth` deep.
    pub(super) fn statements(&mut self, count: usize, depth: usize) {
        let in_kernel = self.scope.returns.is_none();
        for _ in 0..count {
            match self.random.below(if depth == 0 { 12 } else { 20 }) {
                0 | 1 if self.scope.in_loop => {
                    let jump = self.random.pick(&["break", "continue"]);
                    let condition = self.condition();
                    self.line(format!("if ({condition}) {jump};"));
                }
                2 if self.scope.may_return => self.early_return(),
                3 if !self.functions.is_empty() => self.call(),
                4 if in_kernel => self.atomic(),
                5..8 if in_kernel => self.observation(),
                12..15 => self.branch(depth - 1),
                15..18 => self.repeat(depth - 1),
                18.. => self.switch(depth - 1),
                _ => self.assignment(),
            }
        }
    }

    fn nested(&mut self, depth: usize) {
        let count = 1 + self.random.below(3);
        self.statements(count, depth);
    }

    pub(super) fn observation(&mut self) {
        let ty = self.any_type();
        let value = match self.random.one_in(3) {
            true => self.uniformly(|this| this.value(ty, 3)),
            false => self.value(ty, 3),
        };
        self.observe(ty, &value);
    }

    fn assignment(&mut self) {
        let place = self.random.pick(&self.scope.places);
        let (mut text, mut ty) = (self.locate(&place), place.ty);
        if ty.width > 1 && self.random.one_in(3) {
            text += &format!(".s{:x}", self.random.below(ty.width));
            ty.width = 1;
        }
        let value = self.value(ty, 2);
        // A value that builds on the old one keeps the effect of every iteration.
        match (self.random.one_in(2), ty.scalar.is_float()) {
            (true, true) => self.line(format!("{text} += {value};")),
            (true, false) => self.line(format!("{text} ^= {value};")),
            (false, _) => self.line(format!("{text} = {value};")),
        }
    }

    fn early_return(&mut self) {
        let (first, second) = (self.condition(), self.condition());
        let value = self
            .scope
            .returns
            .map(|ty| self.value(ty, 1))
            .unwrap_or_default();
        self.line(format!("if ({first} && {second}) return {value};"));
    }

    fn branch(&mut self, depth: usize) {
        let condition = self.condition();
        self.block(&format!("if ({condition})"), |this| this.nested(depth));
        if self.random.one_in(2) {
            self.block("else", |this| this.nested(depth));
        }
    }

    fn repeat(&mut self, depth: usize) {
        let bound = self.index(6);
        if self.random.one_in(3) {
            let counter = self.name("i");
            self.line(format!("uint {counter} = 0;"));
            self.block("do", |this| {
                this.scope.counters.push(counter.clone());
                this.scope.in_loop = true;
                this.nested(depth);
            });
            self.line(format!("while (++{counter} < {bound});"));
        } else {
            self.count_to(&bound, |this, _| {
                this.scope.in_loop = true;
                this.nested(depth);
            });
        }
    }

    /// Some cases fall through, and some values have none.
    fn switch(&mut self, depth: usize) {
        let selector = self.index(5);
        self.block(&format!("switch ({selector})"), |this| {
            for label in ["case 0:", "case 3:", "default:", "case 1:"] {
                if !this.random.one_in(4) {
                    this.block(label, |this| this.statements(1, depth));
                    if !this.random.one_in(3) {
                        this.line("break;");
                    }
                }
            }
        });
    }
}
