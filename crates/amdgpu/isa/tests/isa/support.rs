//! An assembler, a plain memory, and seeded operands.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use ironwave_amdgpu_isa::*;
pub use ironwave_random::Random;

/// An instruction set, and the size of the waves that run its code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gpu {
    pub target: Target,
    pub wave_size: WaveSize,
}

/// What the helpers that are given no [`Gpu`] run on.
pub const GFX90A: Gpu = Gpu::wave64(Target::Gfx90a);
pub const GFX942: Gpu = Gpu::wave64(Target::Gfx942);
pub const GFX950: Gpu = Gpu::wave64(Target::Gfx950);
pub const GFX1030: Gpu = Gpu::wave32(Target::Gfx1030);
pub const GFX1100: Gpu = Gpu::wave32(Target::Gfx1100);
pub const GFX1151: Gpu = Gpu::wave32(Target::Gfx1151);
pub const GFX1201: Gpu = Gpu::wave32(Target::Gfx1201);
pub const TARGET: Target = GFX90A.target;
pub const WAVE: WaveSize = GFX90A.wave_size;
pub const CODE: u64 = 0x7000_0000_1000;
/// Global memory straddles a 4 GiB boundary, so that high dwords of addresses differ.
pub const GLOBAL: u64 = 0x5_ffff_8000;
pub const VCC: u8 = 106;
/// The last dword of a plain buffer descriptor: any data format but "invalid".
pub const BOUND: u32 = 4 << 15;

/// A directory under `/usr/lib` or under one of its multiarch directories.
pub fn library_directory(suffix: &str) -> Option<PathBuf> {
    let multiarch = std::fs::read_dir("/usr/lib")
        .ok()?
        .flatten()
        .map(|entry| entry.path());
    multiarch
        .chain(["/usr/lib".into()])
        .map(|root| root.join(suffix))
        .find(|path| path.is_dir())
}

pub fn is_present(need: &str) -> bool {
    match need {
        #[cfg(target_arch = "x86_64")]
        "AVX2" => is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma"),
        "rocm-device-libs" => library_directory("amdgcn/bitcode").is_some(),
        "piglit" => library_directory("piglit/tests/cl").is_some(),
        tool => std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default())
            .any(|path| path.join(tool).is_file()),
    }
}

impl Gpu {
    pub const fn wave64(target: Target) -> Self {
        let wave_size = WaveSize::Wave64;
        Self { target, wave_size }
    }

    pub const fn wave32(target: Target) -> Self {
        let wave_size = WaveSize::Wave32;
        Self { target, wave_size }
    }

    pub fn lanes(self) -> usize {
        self.wave_size.lanes() as usize
    }

    /// The wave size as a feature of LLVM's, and its syntax for halves of registers.
    pub fn feature(self) -> String {
        let halves = if self.target.generation() > 10 {
            ",+real-true16"
        } else {
            ""
        };
        format!("+wavefrontsize{}{halves}", self.lanes())
    }

    pub fn llvm_mc(self, arguments: &[&str], source: &str) -> Output {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        file.write_all(source.as_bytes()).unwrap();
        Command::new("llvm-mc-22")
            .arg("-triple=amdgcn-amd-amdhsa")
            .arg(format!("-mcpu={}", self.target.name()))
            .arg(format!("-mattr={}", self.feature()))
            .args(arguments)
            .arg(file.path())
            .output()
            .unwrap()
    }

    /// Assembles instructions that `;` separates, followed by `s_endpgm`.
    pub fn machine_code(self, source: &str) -> Vec<u8> {
        let source = source.replace(';', "\n") + "\ns_endpgm\n";
        let output = self.llvm_mc(&["-show-encoding"], &source);
        let errors = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{errors}");
        encodings(&output).concat()
    }

    /// The same, loaded at [`CODE`].
    pub fn assemble(self, source: &str) -> Code {
        Code::new(
            self.target,
            &self.machine_code(source),
            CODE,
            Vectors::Detect,
        )
    }

    pub fn wave(self) -> Wave {
        Wave::new(self.wave_size)
    }

    pub fn machine(self) -> Machine {
        Machine::of(self.wave_size)
    }
}

impl std::fmt::Display for Gpu {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}_wave{}", self.target.name(), self.lanes())
    }
}

