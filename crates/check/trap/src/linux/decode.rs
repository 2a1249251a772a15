//! The size and manner of the memory access of an x86-64 instruction that has faulted.
//!
//! The fault gives the address and the direction. A size may be too small but never too large, so
//! an instruction that is not listed takes one byte. Nothing here allocates, or reads beyond the
//! instruction, which a general decoder does not promise.

/// What chooses the lanes of an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Mask {
    /// The sign bits of a vector register.
    Signs(u8),
    /// One of AVX-512's mask registers.
    Bits(u8),
}

/// What one instruction does.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Decoded {
    pub width: u64,
    pub is_locked: bool,
    /// What chooses among its bytes.
    pub mask: Option<Mask>,
    pub is_gather: bool,
    /// It is `maskmovdqu`, whose mask has a byte for each lane.
    pub is_unsure: bool,
    /// Its other operand is a vector register.
    pub is_vector: bool,
    /// It has the VEX or the EVEX encoding.
    pub is_avx: bool,
    /// The address has an index or a displacement.
    pub is_offset: bool,
    /// The displacement is negative.
    pub is_backward: bool,
    /// The address, unless it is relative to the instruction or a segment, or scaled by EVEX.
    pub address: Option<u64>,
    pub string: Option<StringOp>,
}

/// `movs` or `stos`.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct StringOp {
    pub is_move: bool,
    pub repeats: bool,
    /// The length of the instruction.
    pub len: u64,
}

#[derive(Default)]
pub(super) struct Prefixes {
    /// 0x66, 0xf2 or 0xf3, whichever selects the instruction.
    pub select: u8,
    short: bool,
    is_locked: bool,
    /// The prefix for `fs` or `gs`, or 0.
    pub segment: u8,
    pub short_address: bool,
    /// The bits W, R, X and B.
    pub rex: u8,
    /// 0 for opcodes of one byte, then the escapes 0f, 0f 38 and 0f 3a.
    pub map: u8,
    /// The size of a vector, and the number of a further register, in the VEX and EVEX encodings.
    pub vector: Option<u64>,
    pub extra: u8,
    pub is_evex: bool,
    /// EVEX's mask register, or 0, and what it adds to the number of a gather's indices.
    pub mask: u8,
    pub upper_index: u8,
    pub broadcasts: bool,
}

/// Decodes the instruction whose bytes `byte` gives. Registers are numbered as in the encoding.
pub(super) fn decode(byte: impl Fn(u64) -> u8, register: impl Fn(u8) -> u64) -> Decoded {
    let len = std::cell::Cell::new(0);
    let next = || byte(len.replace(len.get() + 1));
    let (mut out, (p, opcode)) = (Decoded::default(), Prefixes::read(next));
    (out.is_locked, out.mask) = (p.is_locked, p.mask(opcode));
    out.is_gather = p.is_gather(opcode);
    let is_odd_address = p.segment != 0 || p.short_address;

    if let (0, 0xa4 | 0xa5 | 0xaa | 0xab) = (p.map, opcode) {
        out.width = if opcode & 1 == 0 { 1 } else { p.operand() };
        out.string = (!is_odd_address).then_some(StringOp {
            is_move: opcode < 0xaa,
            repeats: p.select >= 0xf2,
            len: len.get(),
        });
        return out;
    }
    out.is_locked |= matches!((p.map, opcode), (0, 0x86 | 0x87));
    out.is_unsure = (p.map, opcode) == (1, 0xf7);
    let is_general = p.map == 0 || (p.map == 1 && matches!(opcode, 0x40..=0x4f | 0xaf..=0xc1));
    out.is_vector = !is_general;
    let Some(width) = p.width(opcode) else {
        out.width = 1;
        return out;
    };
    (out.width, out.is_avx) = (width, p.vector.is_some());

    let modrm = next();
    let (mode, mut base) = (modrm >> 6, modrm & 7);
    let mut address = 0u64;
    let is_relative = mode == 0 && base == 5;
    if mode != 3 && base == 4 {
        let sib = next();
        let index = sib >> 3 & 7 | (p.rex & 2) << 2;
        if index != 4 {
            address = register(index) << (sib >> 6);
            out.is_offset = true;
        }
        base = sib & 7;
    }
    let has_base = !(mode == 0 && base == 5);
    if has_base {
        address = address.wrapping_add(register(base | (p.rex & 1) << 3));
    }
    let displacement = match mode {
        1 => i64::from(next() as i8),
        2 | 0 if mode == 2 || !has_base => i32::from_le_bytes([(); 4].map(|()| next())).into(),
        _ => 0,
    };
    out.is_offset |= displacement != 0;
    out.is_backward = displacement < 0;
    let is_known = !(is_relative || is_odd_address || (p.is_evex && mode == 1));
    out.address = is_known.then_some(address.wrapping_add_signed(displacement));
    out
}

