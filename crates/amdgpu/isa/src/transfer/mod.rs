//! Memory instructions. Each encoding finds its lanes' addresses; `access` then moves the bytes.

mod access;
mod atomic;
mod buffer;
mod copy;
mod deferred;
mod flat;
pub(crate) mod image;
mod local;
mod operands;
mod scalar;

use crate::builder::{Builder, Refusal};
use crate::decode::MemoryFields;
use crate::operand::{EXEC, INLINE_ZERO, LITERAL, Operand, Type};
use crate::registers::{EMPTY, ScalarSource, Scalars, Slot};
use crate::table::Encoding;
use crate::vector::apply::Output;
use crate::vector::modifiers::{extract, extraction, finish, insertion};
use crate::{AccessKind, AtomicOp, Clock};
use access::Transfer;
pub use deferred::Writes;
pub(crate) use local::swizzle_source;
pub(crate) use operands::Operands;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Action {
    Load,
    Store,
    Atomic(AtomicOp),
    /// Cache control. There is no cache here, so it has nothing to do.
    Hint,
    Clock(Clock),
    Swizzle,
    Permute {
        backward: bool,
    },
    /// `ds_append` and `ds_consume`.
    Count(AtomicOp),
    /// `ds_gws_barrier`, which ends its block.
    GridBarrier,
    /// An access that converts pixels: MIMG, and `buffer_*_format_*`.
    Image(image::Form),
    Unsupported(&'static str),
}

/// The part of a register that holds a byte or short.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Place {
    Whole,
    LowHalf,
    HighHalf,
}

/// A memory instruction's meaning.
#[derive(Clone, Copy)]
pub(crate) struct Def {
    pub action: Action,
    /// What one lane moves to or from one address.
    pub bytes: u32,
    pub signed: bool,
    pub place: Place,
    /// For `ds_*2`: the elements that one unit of an offset counts.
    pub pair_stride: Option<u32>,
    /// For DS atomics, whose opcode says whether they return the old value.
    pub returns: bool,
    /// DS: the address is M0 plus the lane's number.
    pub by_lane: bool,
    /// SMEM: the base is a buffer descriptor.
    pub buffer: bool,
}

impl Def {
    fn new(action: Action, bytes: u32) -> Self {
        Self {
            action,
            bytes,
            signed: false,
            place: Place::Whole,
            pair_stride: None,
            returns: false,
            by_lane: false,
            buffer: false,
        }
    }

    /// A load or store of the type that ends a mnemonic.
    fn sized(action: Action, suffix: &str) -> Option<Self> {
        let (ty, place) = match suffix.split_once('_') {
            None => (suffix, Place::Whole),
            Some((ty, "d16")) => (ty, Place::LowHalf),
            Some((ty, "d16_hi")) => (ty, Place::HighHalf),
            Some(_) => return None,
        };
        let bytes = match ty {
            "byte" | "ubyte" | "sbyte" => 1,
            "short" | "ushort" | "sshort" => 2,
            "dword" => 4,
            _ => match ty.strip_prefix("dwordx") {
                Some(dwords) => dwords.parse::<u32>().ok()? * 4,
                None => ty.get(1..)?.parse::<u32>().ok()? / 8,
            },
        };
        let signed = matches!(ty, "sbyte" | "sshort" | "i8" | "i16");
        Some(Self {
            signed,
            place,
            ..Self::new(action, bytes)
        })
    }

    /// The registers of one value.
    pub fn dwords(&self) -> u16 {
        self.bytes.div_ceil(4) as u16
    }

    /// Whether an atomic has a second operand.
    pub fn has_second(&self) -> bool {
        matches!(self.action, Action::Atomic(operation) if atomic::has_second(operation))
    }

    /// The data registers outside DS, where a second operand follows the first.
    pub fn data_dwords(&self) -> u16 {
        self.dwords() * if self.has_second() { 2 } else { 1 }
    }
}

pub(crate) fn named(name: &str) -> Option<Def> {
    let (family, rest) = name.split_once('_')?;
    let unsupported = |reason: &'static str| Some(Def::new(Action::Unsupported(reason), 4));
    match (family, rest.split_once('_')) {
        ("ds", _) => local::named(rest),
        ("image", _) => Some(Def::new(image::named(rest), 4)),
        ("s", Some(("buffer", rest))) => Some(Def {
            buffer: true,
            ..common(rest)?
        }),
        ("s", Some(("scratch", rest))) => Some(Def {
            action: Action::Unsupported("scalar access to scratch is not simulated"),
            ..common(rest)?
        }),
        (_, Some((_, "lds_dword"))) => unsupported("stores from local memory are not simulated"),
        _ if rest.contains("format") => {
            let components = rest.rsplit('_').next()?.len() as u32;
            let action = image::formatted(family, rest);
            Some(Def::new(
                action,
                components * if rest.contains("d16") { 2 } else { 4 },
            ))
        }
        _ => common(rest),
    }
}

