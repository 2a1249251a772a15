//! Memory beyond a work-item's own: local arrays, barriers, atomics and generic pointers.

use super::Generator;
use crate::types::{Scalar, Type};

/// The length of an array that work-items update together.
const CELLS: usize = 29;

/// An array that takes one atomic operation, so that the order does not matter.
#[derive(Clone)]
pub(super) struct Cells {
    pointer: String,
    scalar: Scalar,
    operation: &'static str,
}

const BARRIER: &str = "barrier(CLK_LOCAL_MEM_FENCE);";

impl Generator {
    /// The part of a kernel that has barriers, and so no `return`.
    pub(super) fn cooperate(&mut self) {
        let name = self.name("cells");
        let cells = self.cells(|_, _| name.clone());
        let ty = cells.scalar.into();
        self.line(format!("local {ty} {name}[{CELLS}];"));
        let start = self.input(ty);
        self.line(format!("if (lid < {CELLS}) {name}[lid] = {start};"));
        self.line(BARRIER);
        self.update(&cells);
        self.scope.local_cells.push(cells);
        self.statements(3, 2);
        self.scope.local_cells.clear();
        self.line(BARRIER);
        self.observe(ty, &format!("{name}[lid % {CELLS}]"));
        self.exchange();
        self.generic_pointer();
        self.call();
    }

    fn cells(&mut self, pointer: impl FnOnce(&mut Self, Type) -> String) -> Cells {
        let scalar = self
            .random
            .pick(&[Scalar::Int, Scalar::Uint, Scalar::Long, Scalar::Ulong]);
        let operation = self.random.pick(&[
            "add", "sub", "inc", "dec", "min", "max", "and", "or", "xor", "cmpxchg",
        ]);
        Cells {
            pointer: pointer(self, scalar.into()),
            scalar,
            operation,
        }
    }

    pub(super) fn atomic(&mut self) {
        match self.random.below(3) {
            0 if !self.scope.local_cells.is_empty() => {
                let cells = self.random.pick(&self.scope.local_cells);
                self.update(&cells);
            }
            // On a cell of the work-item's own, the value that comes back is defined too.
            1 => {
                let mut cells =
                    self.cells(|this, ty| this.output("its own atomic cell", ty, this.items()));
                if cells.operation == "cmpxchg" {
                    cells.operation = "xchg";
                }
                let old = self.operate(&cells, "id");
                self.observe(cells.scalar.into(), &old);
            }
            _ => {
                let cells = self.cells(|this, ty| this.output("shared atomic cells", ty, CELLS));
                self.update(&cells);
            }
        }
    }

    fn update(&mut self, cells: &Cells) {
        let index = self.index(CELLS);
        self.operate(cells, &index);
    }

    /// Gives the name of the old value.
    fn operate(&mut self, cells: &Cells, index: &str) -> String {
        let Cells {
            pointer,
            scalar,
            operation,
        } = cells;
        let ty = Type::from(*scalar);
        let function = format!(
            "{}_{operation}",
            if scalar.bits() == 64 {
                "atom"
            } else {
                "atomic"
            }
        );
        let value = self.value(ty, 1);
        match *operation {
            "inc" | "dec" => self.bind(ty, format!("{function}({pointer} + {index})")),
            "cmpxchg" => {
                let old = self.name("old");
                self.line(format!("{ty} {old} = 0;"));
                self.line(format!(
                    "for ({ty} seen; (seen = {function}({pointer} + {index}, {old}, {old} ^ {value})) != {old};) {old} = seen;"
                ));
                old
            }
            _ => self.bind(ty, format!("{function}({pointer} + {index}, {value})")),
        }
    }

    /// Work-items read each other's values, in a loop or not.
    fn exchange(&mut self) {
        let place = self.random.pick(&self.scope.places);
        let (name, size) = (self.name("lds"), self.kernel.group_size);
        self.line(format!("local {} {name}[{size}];", place.ty));
        let round = |this: &mut Self, _: &str| {
            let text = this.locate(&place);
            this.line(format!("{name}[lid] = {text};"));
            this.line(BARRIER);
            let (first, second) = (this.index(size), this.index(size - 1));
            this.line(format!(
                "{text} = {first} & 1 ? {name}[{second} + 1] : {name}[{first}];"
            ));
            this.line(BARRIER);
        };
        match self.random.one_in(2) {
            true => self.count_to("3", round),
            false => round(self, ""),
        }
    }

    /// One pointer that is private, local or global, by work-item. Without a generic address space
    /// the same is done with branches.
    fn generic_pointer(&mut self) {
        let ty = Type::from(self.random.pick(&Scalar::PORTABLE));
        let (own, lds, old) = (self.name("own"), self.name("lds"), self.name("old"));
        let global = self.output("the global target of a generic pointer", ty, self.items());
        let targets = [own.clone(), format!("{lds}[lid]"), format!("{global}[id]")];
        self.line(format!("{ty} {own}, {old};"));
        self.line(format!("local {ty} {lds}[{}];", self.kernel.group_size));
        for target in &targets {
            let value = self.input(ty);
            self.line(format!("{target} = {value};"));
        }
        let (choice, value) = (self.index(3), self.value(ty, 1));
        let swap = format!("{}_swap", self.kernel.name);
        self.declarations += &format!(
            "#if __OPENCL_C_VERSION__ == 200\n__attribute__((noinline)) {ty} {swap}({ty} *p, {ty} x) \
             {{ {ty} old = *p; *p = x; return old; }}\n#endif\n"
        );
        let [a, b, c] = &targets;
        self.line("#if __OPENCL_C_VERSION__ == 200");
        self.line(format!(
            "{old} = {swap}({choice} == 0 ? ({ty} *)&{a} : {choice} == 1 ? ({ty} *)&{b} : ({ty} *)&{c}, {value});"
        ));
        self.line("#else");
        for (n, target) in targets.iter().enumerate() {
            self.line(format!(
                "if ({choice} == {n}) {{ {old} = {target}; {target} = {value}; }}"
            ));
        }
        self.line("#endif");
        for value in [&old, a, b] {
            self.observe(ty, value);
        }
    }
}
