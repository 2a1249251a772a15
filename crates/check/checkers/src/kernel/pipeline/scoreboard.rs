//! The instructions of one wave that are not complete, and what the next one does to them.
//!
//! Where the manuals leave open whether something is complete, it counts as complete.

use ironwave_amdgpu_isa::inst::{Counter, Wait};
use ironwave_amdgpu_isa::register::Register;
use smallvec::SmallVec;

use super::super::fences::Fence;
use super::timing::{Timing, Timings, Unit};

/// The wait states between a vector instruction and a product that reads its result, on CDNA.
const BEFORE_PRODUCT: u8 = 2;
/// Those that a taken branch adds to its own.
const JUMP: u8 = 3;

/// An instruction that needs an earlier one to be complete.
#[derive(Clone, Copy)]
pub(in super::super) struct Hazard {
    pub earlier: u64,
    pub later: u64,
    pub misuse: Misuse,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in super::super) enum Misuse {
    /// It reads a register that a load has yet to fill. `is_ordered` is false for a scalar load.
    Read { is_ordered: bool },
    /// It writes this one, so the load can replace its result.
    Write(Register),
    /// It comes so many wait states too soon.
    Early(u8),
}

/// What some instructions have done.
#[derive(Default)]
pub(super) struct Events {
    pub fences: Fence,
    pub hazards: Vec<Hazard>,
}

/// The last run of an access.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Pending {
    pc: u64,
    /// How many later instructions each of its counters has counted that cannot overtake it.
    ages: [u8; 2],
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Scoreboard {
    /// The accesses that fill registers or may be overtaken, oldest first.
    accesses: SmallVec<[Pending; 2]>,
    /// The last write to global memory.
    write: Option<Pending>,
    /// A write-back of the cache is in flight.
    writes_back: bool,
    /// The arithmetic whose results are not ready, and the wait states until they are.
    results: SmallVec<[(u64, u8); 2]>,
    /// The wait states until the next product can start.
    busy: u8,
}

impl Scoreboard {
    pub fn is_pending(&self, pc: u64) -> bool {
        self.accesses.iter().any(|it| it.pc == pc)
    }

    pub fn fills_local(&self, timings: &Timings) -> bool {
        let mut accesses = self.accesses.iter().filter_map(|it| timings.known(it.pc));
        accesses.any(|it| it.is_direct)
    }

    pub fn jump(&mut self) {
        self.elapse(JUMP);
    }

    fn elapse(&mut self, states: u8) {
        self.busy = self.busy.saturating_sub(states);
        self.results.retain(|(_, left)| {
            *left = left.saturating_sub(states);
            *left != 0
        });
    }

    /// Runs the instruction at `pc`, and gives the address of the next.
    pub fn issue(&mut self, timings: &mut Timings, pc: u64, events: &mut Events) -> Option<u64> {
        let is_kept = timings.may_be_overtaken(pc);
        let timing = timings.known(pc)?;
        if let Unit::Matrix(_) = timing.unit {
            self.elapse(self.busy);
        }
        self.check_loads(timings, (pc, timing), events);
        self.check_results(timings, (pc, timing), events);
        self.elapse(match timing.unit {
            Unit::Idle(states) => states,
            Unit::Barrier => u8::MAX,
            _ => 1,
        });
        self.count(timings, timing.counters, timing.is_ordered);
        let pending = Pending { pc, ages: [0; 2] };
        if is_kept || !timing.counters.is_empty() && !timing.writes.is_empty() {
            self.accesses.retain(|it| it.pc != pc);
            self.accesses.push(pending);
        }
        match timing.unit {
            Unit::Wait(wait) => self.wait(timings, wait, events),
            Unit::Fence(Fence::WRITE_BACK) if self.write.is_some() => self.writes_back = true,
            Unit::Fence(fence) => events.fences |= fence,
            Unit::Memory if timing.publishes => self.write = Some(pending),
            Unit::Matrix(latency) => {
                self.busy = latency.passes.saturating_sub(1);
                self.results.push((pc, latency.result));
            }
            Unit::Vector if timings.target.generation() == 9 => {
                self.results.push((pc, BEFORE_PRODUCT));
            }
            _ => {}
        }
        Some(timing.next)
    }

