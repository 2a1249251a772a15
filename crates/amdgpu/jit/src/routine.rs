//! Lays out the stages of a graph as one function.
//!
//! It gets the scalar registers in `rdi`, the rows in `rsi`, and the lanes to run in `rdx`. In the
//! loop `rsi` moves along the rows, `rdx` counts the bytes of a mask, `rcx` counts lanes, and `r8` has
//! the lanes that are left.

use crate::allocate::{self, Action, Allocator, ROW};
use crate::assembler::{Assembler, Operand, RSI};
use crate::graph::{Graph, Node, Stage, Value};
use crate::x86::{Class, Instruction, VMOVD_STORE, VMOVQ_STORE, VPUNPCKLDQ};

/// A frame stays within two pages and touches its middle first, so it cannot step over the guard of a stack.
const MAX_SLOTS: usize = 120;
const JUMP_IF_ZERO: [u8; 2] = [0x0f, 0x84];
const JUMP_UNLESS_ZERO: [u8; 2] = [0x0f, 0x85];

/// What a routine does: it gives registers new values, all computed from their old ones.
pub struct Body {
    graph: Graph,
    /// The scalar registers that change, with the instruction that writes one or two.
    scalars: Vec<(u8, Value, Instruction)>,
    rows: Vec<(u16, Value)>,
    /// Whether it leaves idle lanes as they are, and skips each register's worth of them.
    is_partial: bool,
    /// Under AVX-512, the mask with which it then writes rows.
    active: Option<Value>,
}

impl Body {
    /// One that changes nothing yet. Unless it `is_partial`, all lanes of a wave must be active.
    pub fn new(mut graph: Graph, is_partial: bool) -> Self {
        Self {
            active: (is_partial && graph.has_masks()).then(|| graph.active()),
            graph,
            scalars: Vec::new(),
            rows: Vec::new(),
            is_partial,
        }
    }

    /// Makes it write a scalar register, and the next one too if there is a `high` dword. The processor
    /// forwards a pair to its next reader only if it was written at once.
    pub fn set_scalar(&mut self, index: u8, low: Value, high: Option<Value>) {
        self.scalars.push(match high.filter(|_| index < u8::MAX) {
            Some(high) => (
                index,
                self.graph.apply(VPUNPCKLDQ, &[low, high]),
                VMOVQ_STORE,
            ),
            None => (index, self.graph.in_class(low, Class::Vector), VMOVD_STORE),
        });
    }

    /// Makes it write the active lanes of a row.
    pub fn set_row(&mut self, index: u16, mut value: Value) {
        if self.is_partial && self.active.is_none() {
            let (active, old) = (self.graph.active(), self.graph.row(index));
            value = self.graph.select(active, value, old);
        }
        self.rows
            .push((index, self.graph.in_class(value, Class::Vector)));
    }

    /// The row that `rsi` points to. The 32 on each side have short displacements.
    fn middle(&self) -> i32 {
        self.rows
            .iter()
            .map(|it| i32::from(it.0) + 16)
            .min()
            .unwrap_or(0)
    }

    fn row(&self, index: u16) -> Operand {
        Operand::at(RSI, ROW * (i32::from(index) - self.middle()))
    }

    /// `read` has the value from the start of each row that is read.
    fn write_row(&self, index: u16, value: Value, read: &[(u16, Value)]) -> Action {
        Action::WriteRow {
            place: self.row(index),
            value,
            old: read.iter().find(|it| it.0 == index).map(|it| it.1),
            mask: self.active,
        }
    }

