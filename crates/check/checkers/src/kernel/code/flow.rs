//! Follows a loaded value through a kernel's instructions, to see what it is for.

use std::collections::VecDeque;
use std::sync::Weak;

use ironwave_amdgpu_isa::WaveSize;
use ironwave_amdgpu_isa::register::{Register, RegisterSet};
use ironwave_observe::Module;

use super::super::map::Map;
use super::Role;
use super::instruction::{Class, Instruction, Mask, Update};

/// The instructions after which a question is given up.
pub(super) const PATIENCE: usize = 2000;
/// The same for the search of a polling loop.
pub(super) const LOOP_PATIENCE: usize = 200;

/// What becomes of a loaded dword, from least used to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in super::super) enum Fate {
    /// Nothing reads it: the compiler widened the load.
    Dead,
    /// It is only an alternative of a selection, so the compiler may have loaded it on speculation.
    Selected,
    /// It is passed on or copied, or is lost from sight.
    Carried,
    Used,
}

/// Whether a load reads the same place over and over, and tests what it finds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in super::super) enum Polling {
    No,
    /// Its loop does other things to memory, which may be why the compiler kept it there.
    Perhaps,
    /// The compiler would have moved a plain load out of this loop.
    Yes,
}

/// The registers that may hold a value.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Holders {
    /// In any lane, and in an active one.
    any: RegisterSet,
    active: RegisterSet,
    /// Lanes that hold it may be switched off, so a write does not replace it everywhere.
    is_masked: bool,
}

impl Holders {
    pub fn new(registers: RegisterSet) -> Self {
        Self {
            any: registers,
            active: registers,
            is_masked: false,
        }
    }

    fn join(self, other: Self) -> Self {
        Self {
            any: self.any.union(other.any),
            active: self.active.union(other.active),
            is_masked: self.is_masked || other.is_masked,
        }
    }

    /// The holders after `instruction`, whose results hold the value if it `spreads`.
    fn after(mut self, instruction: &Instruction, spreads: bool) -> Self {
        let writes = instruction.writes;
        if spreads {
            (self.any, self.active) = (self.any.union(writes), self.active.union(writes));
        } else {
            let replaced = match self.is_masked {
                true => writes.scalars(),
                false => writes,
            };
            (self.any, self.active) = (
                self.any.difference(replaced),
                self.active.difference(writes),
            );
        }
        if instruction.mask != Mask::Keeps {
            self.active = self.any;
            self.is_masked |= instruction.mask == Mask::Changes;
        }
        self
    }
}

/// The instructions of a kernel's module, and of those that it calls, that have been read.
pub(super) struct Listing {
    module: Weak<Module>,
    wave_size: WaveSize,
    known: Map<u64, Option<Instruction>>,
}

impl Listing {
    pub fn new(module: Weak<Module>, wave_size: WaveSize) -> Self {
        let known = Map::default();
        Self {
            module,
            wave_size,
            known,
        }
    }

    pub fn is_unloaded(&self) -> bool {
        self.module.strong_count() == 0
    }

    pub fn at(&mut self, pc: u64) -> Option<Instruction> {
        let read = || Instruction::read(&self.module.upgrade()?.at(pc).code, pc, self.wave_size);
        *self.known.entry(pc).or_insert_with(read)
    }

    /// Shows `visit` each instruction from `pc` on that may read the value, with the value's
    /// registers. It answers whether the result holds the value too. Returns whether the value
    /// stayed in sight: no call or return could take it along.
    pub fn follow(
        &mut self,
        pc: u64,
        start: Holders,
        mut visit: impl FnMut(&Instruction, RegisterSet) -> bool,
    ) -> bool {
        let (mut states, mut work) = (Map::<u64, Holders>::default(), vec![(pc, start)]);
        let mut in_sight = true;
        for _ in 0..PATIENCE {
            let Some((pc, holders)) = work.pop() else {
                return in_sight;
            };
            let state = states.entry(pc).or_default();
            let holders = state.join(holders);
            if holders.any.is_empty() || std::mem::replace(state, holders) == holders {
                continue;
            }
            let Some(instruction) = self.at(pc) else {
                return false;
            };
            in_sight &= !matches!(instruction.class, Class::Call | Class::Leave);
            let reads = instruction.reads.intersects(holders.active);
            let holders = holders.after(&instruction, reads && visit(&instruction, holders.active));
            work.extend(instruction.successors().map(|next| (next, holders)));
        }
        false
    }

    fn liveness(&mut self, pc: u64, holders: Holders) -> Fate {
        let mut fate = Fate::Dead;
        let in_sight = self.follow(pc, holders, |reader, held| {
            let is_needed = reader.needs.intersects(held);
            fate = fate.max(if is_needed { Fate::Used } else { Fate::Carried });
            false
        });
        fate.max(if in_sight { Fate::Dead } else { Fate::Carried })
    }

