//! What the scoreboard needs to know of each instruction.

use std::sync::{Arc, Weak};

use ironwave_amdgpu_isa::inst::{
    Action, Cache, CacheControl, Control, Counter, ImageVerb, Inst, Latency, Opcode, Part, Scope,
    Segment, Wait,
};
use ironwave_amdgpu_isa::register::Register;
use ironwave_amdgpu_isa::{Target, WaveSize};
use ironwave_observe::{Entry, Module};
use smallvec::SmallVec;

use super::super::code::{Class, Instruction};
use super::super::fences::{Fence, spans_caches};
use super::super::map::Map;

/// The instructions after which the search for a barrier ends.
const PATIENCE: usize = 300;

type Registers = SmallVec<[Register; 8]>;

#[derive(Clone, Copy)]
pub(super) enum Unit {
    Vector,
    Matrix(Latency),
    Memory,
    Wait(Wait),
    /// So many wait states.
    Idle(u8),
    Barrier,
    Fence(Fence),
    Other,
}

pub(super) struct Timing {
    pub next: u64,
    successors: SmallVec<[u64; 2]>,
    pub unit: Unit,
    /// In order.
    pub reads: Registers,
    pub writes: Registers,
    /// Those of `reads` that a product takes as its addend, which the hardware forwards.
    pub addend: Option<(Register, Register)>,
    pub counters: &'static [Counter],
    /// Whether it completes in order with the others of its counters that do.
    pub is_ordered: bool,
    /// It changes global memory, or sends changes on.
    pub publishes: bool,
    /// It loads into local memory.
    pub is_direct: bool,
    /// A barrier orders it only once it is complete.
    needs_wait: bool,
    may_be_overtaken: Option<bool>,
}

impl Timing {
    fn new(inst: &Inst, instruction: &Instruction, timings: &Timings) -> Self {
        let (segment, is_direct) = (inst.address.segment, inst.address.to_local);
        let is_scalar = matches!(segment, Segment::Scalar | Segment::ScalarBuffer);
        let is_global = !is_scalar && !matches!(segment, Segment::Local | Segment::Scratch);
        let unit = unit(inst, instruction.class, timings.target);
        let publishes = match unit {
            Unit::Fence(fence) => fence == Fence::WRITE_BACK,
            _ => is_global && matches!(instruction.class, Class::Store | Class::Atomic(_)),
        };
        let mut reads = Registers::from_iter(instruction.reads.iter());
        let mut writes = Registers::from_iter(instruction.writes.iter());
        if let Opcode::Memory(op) = inst.opcode {
            // What a narrow load keeps of its register, it takes when it arrives.
            if instruction.class == Class::Load {
                let address = &inst.address;
                let parts = [address.vector, address.index, address.base, address.sampler];
                let parts = parts.into_iter().chain([address.scalar_offset]);
                reads.retain(|it| parts.clone().any(|part| part.registers().any(|r| r == *it)));
            }
            // Only its descriptor says how many coordinates an image has.
            if op.action == Action::Image(ImageVerb::Store) {
                let named = [inst.address.vector, inst.src[0]];
                let is_named = |it| named.iter().any(|part| part.registers().any(|r| r == it));
                reads.retain(|it| !it.is_vector() || is_named(*it));
            }
            // Later targets have instructions for each half of a register.
            if op.part != Part::WHOLE && op.bytes < 4 && timings.target.generation() > 10 {
                writes.clear();
            }
        }
        let addend = match inst.opcode {
            Opcode::Matrix(shape) if shape.is_sparse => inst.dst,
            Opcode::Matrix(_) => inst.src[2],
            _ => Default::default(),
        };
        Self {
            next: instruction.next,
            successors: match instruction.class {
                Class::Call => SmallVec::new(),
                _ => instruction.successors().collect(),
            },
            unit,
            reads,
            writes,
            addend: addend.registers().min().zip(addend.registers().max()),
            counters: inst.counters,
            is_ordered: !is_scalar && matches!(inst.opcode, Opcode::Memory(_)),
            publishes,
            is_direct,
            needs_wait: instruction.is_access()
                && (segment == Segment::Local
                    || publishes && segment != Segment::Flat && timings.spans_caches),
            may_be_overtaken: is_direct.then_some(true),
        }
    }

    /// The place of `counter` among its own.
    pub fn counted_by(&self, counter: Counter) -> Option<usize> {
        self.counters.iter().position(|it| *it == counter)
    }

    /// Whether `wait` covers it, when each of its counters has counted `ages` later instructions.
    pub fn is_covered(&self, ages: [u8; 2], wait: Wait) -> bool {
        let limits = self.counters.iter().map(|it| limit(wait, *it));
        // A flat access ends up in only one of its two counters.
        (limits.zip(ages)).any(|(limit, age)| limit.is_some_and(|limit| limit <= age))
    }
}

