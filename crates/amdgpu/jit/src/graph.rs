//! Values, and when each can be computed.

use rustc_hash::FxHashMap;

use crate::x86::{self, Class, Instruction, Width};

/// A dword in every lane. A truth has all its bits or none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Value(pub(crate) u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Node {
    Unknown,
    Constant(u32),
    /// What a scalar register, or a row, holds at the start.
    Scalar(u8),
    Row(u16),
    /// The number of the first of the loop's lanes.
    FirstLane,
    Table(Table),
    /// The bits of the loop's lanes, of the active ones or of a mask of two dwords. Under AVX2 each lane
    /// has them all, in its low byte.
    Active,
    MaskBits([Value; 2]),
    /// The low or the high dword of the mask of a truth.
    Mask(Value, u8),
    /// Sources that it lacks repeat the first.
    Op(Instruction, [Value; 3]),
}

/// A constant that differs between the lanes of a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Table {
    /// Each lane's number, and its bit.
    Ramp,
    Bits,
    /// Indices that take the first or the second pair of each four lanes.
    Pairs(u8),
    /// Indices that give each four lanes one pair.
    Spread,
    /// The same in each four lanes.
    Bytes(&'static [u8; 16]),
}

impl Table {
    pub(crate) fn lanes(self) -> [u32; 16] {
        std::array::from_fn(|n| match self {
            Self::Ramp => n,
            Self::Bits => 1 << n,
            Self::Pairs(second) => n / 2 * 4 + 2 * usize::from(second) + n % 2,
            Self::Spread => n / 4 * 2 + n % 2,
            Self::Bytes(bytes) => u32::from_le_bytes(bytes.as_chunks().0[n % 4]) as usize,
        } as u32)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stage {
    Before,
    Loop,
    After,
    /// It cannot be computed, or would need a second loop.
    Never,
}

pub(crate) struct Entry {
    pub node: Node,
    pub stage: Stage,
    /// The bits that are surely zero.
    zeros: u32,
}

/// The values of a run of instructions. Equal ones are made once, and constants are folded.
#[derive(Default)]
pub struct Graph {
    pub(crate) width: Width,
    pub(crate) entries: Vec<Entry>,
    known: FxHashMap<Node, Value>,
}

impl Node {
    pub(crate) fn sources(&self) -> &[Value] {
        match self {
            Self::MaskBits(dwords) => dwords,
            Self::Mask(truth, _) => std::slice::from_ref(truth),
            Self::Op(instruction, sources) => &sources[..instruction.form.sources()],
            _ => &[],
        }
    }
}

impl Graph {
    /// An empty one, of these instructions.
    pub fn new(width: Width) -> Self {
        Self {
            width,
            ..Self::default()
        }
    }

    /// A value that cannot be computed. Nor can any that depends on it.
    pub fn unknown(&mut self) -> Value {
        self.add_node(Node::Unknown)
    }

    /// The same in every lane.
    pub fn constant(&mut self, bits: u32) -> Value {
        self.add_node(Node::Constant(bits))
    }

    /// What a scalar register holds at the start.
    pub fn scalar(&mut self, index: u8) -> Value {
        self.add_node(Node::Scalar(index))
    }

    /// What a row holds at the start.
    pub fn row(&mut self, index: u16) -> Value {
        self.add_node(Node::Row(index))
    }

    /// The number of each lane.
    pub fn lane_number(&mut self) -> Value {
        let (first, ramp) = (self.add_node(Node::FirstLane), self.table(Table::Ramp));
        self.add(first, ramp)
    }

    /// The low and the high dword of the mask of the lanes in which `truth` holds. Lanes that the
    /// loop skips have no bit.
    pub fn mask(&mut self, truth: Value) -> [Value; 2] {
        let truth = self.in_class(truth, self.truths());
        [0, 1].map(|dword| self.add_node(Node::Mask(truth, dword)))
    }

    /// Whether each lane is one of those that the routine is to run.
    pub fn active(&mut self) -> Value {
        self.own_bit(Node::Active)
    }

    fn own_bit(&mut self, bits: Node) -> Value {
        let all = self.add_node(bits);
        if self.has_masks() {
            return all;
        }
        let bit = self.table(Table::Bits);
        let own = self.and(all, bit);
        self.equal(own, bit)
    }

    /// Whether each lane has its bit in a mask. In a wave of 32 it has no high dword.
    pub fn in_mask(&mut self, low: Value, high: Option<Value>) -> Value {
        let (is_narrow, high) = (high.is_none(), high.unwrap_or(low));
        match (self.node(low), self.node(high)) {
            (Node::Constant(bits @ (0 | u32::MAX)), _) if low == high => self.constant(bits),
            (Node::Mask(truth, 0), Node::Mask(same, dword))
                if truth == same && (dword == 1 || is_narrow) =>
            {
                truth
            }
            // Logic on masks that are not made yet is logic on their truths.
            (
                Node::Op(logic @ (x86::VPAND | x86::VPANDN | x86::VPOR | x86::VPXOR), a),
                Node::Op(same, b),
            ) if logic == same && self.stage(low) == Stage::After => {
                let [first, second] =
                    [0, 1].map(|i| self.in_mask(a[i], (!is_narrow).then_some(b[i])));
                match logic {
                    x86::VPAND => self.and(first, second),
                    x86::VPOR => self.or(first, second),
                    x86::VPXOR => self.xor(first, second),
                    _ => {
                        let untrue = self.not(first);
                        self.and(untrue, second)
                    }
                }
            }
            _ => {
                let dwords = [low, high].map(|it| self.in_class(it, Class::Vector));
                self.own_bit(Node::MaskBits(dwords))
            }
        }
    }

    /// Its bits, if it is a constant.
    pub fn bits(&self, value: Value) -> Option<u32> {
        match self.node(value) {
            Node::Constant(bits) => Some(bits),
            _ => None,
        }
    }

    /// Whether it can be written to a row.
    pub fn fits_row(&self, value: Value) -> bool {
        self.stage(value) <= Stage::Loop
    }

    /// Whether it can be written to a scalar register.
    pub fn fits_scalar(&self, value: Value) -> bool {
        matches!(self.stage(value), Stage::Before | Stage::After)
    }

    pub(crate) fn table(&mut self, table: Table) -> Value {
        self.add_node(Node::Table(table))
    }

    pub(crate) fn has_masks(&self) -> bool {
        self.width == Width::Avx512
    }

    /// Where a truth must be to choose between values.
    pub(crate) fn truths(&self) -> Class {
        if self.has_masks() {
            Class::Mask
        } else {
            Class::Vector
        }
    }

    pub(crate) fn class(&self, value: Value) -> Class {
        match self.node(value) {
            Node::Op(instruction, _) => instruction.gives,
            Node::Active | Node::MaskBits(_) => self.truths(),
            _ => Class::Vector,
        }
    }

    /// The same value in a register of `class`. Only a truth can be in a mask.
    pub(crate) fn in_class(&mut self, value: Value, class: Class) -> Value {
        let [there, back] = match class {
            _ if self.class(value) == class => return value,
            Class::Mask => [x86::VPMOVD2M, x86::VPMOVM2D],
            Class::Vector => [x86::VPMOVM2D, x86::VPMOVD2M],
        };
        match self.made_by(value, back) {
            Some([original, ..]) => original,
            None => self.add_node(Node::Op(there, [value; 3])),
        }
    }

    pub(crate) fn node(&self, value: Value) -> Node {
        self.entries[value.0 as usize].node
    }

    pub(crate) fn stage(&self, value: Value) -> Stage {
        self.entries[value.0 as usize].stage
    }

    pub(crate) fn zeros(&self, value: Value) -> u32 {
        self.entries[value.0 as usize].zeros
    }

    /// The sources of `value`, if `instruction` makes it.
    pub(crate) fn made_by(&self, value: Value, instruction: Instruction) -> Option<[Value; 3]> {
        match self.node(value) {
            Node::Op(own, sources) if own == instruction => Some(sources),
            _ => None,
        }
    }

    pub(crate) fn apply(&mut self, instruction: Instruction, sources: &[Value]) -> Value {
        let sources = [0, 1, 2].map(|i| match sources.get(i) {
            Some(&truth) if i == 2 && instruction.form == x86::Form::Blend => {
                self.in_class(truth, self.truths())
            }
            source => self.in_class(*source.unwrap_or(&sources[0]), instruction.takes),
        });
        self.add_node(Node::Op(instruction, sources))
    }

    /// The same for a result in which the bits of `zeros` are zero.
    pub(crate) fn apply_knowing(
        &mut self,
        instruction: Instruction,
        sources: &[Value],
        zeros: u32,
    ) -> Value {
        if zeros == u32::MAX {
            return self.constant(0);
        }
        let value = self.apply(instruction, sources);
        self.entries[value.0 as usize].zeros |= zeros;
        value
    }

    fn add_node(&mut self, node: Node) -> Value {
        if let Some(&value) = self.known.get(&node) {
            return value;
        }
        let stages = node.sources().iter().map(|&source| self.stage(source));
        let (latest, is_in_loop) = (
            stages.clone().max(),
            stages.clone().any(|it| it == Stage::Loop),
        );
        let stage = match (node, latest.unwrap_or(Stage::Before)) {
            (Node::Unknown, _)
            | (_, Stage::Never)
            | (Node::MaskBits(_), Stage::Loop | Stage::After)
            | (Node::Mask(..), Stage::After) => Stage::Never,
            (
                Node::Row(_)
                | Node::FirstLane
                | Node::Table(Table::Ramp | Table::Bits)
                | Node::Active
                | Node::MaskBits(_),
                _,
            ) => Stage::Loop,
            (Node::Mask(..), _) => Stage::After,
            (_, Stage::After) if is_in_loop => Stage::Never,
            (_, latest) => latest,
        };
        let zeros = if let Node::Constant(bits) = node {
            !bits
        } else {
            0
        };
        let value = Value(self.entries.len() as u32);
        self.entries.push(Entry { node, stage, zeros });
        self.known.insert(node, value);
        value
    }
}