/// The bytes of each instruction that `-show-encoding` printed.
pub fn encodings(output: &Output) -> Vec<Vec<u8>> {
    let bytes = |line: &str| {
        let list = line.split_once("encoding: [")?.1.trim_end_matches(']');
        list.split(',')
            .map(|byte| u8::from_str_radix(byte.strip_prefix("0x")?, 16).ok())
            .collect()
    };
    String::from_utf8_lossy(&output.stdout)
        .lines()
        .filter_map(bytes)
        .collect()
}

pub fn assemble(source: &str) -> Code {
    GFX90A.assemble(source)
}

pub fn machine_code(source: &str) -> Vec<u8> {
    GFX90A.machine_code(source)
}

pub fn bytes_of(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

pub fn files_in(directory: &Path, extension: &str) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(directory)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let mut files: Vec<_> = paths
        .filter(|path| path.extension().is_some_and(|found| found == extension))
        .collect();
    files.sort();
    files
}

pub trait Operands {
    fn float(&mut self, width: u32, fraction: u32) -> u64;
    fn operand(&mut self) -> u64;
}

impl Operands for Random {
    /// A float of `width` bits, rich in zeros, denormals, ties, infinities and NaNs.
    fn float(&mut self, width: u32, fraction: u32) -> u64 {
        let top = (1u64 << (width - 1 - fraction)) - 1;
        let (any, near) = (self.bits() & top, top / 2 - 12 + self.below(25u64));
        let exponent = self.pick(&[0, 1, top, top - 1, top / 2, any, any, near, near, near]);
        let bits = self.bits();
        let few = bits << self.below(fraction);
        let mantissa =
            self.pick(&[0, 1, u64::MAX, few, few, bits, bits, bits]) & ((1 << fraction) - 1);
        (bits >> 63) << (width - 1) | exponent << fraction | mantissa
    }

    /// Bits that are interesting as some type.
    fn operand(&mut self) -> u64 {
        let bits = self.bits();
        match self.below(10) {
            0 => bits,
            1 => (bits as i64 >> self.below(64)) as u64,
            2 => (i64::from(self.below(300)) - 150) as u64,
            3 => (1u64 << self.pick(&[0, 15, 16, 23, 24, 31, 32, 63])).wrapping_sub(bits % 3),
            4 | 5 => bits << 32 | self.float(16, 10) << 16 | self.float(16, 10),
            6 | 7 => self.float(32, 23) << 32 | self.float(32, 23),
            _ => self.float(64, 52),
        }
    }
}

/// Three flat memories, and a record of the accesses.
#[derive(Clone, PartialEq)]
pub struct Machine {
    pub spaces: [Vec<u8>; 3],
    pub wave_size: WaveSize,
    pub per_lane: bool,
    pub log: Vec<(u64, AccessKind, Space, u64, Pattern)>,
    time: u64,
}

impl Machine {
    pub fn new() -> Self {
        Self::of(WAVE)
    }

    pub fn of(wave_size: WaveSize) -> Self {
        let mut rng = Random::new(7);
        let spaces = [0x10000, 0x2000, 0x4000].map(|size| {
            (0..size / 8)
                .flat_map(|_| rng.operand().to_le_bytes())
                .collect()
        });
        Self {
            spaces,
            wave_size,
            per_lane: false,
            log: Vec::new(),
            time: 0,
        }
    }

    pub fn index(&self, space: Space, lane: u32, address: u64) -> usize {
        (match space {
            Space::Global => address.wrapping_sub(GLOBAL),
            Space::Local => address,
            Space::Private => abi::scratch_index(self.wave_size, lane, address),
        }) as usize
    }

    /// The little-endian value that a lane sees at an address.
    pub fn get(&self, space: Space, lane: u32, address: u64, width: u64) -> u128 {
        let byte = |n| self.spaces[space as usize][self.index(space, lane, address + n)];
        (0..width)
            .rev()
            .fold(0, |value, n| value << 8 | u128::from(byte(n)))
    }

    pub fn set(&mut self, space: Space, lane: u32, address: u64, width: u64, value: u128) {
        for n in 0..width {
            let index = self.index(space, lane, address + n);
            self.spaces[space as usize][index] = (value >> (8 * n)) as u8;
        }
    }

    /// Runs to `s_endpgm`.
    pub fn finish(&mut self, code: &Code, wave: &mut Wave) {
        wave.set_pc(CODE);
        assert_eq!(wave.run(code, self, 100_000).stop, Stop::End);
    }
}

