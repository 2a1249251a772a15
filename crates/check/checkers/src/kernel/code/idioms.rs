//! Recognises the code of idioms that look like races and are none.

use ironwave_amdgpu_isa::register::Register;

use super::flow::{Holders, LOOP_PATIENCE, Listing, PATIENCE, Polling};
use super::instruction::{Class, Instruction, Mask};

impl Listing {
    /// The instructions from `pc` on, as they lie in memory.
    fn run_from(&mut self, mut pc: u64) -> impl Iterator<Item = (u64, Instruction)> {
        std::iter::from_fn(move || {
            let instruction = self.at(pc)?;
            Some((std::mem::replace(&mut pc, instruction.next), instruction))
        })
    }

    /// The load of a polling loop that `load` stands for: itself, or the next access if `load` is the
    /// copy of its test that compilers put before the loop.
    pub fn poll_of(&mut self, pc: u64, load: &Instruction) -> Option<(u64, Instruction)> {
        let is_stop = |it: &Instruction| {
            it.is_access() && (load.is_scalar || !it.is_scalar) || it.class == Class::Barrier
        };
        let next = (self.run_from(load.next).take(LOOP_PATIENCE)).find(|(_, it)| is_stop(it));
        let is_copy =
            |it: &Instruction| it.class == Class::Load && it.result.dwords == load.result.dwords;
        let next = next.filter(|(_, it)| is_copy(it) && self.purpose(load).decides);
        let mut loads = [(pc, *load)].into_iter().chain(next);
        loads.find(|(pc, it)| self.polling(*pc, it) == Polling::Yes)
    }

    /// Whether the loop of a polling load has a fence, as in `while (*flag == 0) __threadfence();`.
    pub fn is_fenced(&mut self, (pc, load): (u64, Instruction)) -> bool {
        let body = self.shortest_loop(pc, &load).unwrap_or_default();
        body.iter().any(|it| it.class == Class::Invalidate)
    }

    /// The store in `if (!flag) flag = 1;`, if `load` is such a test and decides nothing else.
    pub fn guarded_store(&mut self, load: &Instruction) -> Option<u64> {
        let (mut store, mut is_conditional) = (None, false);
        for (pc, it) in self.run_from(load.next).take(LOOP_PATIENCE) {
            is_conditional |= it.mask == Mask::Changes || matches!(it.class, Class::Branch { .. });
            match (store, it.class) {
                (None, Class::Store) if is_conditional => store = Some(pc),
                (None, Class::Load) => {}
                (Some(_), _) if it.mask == Mask::Widens => break,
                (Some(_), Class::Barrier | Class::End) => break,
                (_, Class::Barrier | Class::Call | Class::Leave | Class::End) => return None,
                (Some(_), Class::Move) => return None,
                _ if it.is_access() => return None,
                _ => {}
            }
        }
        let mut is_used = false;
        let in_sight = self.follow(load.next, Holders::new(load.writes), |reader, _| {
            is_used |= reader.is_access() || reader.class == Class::Select;
            true
        });
        store.filter(|_| in_sight && !is_used)
    }

    /// The dwords of the wide store at `pc` that hold what a load of the same width brought to the same
    /// place. A compiler that changes one component of a vector may store all of it.
    pub fn rewritten_dwords(&mut self, start: u64, pc: u64) -> u16 {
        let Some(store) = self.at(pc).filter(|it| it.data.dwords > 1) else {
            return 0;
        };
        let before = self.run_from(start).take(PATIENCE);
        let before = Vec::from_iter(before.take_while(|(at, _)| *at < pc).map(|it| it.1));
        if before.last().is_none_or(|it| it.next != pc) {
            return 0;
        }
        let is_kept = |(place, mut register): (usize, Register)| {
            for writer in before.iter().rev() {
                match writer.class {
                    _ if !writer.writes.contains(register) => {}
                    _ if let Some(source) = writer.source_of(register) => register = source,
                    Class::Load if writer.result.dwords == store.data.dwords => {
                        return (writer.result.registers().nth(place)? == register)
                            .then_some(1 << place);
                    }
                    _ => break,
                }
            }
            None
        };
        let kept: u16 = store.data.registers().enumerate().filter_map(is_kept).sum();
        // A store of all that was loaded is a copy from somewhere else.
        if kept.count_ones() == u32::from(store.data.dwords) {
            0
        } else {
            kept
        }
    }
}