impl Prefixes {
    pub const FS: u8 = 0x64;

    pub fn is_gather(&self, opcode: u8) -> bool {
        matches!((self.map, opcode), (2, 0x90..=0x93 | 0xa0..=0xa3)) && self.vector.is_some()
    }

    pub fn mask(&self, opcode: u8) -> Option<Mask> {
        let has_signs =
            self.is_gather(opcode) || matches!((self.map, opcode), (2, 0x2c..=0x2f | 0x8c | 0x8e));
        match self.is_evex {
            true => (self.mask != 0).then_some(Mask::Bits(self.mask)),
            false => (has_signs && self.vector.is_some()).then_some(Mask::Signs(self.extra)),
        }
    }

    /// Reads up to the opcode, and gives that too.
    pub fn read(next: impl Fn() -> u8) -> (Self, u8) {
        let (mut p, mut opcode) = (Self::default(), next());
        loop {
            match opcode {
                0xf0 => p.is_locked = true,
                0x66 => p.short = true,
                0xf2 | 0xf3 => p.select = opcode,
                0x64 | 0x65 => p.segment = opcode,
                0x67 => p.short_address = true,
                0x26 | 0x2e | 0x36 | 0x3e => {}
                0x40..=0x4f => p.rex = opcode & 15,
                _ => break,
            }
            opcode = next();
        }
        if p.select == 0 && p.short {
            p.select = 0x66;
        }
        if opcode == 0x0f {
            (p.map, opcode) = match next() {
                0x38 => (2, next()),
                0x3a => (3, next()),
                second => (1, second),
            };
        } else if matches!(opcode, 0xc4 | 0xc5 | 0x62) {
            let first = next();
            let second = if opcode == 0xc5 { first & 0x7f } else { next() };
            p.select = [0, 0x66, 0xf3, 0xf2][usize::from(second & 3)];
            (p.map, p.rex) = match opcode {
                0xc5 => (1, 0),
                _ => (first & 15, !first >> 5 | second >> 7 << 3),
            };
            (p.vector, p.extra) = (Some(16 << (second >> 2 & 1)), !second >> 3 & 15);
            if opcode == 0x62 {
                let third = next();
                (p.is_evex, p.broadcasts) = (true, third & 0x10 != 0);
                (p.vector, p.mask) = (Some(16 << (third >> 5 & 3)), third & 7);
                p.upper_index = (!third & 8) << 1;
            }
            opcode = next();
        }
        (p, opcode)
    }

    pub fn operand(&self) -> u64 {
        match (self.rex & 8 != 0, self.short) {
            (true, _) => 8,
            (_, true) => 2,
            _ => 4,
        }
    }

