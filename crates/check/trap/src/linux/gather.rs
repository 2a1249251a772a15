//! The lanes of AVX2's gathers, each of which is a load of its own.

use super::decode::Prefixes;
use super::fault::{Logged, REGISTERS};
use super::handler::Trap;
use super::reach::bytes;
use super::sys::PAGE;
use super::translate::instruction::{Address, Use, decode};
use crate::Action;

/// Offsets in a signal's floating-point state: the low halves of the vector registers, the set of
/// the parts that are not zeros, and the high halves.
const LOW_HALVES: usize = 160;
const PARTS: usize = 512;
const HIGH_HALVES: usize = 576;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Gather {
    pub lanes: u8,
    /// The vector register of the indices, their size in bytes, and the log of their scale.
    pub indices: u8,
    pub index_width: u8,
    pub scale: u8,
    /// The vector register whose sign bits choose the lanes, and the size of an element.
    pub mask: u8,
    pub width: u8,
}

impl Prefixes {
    /// The gather with this SIB byte, if it is one.
    pub fn gather(&self, opcode: u8, sib: u8) -> Option<Gather> {
        let vector = self.vector.filter(|_| self.is_gather(opcode))? as u8;
        let (index_width, width) = (4 << (opcode & 1), 4 << (self.rex >> 3));
        Some(Gather {
            lanes: vector / u8::max(index_width, width),
            indices: sib >> 3 & 7 | (self.rex & 2) << 2,
            index_width,
            scale: sib >> 6,
            mask: self.extra,
            width,
        })
    }
}

impl Trap<'_> {
    /// A signed element of a vector register.
    fn element(&self, register: u8, lane: u8, width: u8) -> i64 {
        let (state, offset) = (self.context.uc_mcontext.fpregs, usize::from(lane * width));
        // SAFETY: a processor that has gathers saves these parts in each signal's frame.
        let word = |at: usize| unsafe { state.byte_add(at).cast::<i32>().read() };
        let halves = match offset < 16 {
            true => LOW_HALVES,
            false => HIGH_HALVES,
        };
        let at = halves + 16 * usize::from(register) + offset % 16;
        match width {
            _ if word(PARTS) & 2 << (offset / 16) == 0 => 0,
            4 => word(at).into(),
            _ => i64::from(word(at + 4)) << 32 | i64::from(word(at) as u32),
        }
    }

    /// Logs the lanes that a gather has yet to load from the page of `address`. The fault tells
    /// only of the first.
    pub fn gather(&mut self, pc: u64, byte: impl Fn(u64) -> u8, address: u64) -> Logged {
        let decoded = decode(pc, byte).and_then(|it| it.gather.zip(it.operand));
        let Some((
            gather,
            Use {
                address:
                    Address::Sum {
                        base,
                        displacement,
                        is_thread_local: false,
                        ..
                    },
                ..
            },
        )) = decoded
        else {
            return self.log(Action::Load, address..address + 1, 1);
        };
        let base = base.map_or(0, |it| self.get(REGISTERS[usize::from(it)]));
        let (base, width) = (base.wrapping_add(displacement as u64), gather.width.into());
        for lane in 0..gather.lanes {
            let index = self.element(gather.indices, lane, gather.index_width);
            let start = base.wrapping_add_signed(index << gather.scale);
            let is_near =
                [start, start.wrapping_add(width - 1)].map(|it| it / PAGE == address / PAGE);
            if (is_near[0] || is_near[1]) && self.element(gather.mask, lane, gather.width) < 0 {
                self.log(Action::Load, bytes(start, width), width);
            }
        }
        Logged::default()
    }
}
