//! The vector and mask registers in a signal's frame.

use std::arch::x86_64::__cpuid_count;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::decode::Mask;
use super::handler::Trap;

/// The offset of the set of the parts that are not zeros.
const PARTS: usize = 512;
/// The numbers of the parts: the first, second and last bytes of the first sixteen vector registers,
/// the other sixteen, and the masks.
const XMM: usize = 1;
const YMM: usize = 2;
const ZMM: usize = 6;
const UPPER_ZMM: usize = 7;
const MASKS: usize = 5;

/// Where a part starts. Processors differ, and asking one is slow.
fn offset_of(part: usize) -> usize {
    static OFFSETS: [AtomicU32; 8] = [const { AtomicU32::new(0) }; 8];
    if part == XMM {
        return 160;
    }
    if OFFSETS[part].load(Relaxed) == 0 {
        OFFSETS[part].store(__cpuid_count(0xd, part as u32).ebx, Relaxed);
    }
    OFFSETS[part].load(Relaxed) as usize
}

impl Trap<'_> {
    fn saved_word(&self, part: usize, offset: usize) -> u32 {
        let state = self.context.uc_mcontext.fpregs;
        // SAFETY: a processor that has AVX saves the set in each signal's frame, and the parts in it.
        let word = |at: usize| unsafe { state.byte_add(at).cast::<u32>().read() };
        match word(PARTS) >> part & 1 {
            0 => 0,
            _ => word(offset_of(part) + offset),
        }
    }

    /// A signed element, of four or eight bytes, of a vector register.
    pub fn element(&self, register: u8, lane: u8, width: u8) -> i64 {
        let (register, offset) = (usize::from(register), usize::from(lane * width));
        let (part, at) = match offset {
            _ if register >= 16 => (UPPER_ZMM, 64 * (register - 16) + offset),
            ..16 => (XMM, 16 * register + offset),
            16..32 => (YMM, 16 * register + offset - 16),
            _ => (ZMM, 32 * register + offset - 32),
        };
        match width {
            4 => (self.saved_word(part, at) as i32).into(),
            _ => {
                i64::from(self.saved_word(part, at + 4)) << 32
                    | i64::from(self.saved_word(part, at))
            }
        }
    }

    /// Whether `mask` chooses a lane whose element has `width` bytes.
    pub fn is_chosen(&self, mask: Mask, lane: u8, width: u8) -> bool {
        match mask {
            Mask::Signs(register) => self.element(register, lane, width) < 0,
            Mask::Bits(register) => {
                let word = self.saved_word(MASKS, usize::from(8 * register + lane / 32 * 4));
                word >> (lane % 32) & 1 == 1
            }
        }
    }
}
