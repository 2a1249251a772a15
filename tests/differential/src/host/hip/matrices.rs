//! The matrix fused multiply-add instructions, on whole numbers so that the order of a sum is moot.

use half::bf16;

use crate::compare::Expected;
use crate::host::{Check, Column, GROUP, Settings, Suite};
use crate::program::Language;
use crate::types::Scalar::{self, Char, Double, Float, Half, Int, Short};

const WAVE: usize = 64;

/// `blocks` independent products of a `size` by `depth` matrix and a `depth` by `size` one.
#[derive(Clone, Copy)]
struct Shape {
    size: usize,
    depth: usize,
    blocks: usize,
}

/// The fields CBSZ, ABID and BLGP, which broadcast blocks of A and lanes of B.
type Broadcast = [usize; 3];

/// Every MFMA instruction of gfx90a.
pub fn hip_matrices(settings: Settings) -> Suite {
    let mut suite = Suite::new(Language::Hip, settings);
    // `Short` stands for bfloat16, as in the built-ins.
    for (operand, suffix, packed) in [
        (Float, "f32", 1),
        (Half, "f16", 4),
        (Char, "i8", 4),
        (Short, "bf16", 2),
        (Short, "bf16_1k", 4),
    ] {
        for (size, blocks) in [(32, 2), (16, 4), (4, 16), (32, 1), (16, 1)] {
            let depth = packed * WAVE / (size * blocks);
            product(
                &mut suite,
                operand,
                suffix,
                Shape {
                    size,
                    depth,
                    blocks,
                },
                [0; 3],
            );
        }
    }
    for (size, blocks) in [(16, 1), (4, 4)] {
        product(
            &mut suite,
            Double,
            "f64",
            Shape {
                size,
                depth: 4,
                blocks,
            },
            [0; 3],
        );
    }
    for broadcast in [
        [1, 1, 0],
        [2, 2, 0],
        [0, 0, 1],
        [0, 0, 2],
        [0, 0, 3],
        [1, 0, 4],
        [0, 0, 6],
    ] {
        product(
            &mut suite,
            Float,
            "f32",
            Shape {
                size: 16,
                depth: 1,
                blocks: 4,
            },
            broadcast,
        );
    }
    suite
}

impl Shape {
    /// Values of A or B in each lane.
    fn operands(self) -> usize {
        self.size * self.depth * self.blocks / WAVE
    }

    /// Values of C or D in each lane.
    fn results(self) -> usize {
        self.size * self.size * self.blocks / WAVE
    }

    /// The lane and the item of element `k` in a row of A or a column of B.
    fn operand_at(self, block: usize, line: usize, k: usize) -> (usize, usize) {
        (
            line + self.size * (block + self.blocks * (k / self.operands())),
            k % self.operands(),
        )
    }

    /// The lane and the item of an element of C or D.
    fn result_at(self, result: Scalar, block: usize, row: usize, column: usize) -> (usize, usize) {
        match (result, self.size) {
            (Double, 4) => (16 * row + 4 * block + column, 0),
            (Double, _) => (16 * (row % 4) + column, row / 4),
            (_, 4) => (4 * block + column, row),
            (_, 16) => (16 * (row / 4) + column, 4 * block + row % 4),
            _ => (
                32 * (row / 4 % 2) + column,
                16 * block + 4 * (row / 8) + row % 4,
            ),
        }
    }
}

fn product(
    suite: &mut Suite,
    operand: Scalar,
    suffix: &str,
    shape: Shape,
    [cbsz, abid, blgp]: Broadcast,
) {
    let (result, prefix) = match operand {
        Char => (Int, "i32"),
        Double => (Double, "f64"),
        _ => (Float, "f32"),
    };
    let (
        Shape {
            size,
            depth,
            blocks,
        },
        operands,
        results,
    ) = (shape, shape.operands(), shape.results());
    let [a, b] = [(); 2].map(|()| suite.small(operand, GROUP * operands, 100));
    let c = suite.small(result, GROUP * results, 10_000);
    let mut expected = vec![Expected::Unspecified; GROUP * results];
    for first in (0..GROUP).step_by(WAVE) {
        let read = |column: &Column, (lane, item): (usize, usize)| {
            operand.real(column.values[(first + lane) * operands + item])
        };
        for n in 0..blocks * size * size {
            let (block, row, column) = (n / (size * size), n / size % size, n % size);
            let term = |k| {
                let (lane, item) = shape.operand_at(block, column, k);
                let lane = match blgp {
                    0 => lane,
                    1 | 2 => lane % 32 + 32 * (blgp - 1),
                    3 => (lane + 16) % WAVE,
                    _ => lane % 16 + 16 * (blgp - 4),
                };
                read(&a, shape.operand_at((block >> cbsz << cbsz) + abid, row, k))
                    * read(&b, (lane, item))
            };
            let (lane, item) = shape.result_at(result, block, row, column);
            let at = (first + lane) * results + item;
            expected[at] = Expected::Bits(
                result.encode((0..depth).map(term).sum::<f64>() + result.real(c.values[at])),
            );
        }
    }
    let [a, b] = [a, b].map(|column| match operand {
        Short => Column::new(
            Short,
            column
                .values
                .iter()
                .map(|&bits| bf16::from_f64(Short.real(bits)).to_bits().into()),
        ),
        _ => column,
    });
    let factor = suite.spell(if operand == Char {
        Int.into()
    } else {
        operand.times(operands)
    });
    let sum = suite.spell(result.times(results));
    let name = format!("mfma_{prefix}_{size}x{size}x{depth}{suffix}");
    suite.add(Check {
        body: format!("(({sum} *)r)[i] = __builtin_amdgcn_{name}((({factor} *)a)[i], (({factor} *)b)[i], (({sum} *)c)[i], {cbsz}, {abid}, {blgp});"),
        label: format!("{name} cbsz:{cbsz} abid:{abid} blgp:{blgp}"),
        items: GROUP,
        inputs: vec![a, b, c],
        result: result.times(results),
        expected,
    });
}
