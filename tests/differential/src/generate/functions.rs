//! Structs, and functions that are not inlined.

use std::mem;

use super::{Generator, Place};
use crate::types::Type;

/// The kernel's struct type. Its fields are `f0`, `f1` and so on.
#[derive(Clone, Default)]
pub(super) struct Record {
    name: String,
    fields: Vec<Type>,
}

/// A function of two values, a struct by value and a struct by pointer.
#[derive(Clone)]
pub(super) struct Function {
    name: String,
    parameters: [Type; 2],
    result: Type,
}

/// The length of each function's array of structs, which is named `s`.
const RECORDS: usize = 3;

impl Generator {
    /// Declares the struct and two functions, of which the second may call the first.
    pub(super) fn declare_functions(&mut self) {
        let name = format!("{}_record", self.kernel.name);
        let fields: Vec<_> = (0..3).map(|_| self.any_type()).collect();
        let members: String = fields
            .iter()
            .enumerate()
            .map(|(n, ty)| format!("{ty} f{n}; "))
            .collect();
        self.declarations += &format!("typedef struct {{ {members}}} {name};\n");
        self.record = Record { name, fields };
        for _ in 0..2 {
            self.declare_function();
        }
    }

    fn declare_function(&mut self) {
        let name = self.name(&format!("{}_f", self.kernel.name));
        let (parameters, result) = ([self.any_type(), self.any_type()], self.any_type());
        for (text, ty) in ["x", "y"].into_iter().zip(parameters) {
            self.scope.places.push(Place {
                text: text.into(),
                ty,
                len: 1,
            });
        }
        self.add_fields("copy.", 1);
        self.add_fields("shared->", 1);
        (self.scope.returns, self.scope.may_return) = (Some(result), true);
        self.declare_records();
        self.statements(3, 1);
        let value = self.value(result, 2);
        let ([x, y], record) = (parameters, &self.record.name);
        self.declarations += &format!(
            "__attribute__((noinline)) {result} {name}(global const uchar *in, uint id, uint group, \
             {x} x, {y} y, {record} copy, private {record} *shared) {{\n{}    return {value};\n}}\n",
            mem::take(&mut self.body)
        );
        self.scope = Default::default();
        self.functions.push(Function {
            name,
            parameters,
            result,
        });
    }

    pub(super) fn declare_records(&mut self) {
        self.line(format!("{} s[{RECORDS}];", self.record.name));
        self.count_to(&RECORDS.to_string(), |this, counter| {
            for (n, ty) in this.record.fields.clone().into_iter().enumerate() {
                let value = this.input(ty);
                this.line(format!("s[{counter}].f{n} = {value};"));
            }
        });
        self.add_fields("s[#].", RECORDS);
    }

    fn add_fields(&mut self, prefix: &str, len: usize) {
        for (n, &ty) in self.record.fields.iter().enumerate() {
            self.scope.places.push(Place {
                text: format!("{prefix}f{n}"),
                ty,
                len,
            });
        }
    }

    pub(super) fn call(&mut self) {
        let Function {
            name,
            parameters,
            result,
        } = self.random.pick(&self.functions);
        let [x, y] = parameters.map(|ty| self.value(ty, 1));
        let (copy, shared) = (self.index(RECORDS), self.index(RECORDS));
        let value = self.bind(
            result,
            format!("{name}(in, id, group, {x}, {y}, s[{copy}], &s[{shared}])"),
        );
        match self.scope.returns {
            None => self.observe(result, &value),
            Some(_) => self.line(format!("*shared = s[{shared}];")),
        }
    }
}