impl Memory for Machine {
    /// Also holds every access to what it promises about itself.
    fn access(&mut self, access: &Access<'_>) -> Result<Grant<'_>, Fault> {
        self.log.push((
            access.pc,
            access.kind,
            access.space,
            access.lanes,
            access.pattern,
        ));
        let addresses: Vec<u64> = access.addresses().map(|(_, address)| address).collect();
        let origin = if access.space == Space::Global {
            GLOBAL
        } else {
            0
        };
        let span = access.span();
        let range =
            span.start.checked_sub(origin).ok_or(Fault)? as usize..(span.end - origin) as usize;
        let window = self.spaces[access.space as usize]
            .get_mut(range)
            .ok_or(Fault)?;
        let width = u64::from(access.width);
        assert_eq!(addresses.iter().min(), Some(&access.start));
        assert_eq!(addresses.iter().max(), Some(&(access.end - width)));
        match access.pattern {
            Pattern::Uniform => assert_eq!(access.start + width, access.end),
            Pattern::Contiguous => {
                assert!(addresses.windows(2).all(|pair| pair[0] + width == pair[1]))
            }
            Pattern::Scattered => {}
        }
        Ok(if self.per_lane {
            Grant::PerLane
        } else {
            Grant::Window(window)
        })
    }

    fn read(&mut self, access: &Access<'_>, lane: u32, bytes: &mut [u8]) -> Result<(), Fault> {
        for (byte, address) in bytes.iter_mut().zip(access.address(lane)..) {
            *byte = self.get(access.space, lane, address, 1) as u8;
        }
        Ok(())
    }

    fn write(&mut self, access: &Access<'_>, lane: u32, bytes: &[u8]) -> Result<(), Fault> {
        for (&byte, address) in bytes.iter().zip(access.address(lane)..) {
            self.set(access.space, lane, address, 1, byte.into());
        }
        Ok(())
    }

    fn clock(&mut self, _: Clock) -> u64 {
        self.time += 10;
        self.time
    }
}

pub fn wave() -> Wave {
    GFX90A.wave()
}

pub fn lanes(value: impl FnMut(usize) -> u32) -> [u32; 64] {
    std::array::from_fn(value)
}

pub fn set_pair(wave: &mut Wave, first: u8, value: impl FnMut(usize) -> u64) {
    let values: [u64; 64] = std::array::from_fn(value);
    wave.set_vgpr(first, &values.map(|value| value as u32));
    wave.set_vgpr(first + 1, &values.map(|value| (value >> 32) as u32));
}

/// A lane's value in `count` registers.
pub fn tuple(wave: &Wave, first: u8, count: u8, lane: usize) -> u128 {
    (first..first + count).rev().fold(0, |value, index| {
        value << 32 | u128::from(wave.vgpr(index)[lane])
    })
}

pub fn scalar_pair(wave: &Wave, first: u8) -> u64 {
    u64::from(wave.sgpr(first + 1)) << 32 | u64::from(wave.sgpr(first))
}

pub fn set_scalar_pair(wave: &mut Wave, first: u8, value: u64) {
    wave.set_sgprs(first, &[value as u32, (value >> 32) as u32]);
}

/// The first register that differs, with its two values.
pub fn difference([a, b]: &[Wave; 2]) -> String {
    let scalars = (0..=255).map(|n| (format!("s{n}"), a.sgpr(n), b.sgpr(n)));
    let lanes = |n: u8| {
        (0..64).map(move |lane| (format!("v{n}[{lane}]"), a.vgpr(n)[lane], b.vgpr(n)[lane]))
    };
    let first = scalars
        .chain((0..=255).flat_map(lanes))
        .find(|(_, ours, theirs)| ours != theirs);
    format!("{first:x?}")
}

/// A wave of 32 has no other lanes, whatever its rows hold there.
pub fn are_equal(gpu: Gpu, [a, b]: &[Wave; 2]) -> bool {
    a == b
        || gpu.lanes() == 32
            && a.pc() == b.pc()
            && (0..=255).all(|n| a.sgpr(n) == b.sgpr(n) && a.vgpr(n)[..32] == b.vgpr(n)[..32])
}

type Judge<'a> = &'a mut dyn FnMut([u64; 3], bool, u64, bool);

pub fn sample(source: &str, waves: u32, judge: Judge<'_>) {
    sample_on(GFX90A, source, waves, judge);
}

/// Runs `source` on seeded operands in v[2:3], v[4:5] and v[6:7], and a seeded VCC. Gives `judge`
/// each lane's operands with its VCC bit, and its v[0:1] with its VCC bit afterwards.
pub fn sample_on(gpu: Gpu, source: &str, waves: u32, judge: Judge<'_>) {
    let (code, mut rng) = (gpu.assemble(source), Random::new(1));
    let (mut wave, mut machine) = (gpu.wave(), gpu.machine());
    for _ in 0..waves {
        let operands: [[u64; 3]; 64] = std::array::from_fn(|_| {
            let [a, b, c] = [(); 3].map(|()| rng.operand());
            [a, if rng.below(16) == 0 { a } else { b }, c]
        });
        wave.reset(CODE, gpu.wave_size, FloatMode::default());
        (0..3).for_each(|i| set_pair(&mut wave, 2 + 2 * i as u8, |lane| operands[lane][i]));
        let before = rng.bits();
        set_scalar_pair(&mut wave, VCC, before);
        machine.finish(&code, &mut wave);
        for (lane, &operands) in operands[..gpu.lanes()].iter().enumerate() {
            let after = scalar_pair(&wave, VCC) >> lane & 1 == 1;
            judge(
                operands,
                before >> lane & 1 == 1,
                tuple(&wave, 0, 2, lane) as u64,
                after,
            );
        }
    }
}

/// A type that a reference function takes or returns. A NaN result is the positive one with no
/// payload, since the host's are not to be trusted.
pub trait Bits: Copy {
    fn of(bits: u64) -> Self;
    fn bits(self) -> u64;
}

macro_rules! bits {
    ($($t:ty: $unsigned:ty),*; $($float:ty: $raw:ty = $nan:expr),*) => {
        $(impl Bits for $t {
            fn of(bits: u64) -> Self { bits as $t }
            fn bits(self) -> u64 { (self as $unsigned).into() }
        })*
        $(impl Bits for $float {
            fn of(bits: u64) -> Self { Self::from_bits(bits as $raw) }
            fn bits(self) -> u64 { if self.is_nan() { $nan } else { self.to_bits().into() } }
        })*
    };
}

bits!(u16: u16, i16: u16, u32: u32, i32: u32, u64: u64, i64: u64;
    half::f16: u16 = 0x7e00, f32: u32 = 0x7fc0_0000, f64: u64 = 0x7ff8 << 48);

/// `result`, with the sign and the payload of a quiet NaN cleared where `expected` has a NaN.
pub fn plain_nans(result: u64, expected: u64) -> u64 {
    let double = (0x7ff8 << 48, u64::MAX, 0);
    let singles = [0, 32].map(|first| (0x7fc0_0000, 0xffff_ffff, first));
    let halves = [0, 16].map(|first| (0x7e00, 0xffff, first));
    let places = [double].into_iter().chain(singles).chain(halves);
    places.fold(result, |result, (nan, all, first)| {
        match expected >> first & all == nan {
            true => result & !((all & !nan) << first),
            false => result,
        }
    })
}

pub fn agrees(source: &str, expected: &dyn Fn([u64; 3]) -> u64) {
    agrees_after(|result, _| result, source, expected);
}

pub fn agrees_after(view: fn(u64, u64) -> u64, source: &str, expected: &dyn Fn([u64; 3]) -> u64) {
    agrees_on(GFX90A, view, source, expected);
}

pub fn agrees_on(
    gpu: Gpu,
    view: fn(u64, u64) -> u64,
    source: &str,
    expected: &dyn Fn([u64; 3]) -> u64,
) {
    sample_on(gpu, source, 200, &mut |operands, _, result, _| {
        let expected = expected(operands);
        assert!(
            view(result, expected) == expected,
            "{source} on {operands:x?} gave {result:#x}, not {expected:#x}"
        );
    });
}

/// `check!(source, |a: T, ...| expected)`: v[0:1] holds what the host computes. A first
/// `on gpu;` chooses another than gfx90a.
macro_rules! check {
    (on $gpu:expr; $source:expr, |$($name:ident: $t:ty),*| $expected:expr) => {
        crate::support::check!(on $gpu; |result, _| result, $source, |$($name: $t),*| $expected)
    };
    (on $gpu:expr; $view:expr, $source:expr, |$($name:ident: $t:ty),*| $expected:expr) => {
        crate::support::agrees_on($gpu, $view, &$source, &|[$($name,)* ..]| {
            $(let $name = <$t as crate::support::Bits>::of($name);)*
            let expected = $expected;
            crate::support::Bits::bits(expected)
        })
    };
    ($($rest:tt)*) => {
        crate::support::check!(on crate::support::GFX90A; $($rest)*)
    };
}

pub(crate) use check;
