//! Seeded OpenCL C programs whose every result the language defines.
//!
//! Each value has a name of its own and each operation is safe for all operands, so any nesting of
//! them is defined. Loops are counted, indices are remainders, and a work-item shares memory only
//! across a barrier or through atomics that commute.

mod functions;
mod operations;
mod sharing;
mod statements;
mod values;

use crate::program::{CORRECTLY_ROUNDED, Kernel, Language, Program};
use crate::random::Random;
use crate::random::Values;
use crate::types::{Scalar, Type};

/// How many values of each type a kernel's input has.
const POOL: usize = 512;

/// A program of random kernels, with control flow, calls, private and local memory and atomics.
pub fn program(seed: u64) -> Program {
    let mut random = Random::new(seed);
    let kernel = |number| {
        let mut generator = Generator::new(number, random.bits());
        generator.declare_functions();
        generator.declare_variables();
        for _ in 0..12 {
            generator.observation();
        }
        generator.cooperate();
        generator.scope.may_return = true;
        generator.statements(4, 3);
        generator.observe_variables();
        generator.finish()
    };
    let kernels = (0..3).map(kernel).collect();
    Program {
        language: Language::OpenCl,
        gpu: crate::Gpu::new("gfx90a"),
        seed,
        options: vec![CORRECTLY_ROUNDED],
        kernels,
    }
}

/// A program that has every operation on every type, twice: for each work-item, and on values that
/// are the same across a work-group, which the compiler gives to the scalar unit.
pub fn catalogue(seed: u64) -> Program {
    let mut random = Random::new(seed);
    let kernel = |(number, scalar)| {
        let mut generator = Generator::new(number, random.bits());
        (generator.kernel.groups, generator.kernel.group_size) = (64, 8);
        for operation in operations::giving(scalar) {
            for uniform in [false, true] {
                generator.uniform = uniform;
                let width = if uniform {
                    1
                } else {
                    generator.random.pick(&[1, 1, 1, 2])
                };
                let ty = Scalar::times(scalar, width);
                let value = generator.apply(operation, ty, Generator::input);
                generator.observe(ty, &value);
            }
        }
        generator.finish()
    };
    let kernels = Scalar::PORTABLE
        .into_iter()
        .enumerate()
        .map(kernel)
        .collect();
    Program {
        language: Language::OpenCl,
        gpu: crate::Gpu::new("gfx90a"),
        seed,
        options: vec![CORRECTLY_ROUNDED],
        kernels,
    }
}

/// Something to read and assign. A `#` in its text stands for an index below `len`.
#[derive(Clone)]
struct Place {
    text: String,
    ty: Type,
    len: usize,
}

/// What a statement may use where it stands.
#[derive(Clone, Default)]
struct Scope {
    places: Vec<Place>,
    /// Loop counters, which are only read.
    counters: Vec<String>,
    in_loop: bool,
    may_return: bool,
    /// The result type, inside a function other than the kernel.
    returns: Option<Type>,
    /// Local arrays, each with the one atomic operation that it takes.
    local_cells: Vec<sharing::Cells>,
}

/// Writes one kernel.
struct Generator {
    random: Random,
    kernel: Kernel,
    /// The offset of each type's values in the input.
    pools: Vec<(Scalar, usize)>,
    /// The text before the kernel.
    declarations: String,
    body: String,
    indent: usize,
    names: usize,
    scope: Scope,
    /// Whether values are made only from what a whole work-group has in common.
    uniform: bool,
    record: functions::Record,
    functions: Vec<functions::Function>,
}

const IDS: &str =
    "    const uint id = get_global_id(0), lid = get_local_id(0), group = get_group_id(0);\n";

impl Generator {
    fn new(number: usize, seed: u64) -> Self {
        let mut random = Random::new(seed);
        let mut kernel = Kernel {
            name: format!("k{number}"),
            groups: 8,
            group_size: random.pick(&[64, 96, 128, 150]),
            ..Kernel::default()
        };
        let pool = |scalar| {
            (
                scalar,
                kernel.add_input(scalar, &random.values(scalar, POOL)),
            )
        };
        let pools = Scalar::PORTABLE.map(pool).into();
        Self {
            random,
            kernel,
            pools,
            declarations: String::new(),
            body: String::new(),
            indent: 1,
            names: 0,
            scope: Scope::default(),
            uniform: false,
            record: functions::Record::default(),
            functions: Vec::new(),
        }
    }

    fn finish(mut self) -> Kernel {
        self.kernel.text = format!(
            "{}kernel void {}(global const uchar *restrict in, global uchar *restrict out) {{\n{IDS}{}}}\n",
            self.declarations, self.kernel.name, self.body
        );
        self.kernel
    }

    fn line(&mut self, text: impl AsRef<str>) {
        self.body += &format!("{}{}\n", "    ".repeat(self.indent), text.as_ref());
    }

    /// Writes `head { ... }`. What `inside` adds to the scope ends with the block.
    fn block(&mut self, head: &str, inside: impl FnOnce(&mut Self)) {
        let outer = self.scope.clone();
        self.line(format!("{head} {{"));
        self.indent += 1;
        inside(self);
        self.indent -= 1;
        self.line("}");
        self.scope = outer;
    }

    fn name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    /// Gives an expression a name.
    fn bind(&mut self, ty: Type, expression: String) -> String {
        let name = self.name("t");
        self.line(format!("const {ty} {name} = {expression};"));
        name
    }

    /// A pointer to a new array in the output.
    fn output(&mut self, label: &str, ty: Type, count: usize) -> String {
        let offset = self.kernel.add_output(label.into(), ty, count);
        format!("((global {} *)(out + {offset}))", ty.scalar)
    }

    fn items(&self) -> usize {
        self.kernel.groups * self.kernel.group_size
    }

    /// Stores a value where it is compared.
    fn observe(&mut self, ty: Type, value: &str) {
        let pointer = self.output(value, ty, self.items());
        self.line(ty.store(&pointer, "id", value));
    }
}
