//! The vector instructions that graphs are made of. Most have one opcode for AVX2 and AVX-512.

/// The host's vector instructions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Width {
    /// Eight lanes, in sixteen registers.
    #[default]
    Avx2 = 8,
    /// Sixteen lanes, in 32 registers.
    Avx512 = 16,
}

impl Width {
    pub(crate) fn lanes(self) -> usize {
        self as usize
    }

    pub(crate) fn bytes(self) -> usize {
        4 * self.lanes()
    }
}

/// A kind of register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Class {
    Vector,
    /// One of AVX-512's, with a bit for each lane.
    Mask,
}

/// An instruction on whole registers, unless it says otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Instruction {
    /// The legacy prefix that it stands for: none, `66`, `f3` or `f2`.
    pub prefix: u8,
    /// The opcode map: `0f`, `0f38` or `0f3a`, from one.
    pub map: u8,
    pub opcode: u8,
    pub is_wide: bool,
    pub is_short: bool,
    pub form: Form,
    pub immediate: Option<u8>,
    /// The bytes of its operand in memory under AVX-512, which scale a short displacement.
    pub size: u8,
    /// The registers of its first two sources, and of its result.
    pub takes: Class,
    pub gives: Class,
    /// It is VEX-encoded under AVX-512 too.
    pub is_vex: bool,
}

/// Where an instruction has its operands. A source that can be memory is the last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Form {
    Unary,
    /// The same, where the source cannot be memory.
    Direct,
    Binary,
    /// The same, where the sources can change places.
    Commutative,
    /// A register by an immediate count. This number completes the opcode.
    Shift(u8),
    /// The destination is where the others have their source.
    Narrowing,
    /// The third source is a register, which becomes the destination.
    Fused,
    /// The third source is a truth in a register, which chooses between the others.
    Blend,
}

impl Form {
    pub fn sources(self) -> usize {
        match self {
            Self::Unary | Self::Direct | Self::Shift(_) | Self::Narrowing => 1,
            Self::Binary | Self::Commutative => 2,
            Self::Fused | Self::Blend => 3,
        }
    }
}

impl Instruction {
    const fn new(prefix: u8, map: u8, opcode: u8, form: Form) -> Self {
        Self {
            prefix,
            map,
            opcode,
            is_wide: false,
            is_short: false,
            form,
            immediate: None,
            size: 64,
            takes: Class::Vector,
            gives: Class::Vector,
            is_vex: false,
        }
    }

    pub const fn with(mut self, immediate: u8) -> Self {
        self.immediate = Some(immediate);
        self
    }

    const fn wide(mut self) -> Self {
        self.is_wide = true;
        self
    }

    const fn short(mut self) -> Self {
        self.is_short = true;
        self
    }

    const fn sized(mut self, size: u8) -> Self {
        self.size = size;
        self
    }

    const fn of_mask(mut self) -> Self {
        self.takes = Class::Mask;
        self
    }

    pub const fn into_mask(mut self) -> Self {
        self.gives = Class::Mask;
        self
    }

    const fn on_masks(mut self) -> Self {
        self.is_vex = true;
        self.of_mask().into_mask()
    }

    /// The same operation on doubles.
    pub const fn on_doubles(mut self) -> Self {
        match self.map {
            1 => self.prefix = 1,
            2 => {}
            _ => self.opcode += 1,
        }
        self.wide()
    }

    /// The same instruction with no immediate.
    pub const fn bare(mut self) -> Self {
        self.immediate = None;
        self
    }
}

macro_rules! instructions {
    ($($name:ident = $prefix:literal $map:literal $opcode:literal $form:ident $(($n:literal))? $(.$change:ident$(($size:literal))?)*;)*) => {
        $(pub(crate) const $name: Instruction = Instruction::new($prefix, $map, $opcode, Form::$form$(($n))?)$(.$change($($size)?))*;)*
    };
}

