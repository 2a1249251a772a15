//! Cuts an instruction's words into their fields.

use super::number::{AGPR, LITERAL, Number, SDWA, VCC, VGPR};
use super::table::{Encoding, Entry, LOAD_SCALES, SCALED};
use crate::Target;
use crate::inst::{Conversion, MatrixBroadcast, Move, Opcode, Traits};
use crate::rdna::{self, MoreFields};

/// An instruction as gfx9 encodes it.
pub(crate) struct Encoded {
    pub(crate) target: Target,
    pub(crate) entry: Entry,
    /// The encoding that numbers its opcode. One of VOP1, VOP2 or VOPC may have the form of VOP3.
    pub(crate) encoding: Encoding,
    pub(crate) fields: Fields,
    pub(crate) literal: u32,
    /// Its length in dwords.
    pub(crate) words: usize,
    /// The second half of a dual instruction.
    pub(crate) dual: Option<Box<Encoded>>,
}

pub(crate) enum Fields {
    Scalar(ScalarFields),
    Vector(VectorFields),
    Memory(MemoryFields),
}

pub(crate) struct ScalarFields {
    pub dst: Number,
    pub src: [Number; 3],
    pub immediate: u16,
}

/// A vector ALU instruction in any of its encodings. Modifiers have one bit for each source.
#[derive(Clone, Default)]
pub(crate) struct VectorFields {
    pub form: Form,
    pub dst: Number,
    pub src: [Number; 3],
    /// Where a compare or carry goes, and where a carry or selector comes from.
    pub mask_out: Number,
    pub mask_in: Number,
    pub neg: u8,
    pub abs: u8,
    /// Bit 3 is for the destination.
    pub op_sel: u8,
    pub clamp: bool,
    pub omod: u8,
    pub dpp: Option<DppFields>,
    /// The sources of a matrix product's scales, each with the number of its byte.
    pub scales: Option<[(Number, u8); 2]>,
}

impl VectorFields {
    /// The truth table of `v_bitop3`, which takes the place of the modifiers.
    pub fn truth_table(&self) -> u8 {
        self.omod << 6 | self.abs << 3 | self.neg
    }

    /// The byte or the half of its source that a conversion reads. RDNA has a byte's two bits reversed.
    pub fn source_part(&self, target: Target, conversion: Conversion) -> u8 {
        match conversion.input_bits() {
            8 if target.generation() > 9 => self.op_sel >> 1 & 1 | self.op_sel << 1 & 2,
            _ => self.op_sel,
        }
    }

    pub fn without_truth_table(&self) -> Self {
        Self {
            omod: 0,
            abs: 0,
            neg: 0,
            ..self.clone()
        }
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) enum Form {
    #[default]
    Short,
    Long,
    /// VOP3P, where `abs` negates the high halves instead, except in the mixed-precision ones.
    Packed {
        op_sel_hi: u8,
    },
    Matrix(MatrixBroadcast),
    Sdwa(Sdwa),
}

/// Selectors are 0 to 3 for a byte, 4 and 5 for a word, and 6 for the dword.
#[derive(Clone, Copy)]
pub(crate) struct Sdwa {
    pub src_select: [u8; 2],
    pub sign_extend: u8,
    pub dst_select: u8,
    /// 0 pads with zeros, 1 extends the sign, 2 preserves.
    pub dst_unused: u8,
}

#[derive(Clone, Copy)]
pub(crate) struct DppFields {
    pub control: u16,
    pub row_mask: u8,
    pub bank_mask: u8,
    /// A lane with no source reads zero instead of being disabled.
    pub bound_control: bool,
    pub fetches_inactive: bool,
    /// DPP8's choices, which take the place of the control.
    pub octet: Option<u32>,
}

impl DppFields {
    pub const EVERY_LANE: Self = Self {
        control: 0xe4,
        row_mask: 15,
        bank_mask: 15,
        bound_control: true,
        fetches_inactive: false,
        octet: None,
    };

