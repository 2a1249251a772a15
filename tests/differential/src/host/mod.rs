//! Kernels whose right results are computed on the host.

mod collectives;
mod conversions;
mod defects;
mod halves;
mod hip;
mod maths;
mod real;

use std::rc::Rc;

pub use self::collectives::collectives;
pub use self::conversions::conversions;
use self::defects::Defect;
pub use self::halves::halves;
pub use self::hip::{hip_arithmetic, hip_matrices, hip_memory, hip_waves};
pub use self::maths::{double_maths, float_maths, flushed_maths, half_maths};
use crate::compare::{Counts, Element, Expected, Failure, Reference, compare};
use crate::program::{Gpu, Kernel, Language, Program};
use crate::random::Random;
use crate::random::Values;
use crate::types::{Scalar, Type};

/// Work-items in a group: several waves.
const GROUP: usize = 128;

/// Many checks share a kernel, because each kernel costs the compiler time.
const CHECKS_IN_A_KERNEL: usize = 16;

/// What a suite is made from.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// Chooses the inputs and the simulator's schedule.
    pub seed: u64,
    /// The least number of inputs for each check.
    pub inputs: usize,
    /// What it runs on.
    pub gpu: Gpu,
}

/// An input array.
#[derive(Clone)]
struct Column {
    scalar: Scalar,
    values: Rc<[u64]>,
}

impl Column {
    fn new(scalar: Scalar, values: impl IntoIterator<Item = u64>) -> Self {
        Self {
            scalar,
            values: values.into_iter().collect(),
        }
    }
}

/// Statements that read the arrays `a`, `b` and `c` and write `r`, as work-item `i`.
struct Check {
    label: String,
    body: String,
    items: usize,
    inputs: Vec<Column>,
    result: Type,
    expected: Vec<Expected>,
}

/// A program, with what it must give.
pub struct Suite {
    language: Language,
    seed: u64,
    gpu: Gpu,
    options: Vec<&'static str>,
    /// Types and functions for the checks, which go before the first kernel.
    declarations: &'static str,
    /// The length of a column. Every vector width divides it into whole groups.
    len: usize,
    random: Random,
    columns: Vec<(usize, Column)>,
    /// The checks of each kernel.
    kernels: Vec<Vec<Check>>,
}

impl Suite {
    /// Runs the suite on the simulator.
    pub fn check(&self) -> Result<Counts, Failure> {
        self.check_program(&self.program())
    }

    /// Holds another program to this suite's results: its own, with a difference planted.
    pub fn check_program(&self, program: &Program) -> Result<Counts, Failure> {
        compare(program, self)
    }

    /// Keeps the checks whose statements contain `text`.
    #[must_use]
    pub fn only(mut self, text: &str) -> Self {
        self.kernels.retain_mut(|checks| {
            checks.retain(|check| check.body.contains(text));
            !checks.is_empty()
        });
        self
    }

    /// The suite's kernels.
    pub fn program(&self) -> Program {
        let kernels = (0..self.kernels.len())
            .map(|number| self.kernel(number))
            .collect();
        Program {
            language: self.language,
            seed: self.seed,
            gpu: self.gpu,
            options: self.options.clone(),
            kernels,
        }
    }

    fn new(language: Language, settings: Settings) -> Self {
        Self {
            language,
            seed: settings.seed,
            gpu: settings.gpu,
            options: Vec::new(),
            declarations: "",
            len: settings.inputs.max(1).next_multiple_of(4 * GROUP),
            random: Random::new(settings.seed),
            columns: Vec::new(),
            kernels: Vec::new(),
        }
    }

    /// Values for operand number `position`. Two operands start with every pair of special values.
    fn column(&mut self, scalar: Scalar, position: usize) -> Column {
        let known = self
            .columns
            .iter()
            .find(|(p, column)| *p == position && column.scalar == scalar);
        if let Some((_, column)) = known {
            return column.clone();
        }
        let (least, most) = scalar.range();
        let edges = match scalar.is_float() {
            true => {
                let infinity = scalar.encode(f64::INFINITY);
                [1, infinity - 1, infinity, scalar.encode(f64::NAN)]
            }
            false => [
                4,
                least as u64 & scalar.mask(),
                most as u64,
                most as u64 - 1,
            ],
        };
        let small = [0.0, 0.5, 1.0, 2.0, 3.0].map(|value| scalar.encode(value));
        let negated = |bits: u64| match scalar.is_float() {
            true => bits ^ scalar.sign_bit(),
            false => bits.wrapping_neg() & scalar.mask(),
        };
        let specials: Vec<_> = edges
            .into_iter()
            .chain(small)
            .flat_map(|bits| [bits, negated(bits)])
            .collect();
        let count = specials.len();
        let pairs =
            (0..count * count).map(|n| specials[[n, n / count, n + n / count][position] % count]);
        let column = Column::new(
            scalar,
            pairs.chain(self.random.values(scalar, self.len - count * count)),
        );
        self.columns.push((position, column.clone()));
        column
    }

    /// Whole numbers no larger than `most`, negative too if the type has them.
    fn small(&mut self, scalar: Scalar, len: usize, most: i32) -> Column {
        let least = if scalar.is_float() || scalar.is_signed() {
            -most
        } else {
            0
        };
        Column::new(
            scalar,
            (0..len).map(|_| scalar.encode(self.random.between(least, most).into())),
        )
    }

