//! The vector instructions that graphs are made of, and their VEX encodings.

/// An instruction on 256 bits, unless it says otherwise.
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
}

/// Where an instruction has its operands. A source that can be memory is the last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Form {
    Unary,
    Binary,
    /// The same, where the sources can change places.
    Commutative,
    /// A register by an immediate count. This number completes the opcode.
    Shift(u8),
    /// The destination is where the others have their source.
    Narrowing,
    /// The third source is a register, which becomes the destination.
    Fused,
    /// The third source is a register, whose number is the immediate.
    Blend,
}

impl Form {
    pub fn sources(self) -> usize {
        match self {
            Self::Unary | Self::Shift(_) | Self::Narrowing => 1,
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

    /// The same operation on doubles.
    pub const fn on_doubles(mut self) -> Self {
        match self.map {
            1 => self.prefix = 1,
            2 => self.is_wide = true,
            _ => self.opcode += 1,
        }
        self
    }
}

macro_rules! instructions {
    ($($name:ident = $prefix:literal $map:literal $opcode:literal $form:ident $(($n:literal))? $(.$change:ident)*;)*) => {
        $(pub(crate) const $name: Instruction = Instruction::new($prefix, $map, $opcode, Form::$form$(($n))?)$(.$change())*;)*
    };
}

instructions! {
    VMOVDQU = 2 1 0x6f Unary;
    VMOVDQU_STORE = 2 1 0x7f Narrowing;
    VMOVD = 1 1 0x6e Unary.short;
    VMOVD_STORE = 1 1 0x7e Narrowing.short;
    VMOVMSKPS = 0 1 0x50 Unary;
    VPBROADCASTB = 1 2 0x78 Unary;
    VPBROADCASTD = 1 2 0x58 Unary;

    VPADDD = 1 1 0xfe Commutative;
    VPSUBD = 1 1 0xfa Binary;
    VPMULLD = 1 2 0x40 Commutative;
    VPMULUDQ = 1 1 0xf4 Commutative;
    VPMADDWD = 1 1 0xf5 Commutative;
    VPAND = 1 1 0xdb Commutative;
    VPANDN = 1 1 0xdf Binary;
    VPOR = 1 1 0xeb Commutative;
    VPXOR = 1 1 0xef Commutative;
    VPCMPEQD = 1 1 0x76 Commutative;
    VPCMPGTD = 1 1 0x66 Binary;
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
    VPSRLQ = 1 1 0x73 Shift(2);
    VBLENDVPS = 1 3 0x4a Blend;
    VPBLENDD = 1 3 0x02 Binary;

    VPUNPCKLDQ = 1 1 0x62 Binary;
    VPUNPCKHDQ = 1 1 0x6a Binary;
    VPUNPCKLQDQ = 1 1 0x6c Binary;
    VSHUFPS = 0 1 0xc6 Binary;
    VPERMQ = 1 3 0x00 Unary.wide;
    VPACKUSDW = 1 2 0x2b Binary;
    VPMOVZXWD = 1 2 0x33 Unary;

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
    VCVTDQ2PD = 2 1 0xe6 Unary;
    VCVTPS2PD = 0 1 0x5a Unary;
    VCVTPD2PS = 1 1 0x5a Unary;
    VCVTPH2PS = 1 2 0x13 Unary;
    VCVTPS2PH = 1 3 0x1d Narrowing;
}
