//! The decoder of gfx10.3, gfx11 and gfx12.
//!
//! It cuts an instruction into the same fields as gfx9's, and shares what becomes of those. Only
//! what differs is here.

mod control;
mod fields;
pub(crate) mod matrix;
mod memory;
mod table;
pub(crate) mod text;

pub(crate) use self::fields::read;
pub(crate) use self::memory::MoreFields;
use crate::Target;
use crate::gfx9::Encoding;

pub(crate) fn mnemonics(target: Target) -> impl Iterator<Item = &'static str> {
    let entries = Encoding::ALL
        .into_iter()
        .flat_map(move |it| table::entries(it, target));
    entries.map(|entry| entry.name)
}
