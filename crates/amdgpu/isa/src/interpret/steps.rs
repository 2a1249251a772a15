//! Collects the steps of a block's micro-ops, and resolves their operands.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Mutex, PoisonError};

use ironwave_amdgpu_jit::Width;

use super::context::Context;
use super::registers::{BROADCASTS, Operand, Row};
use super::simd::{Host, Simd};
use crate::micro::{MicroOp, Source};
use crate::register::{Sreg, Vreg};
use crate::{Fault, Vectors, Wave, WaveSize};

/// Compiling a block takes about as long as it saves in this many runs.
const WARM_UP: u32 = 500;

/// A closure that does a micro-op's work. Most micro-ops are one.
pub(crate) type Step = Box<dyn Fn(&mut Wave, &mut Context<'_>) -> Result<(), Fault> + Send + Sync>;

/// A step that is compiled for each kind of vector instructions. Mark `run` `#[inline(always)]`.
pub(super) trait VectorStep: Send + Sync + 'static {
    fn run<S: Simd>(
        &self,
        simd: S,
        wave: &mut Wave,
        context: &mut Context<'_>,
    ) -> Result<(), Fault>;
}

#[derive(Clone, Copy)]
pub(crate) struct Jit {
    /// How often a block runs first.
    pub warm_up: u32,
    pub widest: Width,
}

/// What all blocks of one text share.
pub(crate) struct Environment {
    host: Host,
    /// How blocks are compiled, if they ever are.
    pub jit: Option<Jit>,
    /// How many instructions have been compiled.
    pub compiled: AtomicUsize,
    constants: Mutex<BTreeMap<u32, Arc<Row>>>,
    zero: Arc<Row>,
}

impl Environment {
    pub fn new(vectors: Vectors) -> Self {
        Self {
            host: Host::new(vectors),
            jit: match vectors {
                Vectors::Detect => Some((WARM_UP, Width::Avx512)),
                Vectors::Compiled => Some((0, Width::Avx512)),
                Vectors::DetectAvx2 => Some((WARM_UP, Width::Avx2)),
                Vectors::CompiledAvx2 => Some((0, Width::Avx2)),
                Vectors::Interpreted | Vectors::Portable => None,
            }
            .map(|(warm_up, widest)| Jit { warm_up, widest }),
            compiled: AtomicUsize::new(0),
            constants: Mutex::default(),
            zero: Arc::new(Row::ZERO),
        }
    }

    fn constant(&self, value: u32) -> Arc<Row> {
        let mut constants = self
            .constants
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let row = constants.entry(value);
        row.or_insert_with(|| Arc::new(Row([value; 64]))).clone()
    }
}

pub(super) struct Steps<'a> {
    environment: &'a Environment,
    pub wave_size: WaveSize,
    pub steps: Vec<Step>,
    /// The offset of the current instruction.
    pub pc: u64,
    /// The widest vectors that its steps may use. Only a block that runs often has more than AVX2.
    pub width: Width,
    /// The scalar register that the current micro-op has put in each of [`BROADCASTS`].
    broadcasts: [Option<Sreg>; BROADCASTS as usize],
}

impl<'a> Steps<'a> {
    pub fn new(environment: &'a Environment, wave_size: WaveSize) -> Self {
        Self {
            environment,
            wave_size,
            steps: Vec::new(),
            pc: 0,
            width: Width::Avx2,
            broadcasts: [None; _],
        }
    }

    /// Adds the steps of a micro-op.
    pub fn add(&mut self, op: &MicroOp) {
        self.broadcasts = [None; _];
        match *op {
            MicroOp::Lanes(op) => self.lanes(op),
            MicroOp::Scalar(op) => self.scalar(op),
            MicroOp::Shuffle(op) => self.shuffle(op),
            MicroOp::ReadLane { dst, source, lane } => self.read_lane(dst, source, lane),
            MicroOp::WriteLane { dst, source, lane } => self.write_lane(dst, source, lane),
            MicroOp::MoveRelative(op) => self.move_relative(op),
            MicroOp::IndexedCopy(op) => self.vector(op),
            MicroOp::Matrix(op) => self.matrix(op),
            MicroOp::Transpose(op) => self.transpose(op),
            MicroOp::Access(op) => self.access(op),
            MicroOp::ScalarAccess(op) => self.scalar_access(op),
            MicroOp::Image(op) => self.image(op),
            MicroOp::Clock(dst, clock) => self.fallible(move |wave, context| {
                wave.scalars.set_pair(dst, context.memory().clock(clock));
                Ok(())
            }),
            MicroOp::Link(dst, to) => self.fallible(move |wave, context| {
                wave.scalars.set_pair(dst, context.base.wrapping_add(to));
                Ok(())
            }),
            MicroOp::Indexed
            | MicroOp::Wait(_)
            | MicroOp::Idle(_)
            | MicroOp::Cache(_)
            | MicroOp::Exit(_) => {}
        }
    }

    /// The same in a block that runs often.
    pub fn add_hot(&mut self, op: &MicroOp) {
        self.add(op);
        #[cfg(target_arch = "x86_64")]
        self.quicken(op);
    }

    pub fn host(&self) -> Host {
        self.environment.host
    }

    pub fn vector(&mut self, step: impl VectorStep) {
        self.steps.push(self.environment.host.step(step));
    }

    /// Adds a step that gains nothing from vector instructions.
    pub fn fallible(
        &mut self,
        step: impl Fn(&mut Wave, &mut Context<'_>) -> Result<(), Fault> + Send + Sync + 'static,
    ) {
        self.steps.push(Box::new(step));
    }

    /// The same for one that needs only the wave.
    pub fn plain(&mut self, step: impl Fn(&mut Wave) + Send + Sync + 'static) {
        self.fallible(move |wave, _| {
            step(wave);
            Ok(())
        });
    }

    pub fn operand(&mut self, source: Source) -> Operand {
        let zero = || self.environment.zero.clone();
        match source {
            Source::Vector(register) => Operand::register(register, zero()),
            Source::Scalar(Sreg::ZERO) | Source::Constant(0) => Operand::constant(zero()),
            Source::Scalar(register) => {
                let zero = zero();
                Operand::register(self.broadcast(register), zero)
            }
            Source::Constant(value) => Operand::constant(self.environment.constant(value)),
            Source::LaneNumber => {
                Operand::constant(Arc::new(Row(std::array::from_fn(|lane| lane as u32))))
            }
        }
    }

    fn broadcast(&mut self, register: Sreg) -> Vreg {
        // There are more places than a micro-op has scalar dwords.
        let mut place = usize::from(register.0) % self.broadcasts.len();
        while self.broadcasts[place].is_some_and(|held| held != register) {
            place = (place + 1) % self.broadcasts.len();
        }
        let row = Vreg(place as u16);
        if self.broadcasts[place].replace(register).is_none() {
            self.vector(Broadcast { register, row });
        }
        row
    }
}

/// Copies a scalar register to every lane. Its row stays uniform, so in a loop this is one compare.
struct Broadcast {
    register: Sreg,
    row: Vreg,
}

impl VectorStep for Broadcast {
    #[inline(always)]
    fn run<S: Simd>(&self, _: S, wave: &mut Wave, _: &mut Context<'_>) -> Result<(), Fault> {
        let (value, row) = (wave.scalars.get(self.register), wave.rows.get_mut(self.row));
        if row.0[0] != value {
            row.0 = [value; 64];
        }
        Ok(())
    }
}
