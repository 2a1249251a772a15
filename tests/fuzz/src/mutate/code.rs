//! Makes and changes machine code.

use std::cell::RefCell;

use ironwave_amdgpu_isa::{
    Access, Clock, Code, Fault, Grant, Memory, Stop, Target, Vectors, Wave, WaveSize,
};

use crate::Random;

/// Its fixed bits, and the position and the width of its opcode.
type Encoding = (u32, u32, u32);

pub const MIMG: Encoding = (0xf000_0000, 18, 7);
const ENCODINGS: &[Encoding] = &[
    (0x8000_0000, 23, 6),  // SOP2
    (0xb000_0000, 23, 5),  // SOPK
    (0xbe80_0000, 8, 6),   // SOP1
    (0xbf00_0000, 16, 5),  // SOPC
    (0xbf80_0000, 16, 5),  // SOPP
    (0xc000_0000, 18, 8),  // SMEM
    (0x0000_0000, 25, 6),  // VOP2
    (0x7e00_0000, 9, 7),   // VOP1
    (0x7c00_0000, 17, 8),  // VOPC
    (0xd000_0000, 16, 10), // VOP3
    (0xd000_0000, 16, 10),
    (0xd380_0000, 16, 7), // VOP3P
    (0xd800_0000, 17, 8), // DS
    (0xdc00_0000, 18, 7), // FLAT
    (0xdc00_4000, 18, 7), // SCRATCH
    (0xdc00_8000, 18, 7), // GLOBAL
    (0xe000_0000, 18, 7), // MUBUF
    MIMG,
];

/// Bytes that name the registers which `kernels/stream.cl` fills.
const REGISTERS: &[u8] = &[0, 0, 1, 2, 3, 4, 4, 5, 5, 6, 8, 10, 0x7f, 0x80];

struct NoMemory;

impl Memory for NoMemory {
    fn access(&mut self, _: &Access<'_>) -> Result<Grant<'_>, Fault> {
        Err(Fault)
    }

    fn read(&mut self, _: &Access<'_>, _: u32, _: &mut [u8]) -> Result<(), Fault> {
        Err(Fault)
    }

    fn write(&mut self, _: &Access<'_>, _: u32, _: &[u8]) -> Result<(), Fault> {
        Err(Fault)
    }

    fn clock(&mut self, _: Clock) -> u64 {
        0
    }
}

/// The size of the first instruction, if the interpreter has a meaning for it.
fn executable_size(bytes: &[u8]) -> Option<usize> {
    thread_local!(static WAVE: RefCell<Wave> = RefCell::new(Wave::new(WaveSize::Wave64)));
    let code = Code::new(Target::Gfx90a, bytes, 0, Vectors::Detect);
    let size = code.disassemble(0).ok()?.size as usize;
    let run = WAVE.with_borrow_mut(|wave| {
        wave.set_pc(0);
        wave.run(&code, &mut NoMemory, 1)
    });
    (!matches!(run.stop, Stop::Error(_) | Stop::End)).then_some(size)
}

/// An instruction that the interpreter executes, mostly on the first few registers.
fn instruction(random: &mut Random) -> Vec<u8> {
    let encoding = random.pick(ENCODINGS);
    instruction_of(random, encoding)
}

/// The same in one encoding.
pub fn instruction_of(random: &mut Random, (fixed, low, width): Encoding) -> Vec<u8> {
    for _ in 0..40 {
        let mut bytes = [0; 8].map(|_| match random.below(8) {
            0 => random.bits() as u8,
            1 => random.pick(&[0x7c, 0x7e, 0xc1, 0xf9, 0xfa, 0xfd, 0xff]),
            _ => random.pick(REGISTERS),
        });
        if fixed == MIMG.0 {
            // The image is in s[16:23], and the sampler in s[28:31].
            (bytes[6], bytes[7]) = (random.pick(&[0xe4, 0x04]), 0);
        }
        let mut first = u32::from_le_bytes([bytes[0], bytes[1], bytes[2], bytes[3]]);
        first ^= (random.bits() & random.bits() & random.bits()) as u32;
        if fixed >> 31 == 0 && random.below(4) != 0 {
            // The fields of the short vector encodings do not lie on bytes.
            let [a, b, d] = [0; 3].map(|_| u32::from(random.pick(REGISTERS)));
            first = random.pick(&[a | 256, a | 256, a, 0xf9, 0xfa]) | b << 9 | d << 17;
        }
        let free = ((1 << low) - 1) & if fixed >> 26 == 0x37 { !0xc000 } else { !0 };
        let destination = match low {
            8 => first & 0x7f << 16,
            9 => first & 0xf << 17,
            _ => 0,
        };
        first = fixed | (random.below(1 << width) as u32) << low | first & free | destination;
        bytes[..4].copy_from_slice(&first.to_le_bytes());
        if let Some(size) = executable_size(&bytes) {
            return bytes[..size].to_vec();
        }
    }
    random.bits().to_le_bytes().to_vec()
}

/// Changes a bit, copies a word, or puts a new instruction somewhere in `code`.
pub fn edit(random: &mut Random, code: &mut [u8]) {
    let [at, from] = [(); 2].map(|()| 4 * random.below(code.len() / 4));
    match random.below(4) {
        _ if code.len() < 4 => {}
        0 => code.copy_within(from..from + 4, at),
        1 => (code[at..].iter_mut().zip(instruction(random))).for_each(|(old, new)| *old = new),
        _ => code[at + random.below(4)] ^= 1 << random.below(8),
    }
}

/// Up to `most` new instructions.
pub fn stream(random: &mut Random, most: usize) -> Vec<u8> {
    let count = 1 + random.below(most);
    (0..count).flat_map(|_| instruction(random)).collect()
}
