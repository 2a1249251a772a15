//! Lays out the stages of a graph as one function.
//!
//! It gets the scalar registers in `rdi`, the rows in `rsi`, and the lanes to run in `rdx`. In the
//! loop `rsi` moves along the rows, `rdx` counts groups of eight lanes, and `rcx` counts lanes.

use crate::allocate::{self, Action, Allocator, SLOT};
use crate::assembler::{Assembler, Operand};
use crate::graph::{Graph, Node, Stage, Value};

/// A frame stays within a page, so that it cannot step over the guard of a stack.
const MAX_SLOTS: usize = 120;
const JUMP_IF_ZERO: [u8; 2] = [0x0f, 0x84];
const JUMP_UNLESS_ZERO: [u8; 2] = [0x0f, 0x85];

/// What a routine does: it gives registers new values, all computed from their old ones.
pub struct Body {
    /// Where the values are from.
    pub graph: Graph,
    /// The scalar registers that change, each once.
    pub scalars: Vec<(u8, Value)>,
    /// The rows that change, each once.
    pub rows: Vec<(u16, Value)>,
    /// Whether it tests each eight lanes, and skips those of which none is to run. Otherwise it runs
    /// all up to the last that is.
    pub skips_idle: bool,
}

impl Body {
    /// Each value that a result depends on, in an order in which they can be computed.
    fn needed(&self) -> Vec<Value> {
        let mut is_needed = vec![false; self.graph.entries.len()];
        let results = (self.scalars.iter().map(|it| it.1)).chain(self.rows.iter().map(|it| it.1));
        results.for_each(|value| is_needed[value.0 as usize] = true);
        for (number, entry) in self.graph.entries.iter().enumerate().rev() {
            if is_needed[number] {
                (entry.node.sources().iter())
                    .for_each(|source| is_needed[source.0 as usize] = true);
            }
        }
        (0..)
            .map(Value)
            .zip(is_needed)
            .filter_map(|(value, is_needed)| is_needed.then_some(value))
            .collect()
    }

    /// Appends the function, and returns how many rows it must be given.
    pub(crate) fn assemble(&self, code: &mut Assembler) -> Option<usize> {
        let graph = &self.graph;
        let fits = self.scalars.iter().all(|it| graph.fits_scalar(it.1))
            && self.rows.iter().all(|it| graph.fits_row(it.1));
        let needed = fits.then(|| self.needed())?;
        let mut allocator = Allocator::new(code, graph);
        let (stages, masks) = self.schedule(&needed, &mut allocator);

        // push rbp; mov rbp, rsp; sub rsp, frame
        allocator
            .code
            .raw(&[0x55, 0x48, 0x89, 0xe5, 0x48, 0x81, 0xec, 0, 0, 0, 0]);
        let frame = allocator.code.bytes.len() - 4;
        // and rsp, -32
        allocator.code.raw(&[0x48, 0x83, 0xe4, 0xe0]);
        allocator.stage(&stages[0]);
        for mask in masks {
            // mov qword [mask], 0
            allocator.code.raw(&[0x48, 0xc7]);
            allocator.code.operands(0, mask, None);
            allocator.code.raw(&[0; 4]);
        }
        if !stages[1].is_empty() {
            self.each_group(&mut allocator, &stages[1]);
        }
        allocator.stage(&stages[2]);
        // vzeroupper; leave; ret
        allocator.code.raw(&[0xc5, 0xf8, 0x77, 0xc9, 0xc3]);
        allocator.code.patch(frame, (allocator.slots * SLOT) as u32);

        let read = needed.iter().filter_map(|&value| match graph.node(value) {
            Node::Row(index) => Some(index),
            _ => None,
        });
        let last = read.chain(self.rows.iter().map(|it| it.0)).max();
        (allocator.slots <= MAX_SLOTS).then_some(last.map_or(0, |last| usize::from(last) + 1))
    }

