//! The decoder of the gfx9 family, and its assembly syntax.
//!
//! `table` gives each opcode a mnemonic and a meaning, and `fields` cuts an instruction's words
//! apart. From those fields `decode` makes an [`Inst`](crate::inst::Inst), and `text` prints them.

mod decode;
pub(crate) mod fields;
pub(crate) mod number;
mod table;
pub(crate) mod text;

pub(crate) use self::fields::Encoded;
pub(crate) use self::table::Encoding;
use crate::Target;

pub(crate) fn mnemonics(target: Target) -> impl Iterator<Item = &'static str> {
    let entries = Encoding::ALL
        .into_iter()
        .flat_map(move |it| it.entries(target));
    entries.map(|entry| entry.name)
}
