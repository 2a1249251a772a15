//! The instruction table: from an encoding and opcode to a name, and from the name to its meaning.
//!
//! Targets differ in their numbering. Meanings are keyed by name, so targets share them.

mod gfx90a;

use std::sync::OnceLock;

use crate::scalar::{self, control::Control};
use crate::vector::{self, cross_lane::Move, matrix::Matrix};
use crate::{Target, transfer};

/// A family of instructions with one opcode space.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Encoding {
    Sop2,
    Sopk,
    Sop1,
    Sopc,
    Sopp,
    Smem,
    Vop2,
    Vop1,
    Vopc,
    Vop3,
    Vop3p,
    Ds,
    Flat,
    Global,
    Scratch,
    Mubuf,
    Mtbuf,
    Mimg,
}

/// For each encoding, its mnemonics in opcode order. A number gives the opcode of the next one.
type Opcodes = &'static [(Encoding, &'static str)];

/// What an instruction does.
pub(crate) enum Meaning {
    Scalar(scalar::Def),
    Control(Control),
    Vector(vector::Def),
    Move(Move),
    Matrix(Matrix),
    Transfer(transfer::Def),
}

/// One opcode.
pub(crate) struct Entry {
    pub name: &'static str,
    pub encoding: Encoding,
    meaning: OnceLock<Option<Meaning>>,
}

impl Entry {
    /// The meaning, or `None` if the instruction is only known by name.
    pub fn meaning(&self) -> Option<&Meaning> {
        self.meaning.get_or_init(|| self.look_up()).as_ref()
    }

    fn look_up(&self) -> Option<Meaning> {
        use Encoding::*;
        let name = self.name;
        match self.encoding {
            Sop2 | Sopk | Sop1 | Sopc | Sopp => Control::named(name)
                .map(Meaning::Control)
                .or_else(|| scalar::named(name).map(Meaning::Scalar)),
            Vop2 | Vop1 | Vopc | Vop3 | Vop3p => Move::named(name)
                .map(Meaning::Move)
                .or_else(|| Matrix::named(name).map(Meaning::Matrix))
                .or_else(|| vector::named(name).map(Meaning::Vector)),
            Smem | Ds | Flat | Global | Scratch | Mubuf | Mtbuf | Mimg => {
                transfer::named(name).map(Meaning::Transfer)
            }
        }
    }
}

/// All opcodes of a target.
pub(crate) struct Table {
    entries: [Vec<Option<Box<Entry>>>; Encoding::Mimg as usize + 1],
}

impl Table {
    pub fn of(target: Target) -> &'static Self {
        static GFX90A: OnceLock<Table> = OnceLock::new();
        match target {
            Target::Gfx90a => GFX90A.get_or_init(|| Self::new(gfx90a::OPCODES)),
        }
    }

    fn new(opcodes: Opcodes) -> Self {
        let mut table = Self {
            entries: Default::default(),
        };
        for &(encoding, names) in opcodes {
            let entries = &mut table.entries[encoding as usize];
            for name in names.split_ascii_whitespace() {
                match name.parse() {
                    Ok(opcode) => entries.resize_with(opcode, || None),
                    Err(_) => entries.push(Some(Box::new(Entry {
                        name,
                        encoding,
                        meaning: OnceLock::new(),
                    }))),
                }
            }
        }
        table
    }

    pub fn get(&self, encoding: Encoding, opcode: u32) -> Option<&Entry> {
        self.entries[encoding as usize]
            .get(opcode as usize)?
            .as_deref()
    }

    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        self.entries
            .iter()
            .flatten()
            .flatten()
            .map(|entry| entry.name)
    }
}
