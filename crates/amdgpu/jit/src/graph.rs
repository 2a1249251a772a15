//! Values, and when each can be computed.

use rustc_hash::FxHashMap;

use crate::x86::{self, Instruction};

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
    /// The number of the first of the loop's eight lanes, and the numbers of eight from zero.
    FirstLane,
    Ramp,
    /// Bit `n` in the `n`th of eight lanes.
    LaneBits,
    /// In every byte, that one of a mask of two dwords which has the bits of the loop's lanes.
    MaskByte([Value; 2]),
    /// The low or the high dword of the mask of a truth.
    Mask(Value, u8),
    /// Sources that it lacks repeat the first.
    Op(Instruction, [Value; 3]),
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
    pub(crate) entries: Vec<Entry>,
    known: FxHashMap<Node, Value>,
}

impl Node {
    pub(crate) fn sources(&self) -> &[Value] {
        match self {
            Self::MaskByte(dwords) => dwords,
            Self::Mask(truth, _) => std::slice::from_ref(truth),
            Self::Op(instruction, sources) => &sources[..instruction.form.sources()],
            _ => &[],
        }
    }
}

impl Graph {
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
        let (first, ramp) = (self.add_node(Node::FirstLane), self.add_node(Node::Ramp));
        self.add(first, ramp)
    }

    /// The low and the high dword of the mask of the lanes in which `truth` holds. Lanes that the
    /// loop skips have no bit.
    pub fn mask(&mut self, truth: Value) -> [Value; 2] {
        [0, 1].map(|dword| self.add_node(Node::Mask(truth, dword)))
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
                self.apply(logic, &[first, second])
            }
            _ => {
                let (byte, bits) = (
                    self.add_node(Node::MaskByte([low, high])),
                    self.add_node(Node::LaneBits),
                );
                let own = self.and(byte, bits);
                self.equal(own, bits)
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
        let sources = [0, 1, 2].map(|i| *sources.get(i).unwrap_or(&sources[0]));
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
            | (Node::MaskByte(_), Stage::Loop | Stage::After)
            | (Node::Mask(..), Stage::After) => Stage::Never,
            (
                Node::Row(_) | Node::FirstLane | Node::Ramp | Node::LaneBits | Node::MaskByte(_),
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
