//! How the matrices of a product are spread over the lanes and registers of a wave.

use crate::meaning::Type;

/// The type of the factors' elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    /// A signed byte.
    I8,
    /// A half.
    F16,
    /// The top 16 bits of a single.
    Bf16,
    /// A single.
    F32,
    /// A double.
    F64,
}

/// The shape of a product of square blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MatrixShape {
    /// The rows of a block of the result, and its columns.
    pub size: u8,
    /// The inner dimension.
    pub depth: u8,
    /// The type of the factors.
    pub element: Element,
    /// The elements of A, and of B, that one lane holds.
    pub per_lane: u8,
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
    pub(crate) fn blocks(self) -> usize {
        64 * usize::from(self.per_lane) / (usize::from(self.size) * usize::from(self.depth))
    }

    pub(crate) fn element_bits(self) -> usize {
        match self.element {
            Element::I8 => 8,
            Element::F16 | Element::Bf16 => 16,
            Element::F32 => 32,
            Element::F64 => 64,
        }
    }

    /// The registers of A, and of B.
    pub fn factor_dwords(self) -> u16 {
        u16::from(self.per_lane) * self.element_bits() as u16 / 32
    }

    /// The type that a constant C has.
    pub fn sum_type(self) -> Type {
        match self.element {
            Element::F64 => Type::F64,
            Element::I8 => Type::I32,
            _ => Type::F32,
        }
    }

    /// The elements of C, and of D, that one lane holds.
    pub fn sums(self) -> u16 {
        self.blocks() as u16 * u16::from(self.size).pow(2) / 64
    }

    /// The registers of C, and of D.
    pub fn sum_dwords(self) -> u16 {
        self.sums() * self.sum_type().dwords()
    }

    /// The lanes from one that a sum takes a factor from to the next.
    pub(crate) fn lane_step(self) -> usize {
        usize::from(self.size) * self.blocks()
    }

    /// The block, row and column of the `item`th element of D in `lane`.
    fn position(self, item: usize, lane: usize) -> (usize, usize, usize) {
        let size = usize::from(self.size);
        let (group, column) = (lane / size, lane % size);
        let (groups, items_per_block) = (64 / size, size * size / 64);
        match (self.element, size) {
            (Element::F64, 4) => (group % 4, group / 4, column),
            (Element::F64, _) => (0, item * groups + group, column),
            (_, 4) => (group, item, column),
            _ => (
                item / items_per_block,
                item % items_per_block / 4 * 4 * groups + group * 4 + item % 4,
                column,
            ),
        }
    }

    /// The first lanes of the row of A and the column of B for the `item`th element of D in `lane`.
    pub(crate) fn start(self, broadcast: MatrixBroadcast, item: usize, lane: usize) -> [usize; 2] {
        let (block, row, column) = self.position(item, lane);
        let (size, shared) = (usize::from(self.size), 1 << broadcast.shared);
        let a_block = block / shared * shared + usize::from(broadcast.chosen) % shared;
        [a_block * size + row, block * size + column]
    }

    /// All lanes of A and B that are multiplied for that element.
    pub(crate) fn factor_lanes(
        self,
        broadcast: MatrixBroadcast,
        item: usize,
        lane: usize,
    ) -> impl Iterator<Item = [usize; 2]> {
        let [row, column] = self.start(broadcast, item, lane);
        let offsets = (0..64).step_by(self.lane_step());
        offsets.map(move |offset| {
            [
                (row + offset) % 64,
                broadcast.stand_in((column + offset) % 64),
            ]
        })
    }
}