    /// Those in the word that follows an instruction.
    pub fn new(word: Bits) -> Self {
        Self {
            control: word.operand(8, 9),
            bound_control: word.flag(19),
            bank_mask: word.small(24, 4),
            row_mask: word.small(28, 4),
            ..Self::EVERY_LANE
        }
    }
}

/// A memory instruction of any encoding.
#[derive(Default)]
pub(crate) struct MemoryFields {
    pub dst: Number,
    pub data: [Number; 2],
    /// The first vector register of the address.
    pub address: Number,
    /// The scalar base address or descriptor.
    pub base: Option<Number>,
    /// A scalar offset, or an image's sampler.
    pub scalar_offset: Option<Number>,
    pub offset: Option<i32>,
    /// From gfx942 on, vector accesses call these three `sc0`, `nt` and `sc1`.
    pub glc: bool,
    pub slc: bool,
    pub scc: bool,
    /// Whether a scratch address has a part in each lane.
    pub has_vector: bool,
    pub offen: bool,
    pub idxen: bool,
    pub lds: bool,
    pub gds: bool,
    /// The first two words, for the fields of images and formats.
    pub raw: Bits,
    pub more: MoreFields,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Bits(u64);

impl Bits {
    pub fn new(low: u32, high: u32) -> Self {
        Self(u64::from(high) << 32 | u64::from(low))
    }

    pub fn field(self, first: u32, count: u32) -> u32 {
        (self.0 >> first) as u32 & ((1 << count) - 1)
    }

    pub fn flag(self, bit: u32) -> bool {
        self.field(bit, 1) == 1
    }

    pub fn small(self, first: u32, count: u32) -> u8 {
        self.field(first, count) as u8
    }

    pub fn signed(self, first: u32, count: u32) -> i32 {
        (self.field(first, count) << (32 - count)) as i32 >> (32 - count)
    }

    pub fn operand(self, first: u32, count: u32) -> Number {
        self.field(first, count) as Number
    }

    pub fn vgpr(self, first: u32) -> Number {
        VGPR + self.operand(first, 8)
    }

    /// A vector register, or an accumulation register if the bit `acc` is set.
    fn data(self, first: u32, acc: u32) -> Number {
        self.operand(first, 8) + if self.flag(acc) { AGPR } else { VGPR }
    }
}

impl Encoded {
    /// Reads the first instruction of `words`, or says why there is none.
    pub fn read(target: Target, words: &[u32]) -> Result<Self, String> {
        use Encoding::*;
        if target.generation() > 9 {
            return rdna::read(target, words);
        }
        let word = |index: usize| words.get(index).copied().unwrap_or(0);
        let pair = |first: usize| Bits::new(word(first), word(first + 1));
        let scales = Some(pair(0)).filter(|_| has_scales(target, pair(0), pair(2)));
        let (skipped, scaled) = if scales.is_some() {
            (2, SCALED)
        } else {
            (0, 0)
        };
        let bits = pair(skipped);
        let (form, opcode) = classify(bits).ok_or("no known encoding")?;
        let (encoding, number) = match (form, opcode) {
            (Vop3, 0..256) => (Vopc, opcode),
            (Vop3, 256..320) => (Vop2, opcode - 256),
            (Vop3, 320..448) => (Vop1, opcode - 320),
            _ => (form, opcode + scaled),
        };
        let entry = encoding
            .entries(target)
            .find(|entry| entry.number == number);
        let entry = entry.ok_or_else(|| no_such_opcode(target, form, opcode))?;
        let (mut fields, is_long) = match form {
            Sop2 | Sopk | Sop1 | Sopc | Sopp => {
                let fields = scalar(form, entry, bits);
                let is_long = fields.src.contains(&LITERAL);
                (Fields::Scalar(fields), is_long)
            }
            Vop2 | Vop1 | Vopc | Vop3 | Vop3p => vector(form, encoding == Vopc, entry, bits)
                .map_err(|what| format!("{} with {what}", entry.name))?,
            _ => (Fields::Memory(memory(target, form, entry, bits)), true),
        };
        if let (Fields::Vector(fields), Some(bits)) = (&mut fields, scales) {
            let byte = |i: u32| bits.small(11 + i, 1) | bits.small(59 + i, 1) << 1;
            fields.scales = Some([0, 1].map(|i| (bits.operand(32 + 9 * i, 9), byte(i))));
        }
        let length = skipped + 1 + usize::from(is_long);
        if words.len() < length {
            return Err(format!("{} cut off by the end of the code", entry.name));
        }
        Ok(Self {
            target,
            entry: *entry,
            encoding,
            fields,
            literal: word(1),
            words: length,
            dual: None,
        })
    }

