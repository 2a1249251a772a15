//! Gives the values of one stage the host's registers, and writes its instructions.
//!
//! A stage is straight code, so the next use of every value is known. When no register is free, the
//! value whose next use is furthest away leaves its own.

use crate::assembler::{Assembler, Operand, R8, RAX, RCX, RDI, RDX, RSP};
use crate::graph::{Graph, Node, Value};
use crate::x86::*;

/// The bytes of a row.
pub(crate) const ROW: i32 = 256;
/// The allocator numbers mask registers from here on. The first cannot mask anything.
const MASKS: u8 = 32;
/// How many of AVX-512's registers may hold a value throughout the loop.
const MAX_RESIDENTS: usize = 12;

/// One thing that a stage does.
#[derive(Clone, Copy)]
pub(crate) enum Action {
    Compute(Value),
    /// Leaves a value in a register of its own or on the stack, for a later stage.
    Keep(Value),
    /// Writes its first lane or lanes to this place, with this instruction.
    Write(Instruction, Operand, Value),
    WriteRow {
        place: Operand,
        value: Value,
        /// The row's value from the start, if anything uses that.
        old: Option<Value>,
        /// The lanes that are written, unless all are.
        mask: Option<Value>,
    },
    /// Adds the bits of a truth to the mask in this place.
    Collect(Operand, Value),
}

impl Action {
    fn sources(self, graph: &Graph) -> impl Iterator<Item = Value> {
        let (sources, count) = match self {
            Self::Compute(value) => match graph.node(value) {
                Node::Op(instruction, sources) => (sources, instruction.form.sources()),
                _ => ([value; 3], 0),
            },
            Self::WriteRow {
                value,
                mask: Some(mask),
                ..
            } => ([value, mask, mask], 2),
            Self::Keep(value)
            | Self::Write(.., value)
            | Self::WriteRow { value, .. }
            | Self::Collect(_, value) => ([value; 3], 1),
        };
        sources.into_iter().take(count)
    }
}

pub(crate) fn scalar(index: u8) -> Operand {
    Operand::at(RDI, 4 * i32::from(index))
}

fn registers(graph: &Graph) -> u8 {
    2 * graph.width.lanes() as u8
}

pub(crate) struct Allocator<'a> {
    pub code: &'a mut Assembler,
    graph: &'a Graph,
    /// Where each value is in memory. For a mask and for a byte of one, that is the mask's place.
    pub homes: Vec<Option<Operand>>,
    /// The places on the stack that have been handed out.
    pub slots: usize,
    /// The values that are on the stack only until their last use in this stage.
    spilled: Vec<Value>,
    /// The places that such values have left.
    vacant: Vec<Operand>,
    held: [Option<Value>; 40],
    /// The vector registers that it hands out, and the end of those above them that hold a value for good.
    vectors: u8,
    residents: u8,
    /// For each value, the numbers of the actions that will still use it, the next one last.
    uses: Vec<Vec<u32>>,
    /// The registers that the current action needs.
    pinned: u64,
}

impl<'a> Allocator<'a> {
    pub fn new(code: &'a mut Assembler, graph: &'a Graph) -> Self {
        let count = graph.entries.len();
        Self {
            code,
            graph,
            homes: vec![None; count],
            slots: 0,
            spilled: Vec::new(),
            vacant: Vec::new(),
            held: [None; _],
            vectors: registers(graph),
            residents: registers(graph),
            uses: vec![Vec::new(); count],
            pinned: 0,
        }
    }

    pub fn slot(&mut self) -> Operand {
        self.slots += 1;
        Operand::at(RSP, (self.graph.width.bytes() * (self.slots - 1)) as i32)
    }

    /// Sets registers aside for some of the `count` vectors that will be kept.
    pub fn reserve(&mut self, count: usize) {
        if self.graph.has_masks() {
            self.vectors -= count.min(MAX_RESIDENTS) as u8;
            self.residents = self.vectors;
        }
    }

