//! The opcode table: for each operation, its number and its mnemonic in each generation.

/// `gfx10 gfx11 gfx12 "mnemonic" => entry,` for each operation, with `_` where a generation lacks it.
/// `12 "another"` renames it from that generation on. A first `"prefix":` is put before every mnemonic.
macro_rules! rows {
    (@number _) => { super::ABSENT };
    (@number $number:literal) => { $number };
    ($prefix:literal: $($a:tt $b:tt $c:tt $name:literal $($since:literal $later:literal)* => $entry:expr,)*) => {
        &[$(Row {
            numbers: [rows!(@number $a), rows!(@number $b), rows!(@number $c)],
            names: [concat!($prefix, $name); 3],
            entry: $entry,
        }$(.renamed($since, concat!($prefix, $later)))*),*]
    };
    ($($rows:tt)*) => { rows!("": $($rows)*) };
}

mod compare;
mod graphics;
mod image;
mod local;
mod matrix;
mod memory;
mod scalar;
mod vector;

use crate::Target;
use crate::entry::Entry;
use crate::gfx9::Encoding;

const ABSENT: u16 = u16::MAX;

/// One operation in gfx10, gfx11 and gfx12.
#[derive(Clone, Copy)]
struct Row {
    numbers: [u16; 3],
    names: [&'static str; 3],
    entry: Entry,
}

impl Row {
    const fn renamed(mut self, generation: usize, name: &'static str) -> Self {
        (self.names[generation - 10], self.names[2]) = (name, name);
        self
    }
}

/// The opcodes of an encoding on `target`.
pub(super) fn entries(encoding: Encoding, target: Target) -> impl Iterator<Item = Entry> {
    let column = usize::from(target.generation() - 10);
    let has_floats = matches!(target, Target::Gfx1151 | Target::Gfx1201);
    let (always, floats): (&[&[Row]], &[&[Row]]) = match encoding {
        Encoding::Sop2 => (&[scalar::SOP2], &[scalar::SOP2_FLOATS]),
        Encoding::Sopk => (&[scalar::SOPK], &[]),
        Encoding::Sop1 => (&[scalar::SOP1], &[scalar::SOP1_FLOATS]),
        Encoding::Sopc => (&[scalar::SOPC], compare::SOPC_FLOATS),
        Encoding::Sopp => (&[scalar::SOPP], &[]),
        Encoding::Smem => (&[memory::SMEM], &[]),
        Encoding::Vop2 => (&[vector::VOP2], &[]),
        Encoding::Vop1 => (&[vector::VOP1], &[]),
        Encoding::Vopc => (compare::VOPC, &[]),
        Encoding::Vop3 => (&[vector::VOP3], &[]),
        Encoding::Vop3p => (&[vector::VOP3P], &[]),
        Encoding::Vopd => (&[vector::DUAL], &[]),
        Encoding::Ds => (&[local::DS], &[]),
        Encoding::Flat => (memory::FLAT, &[]),
        Encoding::Global => (memory::GLOBAL, &[]),
        Encoding::Scratch => (memory::SCRATCH, &[]),
        Encoding::Mubuf => (memory::MUBUF, &[]),
        Encoding::Mtbuf => (&[memory::MTBUF], &[]),
        Encoding::Mimg if column < 2 => (&[image::IMAGE, image::SAMPLE], &[]),
        Encoding::Mimg => (&[image::IMAGE], &[]),
        Encoding::Sample if column < 2 => (&[], &[]),
        Encoding::Sample => (&[image::SAMPLE], &[]),
        Encoding::Export => (&[graphics::EXPORT], &[]),
        Encoding::Interpolation => (&[graphics::INTERPOLATION], &[]),
        Encoding::LocalDirect => (&[graphics::LOCAL_DIRECT], &[]),
    };
    let groups = always.iter().chain(if has_floats { floats } else { &[] });
    let rows = groups.copied().flatten();
    rows.filter(move |row| row.numbers[column] != ABSENT)
        .map(move |row| {
            row.entry
                .named(row.numbers[column].into(), row.names[column])
        })
        .chain(
            matrix::entries(encoding, target.generation())
                .iter()
                .copied(),
        )
}
