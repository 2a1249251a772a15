//! The length, the memory operand and the control flow of an x86-64 instruction.
//!
//! What an instruction computes does not matter, since its copy does that. One that is not listed
//! is not translated.

use crate::platform::decode::{Mask, Prefixes};
use crate::platform::gather::{Gather, Lanes};

const RSP: u8 = 4;
const RBP: u8 = 5;

/// Where a memory operand lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Address {
    /// Registers are numbered as in the encoding, and an index comes with the log of its scale.
    Sum {
        base: Option<u8>,
        index: Option<(u8, u8)>,
        displacement: i32,
        is_thread_local: bool,
    },
    /// It is relative to the instruction.
    Fixed(u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Use {
    pub address: Address,
    pub width: u8,
    pub is_store: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Target {
    Fixed(u64),
    Register(u8),
    /// The word at the memory operand.
    Memory(Address),
}

/// What a string instruction works on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub(crate) struct Elements {
    pub width: u8,
    pub is_move: bool,
    pub repeats: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flow {
    Next,
    /// The opcode of its short form, and the target.
    Branch(u8, u64),
    Jump(Target),
    Call(Target),
    Return,
    SystemCall,
    /// `stos` or `movs`, whose extent only the registers tell.
    String(Elements),
}

/// An operand that is relative to the instruction, which a copy must reach through a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Relative {
    pub address: u64,
    /// The offset of the ModRM byte, and a register that the instruction does not use.
    pub modrm: u8,
    pub spare: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Instruction {
    pub len: u64,
    pub flow: Flow,
    pub operand: Option<Use>,
    pub stack: Option<Use>,
    pub relative: Option<Relative>,
    /// The elements of the operand, if a mask chooses among them.
    pub lanes: Option<Lanes>,
    /// Its lanes add their indices to the operand's address.
    pub gather: Option<Gather>,
}

impl Instruction {
    /// Whether translated code can find its addresses, which it cannot for AVX-512's gathers.
    pub fn can_be_checked(&self) -> bool {
        self.gather.is_none()
            || self
                .lanes
                .is_some_and(|it| matches!(it.mask, Mask::Signs(_)))
    }
}

fn on_stack(base: u8, is_store: bool) -> Option<Use> {
    let address = Address::Sum {
        base: Some(base),
        index: None,
        displacement: if is_store { -8 } else { 0 },
        is_thread_local: false,
    };
    Some(Use {
        address,
        width: 8,
        is_store,
    })
}

/// Decodes the instruction at `pc`, whose bytes `byte` gives.
#[inline(always)]
pub(crate) fn decode(pc: u64, byte: impl Fn(u64) -> u8) -> Option<Instruction> {
    let len = std::cell::Cell::new(0);
    let next = || byte(len.replace(len.get() + 1));
    let number = |size: u64| {
        let word = (0..size).fold(0, |word, at| word | u64::from(next()) << (8 * at));
        (word << ((64 - 8 * size) % 64)) as i64 >> ((64 - 8 * size) % 64)
    };
    let (p, opcode) = Prefixes::read(next);
    let (modrm_at, modrm) = (len.get() as u8, byte(len.get()));
    let (mode, reg, rm) = (modrm >> 6, modrm >> 3 & 7, modrm & 7);
    let (has_modrm, immediate) = p.layout(opcode, modrm)?;

    let is_memory = has_modrm && mode != 3;
    let (mut base, mut index, mut displacement) = (Some(rm | (p.rex & 1) << 3), None, 0);
    len.set(len.get() + u64::from(has_modrm));
    let mut gather = None;
    if is_memory {
        if rm == RSP {
            let sib = next();
            base = Some(sib & 7 | (p.rex & 1) << 3);
            index = Some((sib >> 3 & 7 | (p.rex & 2) << 2, sib >> 6));
            gather = p.gather(opcode, sib);
            index = index.filter(|it| it.0 != RSP && gather.is_none());
        }
        base = base.filter(|base| mode != 0 || base & 7 != RBP);
        displacement = match mode {
            0 if base.is_some() => 0,
            1 => number(1) as i32,
            _ => number(4) as i32,
        };
        if mode == 1 && p.is_evex && displacement != 0 {
            displacement *= p.scale(opcode)?;
        }
    }
    let immediate = number(immediate);
    let end = pc + len.get();

    let is_relative = is_memory && (mode, rm) == (0, RBP);
    let address = match is_relative {
        true => Address::Fixed(end.wrapping_add_signed(displacement.into())),
        false => Address::Sum {
            base,
            index,
            displacement,
            is_thread_local: p.segment == Prefixes::FS,
        },
    };
    let relative = match address {
        Address::Fixed(_) if p.rex & 1 != 0 || p.segment != 0 => return None,
        Address::Fixed(address) => {
            let is_spare = |it: &u8| *it != reg && *it != p.extra & 7;
            Some(Relative {
                address,
                modrm: modrm_at,
                spare: (RBP..8).find(is_spare)?,
            })
        }
        Address::Sum { .. } => None,
    };
    let is_hint = matches!((p.map, opcode), (0, 0x8d) | (1, 0x0d | 0x18..=0x1f));
    let operand = (is_memory && !is_hint).then(|| Use {
        address,
        width: p.size(opcode).unwrap_or(1) as u8,
        is_store: p.stores(opcode, reg),
    });
    if is_memory && (p.short_address || p.segment > Prefixes::FS) {
        return None;
    }

    let near = end.wrapping_add_signed(immediate);
    let far = match is_memory {
        true => Target::Memory(address),
        false => Target::Register(rm | (p.rex & 1) << 3),
    };
    let (flow, stack) = match (p.map, opcode, reg) {
        _ if p.vector.is_some() => (Flow::Next, None),
        (0, 0x50..=0x57 | 0x68 | 0x6a | 0x9c, _) | (0, 0xff, 6) => {
            (Flow::Next, on_stack(RSP, true))
        }
        (0, 0x58..=0x5f, _) => (Flow::Next, on_stack(RSP, false)),
        (0, 0xc9, _) => (Flow::Next, on_stack(RBP, false)),
        (0, 0x70..=0x7f, _) | (1, 0x80..=0x8f, _) => (Flow::Branch(0x70 | opcode & 15, near), None),
        (0, 0xe0..=0xe3, _) => (Flow::Branch(opcode, near), None),
        (0, 0xe9 | 0xeb, _) => (Flow::Jump(Target::Fixed(near)), None),
        (0, 0xff, 4) => (Flow::Jump(far), None),
        (0, 0xe8, _) => (Flow::Call(Target::Fixed(near)), on_stack(RSP, true)),
        (0, 0xff, 2) => (Flow::Call(far), on_stack(RSP, true)),
        (0, 0xc3, _) => (Flow::Return, on_stack(RSP, false)),
        (0, 0xa4 | 0xa5 | 0xaa | 0xab, _) => {
            let elements = Elements {
                width: if opcode & 1 == 0 {
                    1
                } else {
                    p.operand() as u8
                },
                is_move: opcode < 0xaa,
                repeats: p.select >= 0xf2,
            };
            (p.segment == 0 && !p.short_address).then_some((Flow::String(elements), None))?
        }
        (1, 0x05, _) => (Flow::SystemCall, None),
        _ => (Flow::Next, None),
    };
    let is_odd = p.operand() == 2 && (flow != Flow::Next || stack.is_some());
    (!is_odd && len.get() <= 15).then_some(Instruction {
        len: len.get(),
        flow,
        operand,
        stack,
        relative,
        lanes: p.lanes(opcode),
        gather,
    })
}

impl Prefixes {
    /// Whether a listed instruction has a ModRM byte, and the size of its immediate.
    fn layout(&self, opcode: u8, modrm: u8) -> Option<(bool, u64)> {
        let (is_register, reg) = (modrm >> 6 == 3, modrm >> 3 & 7);
        let (full, is_legacy) = (self.operand().min(4), self.vector.is_none());
        let by_low_bit = if opcode & 1 == 0 { 1 } else { full };
        Some(match (self.map, opcode) {
            (0, _) if !is_legacy => return None,
            (0, 0..=0x3f) if opcode & 7 < 4 => (true, 0),
            (0, 0..=0x3f) if opcode & 7 < 6 => (false, by_low_bit),
            (0, 0x50..=0x5f | 0x90..=0x99 | 0x9b | 0x9c | 0x9e | 0x9f | 0xc3 | 0xc9) => (false, 0),
            (0, 0xa4 | 0xa5 | 0xaa | 0xab | 0xf5 | 0xf8 | 0xf9 | 0xfc) => (false, 0),
            (0, 0x6a | 0x70..=0x7f | 0xa8 | 0xb0..=0xb7 | 0xeb) => (false, 1),
            (0, 0xe0..=0xe3) if !self.short_address => (false, 1),
            (0, 0x68 | 0xa9 | 0xe8 | 0xe9) => (false, full),
            (0, 0xb8..=0xbf) => (false, self.operand()),
            (0, 0x63 | 0x84..=0x8b | 0x8d | 0xd0..=0xd3 | 0xd8..=0xdf) => (true, 0),
            (0, 0x6b | 0x80 | 0x83 | 0xc0 | 0xc1) => (true, 1),
            (0, 0x69 | 0x81) => (true, full),
            (0, 0xc6 | 0xc7) if reg == 0 => (true, by_low_bit),
            (0, 0xf6 | 0xf7) => (true, if reg < 2 { by_low_bit } else { 0 }),
            (0, 0xfe) if reg < 2 => (true, 0),
            (0, 0xff) if matches!(reg, 0..=2 | 4 | 6) => (true, 0),
            (1, 0x77) => (false, 0),
            (1, 0x05 | 0x31 | 0xa2 | 0xc8..=0xcf) if is_legacy => (false, 0),
            (1, 0x80..=0x8f) if is_legacy => (false, 4),
            (1, 0x01) if matches!(modrm, 0xd0 | 0xf9) => (true, 0),
            (1, 0xa3 | 0xab | 0xb3 | 0xbb) if is_register => (true, 0),
            (1, 0xae) if self.select == 0 && is_register && reg >= 5 => (true, 0),
            (1, 0xae) if !is_register && matches!(reg, 2 | 3) => (true, 0),
            (1, 0xc7) if is_register || reg == 1 => (true, 0),
            (1, 0x78..=0x7b) if self.is_evex => (true, 0),
            (1, 0x70..=0x73 | 0xa4 | 0xac | 0xba | 0xc2 | 0xc4..=0xc6) => (true, 1),
            (1, 0x0d | 0x10..=0x1f | 0x28..=0x2f | 0x40..=0x76 | 0x7c..=0x7f) => (true, 0),
            (1, 0x90..=0x9f | 0xa5 | 0xad | 0xaf..=0xb1 | 0xb6..=0xb8 | 0xbc..=0xc3) => (true, 0),
            (1, 0xd0..=0xf6 | 0xf8..=0xfe) => (true, 0),
            (2, _) if self.is_gather(opcode) => (true, 0),
            // Tiles and others that use more than their operand.
            (2, 0x49..=0x4b | 0x90..=0x93 | 0xa0..=0xa3 | 0xc6 | 0xc7 | 0xf8) => return None,
            (2, _) => (true, 0),
            (3, _) => (true, 1),
            _ => return None,
        })
    }

    /// The size of its memory operand whatever the mask, or of one lane's in a gather.
    fn size(&self, opcode: u8) -> Option<u64> {
        match self.lanes(opcode) {
            Some(lanes) if self.is_gather(opcode) => Some(lanes.width.into()),
            Some(lanes) => Some((lanes.count * lanes.width).into()),
            None => self.width(opcode),
        }
    }

    /// The unit of EVEX's short displacement, where that is known.
    fn scale(&self, opcode: u8) -> Option<i32> {
        let is_unsure = matches!(
            (self.map, opcode),
            (1, 0x12 | 0x16 | 0x2c..=0x2f | 0x5a | 0xe2 | 0xe6) | (2, 0x38..=0x3a)
        );
        match self.broadcasts {
            true if self.map < 3 => Some(if self.rex & 8 != 0 { 8 } else { 4 }),
            _ => Some(self.size(opcode).filter(|_| !is_unsure)? as i32),
        }
    }

    /// Whether it writes its memory operand.
    fn stores(&self, opcode: u8, reg: u8) -> bool {
        match (self.map, opcode) {
            (0, 0..=0x37) => opcode & 7 < 2,
            (0, 0x80..=0x83) => reg != 7,
            (0, 0x86..=0x89 | 0xc0..=0xd3) => true,
            (0, 0xd9 | 0xdb | 0xdd | 0xdf) => matches!(reg, 1..=3 | 6 | 7),
            (0, 0xf6 | 0xf7) => matches!(reg, 2 | 3),
            (0, 0xfe | 0xff) => reg < 2,
            (1, 0x11 | 0x13 | 0x17 | 0x29 | 0x2b | 0x7f | 0x91 | 0xd6 | 0xe7) => true,
            (1, 0xa4 | 0xa5 | 0xac | 0xad | 0xb0 | 0xb1 | 0xc0 | 0xc1 | 0xc3 | 0xc7) => true,
            (1, 0x7e) => self.select != 0xf3,
            (1, 0x90..=0x9f) => self.vector.is_none(),
            (1, 0xae) => reg == 3,
            (1, 0xba) => reg > 4,
            (2, 0x10..=0x15 | 0x20..=0x25 | 0x30..=0x35) => self.select == 0xf3,
            (2, 0x2e | 0x2f | 0x63 | 0x8a | 0x8b | 0x8e | 0xf9) => true,
            (2, 0xf1) => self.select != 0xf2,
            (3, 0x14..=0x17 | 0x19 | 0x1b | 0x1d | 0x39 | 0x3b) => true,
            _ => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::platform::objdump::{self, Line};

    /// The displacement of a memory operand such as `[rax+rcx*4-0x10]`.
    fn displacement_in(text: &str) -> Option<i32> {
        let inside = text.split_once('[')?.1.split_once(']')?.0;
        let Some((sum, digits)) = inside.rsplit_once("0x") else {
            return Some(0);
        };
        let size = u64::from_str_radix(digits, 16).unwrap() as i32;
        Some(if sum.ends_with('-') {
            size.wrapping_neg()
        } else {
            size
        })
    }

    #[test]
    fn the_c_library_decodes_as_objdump_has_it() {
        let mappings = ironwave_process::maps::mappings().unwrap();
        let mut files = mappings.into_iter().filter_map(|it| it.file);
        let file = files.find(|it| it.ends_with(b"/libc.so.6")).unwrap();
        let functions = objdump::functions(str::from_utf8(&file).unwrap().as_ref());
        let all = Vec::from_iter(functions.into_iter().flat_map(|it| it.lines));
        let mut decoded = 0;
        for Line { pc, bytes, text } in &all {
            let Some(it) = decode(*pc, |at| bytes.get(at as usize).copied().unwrap_or(0)) else {
                continue;
            };
            decoded += 1;
            // `objdump` joins a `wait` to the instruction after it.
            assert!(it.len == bytes.len() as u64 || bytes[0] == 0x9b, "{text}");
            if let Flow::Branch(_, to)
            | Flow::Jump(Target::Fixed(to))
            | Flow::Call(Target::Fixed(to)) = it.flow
            {
                assert!(text.contains(&format!(" {to:x} <")), "{text}");
            }
            if let Some(Relative { address, .. }) = it.relative {
                assert!(text.contains(&format!("# {address:x} <")), "{text}");
            }
            let Some(operand) = it.operand else { continue };
            if let Address::Sum { displacement, .. } = operand.address {
                let listed = displacement_in(text);
                assert!(listed.is_none_or(|it| it == displacement), "{text}");
            }
            let mnemonic = text.split(' ').next().unwrap();
            if mnemonic.contains("mov") && !mnemonic.starts_with('f') {
                let is_first = text.split(',').next().unwrap().contains("PTR");
                assert_eq!(operand.is_store, is_first, "{text}");
            }
        }
        assert!(decoded > all.len() * 99 / 100 && decoded > 100_000);
    }
}