    fn each_group(&self, allocator: &mut Allocator<'_>, actions: &[Action]) {
        // mov r8, rdx; xor edx, edx; xor ecx, ecx
        allocator
            .code
            .raw(&[0x49, 0x89, 0xd0, 0x31, 0xd2, 0x31, 0xc9]);
        let top = allocator.code.bytes.len();
        let skip = self.skips_idle.then(|| {
            // test r8b, r8b
            allocator.code.raw(&[0x45, 0x84, 0xc0]);
            allocator.code.jump(JUMP_IF_ZERO)
        });
        allocator.stage(actions);
        let code = &mut *allocator.code;
        if let Some(skip) = skip {
            code.aim(skip, code.bytes.len());
        }
        // add rsi, 32; inc edx; add ecx, 8; shr r8, 8
        code.raw(&[
            0x48, 0x83, 0xc6, 0x20, 0xff, 0xc2, 0x83, 0xc1, 0x08, 0x49, 0xc1, 0xe8, 0x08,
        ]);
        let again = code.jump(JUMP_UNLESS_ZERO);
        code.aim(again, top);
    }

    /// The actions of each stage, and the places of the masks that the loop collects.
    fn schedule(
        &self,
        needed: &[Value],
        allocator: &mut Allocator<'_>,
    ) -> ([Vec<Action>; 3], Vec<Operand>) {
        let graph = &self.graph;
        let mut is_kept = vec![false; graph.entries.len()];
        let mut rows = Vec::new();
        for &value in needed {
            let node = graph.node(value);
            if graph.stage(value) != Stage::Before && !matches!(node, Node::MaskByte(_)) {
                node.sources()
                    .iter()
                    .for_each(|source| is_kept[source.0 as usize] = true);
            }
            if let Node::Row(index) = node {
                rows.push((index, value));
            }
        }
        self.rows
            .iter()
            .for_each(|it| is_kept[it.1.0 as usize] = true);

        let mut stages: [Vec<Action>; 3] = Default::default();
        let mut masks: Vec<(Value, Operand)> = Vec::new();
        let mut places = Vec::new();
        for &value in needed {
            let (stage, node) = (graph.stage(value), graph.node(value));
            let home = match node {
                Node::Constant(bits) => Some(allocator.code.constant([bits; 8])),
                Node::Ramp => Some(allocator.code.constant(std::array::from_fn(|n| n as u32))),
                Node::LaneBits => Some(allocator.code.constant(std::array::from_fn(|n| 1 << n))),
                Node::Row(index) => Some(allocate::row(index)),
                _ => None,
            };
            let place = match node {
                Node::MaskByte(dwords) => {
                    let slot = allocator.slot();
                    stages[0].extend(
                        (0..)
                            .zip(dwords)
                            .map(|(n, it)| Action::WriteDword(dword(slot, n), it)),
                    );
                    Some(slot)
                }
                Node::Mask(truth, n) => {
                    let known = masks.iter().find(|it| it.0 == truth).map(|it| it.1);
                    let slot = known.unwrap_or_else(|| allocator.slot());
                    if known.is_none() {
                        masks.push((truth, slot));
                        stages[1].push(Action::Collect(slot, truth));
                    }
                    Some(dword(slot, n))
                }
                _ => None,
            };
            places.push((value, home.or(place)));
            if home.is_none() {
                stages[stage as usize].push(Action::Compute(value));
                if stage == Stage::Before && is_kept[value.0 as usize] {
                    stages[0].push(Action::Keep(value));
                }
            }
            for &(index, _) in self
                .rows
                .iter()
                .filter(|it| it.1 == value && home.is_none())
            {
                stages[1].push(write_row(index, value, &rows));
            }
        }
        // A copy comes last, when its row's old value is least likely to be needed.
        for &(index, value) in &self.rows {
            if matches!(
                graph.node(value),
                Node::Constant(_) | Node::Ramp | Node::LaneBits | Node::Row(_)
            ) {
                stages[1].push(write_row(index, value, &rows));
            }
        }
        for &(index, value) in &self.scalars {
            stages[graph.stage(value) as usize]
                .push(Action::WriteDword(allocate::scalar(index), value));
        }
        places
            .into_iter()
            .for_each(|(value, place)| allocator.homes[value.0 as usize] = place);
        (stages, masks.into_iter().map(|it| it.1).collect())
    }
}

/// `read` has the value from the start of each row that is read.
fn write_row(index: u16, value: Value, read: &[(u16, Value)]) -> Action {
    Action::WriteRow(
        index,
        value,
        read.iter().find(|it| it.0 == index).map(|it| it.1),
    )
}

/// The place of the `n`th dword from `first` on.
fn dword(first: Operand, n: u8) -> Operand {
    match first {
        Operand::Memory {
            base,
            index,
            offset,
        } => Operand::Memory {
            base,
            index,
            offset: offset + 4 * i32::from(n),
        },
        other => other,
    }
}