    /// Writes a stage. It takes nothing over in registers, and leaves nothing there.
    pub fn stage(&mut self, actions: &[Action]) {
        for (number, action) in actions.iter().enumerate().rev() {
            (action.sources(self.graph))
                .for_each(|it| self.uses[it.0 as usize].push(number as u32));
        }
        self.held = [None; _];
        for &action in actions {
            self.pinned = 0;
            self.perform(action);
            let is_dead = |value: &mut Value| self.uses[value.0 as usize].is_empty();
            let dead = self.spilled.extract_if(.., is_dead);
            (self.vacant).extend(dead.filter_map(|value| self.homes[value.0 as usize].take()));
        }
    }

    fn perform(&mut self, action: Action) {
        match action {
            Action::Compute(value) => return self.compute(value),
            Action::Keep(value) => {
                let register = self.register(value);
                if register < MASKS && self.residents < registers(self.graph) {
                    self.code
                        .vector(VMOVDQU, self.residents, 0, Operand::Register(register));
                    self.homes[value.0 as usize] = Some(Operand::Register(self.residents));
                    self.residents += 1;
                }
                self.spill(value, register);
                self.spilled.retain(|&spilled| spilled != value);
            }
            Action::Write(store, place, value) => {
                let register = self.register(value);
                self.code.vector(store, register, 0, place);
            }
            Action::WriteRow {
                place,
                value,
                old,
                mask,
            } => {
                let register = self.register(value);
                let mask = mask.map_or(0, |mask| self.register(mask) % MASKS);
                if let Some(old) = old.filter(|old| self.homes[old.0 as usize] == Some(place)) {
                    if !self.uses[old.0 as usize].is_empty() {
                        self.register(old);
                    }
                    self.homes[old.0 as usize] = None;
                }
                self.code.masked(VMOVDQU_STORE, register, 0, place, mask);
                self.homes[value.0 as usize].get_or_insert(place);
            }
            Action::Collect(place, truth) => {
                let register = self.register(truth);
                let bits = if register < MASKS {
                    VMOVMSKPS
                } else {
                    KMOVW_TO_GPR
                };
                self.code
                    .vector(bits, RAX.0, 0, Operand::Register(register % MASKS));
                // shl rax, cl; or [place], rax
                self.code.raw(&[0x48, 0xd3, 0xe0, 0x48, 0x09]);
                self.code.operands(RAX.0, place);
            }
        }
        self.release(action);
    }

    fn compute(&mut self, value: Value) {
        let (node, has_masks) = (self.graph.node(value), self.graph.has_masks());
        let (instruction, operand) = match (node, self.homes[value.0 as usize].take()) {
            (Node::Op(instruction, sources), _) => {
                return self.operation(value, instruction, sources);
            }
            (Node::Scalar(index), _) => (VPBROADCASTD, scalar(index)),
            (Node::Mask(..), Some(place)) => (VPBROADCASTD, place),
            (Node::MaskBits(_), Some(Operand::Memory { base, offset, .. })) => {
                let (load, index) = (if has_masks { KMOVW } else { VPBROADCASTB }, Some(RDX));
                (
                    load,
                    Operand::Memory {
                        base,
                        index,
                        offset,
                    },
                )
            }
            (Node::Active, _) if has_masks => (KMOVW_FROM_GPR, Operand::Register(R8.0)),
            (Node::Active | Node::FirstLane, _) => {
                let (register, from) = (
                    self.claim(value),
                    if node == Node::Active { R8 } else { RCX },
                );
                self.code
                    .vector(VMOVD, register, 0, Operand::Register(from.0));
                return self
                    .code
                    .vector(VPBROADCASTD, register, 0, Operand::Register(register));
            }
            _ => unreachable!("{node:?} is read from memory"),
        };
        let register = self.claim(value);
        self.code.vector(instruction, register % MASKS, 0, operand);
    }