    pub fn mnemonic(&self) -> &'static str {
        self.entry.name
    }

    /// Its length in bytes.
    pub fn size(&self) -> u32 {
        4 * self.words as u32
    }
}

pub(crate) fn no_such_opcode(target: Target, encoding: Encoding, number: u32) -> String {
    let encoding = format!("{encoding:?}").to_uppercase();
    format!(
        "{encoding} opcode {number} does not exist on {}",
        target.name()
    )
}

/// `sources` with those that an instruction has no field for.
pub(crate) fn with_implied(traits: Traits, dst: Number, [a, b, c]: [Number; 3]) -> [Number; 3] {
    match () {
        () if traits.contains(Traits::ACCUMULATES) => [a, b, dst],
        () if traits.contains(Traits::LITERAL_FACTOR) => [a, LITERAL, b],
        () if traits.contains(Traits::LITERAL_ADDEND) => [a, b, LITERAL],
        () => [a, b, c],
    }
}

/// The limits of `s_waitcnt` for `vmcnt`, `expcnt` and `lgkmcnt`, each with the value that means none.
pub(crate) fn wait_limits(bits: u16, target: Target) -> [(u8, u8); 3] {
    let split = [(bits & 15 | bits >> 14 << 4, 63), (bits >> 4 & 7, 7)];
    let limits = match target.generation() {
        9 => [split[0], split[1], (bits >> 8 & 15, 15)],
        10 => [split[0], split[1], (bits >> 8 & 63, 63)],
        _ => [(bits >> 10, 63), (bits & 7, 7), (bits >> 4 & 63, 63)],
    };
    limits.map(|(limit, most)| (limit as u8, most))
}

/// Whether two instructions are one: the load of scales, and a product that asks for them.
fn has_scales(target: Target, load: Bits, product: Bits) -> bool {
    target == Target::Gfx950
        && classify(load) == Some((Encoding::Vop3p, LOAD_SCALES))
        && matches!(classify(product), Some((Encoding::Vop3p, 45 | 46)))
        && product.flag(11)
        && ![32, 41]
            .iter()
            .any(|&first| load.operand(first, 9) == LITERAL)
}

fn classify(bits: Bits) -> Option<(Encoding, u32)> {
    use Encoding::*;
    let (encoding, first, count) = match bits.field(23, 9) {
        0x000..0x0f8 => (Vop2, 25, 6),
        0x0f8..0x0fc => (Vopc, 17, 8),
        0x0fc..0x100 => (Vop1, 9, 8),
        0x100..0x160 => (Sop2, 23, 7),
        0x160..0x17d => (Sopk, 23, 5),
        0x17d => (Sop1, 8, 8),
        0x17e => (Sopc, 16, 7),
        0x17f => (Sopp, 16, 7),
        0x180..0x188 => (Smem, 18, 8),
        0x1a0..0x1a7 => (Vop3, 16, 10),
        0x1a7 => (Vop3p, 16, 7),
        0x1b0..0x1b8 => (Ds, 17, 8),
        0x1b8..0x1c0 => (
            *[Flat, Scratch, Global].get(bits.field(14, 2) as usize)?,
            18,
            7,
        ),
        0x1c0..0x1c8 => (Mubuf, 18, 7),
        0x1d0..0x1d8 => (Mtbuf, 15, 4),
        0x1e0..0x1e8 => (Mimg, 18, 7),
        _ => return None,
    };
    Some((encoding, bits.field(first, count)))
}

pub(crate) fn scalar(encoding: Encoding, entry: &Entry, bits: Bits) -> ScalarFields {
    let dst = bits.operand(16, 7);
    let [a, b] = match encoding {
        Encoding::Sop2 | Encoding::Sopc => [bits.operand(0, 8), bits.operand(8, 8)],
        // Those of SOP1 that take two values modify their destination.
        Encoding::Sop1 => [bits.operand(0, 8), dst],
        _ if entry.has_literal => [LITERAL, 0],
        _ => [dst, 0],
    };
    ScalarFields {
        dst,
        src: [a, b, 0],
        immediate: bits.operand(0, 16),
    }
}

/// The fields, and whether a second word follows.
fn vector(
    encoding: Encoding,
    compares: bool,
    entry: &Entry,
    bits: Bits,
) -> Result<(Fields, bool), &'static str> {
    let (traits, mask_out) = (entry.traits(), entry.gives_flag());
    let mut fields = match encoding {
        Encoding::Vop3 => long(bits, mask_out, compares),
        Encoding::Vop3p if let Opcode::Matrix(shape) = entry.opcode => {
            matrix(bits, shape.is_sparse)
        }
        Encoding::Vop3p => packed(bits),
        _ => short(encoding, bits)?,
    };
    let is_short = matches!(fields.form, Form::Short) && fields.dpp.is_none();
    if !is_short && (fields.src.contains(&LITERAL) || traits.intersects(Traits::LITERAL)) {
        return Err("a literal in a two-word encoding");
    }
    fields.src = with_implied(traits, fields.dst, fields.src);
    if traits.contains(Traits::READS_VCC) {
        fields.mask_in = VCC;
    }
    if let Opcode::Move(kind) = entry.opcode {
        if matches!(kind, Move::ReadLane | Move::ReadFirstLane) {
            fields.dst -= VGPR;
        }
        if matches!(kind, Move::WriteAccumulator | Move::CopyAccumulator) {
            fields.dst += AGPR - VGPR;
        }
        if matches!(kind, Move::ReadAccumulator | Move::CopyAccumulator) && fields.src[0] >= VGPR {
            fields.src[0] += AGPR - VGPR;
        }
    }
    let long = !is_short || fields.src.contains(&LITERAL);
    Ok((Fields::Vector(fields), long))
}

