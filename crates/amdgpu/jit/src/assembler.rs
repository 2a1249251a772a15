//! Writes x86-64 instructions, and the constants that they read.

use rustc_hash::FxHashMap;

use crate::x86::{Instruction, Width};

/// A general register, by its number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Gpr(pub u8);

pub(crate) const RAX: Gpr = Gpr(0);
pub(crate) const RCX: Gpr = Gpr(1);
pub(crate) const RDX: Gpr = Gpr(2);
pub(crate) const RSP: Gpr = Gpr(4);
pub(crate) const RSI: Gpr = Gpr(6);
pub(crate) const RDI: Gpr = Gpr(7);
pub(crate) const R8: Gpr = Gpr(8);

/// A register or a place in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operand {
    Register(u8),
    Memory {
        base: Gpr,
        index: Option<Gpr>,
        offset: i32,
    },
    /// The constant with this number.
    Constant(u16),
}

impl Operand {
    pub fn at(base: Gpr, offset: i32) -> Self {
        let index = None;
        Self::Memory {
            base,
            index,
            offset,
        }
    }
}

#[derive(Default)]
pub(crate) struct Assembler {
    pub width: Width,
    pub bytes: Vec<u8>,
    constants: Vec<[u32; 16]>,
    numbers: FxHashMap<[u32; 16], u16>,
    /// Each use of a constant: where its distance goes, where its instruction ends, and its number.
    uses: Vec<(usize, usize, u16)>,
}

impl Assembler {
    pub fn new(width: Width) -> Self {
        Self {
            width,
            ..Self::default()
        }
    }

    pub fn constant(&mut self, lanes: [u32; 16]) -> Operand {
        Operand::Constant(*self.numbers.entry(lanes).or_insert_with(|| {
            self.constants.push(lanes);
            self.constants.len() as u16 - 1
        }))
    }

    pub fn raw(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    /// `register` and `operand` go to the ModRM byte, and `extra` to the prefix.
    pub fn vector(&mut self, instruction: Instruction, register: u8, extra: u8, operand: Operand) {
        self.masked(instruction, register, extra, operand, 0);
    }

    /// The same under one of AVX-512's masks, unless `mask` is 0.
    pub fn masked(
        &mut self,
        instruction: Instruction,
        register: u8,
        extra: u8,
        operand: Operand,
        mask: u8,
    ) {
        let scale = match self.width == Width::Avx2 || instruction.is_vex {
            true => {
                self.vex(instruction, register, extra, operand);
                1
            }
            false => {
                self.evex(instruction, register, extra, operand, mask);
                instruction.size.into()
            }
        };
        self.raw(&[instruction.opcode]);
        self.scaled(register, (operand, scale), instruction.immediate);
    }

    fn evex(
        &mut self,
        instruction: Instruction,
        register: u8,
        extra: u8,
        operand: Operand,
        mask: u8,
    ) {
        let other = if let Operand::Register(number) = operand {
            number
        } else {
            0
        };
        let high_bits = (register & 8) << 4 | (other & 24) << 2 | register & 16;
        let length = if instruction.is_short { 0 } else { 0x40 };
        self.raw(&[
            0x62,
            !high_bits & 0xf0 | instruction.map,
            u8::from(instruction.is_wide) << 7 | (!extra & 15) << 3 | 4 | instruction.prefix,
            length | (!extra & 16) >> 1 | mask,
        ]);
    }

    fn vex(&mut self, instruction: Instruction, register: u8, extra: u8, operand: Operand) {
        let is_low = |number: u8| u8::from(number < 8);
        let operand_is_low = if let Operand::Register(number) = operand {
            is_low(number)
        } else {
            1
        };
        let last = (!extra & 15) << 3 | u8::from(!instruction.is_short) << 2 | instruction.prefix;
        match (instruction.map, instruction.is_wide, operand_is_low) {
            (1, false, 1) => self.raw(&[0xc5, is_low(register) << 7 | last]),
            (map, is_wide, low) => {
                self.raw(&[
                    0xc4,
                    is_low(register) << 7 | 1 << 6 | low << 5 | map,
                    u8::from(is_wide) << 7 | last,
                ]);
            }
        }
    }

    /// The ModRM byte and all that follows it. Only the first eight general registers are used.
    pub fn operands(&mut self, register: u8, operand: Operand) {
        self.scaled(register, (operand, 1), None);
    }

    fn scaled(&mut self, register: u8, (operand, scale): (Operand, i32), immediate: Option<u8>) {
        let register = (register & 7) << 3;
        match operand {
            Operand::Register(number) => self.raw(&[0xc0 | register | number & 7]),
            Operand::Memory {
                base,
                index,
                offset,
            } => {
                let short = i8::try_from(offset / scale)
                    .ok()
                    .filter(|_| offset % scale == 0);
                let mode = if short.is_some() { 0x40 } else { 0x80 };
                match (base, index) {
                    (RSP, _) | (_, Some(_)) => {
                        self.raw(&[mode | register | 4, index.unwrap_or(RSP).0 << 3 | base.0])
                    }
                    _ => self.raw(&[mode | register | base.0]),
                }
                match short {
                    Some(short) => self.raw(&short.to_le_bytes()),
                    None => self.raw(&offset.to_le_bytes()),
                }
            }
            Operand::Constant(number) => {
                self.raw(&[register | 5, 0, 0, 0, 0]);
                let end = self.bytes.len();
                self.uses
                    .push((end - 4, end + usize::from(immediate.is_some()), number));
            }
        }
        self.bytes.extend(immediate);
    }

    /// A jump with these bytes before its distance. Returns its end, for [`Assembler::aim`].
    pub fn jump(&mut self, opcode: [u8; 2]) -> usize {
        self.raw(&opcode);
        self.raw(&[0; 4]);
        self.bytes.len()
    }

    /// Makes the jump that ends at `end` go to `target`.
    pub fn aim(&mut self, end: usize, target: usize) {
        self.patch(end - 4, target.wrapping_sub(end) as u32);
    }

    pub fn patch(&mut self, at: usize, value: u32) {
        self.bytes[at..at + 4].copy_from_slice(&value.to_le_bytes());
    }

    /// Fills with breakpoints up to a multiple of `size`.
    pub fn align(&mut self, size: usize) {
        self.bytes
            .resize(self.bytes.len().next_multiple_of(size), 0xcc);
    }

    /// The code, followed by its constants.
    pub fn finish(mut self) -> Vec<u8> {
        self.align(64);
        let start = self.bytes.len();
        for (at, end, number) in std::mem::take(&mut self.uses) {
            self.patch(
                at,
                (start + self.width.bytes() * usize::from(number) - end) as u32,
            );
        }
        let lanes = self
            .constants
            .iter()
            .flat_map(|it| &it[..self.width.lanes()]);
        self.bytes.extend(lanes.flat_map(|it| it.to_le_bytes()));
        self.bytes
    }
}