    fn operation(
        &mut self,
        value: Value,
        mut instruction: Instruction,
        [mut a, mut b, c]: [Value; 3],
    ) {
        if instruction.form == Form::Commutative && self.find(a).is_none() {
            (a, b) = (b, a);
        }
        // Those that are in registers already must stay there while the others are loaded.
        for source in Action::Compute(value).sources(self.graph) {
            self.pinned |= self.find(source).map_or(0, |register| 1 << register);
        }
        let (first, operand) = match instruction.form {
            Form::Unary => (0, self.operand(a)),
            Form::Direct | Form::Shift(_) | Form::Narrowing => {
                (0, Operand::Register(self.register(a) % MASKS))
            }
            _ if instruction.takes == Class::Mask => (
                self.register(a) % MASKS,
                Operand::Register(self.register(b) % MASKS),
            ),
            _ => (self.register(a), self.operand(b)),
        };
        let (mut addend, mut mask) = (None, 0);
        match instruction.form {
            Form::Blend if self.graph.has_masks() => mask = self.register(c) % MASKS,
            Form::Blend => instruction = instruction.with(self.register(c) << 4),
            Form::Fused => addend = Some(self.operand(c)),
            _ => {}
        }
        self.release(Action::Compute(value));
        let dst = match addend {
            Some(Operand::Register(register))
                if register < self.vectors && self.held[usize::from(register)].is_none() =>
            {
                self.held[usize::from(register)] = Some(value);
                register
            }
            Some(addend) => {
                let dst = self.claim(value);
                self.code.vector(VMOVDQU, dst, 0, addend);
                dst
            }
            None => {
                // The result can take the place of a source that is not used again.
                let free = (0..self.held.len()).filter(|&n| self.held[n].is_none());
                self.pinned &= !free.fold(0, |all, n| all | 1 << n);
                self.claim(value)
            }
        };
        match (instruction.form, operand) {
            (Form::Shift(extension), _) => self.code.vector(instruction, extension, dst, operand),
            (Form::Narrowing, Operand::Register(source)) => {
                self.code
                    .vector(instruction, source, 0, Operand::Register(dst))
            }
            _ => self
                .code
                .masked(instruction, dst % MASKS, first, operand, mask),
        }
    }

    fn find(&self, value: Value) -> Option<u8> {
        self.held
            .iter()
            .position(|&held| held == Some(value))
            .map(|n| n as u8)
    }

    /// Its register if it has one, and else its place in memory.
    fn operand(&mut self, value: Value) -> Operand {
        match self.find(value) {
            Some(register) => {
                self.pinned |= 1 << register;
                Operand::Register(register)
            }
            None => self.homes[value.0 as usize].expect("a value is in a register or in memory"),
        }
    }

    fn register(&mut self, value: Value) -> u8 {
        match self.operand(value) {
            Operand::Register(register) => register,
            place => {
                let register = self.claim(value);
                let load = if register < MASKS { VMOVDQU } else { KMOVW };
                self.code.vector(load, register % MASKS, 0, place);
                register
            }
        }
    }

    /// Makes a register that the current action does not need `value`'s.
    fn claim(&mut self, value: Value) -> u8 {
        let next_use = |register: &u8| {
            let held = self.held[usize::from(*register)];
            let next = held.and_then(|held| self.uses[held.0 as usize].last());
            (
                next.map_or(u32::MAX, |&number| number),
                std::cmp::Reverse(*register),
            )
        };
        let candidates = match self.graph.class(value) {
            Class::Vector => 0..self.vectors,
            Class::Mask => MASKS + 1..MASKS + 8,
        };
        let candidates = candidates.filter(|register| self.pinned >> register & 1 == 0);
        let register = candidates
            .max_by_key(next_use)
            .expect("an action needs at most four");
        if let Some(old) = self.held[usize::from(register)].replace(value)
            && !self.uses[old.0 as usize].is_empty()
        {
            self.spill(old, register);
        }
        self.pinned |= 1 << register;
        register
    }

    fn spill(&mut self, value: Value, register: u8) {
        if self.homes[value.0 as usize].is_none() {
            let slot = self.vacant.pop().unwrap_or_else(|| self.slot());
            self.spilled.push(value);
            self.homes[value.0 as usize] = Some(slot);
            let store = if register < MASKS {
                VMOVDQU_STORE
            } else {
                KMOVW_STORE
            };
            self.code.vector(store, register % MASKS, 0, slot);
        }
    }

    /// Counts the uses of an action, and frees the registers of values that have no more.
    fn release(&mut self, action: Action) {
        for source in action.sources(self.graph) {
            let uses = &mut self.uses[source.0 as usize];
            uses.pop();
            if uses.is_empty()
                && let Some(register) = self.find(source)
            {
                self.held[usize::from(register)] = None;
            }
        }
    }
}