    /// The size of the memory operand of a listed instruction. They all have a ModRM byte.
    pub fn width(&self, opcode: u8) -> Option<u64> {
        let by_low_bit = if opcode & 1 == 0 { 1 } else { self.operand() };
        let word = if self.rex & 8 != 0 { 8 } else { 4 };
        let vector = self.vector.unwrap_or(16);
        let float = match self.select {
            0xf3 => 4,
            0xf2 => 8,
            _ => vector,
        };
        let packed = if self.select == 0 { 8 } else { vector };
        let is_legacy = self.vector.is_none();
        Some(match (self.map, opcode) {
            _ if self.broadcasts => return None,
            (0, 0..=0x3b) if opcode & 7 < 4 => by_low_bit,
            (0, 0x80..=0x8b | 0xc0 | 0xc1 | 0xc6 | 0xc7 | 0xd0..=0xd3) => by_low_bit,
            (0, 0xf6 | 0xf7 | 0xfe | 0xff) => by_low_bit,
            (0, 0x69 | 0x6b) => self.operand(),
            (0, 0x63) => self.operand().min(4),
            (1, 0x40..=0x4f | 0xaf | 0xb8 | 0xbc | 0xbd) if is_legacy => self.operand(),
            (1, 0xb0 | 0xb1 | 0xc0 | 0xc1) => by_low_bit,
            (1, 0xb7 | 0xbf) => 2,
            (1, 0x10 | 0x11 | 0x51 | 0x54..=0x59 | 0x5c..=0x5f | 0xc2) => float,
            (1, 0x14 | 0x15 | 0x28 | 0x29 | 0x5b | 0xc6) => vector,
            (1, 0x12 | 0x13 | 0x16 | 0x17 | 0xd6) => 8,
            (1, 0x2c | 0x2d | 0x5a) => float.min(8),
            (1, 0x2e | 0x2f) if self.select == 0x66 => 8,
            (1, 0x2e | 0x2f) => 4,
            (1, 0x7e) if self.select == 0xf3 => 8,
            (1, 0x2a | 0x6e | 0x7e | 0xc3) => word,
            (1, 0x64..=0x66 | 0x6f | 0x70 | 0x74..=0x76 | 0x7f | 0xd4 | 0xd5) => packed,
            (1, 0xd8..=0xe0 | 0xe7..=0xf0 | 0xf8..=0xfe) => packed,
            (2, 0x00 | 0x17 | 0x26 | 0x27 | 0x29 | 0x37..=0x40) => packed,
            (2, 0x96..=0x9f | 0xa6..=0xaf | 0xb6..=0xbf) if self.select == 0x66 => {
                let is_scalar = opcode & 9 == 9;
                if is_scalar { word } else { vector }
            }
            (1, 0x60..=0x63 | 0x67..=0x6d) | (2, 0x16 | 0x28 | 0x36) if !is_legacy => vector,
            (2, 0x64..=0x66 | 0x75..=0x77 | 0x7d..=0x7f) if self.is_evex => vector,
            (3, 0x03 | 0x0f | 0x23 | 0x25 | 0x43) if self.is_evex => vector,
            (2, 0x18 | 0x58) => 4,
            (2, 0x19 | 0x59) => 8,
            (3, 0x1e | 0x1f | 0x3e | 0x3f | 0x60..=0x63) => vector,
            _ => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Register `n` holds `0x1000 * (n + 1)`. Reading beyond the instruction panics.
    fn of(bytes: &[u8]) -> Decoded {
        decode(|at| bytes[at as usize], |n| 0x1000 * (u64::from(n) + 1))
    }

    #[test]
    fn sizes_and_addresses_follow_the_encoding() {
        let cases: [(&[u8], u64, Option<u64>); 12] = [
            (&[0x88, 0x07], 1, Some(0x8000)),
            (&[0x66, 0x89, 0x47, 0xfe], 2, Some(0x7ffe)),
            (&[0x42, 0x8b, 0x04, 0x87], 4, Some(0x8000 + 4 * 0x9000)),
            (&[0x49, 0x03, 0x04, 0x24], 8, Some(0xd000)),
            (&[0x8b, 0x05, 1, 0, 0, 0], 4, None),
            (&[0xf3, 0x0f, 0x10, 0x00], 4, Some(0x1000)),
            (&[0xf2, 0x0f, 0x58, 0x80, 0, 1, 0, 0], 8, Some(0x1100)),
            (&[0x0f, 0x11, 0x00], 16, Some(0x1000)),
            (&[0xc5, 0xfe, 0x6f, 0x06], 32, Some(0x7000)),
            (&[0xc4, 0xc1, 0x7a, 0x10, 0x00], 4, Some(0x9000)),
            (&[0x62, 0xe1, 0xfe, 0x48, 0x6f, 0x46, 0x01], 64, None),
            (&[0x50], 1, None),
        ];
        for (bytes, width, address) in cases {
            let decoded = of(bytes);
            let found = (decoded.width, decoded.address);
            assert_eq!(found, (width, address), "{bytes:x?}");
        }
    }

    #[test]
    fn locks_masks_and_strings_are_told_apart() {
        assert!(of(&[0xf0, 0x0f, 0xc1, 0x07]).is_locked);
        assert_eq!(
            of(&[0x62, 0xe1, 0x7f, 0x29, 0x7f, 0x00]).mask,
            Some(Mask::Bits(1))
        );
        let fill = of(&[0xf3, 0x48, 0xab]);
        let string = fill.string.unwrap();
        assert!(string.repeats && !string.is_move);
        assert_eq!((fill.width, string.len), (8, 3));
    }
}