/// VOP1, VOP2 and VOPC.
pub(crate) fn plain(bits: Bits) -> VectorFields {
    VectorFields {
        dst: bits.vgpr(17),
        src: [bits.operand(0, 9), bits.vgpr(9), 0],
        mask_out: VCC,
        mask_in: VCC,
        ..VectorFields::default()
    }
}

/// The same with their SDWA and DPP extensions.
pub(crate) fn short(encoding: Encoding, bits: Bits) -> Result<VectorFields, &'static str> {
    const DPP: Number = 250;
    let mut fields = plain(bits);
    let both = |first: u32, second: u32| bits.small(first, 1) | bits.small(second, 1) << 1;
    match fields.src[0] {
        SDWA => {
            let source = |first: u32, scalar: u32| {
                bits.vgpr(first) - if bits.flag(scalar) { VGPR } else { 0 }
            };
            fields.src[0] = source(32, 55);
            if encoding != Encoding::Vop1 {
                fields.src[1] = source(9, 63);
            }
            (fields.neg, fields.abs) = (both(52, 60), both(53, 61));
            let mut sdwa = Sdwa {
                src_select: [bits.small(48, 3), bits.small(56, 3)],
                sign_extend: both(51, 59),
                dst_select: 6,
                dst_unused: 0,
            };
            if encoding != Encoding::Vopc {
                (sdwa.dst_select, sdwa.dst_unused) = (bits.small(40, 3), bits.small(43, 2));
                (fields.clamp, fields.omod) = (bits.flag(45), bits.small(46, 2));
            } else if bits.flag(47) {
                fields.mask_out = bits.operand(40, 7);
            }
            if sdwa.src_select.contains(&7) || sdwa.dst_select == 7 || sdwa.dst_unused == 3 {
                return Err("a reserved SDWA selector");
            }
            fields.form = Form::Sdwa(sdwa);
        }
        DPP => {
            fields.src[0] = bits.vgpr(32);
            (fields.neg, fields.abs) = (both(52, 54), both(53, 55));
            fields.dpp = Some(DppFields::new(Bits(bits.0 >> 32)));
        }
        _ => {}
    }
    Ok(fields)
}

fn three_sources(form: Form, bits: Bits) -> VectorFields {
    VectorFields {
        form,
        dst: bits.vgpr(0),
        src: [
            bits.operand(32, 9),
            bits.operand(41, 9),
            bits.operand(50, 9),
        ],
        mask_in: bits.operand(50, 9),
        ..VectorFields::default()
    }
}

