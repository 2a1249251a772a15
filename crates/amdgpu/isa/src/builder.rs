//! Collects a block's steps, and resolves and checks their operands.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use crate::operand::{self, AGPR, EXEC, EXECZ, Operand, SCC, Type, VCC, VCCZ, VGPR};
use crate::registers::{
    BROADCAST_COUNT, BROADCASTS, EMPTY, Row, ScalarSource, Scalars, Slot, Source, TEMPORARIES,
};
use crate::run::Context;
use crate::simd::{Host, Simd};
use crate::{Fault, FloatMode, Target, Vectors, Wave};

/// A step, ready to run. An instruction is any number of them; most are one.
pub(crate) type Op = Box<dyn Fn(&mut Wave, &mut Context<'_>) -> Result<(), Fault> + Send + Sync>;

/// A step that is compiled for each kind of vector instructions. Mark `run` `#[inline(always)]`.
pub(crate) trait Step: Send + Sync + 'static {
    fn run<S: Simd>(
        &self,
        simd: S,
        wave: &mut Wave,
        context: &mut Context<'_>,
    ) -> Result<(), Fault>;
}

/// Why an instruction cannot be lowered.
pub(crate) enum Refusal {
    /// Completes "the instruction with ...".
    Illegal(&'static str),
    Unsupported(&'static str),
}

/// What all blocks of one text share.
pub(crate) struct Environment {
    pub target: Target,
    pub host: Host,
    /// Whether registers have ECC, so that a load cannot write half of one.
    pub sram_ecc: bool,
    constants: Mutex<BTreeMap<u32, Arc<Row>>>,
    zero: Arc<Row>,
}

impl Environment {
    pub fn new(target: Target, vectors: Vectors, sram_ecc: bool) -> Self {
        Self {
            target,
            host: Host::new(vectors),
            sram_ecc,
            constants: Mutex::default(),
            zero: Arc::new(Row::ZERO),
        }
    }
}

pub(crate) struct Builder<'a> {
    pub environment: &'a Arc<Environment>,
    pub mode: FloatMode,
    pub ops: Vec<Op>,
    /// The byte offset of the current instruction.
    pub offset: u64,
    pub literal: u32,
    next_temporary: Slot,
    /// The scalar register that the current instruction has put in each broadcast slot.
    broadcasts: [Option<u8>; BROADCAST_COUNT as usize],
}

impl<'a> Builder<'a> {
    pub fn new(environment: &'a Arc<Environment>, mode: FloatMode) -> Self {
        Self {
            environment,
            mode,
            ops: Vec::new(),
            offset: 0,
            literal: 0,
            next_temporary: TEMPORARIES,
            broadcasts: [None; _],
        }
    }

    /// Starts an instruction.
    pub fn begin(&mut self, offset: u64, literal: u32) {
        self.offset = offset;
        self.literal = literal;
        self.next_temporary = TEMPORARIES;
        self.broadcasts = [None; _];
    }

    pub fn step(&mut self, step: impl Step) {
        self.ops.push(self.environment.host.op(step));
    }

    /// Adds a step that cannot fail and gains nothing from vector instructions.
    pub fn plain(&mut self, step: impl Fn(&mut Wave) + Send + Sync + 'static) {
        self.ops.push(Box::new(move |wave, _| {
            step(wave);
            Ok(())
        }));
    }

    /// The first of `count` scalar registers.
    pub fn scalar_registers(&self, first: Operand, count: u16) -> Result<u8, Refusal> {
        if first + count.max(1) > 128 {
            return Err(Refusal::Illegal(
                "an operand that must be in scalar registers",
            ));
        }
        Ok(first as u8)
    }

    /// The first of `count` vector or accumulation registers.
    pub fn vector_registers(&self, first: Operand, count: u16) -> Result<Slot, Refusal> {
        if first < VGPR || first + count > if first < AGPR { AGPR } else { AGPR + 256 } {
            return Err(Refusal::Illegal(
                "an operand that must be in vector registers",
            ));
        }
        Ok(first - VGPR)
    }