    /// Each value that a result depends on, in an order in which they can be computed.
    fn needed(&self) -> Vec<Value> {
        let mut is_needed = vec![false; self.graph.entries.len()];
        let results = (self.scalars.iter().map(|it| it.1)).chain(self.rows.iter().map(|it| it.1));
        results
            .chain(self.active.filter(|_| !self.rows.is_empty()))
            .for_each(|value| is_needed[value.0 as usize] = true);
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
        let fits = graph.width == code.width
            && self.scalars.iter().all(|it| graph.fits_scalar(it.1))
            && self.rows.iter().all(|it| graph.fits_row(it.1));
        let needed = fits.then(|| self.needed())?;
        let mut allocator = Allocator::new(code, graph);
        let (stages, masks) = self.schedule(&needed, &mut allocator);

        // push rbp; mov rbp, rsp; sub rsp, frame
        allocator
            .code
            .raw(&[0x55, 0x48, 0x89, 0xe5, 0x48, 0x81, 0xec, 0, 0, 0, 0]);
        let frame = allocator.code.bytes.len() - 4;
        // and rsp, -64; mov eax, [rsp + frame / 2]
        allocator
            .code
            .raw(&[0x48, 0x83, 0xe4, 0xc0, 0x8b, 0x84, 0x24, 0, 0, 0, 0]);
        let probe = allocator.code.bytes.len() - 4;
        allocator.stage(&stages[0]);
        for mask in masks {
            // mov qword [mask], 0
            allocator.code.raw(&[0x48, 0xc7]);
            allocator.code.operands(0, mask);
            allocator.code.raw(&[0; 4]);
        }
        if !stages[1].is_empty() {
            self.each_group(&mut allocator, &stages[1]);
        }
        allocator.stage(&stages[2]);
        // vzeroupper; leave; ret
        allocator.code.raw(&[0xc5, 0xf8, 0x77, 0xc9, 0xc3]);
        let size = (allocator.slots * graph.width.bytes()) as u32;
        allocator.code.patch(frame, size);
        allocator.code.patch(probe, size / 2);

        let read = needed.iter().filter_map(|&value| match graph.node(value) {
            Node::Row(index) => Some(index),
            _ => None,
        });
        let last = read.chain(self.rows.iter().map(|it| it.0)).max();
        (allocator.slots <= MAX_SLOTS).then_some(last.map_or(0, |last| usize::from(last) + 1))
    }

    fn each_group(&self, allocator: &mut Allocator<'_>, actions: &[Action]) {
        // mov r8, rdx; xor edx, edx; xor ecx, ecx; add rsi, middle
        allocator
            .code
            .raw(&[0x49, 0x89, 0xd0, 0x31, 0xd2, 0x31, 0xc9, 0x48, 0x81, 0xc6]);
        allocator.code.raw(&(ROW * self.middle()).to_le_bytes());
        let top = allocator.code.bytes.len();
        let skip = self.is_partial.then(|| {
            allocator.code.raw(match self.graph.has_masks() {
                true => &[0x66, 0x45, 0x85, 0xc0], // test r8w, r8w
                false => &[0x45, 0x84, 0xc0],      // test r8b, r8b
            });
            allocator.code.jump(JUMP_IF_ZERO)
        });
        allocator.stage(actions);
        let code = &mut *allocator.code;
        if let Some(skip) = skip {
            code.aim(skip, code.bytes.len());
        }
        let lanes = self.graph.width.lanes() as u8;
        // add rsi, 4 * lanes; add edx, lanes / 8; add ecx, lanes; shr r8, lanes
        code.raw(&[0x48, 0x83, 0xc6, 4 * lanes, 0x83, 0xc2, lanes / 8]);
        code.raw(&[0x83, 0xc1, lanes, 0x49, 0xc1, 0xe8, lanes]);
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
            if graph.stage(value) != Stage::Before && !matches!(node, Node::MaskBits(_)) {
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
        let first = self.active.filter(|it| needed.contains(it));
        for value in first
            .into_iter()
            .chain(needed.iter().copied().filter(|it| Some(*it) != first))
        {
            let (stage, node) = (graph.stage(value), graph.node(value));
            let home = match node {
                Node::Constant(bits) => Some(allocator.code.constant([bits; 16])),
                Node::Table(table) => Some(allocator.code.constant(table.lanes())),
                Node::Row(index) => Some(self.row(index)),
                _ => None,
            };
            let place = match node {
                Node::MaskBits(dwords) => {
                    let slot = allocator.slot();
                    stages[0].extend(
                        (0..)
                            .zip(dwords)
                            .map(|(n, it)| Action::Write(VMOVD_STORE, dword(slot, n), it)),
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
                stages[1].push(self.write_row(index, value, &rows));
            }
        }
        // A copy comes last, when its row's old value is least likely to be needed.
        for &(index, value) in &self.rows {
            if matches!(
                graph.node(value),
                Node::Constant(_) | Node::Table(_) | Node::Row(_)
            ) {
                stages[1].push(self.write_row(index, value, &rows));
            }
        }
        for &(index, value, store) in &self.scalars {
            stages[graph.stage(value) as usize].push(Action::Write(
                store,
                allocate::scalar(index),
                value,
            ));
        }
        let is_kept = |it: &&Action| matches!(**it, Action::Keep(value) if graph.class(value) == Class::Vector);
        allocator.reserve(stages[0].iter().filter(is_kept).count());
        places
            .into_iter()
            .for_each(|(value, place)| allocator.homes[value.0 as usize] = place);
        (stages, masks.into_iter().map(|it| it.1).collect())
    }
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