instructions! {
    VMOVDQU = 2 1 0x6f Unary;
    VMOVDQU_STORE = 2 1 0x7f Narrowing;
    VMOVD = 1 1 0x6e Unary.short.sized(4);
    VMOVD_STORE = 1 1 0x7e Narrowing.short.sized(4);
    VMOVQ_STORE = 1 1 0xd6 Narrowing.short.wide.sized(8);
    VMOVMSKPS = 0 1 0x50 Unary;
    VPBROADCASTB = 1 2 0x78 Unary;
    VPBROADCASTD = 1 2 0x58 Unary.sized(4);

    VPADDD = 1 1 0xfe Commutative;
    VPSUBD = 1 1 0xfa Binary;
    VPMULLD = 1 2 0x40 Commutative;
    VPMULUDQ = 1 1 0xf4 Commutative.wide;
    VPMADDWD = 1 1 0xf5 Commutative;
    VPAND = 1 1 0xdb Commutative;
    VPANDN = 1 1 0xdf Binary;
    VPOR = 1 1 0xeb Commutative;
    VPXOR = 1 1 0xef Commutative;
    VPCMPEQD = 1 1 0x76 Commutative;
    VPCMPGTD = 1 1 0x66 Binary;
    VPMINUB = 1 1 0xda Commutative;
    VPMINSD = 1 2 0x39 Commutative;
    VPMINUD = 1 2 0x3b Commutative;
    VPMAXSD = 1 2 0x3d Commutative;
    VPMAXUD = 1 2 0x3f Commutative;
    VPSLLVD = 1 2 0x47 Binary;
    VPSRLVD = 1 2 0x45 Binary;
    VPSRAVD = 1 2 0x46 Binary;
    VPSLLD = 1 1 0x72 Shift(6);
    VPSRLD = 1 1 0x72 Shift(2);
    VPSRAD = 1 1 0x72 Shift(4);
    VPSRLQ = 1 1 0x73 Shift(2).wide;
    VBLENDVPS = 1 3 0x4a Blend;

    VPUNPCKLDQ = 1 1 0x62 Binary;
    VPUNPCKHDQ = 1 1 0x6a Binary;
    VPUNPCKLQDQ = 1 1 0x6c Binary.wide;
    VSHUFPS = 0 1 0xc6 Binary;
    VPSHUFD = 1 1 0x70 Unary;
    VPSHUFB = 1 2 0x00 Binary;
    VPERMD = 1 2 0x36 Binary;
    VPACKUSDW = 1 2 0x2b Binary;
    VPMOVZXWD = 1 2 0x33 Unary.sized(32);

    // The first source's NaN wins, so none of these is commutative.
    VADDPS = 0 1 0x58 Binary;
    VSUBPS = 0 1 0x5c Binary;
    VMULPS = 0 1 0x59 Binary;
    VDIVPS = 0 1 0x5e Binary;
    VSQRTPS = 0 1 0x51 Unary;
    VCMPPS = 0 1 0xc2 Binary;
    VROUNDPS = 1 3 0x08 Unary;
    VFMADD231PS = 1 2 0xb8 Fused;

    VCVTDQ2PS = 0 1 0x5b Unary;
    VCVTTPS2DQ = 2 1 0x5b Unary;
    VCVTDQ2PD = 2 1 0xe6 Unary.sized(32);
    VCVTPS2PD = 0 1 0x5a Unary.sized(32);
    VCVTPD2PS = 1 1 0x5a Unary.wide;
    VCVTPH2PS = 1 2 0x13 Unary.sized(32);
    VCVTPS2PH = 1 3 0x1d Narrowing;

    // Only AVX-512 has these.
    VPCMPD = 1 3 0x1f Binary.into_mask;
    VPCMPUD = 1 3 0x1e Binary.into_mask;
    VPBLENDMD = 1 2 0x64 Blend;
    VPTERNLOGD = 1 3 0x25 Fused;
    VSCALEFPS = 1 2 0x2c Binary;
    VPRORD = 1 1 0x72 Shift(0);
    VPMOVDW = 2 2 0x33 Narrowing;
    VPMOVD2M = 2 2 0x39 Direct.into_mask;
    VPMOVM2D = 2 2 0x38 Direct.of_mask;
    VPMOVM2Q = 2 2 0x38 Direct.of_mask.wide;
    KANDW = 0 1 0x41 Commutative.on_masks;
    KANDNW = 0 1 0x42 Binary.on_masks;
    KORW = 0 1 0x45 Commutative.on_masks;
    KXORW = 0 1 0x47 Commutative.on_masks;
    KNOTW = 0 1 0x44 Direct.on_masks.short;
    KMOVW = 0 1 0x90 Unary.on_masks.short;
    KMOVW_STORE = 0 1 0x91 Narrowing.on_masks.short;
    KMOVW_FROM_GPR = 0 1 0x92 Direct.on_masks.short;
    KMOVW_TO_GPR = 0 1 0x93 Direct.on_masks.short;
}
