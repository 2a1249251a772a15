//! The fields of memory instructions. Each generation has moved them.

use super::super::MoreFields;
use super::Reader;
use crate::entry::Entry;
use crate::gfx9::Encoding::{self, *};
use crate::gfx9::fields::{Encoded, Fields, MemoryFields};
use crate::gfx9::number::{NULL, Number, VGPR};

impl Reader<'_> {
    pub(super) fn memory(self, encoding: Encoding, entry: Entry) -> Encoded {
        let (fields, words) = match (encoding, self.generation()) {
            (Smem, _) => (self.scalar_memory(), 2),
            (Ds, _) => (self.local(), 2),
            (Mimg | Sample, 12) => (self.gfx12_image(encoding), 3),
            (_, 12) => (self.gfx12(encoding, &entry), 3),
            (Mimg, _) => self.image(),
            (Mubuf | Mtbuf, _) => (self.buffer(encoding), 2),
            _ => (self.flat(encoding), 2),
        };
        self.encoded((entry, encoding), Fields::Memory(fields), words, &[])
    }

    /// The scalar register in seven bits from `first` on, unless it is `null`.
    fn optional(self, first: u32) -> Option<Number> {
        Some(self.number(self.bits(0).operand(first, 7))).filter(|&number| number != NULL)
    }

    /// The bit at one place on gfx10, and at another on gfx11.
    fn flag(self, [gfx10, gfx11]: [u32; 2]) -> bool {
        self.bits(0).flag(if self.generation() == 10 {
            gfx10
        } else {
            gfx11
        })
    }

    /// The bits that steer the caches, given where gfx10 has them. Those of gfx11 never move.
    fn policy(self, [glc, slc, dlc]: [u32; 3]) -> MemoryFields {
        let bits = self.bits(0);
        MemoryFields {
            address: bits.vgpr(32),
            dst: bits.vgpr(40),
            data: [bits.vgpr(40); 2],
            glc: self.flag([glc, 14]),
            slc: self.flag([slc, 12]),
            more: MoreFields {
                dlc: self.flag([dlc, 13]),
                ..MoreFields::default()
            },
            raw: bits,
            ..MemoryFields::default()
        }
    }

    fn scalar_memory(self) -> MemoryFields {
        let bits = self.bits(0);
        let mut fields = MemoryFields {
            dst: self.number(bits.operand(6, 7)),
            base: Some(self.number(bits.operand(0, 6) * 2)),
            scalar_offset: self.optional(57),
            offset: Some(bits.signed(32, if self.generation() == 12 { 24 } else { 21 })),
            raw: bits,
            ..MemoryFields::default()
        };
        match self.generation() {
            12 => {
                fields.more =
                    MoreFields::hinted(bits.small(23, 2), bits.small(21, 2), bits.flag(20))
            }
            _ => (fields.glc, fields.more.dlc) = (self.flag([16, 14]), self.flag([14, 13])),
        }
        fields
    }

    fn local(self) -> MemoryFields {
        let bits = self.bits(0);
        MemoryFields {
            address: bits.vgpr(32),
            dst: bits.vgpr(56),
            data: [bits.vgpr(40), bits.vgpr(48)],
            offset: Some(bits.field(0, 16) as i32),
            gds: bits.flag(17),
            ..MemoryFields::default()
        }
    }

    fn flat(self, encoding: Encoding) -> MemoryFields {
        let (bits, is_old) = (self.bits(0), self.generation() == 10);
        let width = if is_old { 12 } else { 13 };
        let mut fields = MemoryFields {
            dst: bits.vgpr(56),
            base: self.optional(48).filter(|_| encoding != Flat),
            offset: Some(match encoding {
                Flat => bits.field(0, width) as i32,
                _ => bits.signed(0, width),
            }),
            lds: is_old && bits.flag(13),
            slc: self.flag([17, 15]),
            ..self.policy([16, 17, 12])
        };
        fields.has_vector = if is_old {
            fields.base.is_none()
        } else {
            bits.flag(55)
        };
        // On gfx10 this number means that there is neither a base nor a vector.
        fields.base = fields.base.filter(|&base| !is_old || base != 0x7f);
        fields
    }

    fn buffer(self, encoding: Encoding) -> MemoryFields {
        let bits = self.bits(0);
        let mut fields = MemoryFields {
            base: Some(self.number(bits.operand(48, 5) * 4)),
            scalar_offset: Some(self.number(bits.operand(56, 8))),
            offset: Some(bits.field(0, 12) as i32),
            offen: self.flag([12, 54]),
            idxen: self.flag([13, 55]),
            lds: encoding == Mubuf && self.generation() == 10 && bits.flag(16),
            ..self.policy([14, 54, 15])
        };
        fields.more.tfe = self.flag([55, 53]);
        fields
    }

    /// Every vector access of gfx12's but those of images.
    fn gfx12(self, encoding: Encoding, entry: &Entry) -> MemoryFields {
        let (bits, last) = (self.bits(0), self.bits(2));
        let mut fields = MemoryFields {
            address: last.vgpr(0),
            offset: Some(last.signed(8, 24)),
            ..self.hinted()
        };
        fields.glc = entry.is_atomic() && fields.more.hint & 1 == 1;
        if matches!(encoding, Mubuf | Mtbuf) {
            fields.scalar_offset = Some(self.number(bits.operand(0, 7)));
            (fields.offen, fields.idxen, fields.more.tfe) =
                (bits.flag(62), bits.flag(63), bits.flag(22));
        } else {
            fields.base = self.optional(0).filter(|_| encoding != Flat);
            fields.data = [bits.vgpr(55); 2];
            fields.has_vector = bits.flag(49);
        }
        fields
    }

    /// The second word of gfx12's vector accesses.
    fn hinted(self) -> MemoryFields {
        let bits = self.bits(0);
        MemoryFields {
            dst: bits.vgpr(32),
            data: [bits.vgpr(32); 2],
            base: Some(self.number(bits.operand(41, 7))),
            more: MoreFields::hinted(bits.small(52, 3), bits.small(50, 2), bits.flag(7)),
            ..MemoryFields::default()
        }
    }

    /// The registers that `count` words name, from the third on.
    fn listed(self, count: usize) -> impl Iterator<Item = Number> {
        (2..2 + count)
            .flat_map(move |index| self.word(index).to_le_bytes())
            .map(|byte| VGPR + Number::from(byte))
    }

    fn image(self) -> (MemoryFields, usize) {
        let (bits, is_old) = (self.bits(0), self.generation() == 10);
        let further = if is_old {
            bits.field(1, 2)
        } else {
            bits.field(0, 1)
        } as usize;
        let mut fields = MemoryFields {
            base: Some(self.number(bits.operand(48, 5) * 4)),
            scalar_offset: Some(self.number(bits.operand(if is_old { 53 } else { 58 }, 5) * 4)),
            ..self.policy([13, 25, 7])
        };
        let more = &mut fields.more;
        more.addresses = [fields.address]
            .into_iter()
            .chain(self.listed(further))
            .collect();
        more.dimensions = bits.small(if is_old { 3 } else { 2 }, 3);
        more.channels = bits.small(8, 4);
        [
            more.unorm, more.r128, more.a16, more.d16, more.tfe, more.lwe,
        ] = [[12, 7], [15, 15], [62, 16], [63, 17], [16, 53], [17, 54]]
            .map(|places| self.flag(places));
        (fields, 2 + further)
    }

    fn gfx12_image(self, encoding: Encoding) -> MemoryFields {
        let (bits, mut fields) = (self.bits(0), self.hinted());
        let more = &mut fields.more;
        more.addresses = self.listed(1).collect();
        (more.dimensions, more.channels) = (bits.small(0, 3), bits.small(22, 4));
        [more.r128, more.d16, more.a16] = [4, 5, 6].map(|place| bits.flag(place));
        if encoding == Sample {
            [more.tfe, more.unorm, more.lwe] = [3, 13, 40].map(|place| bits.flag(place));
            fields.scalar_offset = Some(self.number(bits.operand(55, 7)));
        } else {
            more.addresses.push(bits.vgpr(56));
            more.tfe = bits.flag(55);
        }
        fields
    }
}