/// VOP3. An instruction with a carry has its register where the others have `abs` and `op_sel`.
pub(crate) fn long(bits: Bits, has_mask_out: bool, compares: bool) -> VectorFields {
    let mut fields = three_sources(Form::Long, bits);
    (fields.neg, fields.clamp, fields.omod) = (bits.small(61, 3), bits.flag(15), bits.small(59, 2));
    if has_mask_out && !compares {
        fields.mask_out = bits.operand(8, 7);
    } else {
        (fields.mask_out, fields.abs, fields.op_sel) =
            (bits.operand(0, 8), bits.small(8, 3), bits.small(11, 4));
    }
    fields
}

pub(crate) fn packed(bits: Bits) -> VectorFields {
    let op_sel_hi = bits.small(59, 2) | bits.small(14, 1) << 2;
    VectorFields {
        neg: bits.small(61, 3),
        abs: bits.small(8, 3),
        op_sel: bits.small(11, 3),
        clamp: bits.flag(15),
        ..three_sources(Form::Packed { op_sel_hi }, bits)
    }
}

fn matrix(bits: Bits, is_sparse: bool) -> VectorFields {
    let form = Form::Matrix(MatrixBroadcast {
        shared: bits.small(8, 3),
        chosen: bits.small(11, 4),
        pattern: bits.small(61, 3),
    });
    let mut fields = three_sources(form, bits);
    fields.dst = bits.data(0, 15);
    let sources = &mut fields.src[..if is_sparse { 2 } else { 3 }];
    for (source, acc) in sources.iter_mut().zip([59, 60, 15]) {
        if *source >= VGPR && bits.flag(acc) {
            *source += AGPR - VGPR;
        }
    }
    fields
}

fn memory(target: Target, encoding: Encoding, entry: &Entry, bits: Bits) -> MemoryFields {
    let has_scopes = target != Target::Gfx90a;
    let common = MemoryFields {
        address: bits.vgpr(32),
        raw: bits,
        ..MemoryFields::default()
    };
    match encoding {
        Encoding::Smem => {
            let (immediate, data) = (bits.flag(17), bits.operand(6, 7));
            MemoryFields {
                dst: data,
                data: [data; 2],
                base: Some(bits.operand(0, 6) * 2),
                scalar_offset: match (bits.flag(14), immediate) {
                    (true, _) => Some(bits.operand(57, 7)),
                    (false, false) => Some(bits.operand(32, 7)),
                    (false, true) => None,
                },
                offset: immediate.then(|| bits.signed(32, 21)),
                glc: bits.flag(16),
                ..common
            }
        }
        Encoding::Ds => MemoryFields {
            dst: bits.data(56, 25),
            data: [bits.data(40, 25), bits.data(48, 25)],
            offset: Some(bits.field(0, 16) as i32),
            gds: bits.flag(16),
            ..common
        },
        Encoding::Flat | Encoding::Global | Encoding::Scratch => MemoryFields {
            dst: bits.data(56, 55),
            data: [bits.data(40, 55); 2],
            base: Some(bits.operand(48, 7))
                .filter(|&base| base != 0x7f && encoding != Encoding::Flat),
            offset: Some(if encoding == Encoding::Flat {
                bits.field(0, 12) as i32
            } else {
                bits.signed(0, 13)
            }),
            lds: if has_scopes {
                entry.to_local
            } else {
                bits.flag(13)
            },
            has_vector: if has_scopes {
                bits.flag(13)
            } else {
                bits.field(48, 7) == 0x7f
            },
            scc: bits.flag(25),
            glc: bits.flag(16),
            slc: bits.flag(17),
            ..common
        },
        Encoding::Mimg => MemoryFields {
            dst: bits.data(40, 16),
            base: Some(bits.operand(48, 5) * 4),
            scalar_offset: Some(bits.operand(53, 5) * 4),
            glc: bits.flag(13),
            slc: bits.flag(25),
            ..common
        },
        _ => MemoryFields {
            dst: bits.data(40, 55),
            data: [bits.data(40, 55); 2],
            base: Some(bits.operand(48, 5) * 4),
            scalar_offset: Some(bits.operand(56, 8)),
            offset: Some(bits.field(0, 12) as i32),
            offen: bits.flag(12),
            idxen: bits.flag(13),
            glc: bits.flag(14),
            lds: encoding == Encoding::Mubuf && bits.flag(16),
            slc: bits.flag(if encoding == Encoding::Mubuf { 17 } else { 54 }),
            scc: bits.flag(if encoding == Encoding::Mubuf { 15 } else { 53 }),
            ..common
        },
    }
}
