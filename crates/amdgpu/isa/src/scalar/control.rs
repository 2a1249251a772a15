//! Scalar instructions that steer the wave: branches, calls, stops and hardware registers.

use crate::FloatMode;
use crate::abi::{PRIVATE_APERTURE, SHARED_APERTURE};
use crate::block::Exit;
use crate::builder::{Builder, Refusal};
use crate::decode::ScalarFields;
use crate::operand::{EXEC, M0, SCC, Type, VCC};
use crate::registers::Scalars;

pub(crate) const NOT_COMPUTE: &str = "it serves graphics, debuggers or trap handlers";

const MODE: u16 = 1;
const STATUS: u16 = 2;
const TRAP_STATUS: u16 = 3;
const HARDWARE_ID: u16 = 4;
const MEMORY_BASES: u16 = 15;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Control {
    /// Waits, hints and cache control. Every access here completes before the next instruction.
    Hint,
    Branch {
        test: u8,
        if_zero: bool,
    },
    Barrier,
    End,
    Sleep,
    Message {
        halt: bool,
    },
    Trap,
    GetPc,
    SetPc,
    SwapPc,
    Call,
    GetRegister,
    SetRegister,
    SkipVector,
    IndexingOn,
    IndexingOff,
    IndexingMode,
    MoveRelative {
        to: bool,
        dwords: u16,
    },
}

impl Control {
    pub fn named(name: &str) -> Option<Self> {
        let branch = |test: u16, if_zero: bool| Self::Branch {
            test: test as u8,
            if_zero,
        };
        Some(match name.strip_prefix("s_")? {
            "nop" | "waitcnt" | "wakeup" | "setprio" | "icache_inv" | "incperflevel"
            | "decperflevel" | "ttracedata" => Self::Hint,
            "branch" => branch(Scalars::ZERO.into(), true),
            "cbranch_scc0" => branch(SCC, true),
            "cbranch_scc1" => branch(SCC, false),
            "cbranch_vccz" => branch(VCC, true),
            "cbranch_vccnz" => branch(VCC, false),
            "cbranch_execz" => branch(EXEC, true),
            "cbranch_execnz" => branch(EXEC, false),
            // Taken only under a debugger.
            name if name.starts_with("cbranch_cdbg") => branch(Scalars::ZERO.into(), false),
            "barrier" => Self::Barrier,
            "endpgm" | "endpgm_saved" | "endpgm_ordered_ps_done" => Self::End,
            "sleep" => Self::Sleep,
            "sendmsg" => Self::Message { halt: false },
            "sendmsghalt" => Self::Message { halt: true },
            "trap" => Self::Trap,
            "getpc_b64" => Self::GetPc,
            "setpc_b64" => Self::SetPc,
            "swappc_b64" => Self::SwapPc,
            "call_b64" => Self::Call,
            "getreg_b32" => Self::GetRegister,
            "setreg_b32" | "setreg_imm32_b32" => Self::SetRegister,
            "setvskip" => Self::SkipVector,
            "set_gpr_idx_on" => Self::IndexingOn,
            "set_gpr_idx_off" => Self::IndexingOff,
            "set_gpr_idx_mode" => Self::IndexingMode,
            "movrels_b32" => Self::MoveRelative {
                to: false,
                dwords: 1,
            },
            "movrels_b64" => Self::MoveRelative {
                to: false,
                dwords: 2,
            },
            "movreld_b32" => Self::MoveRelative {
                to: true,
                dwords: 1,
            },
            "movreld_b64" => Self::MoveRelative {
                to: true,
                dwords: 2,
            },
            _ => return None,
        })
    }