    /// A scalar register or constant.
    pub fn scalar(&mut self, operand: Operand, ty: Type) -> Result<ScalarSource, Refusal> {
        if let Some(value) = operand::constant(operand, ty, self.literal) {
            return Ok(ScalarSource::constant(value));
        }
        let index = match operand {
            SCC => SCC as u8,
            VCCZ | EXECZ => {
                let (tested, flag) = if operand == VCCZ {
                    (VCC, Scalars::FLAGS)
                } else {
                    (EXEC, Scalars::FLAGS + 2)
                };
                self.plain(move |wave| {
                    wave.scalars
                        .set(flag, (wave.scalars.pair(tested as u8) == 0).into())
                });
                flag
            }
            0..128 => self.scalar_registers(operand, ty.dwords())?,
            _ => {
                return Err(Refusal::Illegal(
                    "an operand that is no scalar register or constant",
                ));
            }
        };
        Ok(ScalarSource { index, constant: 0 })
    }

    /// Any operand in every lane: its low dword, and its high dword if `dwords` is 2.
    pub fn source(
        &mut self,
        operand: Operand,
        ty: Type,
        dwords: u16,
    ) -> Result<[Source; 2], Refusal> {
        if operand >= VGPR {
            let slot = self.vector_registers(operand, dwords)?;
            return Ok([
                self.slot(slot),
                self.slot(if dwords == 2 { slot + 1 } else { EMPTY }),
            ]);
        }
        let scalar = self.scalar(operand, ty)?;
        let mut dword = |n: u16| match scalar.index {
            _ if n >= dwords => self.constant(0),
            Scalars::ZERO => self.constant((scalar.constant >> (32 * n)) as u32),
            index => self.broadcast(index + n as u8),
        };
        Ok([dword(0), dword(1)])
    }

    pub fn slot(&self, slot: Slot) -> Source {
        Source {
            slot,
            fallback: self.environment.zero.clone(),
        }
    }

    pub fn constant(&self, value: u32) -> Source {
        if value == 0 {
            return self.slot(EMPTY);
        }
        let mut constants = self
            .environment
            .constants
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let row = constants
            .entry(value)
            .or_insert_with(|| Arc::new(Row([value; 64])));
        Source {
            slot: EMPTY,
            fallback: row.clone(),
        }
    }

    /// A constant that differs from lane to lane.
    pub fn per_lane(&self, value: impl Fn(u32) -> u32) -> Source {
        Source {
            slot: EMPTY,
            fallback: Arc::new(Row(std::array::from_fn(|lane| value(lane as u32)))),
        }
    }

    /// `count` consecutive slots, until the instruction ends. The largest matrix product takes
    /// two thirds of them, and nothing takes more.
    pub fn temporaries(&mut self, count: u16) -> Slot {
        let first = self.next_temporary;
        self.next_temporary += count;
        debug_assert!(self.next_temporary <= EMPTY);
        first
    }

    fn broadcast(&mut self, register: u8) -> Source {
        // There are more slots than an instruction has scalar dwords.
        let mut place = usize::from(register) % self.broadcasts.len();
        while self.broadcasts[place].is_some_and(|held| held != register) {
            place = (place + 1) % self.broadcasts.len();
        }
        let slot = BROADCASTS + place as Slot;
        if self.broadcasts[place].replace(register).is_none() {
            self.step(Broadcast { register, slot });
        }
        self.slot(slot)
    }
}

/// Copies a scalar register to every lane. Its slot stays uniform, so in a loop this is one compare.
struct Broadcast {
    register: u8,
    slot: Slot,
}

impl Step for Broadcast {
    #[inline(always)]
    fn run<S: Simd>(&self, _: S, wave: &mut Wave, _: &mut Context<'_>) -> Result<(), Fault> {
        let value = wave.scalars.get(self.register);
        if wave.rows.get(self.slot).0[0] != value {
            wave.rows.get_mut(self.slot).0 = [value; 64];
        }
        Ok(())
    }
}
