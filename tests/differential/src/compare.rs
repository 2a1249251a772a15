//! Judges the simulator's output, and words the report.

use std::fmt;

use crate::device::{Device, Level};
use crate::program::{Output, Program};
use crate::types::Scalar;

/// A wrong result, or a program that could not run.
#[derive(Debug)]
pub struct Failure(pub(crate) String);

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl From<ironwave::Error> for Failure {
    fn from(error: ironwave::Error) -> Self {
        Self(error.to_string())
    }
}

/// How much agreed.
#[derive(Clone, Copy, Debug, Default)]
pub struct Counts {
    /// Kernels, each counted once for both levels of optimisation.
    pub kernels: usize,
    /// Arrays that they wrote, each for one expression or variable.
    pub outputs: usize,
    /// Elements that were compared, counted at each level.
    pub elements: usize,
}

/// What one element of an output must be.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Expected {
    /// These bits, or any NaN if they are a NaN.
    Bits(u64),
    /// At most this many units in the last place from the value.
    Near { value: f64, ulps: f64 },
    /// At most this far from the value.
    Within { value: f64, distance: f64 },
    /// The specification leaves it open.
    Unspecified,
}

impl Expected {
    fn admits(self, scalar: Scalar, bits: u64) -> bool {
        if matches!(self, Self::Bits(wanted) if wanted == bits) {
            return true;
        }
        let got = scalar.real(bits);
        match self {
            Self::Bits(wanted) => scalar.is_nan(wanted) && got.is_nan(),
            Self::Near { value, .. } | Self::Within { value, .. } if !value.is_finite() => {
                Self::Bits(scalar.encode(value)).admits(scalar, bits)
            }
            Self::Near { value, .. } if value == 0.0 && got == 0.0 => bits == scalar.encode(value),
            Self::Near { value, ulps } => {
                let exponent = libm::ilogb(value).max(1 - scalar.bias());
                let distance = libm::scalbn(ulps, exponent - scalar.fraction_bits() as i32);
                Self::Within { value, distance }.admits(scalar, bits)
            }
            Self::Within { value, distance } if got.is_infinite() => {
                scalar.encode(value + distance.copysign(got)) == bits
            }
            Self::Within { value, distance } => (got - value).abs() <= distance,
            Self::Unspecified => true,
        }
    }

    fn show(self, scalar: Scalar) -> String {
        match self {
            Self::Bits(bits) => scalar.show(bits),
            Self::Near { value, ulps } => format!("{value:e} within {ulps} ulp"),
            Self::Within { value, distance } => format!("{value:e} within {distance:e}"),
            Self::Unspecified => "anything".into(),
        }
    }
}

/// An element of a program's results, by the numbers of its kernel and its output.
#[derive(Clone, Copy)]
pub(crate) struct Element {
    pub kernel: usize,
    pub output: usize,
    pub index: usize,
}

/// What the simulator is compared with.
pub(crate) trait Reference {
    fn expected(&self, element: Element) -> Expected;

    /// Who expects it, and from what operands if they are known.
    fn origin(&self, element: Element) -> String;
}

/// Runs `program` on the simulator at both levels. A failure has the first differing element of
/// each output that differs, and the source of its kernel.
pub(crate) fn compare(program: &Program, reference: &dyn Reference) -> Result<Counts, Failure> {
    let simulator = Device::simulator(program.seed, program.gpu)?;
    let results = Level::ALL.map(|level| simulator.run(program, level));
    let results = results.into_iter().collect::<Result<Vec<_>, _>>()?;
    let (mut elements, mut report) = (0, String::new());
    for (number, kernel) in program.kernels.iter().enumerate() {
        let before = report.len();
        for (level, got) in Level::ALL.iter().zip(&results) {
            for (position, output) in kernel.outputs.iter().enumerate() {
                let element = |index| Element {
                    kernel: number,
                    output: position,
                    index,
                };
                match compare_output(output, &got[number], element, reference) {
                    Ok(count) => elements += count,
                    Err(why) => {
                        let (seed, name, label) = (program.seed, &kernel.name, &output.label);
                        report +=
                            &format!("seed {seed}, -{level:?}, kernel {name}, `{label}`, {why}\n");
                    }
                }
            }
        }
        if report.len() > before {
            report += &format!("\n{}{}\n", program.prelude(), kernel.text);
        }
    }
    let outputs = program
        .kernels
        .iter()
        .map(|kernel| kernel.outputs.len())
        .sum();
    match report.is_empty() {
        true => Ok(Counts {
            kernels: program.kernels.len(),
            outputs,
            elements,
        }),
        false => Err(Failure(report)),
    }
}

/// The number of elements that agree, or the first that does not.
fn compare_output(
    output: &Output,
    got: &[u8],
    element: impl Fn(usize) -> Element,
    reference: &dyn Reference,
) -> Result<usize, String> {
    let (scalar, width) = (output.ty.scalar, output.ty.width);
    let mut compared = 0;
    for index in 0..output.len {
        let (bits, expected) = (
            output.element(got, index),
            reference.expected(element(index)),
        );
        if !expected.admits(scalar, bits) {
            return Err(format!(
                "element {} component {}: the simulator gives {}, but {} gives {}",
                index / width,
                index % width,
                scalar.show(bits),
                reference.origin(element(index)),
                expected.show(scalar),
            ));
        }
        compared += usize::from(!matches!(expected, Expected::Unspecified));
    }
    match compared {
        0 => Err("no element has an expected value".into()),
        _ => Ok(compared),
    }
}

/// A program with its results on PoCL.
struct Peer<'a>(&'a Program, Vec<Vec<u8>>);

impl Reference for Peer<'_> {
    fn expected(
        &self,
        Element {
            kernel,
            output,
            index,
        }: Element,
    ) -> Expected {
        Expected::Bits(self.0.kernels[kernel].outputs[output].element(&self.1[kernel], index))
    }

    fn origin(&self, _: Element) -> String {
        "PoCL".into()
    }
}

impl Program {
    /// Checks that this program gives on the simulator what `original` gives on PoCL. The two
    /// are the same program, unless a difference is planted.
    pub fn agrees_with(&self, original: &Self, pocl: &Device) -> Result<Counts, Failure> {
        compare(self, &Peer(original, pocl.run(original, Level::O3)?))
    }
}