fn common(name: &str) -> Option<Def> {
    match name.split_once('_').unwrap_or((name, "")) {
        ("load", ty) => Def::sized(Action::Load, ty),
        ("store", ty) => Def::sized(Action::Store, ty),
        ("atomic", operation) => {
            let bytes = if operation.ends_with("x2") || operation.ends_with("f64") {
                8
            } else {
                4
            };
            Some(Def::new(
                Action::Atomic(atomic::named(operation.trim_end_matches("_x2"))?),
                bytes,
            ))
        }
        ("memtime", _) => Some(Def::new(Action::Clock(Clock::Cycles), 8)),
        ("memrealtime", _) => Some(Def::new(Action::Clock(Clock::RealTime), 8)),
        ("dcache" | "atc" | "wbl2" | "invl2" | "wbinvl1", _) => Some(Def::new(Action::Hint, 0)),
        _ => None,
    }
}

pub(crate) fn lower(
    builder: &mut Builder<'_>,
    def: &Def,
    encoding: Encoding,
    fields: &MemoryFields,
) -> Result<(), Refusal> {
    match (def.action, encoding) {
        (Action::Unsupported(reason), _) => Err(Refusal::Unsupported(reason)),
        (Action::Hint, _) => Ok(()),
        (Action::Image(form), _) => image::lower(builder, form, fields),
        (_, Encoding::Smem) => scalar::lower(builder, def, fields),
        (_, Encoding::Ds) => local::lower(builder, def, fields),
        _ => {
            let data = [fields.data[0], fields.data[0] + def.dwords()];
            let mut transfer = prepare(builder, def, fields, data, fields.glc)?;
            if fields.lds
                && (def.action != Action::Load || def.bytes > 4 || def.place != Place::Whole)
            {
                return Err(Refusal::Illegal("the lds bit"));
            }
            let staged = stage(builder, def, &mut transfer, fields.lds);
            match encoding {
                Encoding::Mubuf => buffer::lower(builder, transfer, fields)?,
                _ => flat::lower(builder, transfer, encoding, fields)?,
            }
            match staged {
                Some((loaded, _)) if fields.lds => {
                    place(builder, def, loaded, loaded);
                    local::store_by_lane(builder, loaded, fields);
                }
                Some((loaded, dst)) => place(builder, def, loaded, dst),
                None => {}
            }
            Ok(())
        }
    }
}

/// Resolves the data and destination registers. `data` has an atomic's two operands.
fn prepare(
    builder: &mut Builder<'_>,
    def: &Def,
    fields: &MemoryFields,
    data: [Operand; 2],
    returns: bool,
) -> Result<Transfer, Refusal> {
    let dwords = def.dwords();
    let mut slots = [EMPTY; 4];
    let mut read = |at: usize, first: Operand| -> Result<(), Refusal> {
        let first = builder.vector_registers(first, dwords)?;
        (0..dwords).for_each(|n| slots[at + usize::from(n)] = first + n);
        Ok(())
    };
    let kind = match def.action {
        Action::Store => read(0, data[0]).map(|()| AccessKind::Store)?,
        Action::Atomic(operation) => {
            read(0, data[0])?;
            if def.has_second() {
                read(2, data[1])?;
            }
            AccessKind::Atomic(operation)
        }
        _ => AccessKind::Load,
    };
    if kind == AccessKind::Store && def.place == Place::HighHalf {
        slots[0] = extract(builder, builder.stored(slots[0], 1), 16, 16, false)[0].slot;
    }
    let writes = kind == AccessKind::Load || returns && kind != AccessKind::Store;
    let dst = writes
        .then(|| builder.vector_registers(fields.dst, dwords))
        .transpose()?;
    Ok(Transfer {
        data: slots,
        dst,
        ..Transfer::new(builder, kind, def.bytes, fields.glc || def.returns)
    })
}

/// Sends a load that needs more than zero extension to a temporary. Returns that, and the destination.
fn stage(
    builder: &mut Builder<'_>,
    def: &Def,
    transfer: &mut Transfer,
    always: bool,
) -> Option<(Slot, Slot)> {
    let dst = transfer
        .dst
        .filter(|_| always || def.signed || def.place != Place::Whole)?;
    let loaded = builder.temporaries(1);
    transfer.dst = Some(loaded);
    Some((loaded, dst))
}

/// Extends the sign of a staged load, and puts it in its part of the destination.
fn place(builder: &mut Builder<'_>, def: &Def, loaded: Slot, dst: Slot) {
    let mut stages = Vec::new();
    if def.signed {
        stages.push(extraction(builder, 0, def.bytes * 8, true));
    }
    if def.place != Place::Whole {
        let first = if def.place == Place::HighHalf { 16 } else { 0 };
        let other_half = match builder.environment.sram_ecc {
            true => builder.word(0),
            false => builder.stored(dst, 1),
        };
        stages.push(insertion(builder, first, 16, other_half));
    }
    finish(
        builder,
        builder.stored(loaded, 1),
        stages,
        Output::new(dst, EXEC as u8),
    );
}

/// The scalar registers of a base address or descriptor, or zeros if there are none.
fn base_registers(builder: &Builder<'_>, fields: &MemoryFields, count: u16) -> Result<u8, Refusal> {
    fields.base.map_or(Ok(Scalars::ZERO), |base| {
        builder.scalar_registers(base, count)
    })
}

fn scalar_offset(
    builder: &mut Builder<'_>,
    fields: &MemoryFields,
) -> Result<ScalarSource, Refusal> {
    match fields.scalar_offset.unwrap_or(INLINE_ZERO) {
        LITERAL => Err(Refusal::Illegal("a literal offset")),
        operand => builder.scalar(operand, Type::U32),
    }
}