    /// Whatever changes the mode ends its block, because blocks are lowered for one mode.
    pub fn lower(
        self,
        builder: &mut Builder<'_>,
        fields: &ScalarFields,
        words: u32,
    ) -> Result<Option<Exit>, Refusal> {
        let immediate = fields.immediate;
        let next = builder.offset + u64::from(words) * 4;
        let to = next.wrapping_add((i64::from(immediate as i16) * 4) as u64);
        Ok(match self {
            Self::Hint => None,
            Self::Branch { test, if_zero } => Some(Exit::Branch { test, if_zero, to }),
            Self::Barrier => Some(Exit::Barrier),
            Self::End => Some(Exit::End),
            Self::Sleep => Some(Exit::Sleep {
                cycles: 64 * u32::from(immediate & 0x7f),
            }),
            Self::Message { halt } => Some(Exit::Message {
                message: immediate,
                halt,
            }),
            Self::Trap => Some(Exit::Trap {
                id: immediate as u8,
            }),
            Self::GetPc => link(builder, fields, next).map(|()| None)?,
            Self::Call => {
                link(builder, fields, next)?;
                Some(Exit::Branch {
                    test: Scalars::ZERO,
                    if_zero: true,
                    to,
                })
            }
            Self::SetPc | Self::SwapPc => {
                let target = builder.scalar(fields.src[0], Type::U64)?;
                builder.plain(move |wave| wave.pc = target.pair(&wave.scalars));
                if self == Self::SwapPc {
                    link(builder, fields, next)?;
                }
                Some(Exit::Jumped)
            }
            Self::GetRegister => get_register(builder, fields).map(|()| None)?,
            Self::SetRegister => {
                let (register, shift, mask) = hardware_field(immediate);
                if register != MODE {
                    return Err(Refusal::Unsupported(
                        "of the hardware registers only MODE can be written",
                    ));
                }
                let value = builder.scalar(fields.src[0], Type::U32)?;
                builder.plain(move |wave| {
                    wave.mode.0 = wave.mode.0 & !mask | value.get(&wave.scalars) << shift & mask
                });
                Some(Exit::Next)
            }
            Self::SkipVector => {
                let bits = builder.scalar(fields.src[0], Type::U32)?;
                let position = builder.scalar(fields.src[1], Type::U32)?;
                builder.plain(move |wave| {
                    let skip = bits
                        .get(&wave.scalars)
                        .wrapping_shr(position.get(&wave.scalars))
                        & 1;
                    wave.mode.0 =
                        wave.mode.0 & !FloatMode::SKIP_VECTOR | (skip * FloatMode::SKIP_VECTOR);
                });
                Some(Exit::Next)
            }
            Self::IndexingOn => {
                let index = builder.scalar(fields.src[0], Type::U32)?;
                let operands = u32::from(fields.src[1] & 15) << 12;
                builder.plain(move |wave| {
                    let m0 =
                        wave.scalars.m0() & !0xf0ff | operands | index.get(&wave.scalars) & 0xff;
                    wave.scalars.set(M0 as u8, m0);
                    wave.mode.0 |= FloatMode::INDEXING;
                });
                Some(Exit::Next)
            }
            Self::IndexingOff => {
                builder.plain(|wave| wave.mode.0 &= !FloatMode::INDEXING);
                Some(Exit::Next)
            }
            Self::IndexingMode => {
                let operands = u32::from(immediate & 15) << 12;
                builder.plain(move |wave| {
                    wave.scalars
                        .set(M0 as u8, wave.scalars.m0() & !0xf000 | operands)
                });
                None
            }
            Self::MoveRelative { to, dwords } => {
                move_relative(builder, fields, to, dwords).map(|()| None)?
            }
        })
    }
}

/// Writes the address of the next instruction.
fn link(builder: &mut Builder<'_>, fields: &ScalarFields, next: u64) -> Result<(), Refusal> {
    let dst = builder.scalar_registers(fields.dst, 2)?;
    builder.ops.push(Box::new(move |wave, context| {
        wave.scalars.set_pair(dst, context.base.wrapping_add(next));
        Ok(())
    }));
    Ok(())
}

/// The register, first bit and mask that a `hwreg` immediate names.
fn hardware_field(immediate: u16) -> (u16, u32, u32) {
    let shift = u32::from(immediate >> 6 & 31);
    (
        immediate & 63,
        shift,
        u32::MAX >> (31 - (immediate >> 11)) << shift,
    )
}

fn get_register(builder: &mut Builder<'_>, fields: &ScalarFields) -> Result<(), Refusal> {
    let (register, shift, mask) = hardware_field(fields.immediate);
    if !matches!(
        register,
        MODE | STATUS | TRAP_STATUS | HARDWARE_ID | MEMORY_BASES
    ) {
        return Err(Refusal::Unsupported(
            "only MODE, STATUS, TRAPSTS, HW_ID and SH_MEM_BASES can be read",
        ));
    }
    let dst = builder.scalar_registers(fields.dst, 1)?;
    builder.plain(move |wave| {
        let scalars = &mut wave.scalars;
        let value = match register {
            MODE => wave.mode.0,
            STATUS => {
                let (execz, vccz) = (scalars.exec() == 0, scalars.pair(VCC as u8) == 0);
                u32::from(scalars.scc()) | u32::from(execz) << 9 | u32::from(vccz) << 10
            }
            MEMORY_BASES => (SHARED_APERTURE >> 48 << 16 | PRIVATE_APERTURE >> 48) as u32,
            _ => 0,
        };
        scalars.set(dst, (value & mask) >> shift);
    });
    Ok(())
}

/// Out of range, a source reads s0 and a destination is not written.
fn move_relative(
    builder: &mut Builder<'_>,
    fields: &ScalarFields,
    to: bool,
    dwords: u16,
) -> Result<(), Refusal> {
    let dst = builder.scalar_registers(fields.dst, dwords)?;
    let source = builder.scalar(
        fields.src[0],
        if dwords == 2 { Type::U64 } else { Type::U32 },
    )?;
    if !to {
        builder.scalar_registers(fields.src[0], dwords)?;
    }
    builder.plain(move |wave| {
        let scalars = &mut wave.scalars;
        let indexed = |first: u8| {
            let index = scalars.m0().saturating_add(first.into());
            (index <= 128 - u32::from(dwords)).then_some(index as u8)
        };
        let (value, dst) = if to {
            (source.pair(scalars), indexed(dst))
        } else {
            (scalars.pair(indexed(source.index).unwrap_or(0)), Some(dst))
        };
        match dst {
            Some(dst) if dwords == 2 => scalars.set_pair(dst, value),
            Some(dst) => scalars.set(dst, value as u32),
            None => {}
        }
    });
    Ok(())
}
