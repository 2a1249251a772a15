//! The fields of vector ALU instructions.

use super::Reader;
use crate::entry::Entry;
use crate::gfx9::Encoding::{self, *};
use crate::gfx9::fields::{self as shared, Bits, DppFields, Encoded, Fields, Form, VectorFields};
use crate::gfx9::number::{EXEC, LITERAL, Number, SDWA, VCC, VGPR};
use crate::inst::{Move, Opcode, Traits};

/// First sources that stand for a further word, which moves a register between lanes.
const DPP8: Number = 233;
const DPP8_FROM_INACTIVE: Number = 234;
const DPP16: Number = 250;

impl Reader<'_> {
    pub(super) fn vector(self, form: Encoding, opcode: u32) -> Result<Encoded, String> {
        let own = self.entry(form, opcode);
        let (encoding, number) = match (form, opcode) {
            _ if own.is_ok() => (form, opcode),
            (Vop3, 0..256) => (Vopc, opcode),
            (Vop3, 256..320) => (Vop2, opcode - 256),
            (Vop3, 384..512) => (Vop1, opcode - 384),
            own => own,
        };
        let mut entry = self.entry(encoding, number).or(own)?;
        // Every 16-bit operand is a half of a register, and a result keeps the other.
        if let Opcode::Vector(alu) = entry.opcode
            && !alu.has(Traits::PACKED | Traits::MIXED | Traits::PAIRS | Traits::UNIFORM)
        {
            entry = entry.with(Traits::SELECTS_HALVES);
        }
        let (fields, words) = (self.vector_fields(form, encoding, &entry))
            .map_err(|what| format!("{} with {what}", entry.name))?;
        let sources = fields.src;
        Ok(self.encoded((entry, encoding), Fields::Vector(fields), words, &sources))
    }

    fn vector_fields(
        self,
        form: Encoding,
        encoding: Encoding,
        entry: &Entry,
    ) -> Result<(VectorFields, usize), &'static str> {
        let (bits, traits) = (self.bits(0), entry.traits());
        let (mut fields, mut words) = match form {
            Vop3 => (shared::long(bits, entry.gives_flag(), encoding == Vopc), 2),
            Vop3p => (shared::packed(bits), 2),
            _ if bits.operand(0, 9) == SDWA && self.generation() == 10 => {
                (shared::short(form, bits)?, 2)
            }
            _ => (shared::plain(bits), 1),
        };
        if matches!(fields.src[0], DPP8 | DPP8_FROM_INACTIVE | DPP16)
            && !matches!(fields.form, Form::Sdwa(_))
        {
            data_parallel(&mut fields, self.bits(words));
            words += 1;
        }
        // The fields of sources that it lacks can hold anything.
        let count = entry.encoded_sources();
        fields.src[count..].fill(0);
        match fields.form {
            Form::Short if self.generation() > 10 => halves_by_number(&mut fields, entry),
            Form::Long if self.generation() == 10 && encoding != Vop3 => fields.op_sel = 0,
            _ => {}
        }
        let is_scalar = matches!(
            entry.opcode,
            Opcode::Move(Move::ReadLane | Move::ReadFirstLane)
        );
        if is_scalar || traits.contains(Traits::UNIFORM) {
            fields.dst -= VGPR;
        }
        if traits.intersects(Traits::LITERAL) && words > 1 {
            return Err("a second word that is no literal");
        }
        fields.src = shared::with_implied(traits, fields.dst, fields.src);
        if fields.src.contains(&LITERAL)
            && (fields.dpp.is_some() || matches!(fields.form, Form::Sdwa(_)))
        {
            return Err("a literal beside DPP or SDWA");
        }
        fields.src = fields.src.map(|source| self.number(source));
        [fields.dst, fields.mask_in, fields.mask_out] =
            [fields.dst, fields.mask_in, fields.mask_out].map(|it| self.number(it));
        if traits.contains(Traits::READS_VCC) {
            fields.mask_in = VCC;
        }
        if traits.contains(Traits::WRITES_EXEC) {
            fields.mask_out = EXEC;
        }
        Ok((fields, words))
    }

    pub(super) fn dual(self) -> Result<Encoded, String> {
        let bits = self.bits(0);
        let first_dst = bits.vgpr(56);
        let second_dst = VGPR + (bits.operand(49, 7) << 1 | !first_dst & 1);
        let half = |opcode: u32, dst: Number, at: u32| {
            let entry = self.entry(Vopd, opcode)?;
            let src = [self.number(bits.operand(at, 9)), bits.vgpr(at + 9), 0];
            let src = shared::with_implied(entry.traits(), dst, src);
            let fields = VectorFields {
                dst,
                src,
                mask_in: VCC,
                ..VectorFields::default()
            };
            Ok::<_, String>(self.encoded((entry, Vopd), Fields::Vector(fields), 2, &src))
        };
        let (first, second) = (
            half(bits.field(22, 4), first_dst, 0)?,
            half(bits.field(17, 5), second_dst, 32)?,
        );
        Ok(Encoded {
            words: first.words.max(second.words),
            dual: Some(Box::new(second)),
            ..first
        })
    }
}

/// Reads the `word` that has the first source, and how it moves between lanes.
fn data_parallel(fields: &mut VectorFields, word: Bits) {
    fields.dpp = Some(match fields.src[0] {
        DPP16 => DppFields {
            fetches_inactive: word.flag(18),
            ..DppFields::new(word)
        },
        marker => DppFields {
            octet: Some(word.field(8, 24)),
            fetches_inactive: marker == DPP8_FROM_INACTIVE,
            ..DppFields::EVERY_LANE
        },
    });
    if fields.src[0] == DPP16 && matches!(fields.form, Form::Short) {
        let both = |first: u32| word.small(first, 1) | word.small(first + 2, 1) << 1;
        (fields.neg, fields.abs) = (both(20), both(21));
    }
    fields.src[0] = word.vgpr(0);
}

/// In one word, the top bit of a 16-bit operand's register says which half it is.
fn halves_by_number(fields: &mut VectorFields, entry: &Entry) {
    let [first, second, result] = match entry.opcode {
        Opcode::Vector(alu) if alu.has(Traits::SELECTS_HALVES) => {
            [alu.sources()[0], alu.sources()[1], alu.result()].map(|ty| ty.is_16_bit())
        }
        Opcode::Convert(conversion) => [conversion.input_bits() == 16, false, false],
        Opcode::Move(Move::SwapShorts) => [true, false, true],
        _ => return,
    };
    // A literal factor comes between the two.
    let second_bit = 1 + u8::from(entry.traits().contains(Traits::LITERAL_FACTOR));
    let [a, b, _] = &mut fields.src;
    for (number, is_half, bit) in [
        (a, first, 0),
        (b, second, second_bit),
        (&mut fields.dst, result, 3),
    ] {
        if is_half && *number >= VGPR + 128 {
            *number -= 128;
            fields.op_sel |= 1 << bit;
        }
    }
}