/// gfx12 takes a wait of the older form for one on every counter.
fn limit(wait: Wait, counter: Counter) -> Option<u8> {
    let is_split = matches!(counter, Counter::Local | Counter::Scalar);
    let older = wait.limit(Counter::LocalAndScalar).filter(|_| is_split);
    wait.limit(counter).or(older)
}

fn unit(inst: &Inst, class: Class, target: Target) -> Unit {
    match inst.opcode {
        _ if class == Class::Barrier => Unit::Barrier,
        Opcode::Vector(_) | Opcode::Move(_) | Opcode::Convert(_) => Unit::Vector,
        Opcode::Matrix(shape) => Unit::Matrix(shape.latency(target)),
        Opcode::Control(Control::Wait(wait)) => Unit::Wait(wait),
        Opcode::Control(Control::Idle) => Unit::Idle(inst.immediate as u8),
        Opcode::Control(Control::Sleep) => Unit::Idle(u8::MAX),
        Opcode::Memory(op) => match op.action {
            Action::Cache(CacheControl::Invalidate(Cache::Vector(Scope::WorkGroup))) => {
                Unit::Fence(Fence::ACQUIRE_GROUP)
            }
            Action::Cache(CacheControl::Invalidate(Cache::Vector(_))) => {
                Unit::Fence(Fence::ACQUIRE_GROUP | Fence::ACQUIRE_DEVICE)
            }
            Action::Cache(CacheControl::WriteBack(Cache::Vector(scope)))
                if scope > Scope::WorkGroup =>
            {
                Unit::Fence(Fence::WRITE_BACK)
            }
            _ => Unit::Memory,
        },
        _ => Unit::Other,
    }
}

/// The instructions of a kernel that have been read.
pub(super) struct Timings {
    module: Weak<Module>,
    wave_size: WaveSize,
    pub target: Target,
    spans_caches: bool,
    known: Map<u64, Option<Timing>>,
}

impl Timings {
    pub fn new(entry: &Entry) -> Self {
        Self {
            module: Arc::downgrade(&entry.module),
            wave_size: entry.wave_size,
            target: entry.target,
            spans_caches: spans_caches(entry),
            known: Map::default(),
        }
    }

    pub fn known(&self, pc: u64) -> Option<&Timing> {
        self.known.get(&pc)?.as_ref()
    }

    pub fn read(&mut self, pc: u64) -> Option<&Timing> {
        if !self.known.contains_key(&pc) {
            let decode = |module: Arc<Module>| module.at(pc).code.decode(pc, self.wave_size).ok();
            let timing = (self.module.upgrade().and_then(decode))
                .map(|inst| Timing::new(&inst, &Instruction::of(&inst, pc, self.wave_size), self));
            self.known.insert(pc, timing);
        }
        self.known(pc)
    }

    /// Whether it is an access into local memory, or one that some path takes past a barrier unawaited.
    pub fn may_be_overtaken(&mut self, pc: u64) -> bool {
        let answer = match self.read(pc) {
            Some(timing) if let Some(known) = timing.may_be_overtaken => return known,
            Some(timing) => timing.needs_wait && self.reaches_barrier(pc),
            None => return false,
        };
        if let Some(Some(timing)) = self.known.get_mut(&pc) {
            timing.may_be_overtaken = Some(answer);
        }
        answer
    }

    fn reaches_barrier(&mut self, pc: u64) -> bool {
        let Some((next, &[counter])) = self.known(pc).map(|it| (it.next, it.counters)) else {
            return false;
        };
        // The fewest later instructions that the counter has counted at each place.
        let (mut least, mut work) = (Map::<u64, u8>::default(), vec![(next, 0)]);
        while least.len() < PATIENCE
            && let Some((at, mut age)) = work.pop()
        {
            if least.get(&at).is_some_and(|it| *it <= age) {
                continue;
            }
            least.insert(at, age);
            let Some(timing) = self.read(at) else {
                continue;
            };
            match timing.unit {
                Unit::Barrier => return true,
                Unit::Wait(wait) if limit(wait, counter).is_some_and(|it| it <= age) => continue,
                _ if timing.is_ordered && timing.counted_by(counter).is_some() => {
                    age = age.saturating_add(1);
                }
                _ => {}
            }
            work.extend(timing.successors.iter().map(|next| (*next, age)));
        }
        false
    }

    pub fn wait_for(&self, pc: u64) -> &'static str {
        let counter = self.known(pc).and_then(|it| it.counters.first());
        match (counter, self.target.generation()) {
            (Some(Counter::VectorMemory), 12) => "s_wait_loadcnt 0",
            (Some(Counter::VectorMemory), _) => "s_waitcnt vmcnt(0)",
            (Some(Counter::VectorStore), 12) => "s_wait_storecnt 0",
            (Some(Counter::VectorStore), _) => "s_waitcnt_vscnt null, 0",
            (Some(Counter::Sample), _) => "s_wait_samplecnt 0",
            (Some(Counter::Local), _) => "s_wait_dscnt 0",
            (Some(Counter::Scalar), _) => "s_wait_kmcnt 0",
            _ => "s_waitcnt lgkmcnt(0)",
        }
    }
}
