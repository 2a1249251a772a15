//! How the matrices of a product are spread over the lanes and registers of a wave.
//!
//! A line is a row of A or a column of B. The lines of all blocks are numbered like the lanes that
//! hold their first elements.

use super::{Element, Tuple};
use crate::WaveSize;
use crate::meaning::Type;

/// Which lanes hold which elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MatrixLayout {
    /// So many independent blocks share a wave of 64. Lanes that they leave over hold further
    /// runs of each line.
    Blocks(u8),
    /// A lane holds a whole line, and every sixteen lanes have a copy of both factors.
    Replicated(WaveSize),
    /// Two lanes hold runs of a line in turn. A wave of 64 has the second half of their registers
    /// in its upper lanes.
    Interleaved(WaveSize),
}

/// How products are grouped, aligned and rounded as they are added. `meaning/sums.rs` has the rules.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Summation {
    /// A fused multiply-add for each.
    Fused,
    /// Exactly. Under `clamp` the sum saturates after every so many.
    Integer(u8),
    /// In a tree of singles, with no denormals.
    Pairwise,
    /// Cut off toward zero below the largest of a group.
    Truncated,
    /// Two at a time, in ones' complement.
    Complemented,
    /// Rounded down below the largest of a group.
    Floored,
}

/// The shape of a product of square blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MatrixShape {
    /// The rows of a block of the result, and its columns.
    pub size: u8,
    /// The inner dimension.
    pub depth: u8,
    /// The types of A and B.
    pub factors: [Element; 2],
    /// The type of C and D.
    pub sum: Element,
    /// Whether A holds only two of every four elements. The third source then says which, and C is D.
    pub is_sparse: bool,
    /// Where the elements are.
    pub layout: MatrixLayout,
    /// How the products are added.
    pub summation: Summation,
}

/// How the factors of a product are shared between its blocks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MatrixBroadcast {
    /// The binary logarithm of the number of blocks that share one of A.
    pub shared: u8,
    /// Which one that is.
    pub chosen: u8,
    /// How the lanes of B are rearranged.
    pub pattern: u8,
}

/// What only a matrix product does to its sources.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MatrixModifiers {
    /// How the factors are shared.
    pub broadcast: MatrixBroadcast,
    /// Which of the sets of indices in its register a sparse product takes.
    pub index_set: u8,
    /// For A and for B, the source and the byte of the exponents that each scale 32 elements.
    pub scales: Option<[(Tuple, u8); 2]>,
}

impl MatrixBroadcast {
    /// The lane that stands in for a lane of B.
    pub(crate) fn stand_in(self, lane: usize) -> usize {
        match usize::from(self.pattern) {
            0 => lane,
            half @ (1 | 2) => lane % 32 + (half - 1) * 32,
            3 => (lane + 16) % 64,
            quarter => lane % 16 + (quarter - 4) * 16,
        }
    }
}

impl MatrixShape {
    /// The same product in a wave of `size`, if its layout allows a choice.
    pub(crate) fn in_wave(mut self, size: WaveSize) -> Self {
        if let MatrixLayout::Replicated(old) | MatrixLayout::Interleaved(old) = &mut self.layout {
            *old = size;
        }
        self
    }

    pub(crate) fn blocks(self) -> usize {
        match self.layout {
            MatrixLayout::Blocks(blocks) => blocks.into(),
            _ => 1,
        }
    }

    pub(crate) fn lanes(self) -> usize {
        match self.layout {
            MatrixLayout::Blocks(_) => 64,
            MatrixLayout::Replicated(size) | MatrixLayout::Interleaved(size) => size as usize,
        }
    }

    /// The lines of each factor, copies included.
    pub(crate) fn lines(self) -> usize {
        match self.layout {
            MatrixLayout::Replicated(_) => self.lanes(),
            _ => usize::from(self.size) * self.blocks(),
        }
    }

    /// The elements that a line of A (0) or of B (1) holds.
    pub(crate) fn length(self, factor: usize) -> usize {
        usize::from(self.depth) >> u8::from(self.is_sparse && factor == 0)
    }

    /// Those that one lane holds. They never take less than a register.
    pub(crate) fn per_lane(self, factor: usize) -> usize {
        let share = self.length(factor) * self.lines() / self.lanes();
        share.max(32 / usize::from(self.factors[factor].bits()))
    }

    /// The registers of A (0) or of B (1).
    pub fn factor_dwords(self, factor: usize) -> u16 {
        self.per_lane(factor) as u16 * self.factors[factor].bits() / 32
    }

    /// The type that a constant C has.
    pub fn sum_type(self) -> Type {
        self.sum.operand_type()
    }

    /// The elements of C, and of D, that one lane holds.
    pub fn sums(self) -> u16 {
        (self.blocks() * usize::from(self.size).pow(2) / self.lanes()) as u16
    }

    /// The bits from one of those to the next.
    pub(crate) fn sum_stride(self) -> u16 {
        match self.layout {
            MatrixLayout::Replicated(_) => 32,
            _ => self.sum.bits(),
        }
    }

    /// The registers of C, and of D.
    pub fn sum_dwords(self) -> u16 {
        self.sums() * self.sum_stride() / 32
    }

    /// The registers of its result and of its sources.
    pub(crate) fn dwords(self) -> (u16, [u16; 3]) {
        let third = if self.is_sparse { 1 } else { self.sum_dwords() };
        let sources = [self.factor_dwords(0), self.factor_dwords(1), third];
        (self.sum_dwords(), sources)
    }

    /// Where the `k`th element of a line is: how many lanes after the line's first, and its number
    /// in that lane.
    pub(crate) fn place(self, factor: usize, k: usize) -> (usize, usize) {
        let (per_lane, bits) = (self.per_lane(factor), self.factors[factor].bits());
        let in_runs = |run: usize, groups: usize| {
            let element = k / (run * groups) * run + k % run;
            (k / run % groups, element)
        };
        match self.layout {
            MatrixLayout::Replicated(_) => (0, k),
            MatrixLayout::Blocks(_) => {
                let run = per_lane.min(128 / usize::from(bits));
                let run = if bits == 6 { per_lane } else { run };
                let (group, element) = in_runs(run, 64 / self.lines());
                (group * self.lines(), element)
            }
            MatrixLayout::Interleaved(_) => {
                let run = (self.length(0) / 2).min(64 / usize::from(bits));
                let (group, element) = in_runs(run * self.length(factor) / self.length(0), 2);
                (group * 16 + element / per_lane * 32, element % per_lane)
            }
        }
    }

    /// The lines of A and of B that are multiplied for the `item`th element of D in `lane`.
    pub(crate) fn start(self, broadcast: MatrixBroadcast, item: usize, lane: usize) -> [usize; 2] {
        let size = usize::from(self.size);
        let (group, column) = (lane / size, lane % size);
        let (groups, items_per_block) = (self.lanes() / size, size * size / 64);
        let (block, row) = match (self.layout, self.sum, size) {
            (MatrixLayout::Replicated(_), ..) => return [group * 17 + item * groups, lane],
            (MatrixLayout::Interleaved(_), ..) => (0, group % 2 * 8 + group / 2 * 4 + item),
            (_, Element::F64, 4) => (group % 4, group / 4),
            (_, Element::F64, _) => (0, item * groups + group),
            (.., 4) => (group, item),
            _ => (
                item / items_per_block,
                item % items_per_block / 4 * 4 * groups + group * 4 + item % 4,
            ),
        };
        let shared = 1 << broadcast.shared;
        let a_block = block / shared * shared + usize::from(broadcast.chosen) % shared;
        [a_block * size + row, block * size + column]
    }
}
