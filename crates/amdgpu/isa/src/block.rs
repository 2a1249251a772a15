//! A run of instructions that ends at the first change of control, lowered to steps.

use std::sync::{Arc, OnceLock};

use crate::builder::{Builder, Environment, Op, Refusal};
use crate::decode::{Fields, Instruction, decode};
use crate::registers::Slot;
use crate::shadow::Rule;
use crate::table::{Encoding, Meaning};
use crate::{FloatMode, InstructionError, scalar, transfer, vector};

/// Bounds the work that is repeated when a branch enters the middle of another block.
const MAX_INSTRUCTIONS: usize = 512;

pub(crate) struct Block {
    pub ops: Box<[Op]>,
    /// Where each instruction starts, and then where the block ends.
    pub marks: Box<[Mark]>,
    /// The offset after the last instruction.
    pub end: u64,
    pub exit: Exit,
    pub mode: FloatMode,
    /// The same instructions, lowered for another mode.
    pub other_mode: OnceLock<Box<Block>>,
    /// One for each instruction, made when a wave first brings undefined bits here.
    pub rules: OnceLock<Box<[Rule]>>,
}

#[derive(Clone, Copy)]
pub(crate) struct Mark {
    pub op: usize,
    pub offset: u64,
}

/// What happens after a block's last instruction.
pub(crate) enum Exit {
    Next,
    /// Goes to the offset `to` if the scalar pair at `test` being zero equals `if_zero`.
    Branch {
        test: u8,
        if_zero: bool,
        to: u64,
    },
    /// A step has set the program counter.
    Jumped,
    Barrier,
    GridBarrier {
        others: Slot,
    },
    End,
    Sleep {
        cycles: u32,
    },
    Message {
        message: u16,
        halt: bool,
    },
    Trap {
        id: u8,
    },
    /// The instruction after the block cannot be executed.
    Refused(Box<Refused>),
}

pub(crate) enum Refused {
    Illegal {
        word: u32,
        what: String,
    },
    Unsupported {
        name: &'static str,
        reason: &'static str,
    },
}

impl Refused {
    pub fn at(&self, pc: u64) -> InstructionError {
        match *self {
            Self::Illegal { word, ref what } => InstructionError::Illegal {
                pc,
                word,
                what: what.clone(),
            },
            Self::Unsupported { name, reason } => {
                InstructionError::Unsupported { pc, name, reason }
            }
        }
    }
}

impl Block {
    pub fn lower(
        environment: &Arc<Environment>,
        words: &[u32],
        mut index: usize,
        mode: FloatMode,
    ) -> Self {
        let mut builder = Builder::new(environment, mode);
        let mut marks = Vec::new();
        let exit = loop {
            if index == words.len() || marks.len() == MAX_INSTRUCTIONS {
                break Exit::Next;
            }
            let mark = Mark {
                op: builder.ops.len(),
                offset: index as u64 * 4,
            };
            match lower_at(&mut builder, &words[index..], mark.offset) {
                Ok((length, exit)) => {
                    marks.push(mark);
                    index += length;
                    if let Some(exit) = exit {
                        break exit;
                    }
                }
                Err(refused) => {
                    builder.ops.truncate(mark.op);
                    break Exit::Refused(Box::new(refused));
                }
            }
        };
        let end = index as u64 * 4;
        marks.push(Mark {
            op: builder.ops.len(),
            offset: end,
        });
        Self {
            ops: builder.ops.into(),
            marks: marks.into(),
            end,
            exit,
            mode,
            other_mode: OnceLock::new(),
            rules: OnceLock::new(),
        }
    }

    /// The instruction that a step belongs to.
    pub fn instruction_of(&self, op: usize) -> usize {
        self.marks.partition_point(|mark| mark.op <= op) - 1
    }
}

/// Lowers the first instruction of `words`. Returns its length, and its exit if it ends the block.
fn lower_at(
    builder: &mut Builder<'_>,
    words: &[u32],
    offset: u64,
) -> Result<(usize, Option<Exit>), Refused> {
    let word = words[0];
    let instruction = decode(builder.environment.target, words)
        .map_err(|what| Refused::Illegal { word, what })?;
    let name = instruction.entry.name;
    builder.begin(offset, instruction.literal);
    match lower(builder, &instruction) {
        Ok(exit) => Ok((instruction.words as usize, exit)),
        Err(Refusal::Illegal(what)) => Err(Refused::Illegal {
            word,
            what: format!("{name} with {what}"),
        }),
        Err(Refusal::Unsupported(reason)) => Err(Refused::Unsupported { name, reason }),
    }
}

fn lower(builder: &mut Builder<'_>, instruction: &Instruction) -> Result<Option<Exit>, Refusal> {
    let encoding = instruction.entry.encoding;
    let skips_vector = builder.mode.0 & FloatMode::SKIP_VECTOR != 0;
    match (instruction.entry.meaning(), &instruction.fields) {
        (Some(Meaning::Scalar(def)), Fields::Scalar(fields)) => {
            def.lower(builder, encoding, fields)?
        }
        (Some(Meaning::Control(control)), Fields::Scalar(fields)) => {
            return control.lower(builder, fields, instruction.words);
        }
        (Some(Meaning::Transfer(def)), Fields::Memory(fields)) if encoding == Encoding::Smem => {
            transfer::lower(builder, def, encoding, fields)?;
        }
        (Some(_), _) if skips_vector => {}
        (Some(Meaning::Transfer(def)), Fields::Memory(fields))
            if def.action == transfer::Action::GridBarrier =>
        {
            let others = builder.vector_registers(fields.address, 1)?;
            return Ok(Some(Exit::GridBarrier { others }));
        }
        (Some(Meaning::Transfer(def)), Fields::Memory(fields)) => {
            transfer::lower(builder, def, encoding, fields)?
        }
        (Some(meaning), Fields::Vector(fields)) if builder.mode.0 & FloatMode::INDEXING != 0 => {
            vector::indexed::lower(builder, instruction.entry.name, meaning, fields)?;
        }
        (Some(meaning), Fields::Vector(fields)) => vector::lower(builder, meaning, fields)?,
        _ => return Err(Refusal::Unsupported(scalar::control::NOT_COMPUTE)),
    }
    Ok(None)
}
