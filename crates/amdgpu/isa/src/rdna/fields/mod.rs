//! Cuts an instruction's words into their fields.

mod memory;
mod vector;

use super::table::entries;
use crate::Target;
use crate::entry::Entry;
use crate::gfx9::Encoding::{self, *};
use crate::gfx9::fields::{self as shared, Bits, Encoded, Fields};
use crate::gfx9::number::{HIGH_SGPR, LITERAL, M0, NULL, Number};

/// The words from an instruction's first on.
#[derive(Clone, Copy)]
struct Reader<'a> {
    target: Target,
    words: &'a [u32],
}

/// Reads the first instruction of `words`, or says why there is none.
pub(crate) fn read(target: Target, words: &[u32]) -> Result<Encoded, String> {
    let reader = Reader { target, words };
    let (form, opcode) = reader.classify().ok_or("no known encoding")?;
    let encoded = match form {
        Vopd => reader.dual()?,
        Vop2 | Vop1 | Vopc | Vop3 | Vop3p => reader.vector(form, opcode)?,
        Sop2 | Sopk | Sop1 | Sopc | Sopp => reader.scalar(form, reader.entry(form, opcode)?),
        Export | Interpolation | LocalDirect => {
            let is_short =
                form == LocalDirect || (form, target.generation()) == (Interpolation, 10);
            let (entry, fields) = (
                reader.entry(form, opcode)?,
                Fields::Vector(Default::default()),
            );
            reader.encoded((entry, form), fields, 2 - usize::from(is_short), &[])
        }
        _ => reader.memory(form, reader.entry(form, opcode)?),
    };
    match encoded.words <= words.len() {
        true => Ok(encoded),
        false => Err(format!(
            "{} cut off by the end of the code",
            encoded.entry.name
        )),
    }
}

impl Reader<'_> {
    fn word(self, index: usize) -> u32 {
        self.words.get(index).copied().unwrap_or(0)
    }

    /// Two words, from the one at `index` on.
    fn bits(self, index: usize) -> Bits {
        Bits::new(self.word(index), self.word(index + 1))
    }

    fn generation(self) -> u8 {
        self.target.generation()
    }

    fn classify(self) -> Option<(Encoding, u32)> {
        let (bits, generation) = (self.bits(0), self.generation());
        let segment = |first: u32| {
            [Flat, Scratch, Global]
                .get(bits.field(first, 2) as usize)
                .copied()
        };
        let (encoding, first, count) = match (bits.field(23, 9), generation) {
            (0x000..0x0f8, _) => (Vop2, 25, 6),
            (0x0f8..0x0fc, _) => (Vopc, 17, 8),
            (0x0fc..0x100, _) => (Vop1, 9, 8),
            (0x100..0x160, _) => (Sop2, 23, 7),
            (0x160..0x17d, _) => (Sopk, 23, 5),
            (0x17d, _) => (Sop1, 8, 8),
            (0x17e, _) => (Sopc, 16, 7),
            (0x17f, _) => (Sopp, 16, 7),
            (0x188..0x190, 12) if bits.flag(21) => (Mtbuf, 14, 7),
            (0x188..0x190, 12) => (Mubuf, 14, 7),
            (0x190..0x198, 11..) => (Vopd, 22, 4),
            (0x190..0x198, 10) => (Interpolation, 16, 2),
            (0x198..0x19a, _) => (Vop3p, 16, 7),
            (0x19a..0x19c, 11..) => (Interpolation, 16, 7),
            (0x19c..0x19e, 11..) => (LocalDirect, 20, 2),
            (0x1a0..0x1a8, 12) => (Mimg, 14, 8),
            (0x1a8..0x1b0, _) => (Vop3, 16, 10),
            (0x1b0..0x1b8, _) => (Ds, 18, 8),
            (0x1b8..0x1c0, 10) => (segment(14)?, 18, 7),
            (0x1b8..0x1c0, 11) => (segment(16)?, 18, 7),
            (0x1c0..0x1c8, ..12) => (Mubuf, 18, 8),
            (0x1c8..0x1d0, 12) => (Sample, 14, 8),
            (0x1d0..0x1d8, 10) => return Some((Mtbuf, bits.field(16, 3) | bits.field(53, 1) << 3)),
            (0x1d0..0x1d8, 11) => (Mtbuf, 15, 4),
            (0x1d8..0x1e0, 12) => (segment(24)?, 14, 8),
            (0x1e0..0x1e8, 10) => return Some((Mimg, bits.field(18, 7) | bits.field(0, 1) << 7)),
            (0x1e0..0x1e8, 11) => (Mimg, 18, 8),
            (0x1e8..0x1f0, 12) => (Smem, 13, 6),
            (0x1e8..0x1f0, _) => (Smem, 18, 8),
            (0x1f0..0x1f8, _) => (Export, 0, 0),
            _ => return None,
        };
        Some((encoding, bits.field(first, count)))
    }

    fn entry(self, encoding: Encoding, number: u32) -> Result<Entry, String> {
        let entry = entries(encoding, self.target).find(|entry| entry.number == number);
        entry.ok_or_else(|| shared::no_such_opcode(self.target, encoding, number))
    }

    /// An operand's number, as the shared fields have it.
    fn number(self, number: Number) -> Number {
        match number {
            102..106 => HIGH_SGPR + number,
            M0 if self.generation() > 10 => NULL,
            NULL if self.generation() > 10 => M0,
            _ => number,
        }
    }

    /// An instruction of so many words, and then perhaps a literal.
    fn encoded(
        self,
        (entry, encoding): (Entry, Encoding),
        fields: Fields,
        words: usize,
        sources: &[Number],
    ) -> Encoded {
        Encoded {
            target: self.target,
            entry,
            encoding,
            fields,
            literal: self.word(words),
            words: words + usize::from(sources.contains(&LITERAL)),
            dual: None,
        }
    }

    fn scalar(self, encoding: Encoding, entry: Entry) -> Encoded {
        let mut fields = shared::scalar(encoding, &entry, self.bits(0));
        // The source of a query is a message's number.
        if !entry.is_query() {
            fields.src = fields.src.map(|source| self.number(source));
        }
        fields.dst = self.number(fields.dst);
        fields.src = shared::with_implied(entry.traits(), fields.dst, fields.src);
        let sources = if entry.is_query() { [0; 3] } else { fields.src };
        self.encoded((entry, encoding), Fields::Scalar(fields), 1, &sources)
    }
}