    fn columns(&mut self, scalars: &[Scalar]) -> Vec<Column> {
        scalars
            .iter()
            .enumerate()
            .map(|(position, &scalar)| self.column(scalar, position))
            .collect()
    }

    /// Checks an expression of `x`, `y` and `z`, which have the result's width, by component.
    fn each(
        &mut self,
        expression: &str,
        operands: &[Scalar],
        result: impl Into<Type>,
        reference: impl Fn(&[u64]) -> Expected,
    ) {
        let inputs = self.columns(operands);
        self.each_of(expression, inputs, result.into(), reference);
    }

    fn each_of(
        &mut self,
        expression: &str,
        inputs: Vec<Column>,
        result: Type,
        reference: impl Fn(&[u64]) -> Expected,
    ) {
        let mut body = String::new();
        for (column, (name, array)) in inputs.iter().zip([("x", "a"), ("y", "b"), ("z", "c")]) {
            let ty = result.of(column.scalar);
            let spelt = self.spell(ty);
            body += &match self.language {
                Language::OpenCl => format!("{spelt} {name} = {}; ", ty.load(array, "i")),
                Language::Hip => format!("{spelt} {name} = (({spelt} *){array})[i]; "),
            };
        }
        body += &match self.language {
            Language::OpenCl => result.store("r", "i", expression),
            Language::Hip => format!("(({} *)r)[i] = {expression};", self.spell(result)),
        };
        let (len, from) = (inputs[0].values.len(), inputs[0].scalar);
        let defect = Defect::of(expression, from, result.scalar);
        let expected = (0..len).map(|index| {
            let mut operands = [0; 3];
            for (operand, column) in operands.iter_mut().zip(&inputs) {
                *operand = column.values[index];
            }
            let expected = reference(&operands[..inputs.len()]);
            defect.map_or(expected, |defect| {
                defect.relax(from.real(operands[0]), result.scalar, expected)
            })
        });
        let expected = expected.collect();
        let label = format!("{result} {expression}");
        self.add(Check {
            label,
            body,
            items: len / result.width,
            inputs,
            result,
            expected,
        });
    }

    /// Checks statements that give one element for each work-item, from any elements of `inputs`.
    fn across(
        &mut self,
        body: &str,
        inputs: &[Column],
        result: Scalar,
        reference: impl Fn(usize) -> u64,
    ) {
        let expected = (0..self.len)
            .map(|item| Expected::Bits(reference(item) & result.mask()))
            .collect();
        let (label, body) = (format!("{result} {body}"), body.to_owned());
        self.add(Check {
            label,
            body,
            items: self.len,
            inputs: inputs.into(),
            result: result.into(),
            expected,
        });
    }

    fn add(&mut self, check: Check) {
        let has_room = |checks: &&mut Vec<Check>| {
            checks.len() < CHECKS_IN_A_KERNEL && checks[0].items == check.items
        };
        match self.kernels.iter_mut().find(has_room) {
            Some(checks) => checks.push(check),
            None => self.kernels.push(vec![check]),
        }
    }

    fn spell(&self, ty: Type) -> String {
        let scalar = ty.scalar.to_string().replace("half", "_Float16");
        match (self.language, ty.width) {
            (Language::OpenCl, _) => ty.to_string(),
            (Language::Hip, 1) => scalar,
            (Language::Hip, width) => format!("vec<{scalar}, {width}>"),
        }
    }

    fn kernel(&self, number: usize) -> Kernel {
        let (checks, name) = (&self.kernels[number], format!("k{number}"));
        let (head, space, id) = match self.language {
            Language::OpenCl => ("kernel", "global ", "get_global_id(0)"),
            Language::Hip => (
                "extern \"C\" __global__",
                "",
                "blockIdx.x * blockDim.x + threadIdx.x",
            ),
        };
        let declarations = if number == 0 { self.declarations } else { "" };
        let mut text = format!(
            "{declarations}{head} void {name}({space}const uchar *in, {space}uchar *out) {{\n    const uint i = {id};\n"
        );
        let mut kernel = Kernel {
            name,
            groups: checks[0].items / GROUP,
            group_size: GROUP,
            ..Kernel::default()
        };
        for check in checks {
            text += "    {\n";
            for (column, array) in check.inputs.iter().zip(["a", "b", "c"]) {
                let (ty, offset) = (
                    self.spell(column.scalar.into()),
                    kernel.add_input(column.scalar, &column.values),
                );
                text += &format!(
                    "        {space}const {ty} *{array} = ({space}const {ty} *)(in + {offset});\n"
                );
            }
            let offset = kernel.add_output(
                check.label.clone(),
                check.result,
                check.expected.len() / check.result.width,
            );
            let ty = self.spell(check.result.scalar.into());
            text += &format!(
                "        {space}{ty} *r = ({space}{ty} *)(out + {offset});\n        {}\n    }}\n",
                check.body
            );
        }
        kernel.text = text + "}\n";
        kernel
    }
}

impl Reference for Suite {
    fn expected(&self, element: Element) -> Expected {
        self.kernels[element.kernel][element.output].expected[element.index]
    }

    fn origin(&self, element: Element) -> String {
        let check = &self.kernels[element.kernel][element.output];
        let aligned = check
            .inputs
            .iter()
            .filter(|column| column.values.len() == check.expected.len());
        let operands: Vec<_> = aligned
            .map(|column| column.scalar.show(column.values[element.index]))
            .collect();
        format!("the host, on [{}],", operands.join(", "))
    }
}
