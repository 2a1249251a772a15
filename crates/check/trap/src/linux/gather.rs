//! Gathers, scatters and masked vectors, each of whose lanes is an access of its own.

use std::ops::Range;

use super::decode::{Mask, Prefixes};
use super::fault::{Logged, REGISTERS};
use super::handler::Trap;
use super::reach::bytes;
use super::sys::PAGE;
use super::translate::instruction::{Address, decode};
use crate::Action;

/// The lanes of an instruction's memory operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Lanes {
    pub count: u8,
    /// The size of an element.
    pub width: u8,
    pub mask: Mask,
}

/// What the lanes of a gather or a scatter add to its address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Gather {
    /// The vector register of the indices, their size in bytes, and the log of their scale.
    pub indices: u8,
    pub index_width: u8,
    pub scale: u8,
}

impl Prefixes {
    /// The gather with this SIB byte, if it is one.
    pub fn gather(&self, opcode: u8, sib: u8) -> Option<Gather> {
        self.is_gather(opcode).then_some(Gather {
            indices: sib >> 3 & 7 | (self.rex & 2) << 2 | self.upper_index,
            index_width: 4 << (opcode & 1),
            scale: sib >> 6,
        })
    }

    /// The lanes of a listed instruction that uses only those elements which a mask chooses.
    pub fn lanes(&self, opcode: u8) -> Option<Lanes> {
        let (mask, vector) = (
            self.mask(opcode).filter(|_| !self.broadcasts)?,
            self.vector? as u8,
        );
        let (short, long) = (1 << (self.rex >> 3), 4 << (self.rex >> 3));
        // The bytes of an element in memory, and the room of its lane in a register.
        let (width, room) = match (self.map, opcode) {
            _ if self.is_gather(opcode) => (long, u8::max(long, 4 << (opcode & 1))),
            (2, 0x2c..=0x2f) if !self.is_evex => (4 << (opcode & 1), 4 << (opcode & 1)),
            (2, 0x8c | 0x8e) if !self.is_evex => (long, long),
            // Those that widen or narrow integers.
            (2, 0x10..=0x15 | 0x20..=0x25 | 0x30..=0x35)
                if opcode >= 0x20 || self.select == 0xf3 =>
            {
                [(1, 2), (1, 4), (1, 8), (2, 4), (2, 8), (4, 8)][usize::from(opcode & 7)]
            }
            _ => {
                let width = self.element(opcode, [short, long])?;
                (
                    width,
                    if self.width(opcode)? < 16 {
                        vector
                    } else {
                        width
                    },
                )
            }
        };
        Some(Lanes {
            count: vector / room,
            width,
            mask,
        })
    }

    /// The size of the elements of one of AVX-512's moves, comparisons and arithmetic instructions.
    fn element(&self, opcode: u8, [short, long]: [u8; 2]) -> Option<u8> {
        Some(match (self.map, opcode) {
            (1, 0x6f | 0x7f) if self.select == 0xf2 => short,
            (2, 0x26 | 0x66) | (3, 0x3e | 0x3f) => short,
            (1, 0x64 | 0x74 | 0xd8 | 0xda | 0xdc | 0xde | 0xe0 | 0xe8 | 0xec | 0xf8 | 0xfc) => 1,
            (1, 0x65 | 0x75 | 0xd5 | 0xd9 | 0xdd | 0xe9 | 0xea | 0xed | 0xee | 0xf9 | 0xfd) => 2,
            (1, 0x10 | 0x11 | 0x28 | 0x29 | 0x51 | 0x54..=0x59 | 0x5b..=0x5f | 0xc2) => long,
            (
                1,
                0x66 | 0x6f | 0x76 | 0x7f | 0xd4 | 0xdb | 0xdf | 0xeb | 0xef | 0xfa | 0xfb | 0xfe,
            ) => long,
            (2, 0x27 | 0x29 | 0x37 | 0x39 | 0x3b | 0x3d | 0x3f | 0x40 | 0x64 | 0x65) => long,
            (2, 0x96..=0x9f | 0xa6..=0xaf | 0xb6..=0xbf) | (3, 0x1e | 0x1f | 0x25) => long,
            _ => return None,
        })
    }
}

impl Trap<'_> {
    /// Logs the lanes that an instruction has yet to use on the page of `address`, unless it is not
    /// listed. The fault tells only of one byte, which need not even be a chosen lane's.
    pub fn log_lanes(
        &mut self,
        (pc, byte): (u64, impl Fn(u64) -> u8),
        action: Action,
        address: u64,
        logged: &mut Logged,
    ) -> Option<()> {
        let instruction = decode(pc, byte)?;
        let (Lanes { count, width, mask }, size) =
            instruction.lanes.map(|it| (it, u64::from(it.width)))?;
        let base = self.address(instruction.operand?.address);
        let mut run = 0..0;
        for lane in 0..count {
            let start = base.wrapping_add_signed(match instruction.gather {
                Some(it) => self.element(it.indices, lane, it.index_width) << it.scale,
                None => (lane * width).into(),
            });
            let is_near =
                [start, start.wrapping_add(size - 1)].map(|it| it / PAGE == address / PAGE);
            if (is_near[0] || is_near[1]) && self.is_chosen(mask, lane, width) {
                if run.end != start {
                    self.log_run(action, std::mem::replace(&mut run, start..start), logged);
                }
                run.end = bytes(start, size).end;
            }
        }
        self.log_run(action, run, logged);
        Some(())
    }

    fn log_run(&mut self, action: Action, run: Range<u64>, logged: &mut Logged) {
        if !run.is_empty() {
            logged.repeats = self.log(action, run.clone(), run.end - run.start).repeats;
        }
    }

    fn address(&self, address: Address) -> u64 {
        let register = |number: u8| self.get(REGISTERS[usize::from(number)]);
        match address {
            Address::Fixed(address) => address,
            Address::Sum {
                base,
                index,
                displacement,
                is_thread_local,
            } => {
                let segment = if is_thread_local {
                    super::thread::control_block()
                } else {
                    0
                };
                let index = index.map_or(0, |(number, scale)| register(number) << scale);
                let sum = base
                    .map_or(0, register)
                    .wrapping_add(index)
                    .wrapping_add(segment);
                sum.wrapping_add_signed(displacement.into())
            }
        }
    }
}