    /// What becomes of one register that `load` fills.
    pub fn fate(&mut self, load: &Instruction, register: Register) -> Fate {
        let mut holders = Holders::new(RegisterSet::from_iter([register]));
        let fate = self.liveness(load.next, holders);
        let (mut pc, mut is_selected) = (load.next, false);
        for _ in 0..LOOP_PATIENCE {
            let Some(instruction) = self.at(pc) else {
                break;
            };
            if !instruction.is_straight() || instruction.mask != Mask::Keeps {
                break;
            }
            let reads = instruction.reads.intersects(holders.active);
            if reads && (instruction.is_access() || instruction.class == Class::Compare) {
                return fate;
            }
            let selects = reads && instruction.class == Class::Select;
            is_selected |= selects;
            holders = holders.after(&instruction, reads && !selects);
            pc = instruction.next;
        }
        match is_selected && self.liveness(pc, holders) == Fate::Dead {
            true => Fate::Selected,
            false => fate,
        }
    }

    /// Whether a condition comes between `load` and every use of its result.
    pub fn is_guarded(&mut self, load: &Instruction) -> bool {
        let mut pc = load.next;
        while let Some(instruction) = self.at(pc) {
            if instruction.reads.intersects(load.writes) {
                return false;
            }
            match instruction.class {
                Class::Branch { is_conditional, .. } => return is_conditional,
                _ if instruction.mask == Mask::Changes => return true,
                _ if !instruction.is_straight() => return false,
                _ => pc = instruction.next,
            }
        }
        false
    }

    /// What the result of `access` is for. To repeat a floating-point compare-and-swap is no decision.
    pub fn purpose(&mut self, access: &Instruction) -> Role {
        let (mut decides, mut computes, mut swaps) = (false, false, false);
        let in_sight = self.follow(access.next, Holders::new(access.writes), |reader, _| {
            match reader.class {
                Class::Compare | Class::Select | Class::Branch { .. } => decides = true,
                // Other lanes may test what is put in local memory, and this one what is spilled.
                Class::Store => decides |= !reader.is_global,
                Class::Atomic(update) => swaps |= update == Update::CompareSwap,
                Class::Float => computes = true,
                _ => {}
            }
            !reader.is_access() && reader.class != Class::Compare
        });
        Role {
            update: None,
            decides: (decides || !in_sight) && !(computes && swaps),
            seeds: swaps,
            sums: computes && swaps,
        }
    }

    pub fn polling(&mut self, pc: u64, load: &Instruction) -> Polling {
        let Some(body) = self.shortest_loop(pc, load) else {
            return Polling::No;
        };
        let changed = body
            .iter()
            .fold(RegisterSet::default(), |all, instruction| {
                all.union(instruction.writes)
            });
        let varying =
            body.iter()
                .fold(RegisterSet::default(), |all, instruction| {
                    match !instruction.is_access() && !instruction.reads.intersects(changed) {
                        true => all.difference(instruction.writes),
                        false => all.union(instruction.writes),
                    }
                });
        match body[1..].iter().any(Instruction::is_access) {
            _ if load.reads.intersects(varying) || !self.purpose(load).decides => Polling::No,
            true => Polling::Perhaps,
            false => Polling::Yes,
        }
    }

    /// The instructions from `first` back to it, by a way that has no barrier and no call.
    pub fn shortest_loop(&mut self, pc: u64, first: &Instruction) -> Option<Vec<Instruction>> {
        let mut before = Map::<u64, u64>::default();
        let mut work = VecDeque::from([(first.next, pc)]);
        while !before.contains_key(&pc) && before.len() < LOOP_PATIENCE {
            let (at, from) = work.pop_front()?;
            if !before.contains_key(&at)
                && let Some(instruction) = self.at(at)
                && !matches!(instruction.class, Class::Barrier | Class::Call)
            {
                before.insert(at, from);
                work.extend(instruction.successors().map(|next| (next, at)));
            }
        }
        let (mut body, mut at) = (Vec::new(), pc);
        while body.is_empty() || at != pc {
            at = *before.get(&at)?;
            body.push(self.at(at)?);
        }
        body.reverse();
        Some(body)
    }

    /// The call that must follow the access at `pc`, if another access must follow its return.
    pub fn call_after(&mut self, pc: u64) -> Option<u64> {
        let (mut at, mut call) = (self.at(pc)?.next, None);
        for _ in 0..LOOP_PATIENCE {
            let instruction = self.at(at)?;
            match (call, instruction.class) {
                (None, Class::Call) => call = Some(at),
                (Some(_), Class::Call) => return None,
                (Some(_), _) if instruction.is_access() => return call,
                _ => {}
            }
            let mut successors = instruction.successors();
            at = successors.next().filter(|_| successors.next().is_none())?;
        }
        None
    }
}