    /// Counts an instruction. One that a full counter must drop to make room for it is complete.
    fn count(&mut self, timings: &Timings, counters: &[Counter], is_ordered: bool) {
        for &counter in counters.iter().filter(|_| is_ordered) {
            let capacity = counter.capacity(timings.target);
            let older = |pending: &mut Pending| {
                let timing = timings.known(pending.pc).filter(|it| it.is_ordered);
                let Some(place) = timing.and_then(|it| it.counted_by(counter)) else {
                    return 0;
                };
                pending.ages[place] = capacity.min(pending.ages[place] + 1);
                pending.ages[place]
            };
            self.accesses.retain(|it| older(it) < capacity);
            self.write.as_mut().map(older);
        }
    }

    fn wait(&mut self, timings: &Timings, wait: Wait, events: &mut Events) {
        let is_covered = |it: &mut Pending| {
            (timings.known(it.pc)).is_none_or(|timing| timing.is_covered(it.ages, wait))
        };
        self.accesses.retain(|it| !is_covered(it));
        let has_ended = self.write.take_if(is_covered).is_some();
        let is_for_memory = [Counter::VectorMemory, Counter::VectorStore]
            .iter()
            .any(|it| wait.limit(*it).is_some());
        if self.write.is_none() && (has_ended || is_for_memory) {
            events.fences |= Fence::COMPLETE;
            if std::mem::take(&mut self.writes_back) {
                events.fences |= Fence::WRITE_BACK;
            }
        }
    }

    /// A load that has been reported counts as complete.
    fn check_loads(&mut self, timings: &Timings, (pc, next): (u64, &Timing), events: &mut Events) {
        self.accesses.retain(|pending| {
            let Some(load) = timings.known(pending.pc) else {
                return false;
            };
            let follows = next.counters.iter().any(|it| load.counters.contains(it));
            let is_ordered = load.is_ordered;
            let misuse = match common(&load.writes, &next.writes) {
                _ if common(&load.writes, &next.reads).is_some() => Misuse::Read { is_ordered },
                Some(register) if !(follows && is_ordered) => Misuse::Write(register),
                _ => return true,
            };
            events.hazards.push(Hazard {
                earlier: pending.pc,
                later: pc,
                misuse,
            });
            false
        });
    }

    fn check_results(
        &mut self,
        timings: &Timings,
        (pc, next): (u64, &Timing),
        events: &mut Events,
    ) {
        let is_cdna = timings.target.generation() == 9;
        self.results.retain(|&mut (earlier, left)| {
            let Some(source) = timings.known(earlier) else {
                return false;
            };
            let is_addend = |it: &Register| next.addend.is_some_and(|(a, b)| (a..=b).contains(it));
            let reads = next.reads.iter().filter(|it| it.is_vector());
            let mut reads = reads.filter(|it| source.writes.binary_search(it).is_ok());
            let is_early = match (source.unit, next.unit) {
                (Unit::Matrix(_), Unit::Matrix(_)) => reads.any(|it| !is_addend(it)),
                (Unit::Matrix(_), Unit::Vector) if is_cdna => reads
                    .next()
                    .or(common(&source.writes, &next.writes).as_ref())
                    .is_some(),
                (Unit::Matrix(_), Unit::Memory) if is_cdna => reads.next().is_some(),
                (Unit::Vector, Unit::Matrix(_)) => reads.next().is_some(),
                _ => false,
            };
            events.hazards.extend(is_early.then_some(Hazard {
                earlier,
                later: pc,
                misuse: Misuse::Early(left),
            }));
            !is_early
        });
    }
}

/// A register that is in both sorted lists.
fn common(one: &[Register], other: &[Register]) -> Option<Register> {
    let mut both = other.iter().filter(|it| one.binary_search(it).is_ok());
    both.next().copied()
}
