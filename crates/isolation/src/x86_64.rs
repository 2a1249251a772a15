//! The floating-point state of x86-64: MXCSR, and the x87 unit's control and status words.

use std::arch::asm;

const DEFAULT_MXCSR: u32 = 0x1f80;
const DEFAULT_X87: (u16, u16) = (0x037f, 0);
/// The exception flags, in MXCSR and in the status word.
const FLAGS: u16 = 0x3f;

/// A thread's state, which it gets back when this is dropped.
pub(crate) struct Saved {
    mxcsr: u32,
    /// Saving it is slow, so a unit in its default state is not saved.
    x87: Option<[u32; 7]>,
}

impl Saved {
    /// Puts the thread in the default mode.
    #[inline]
    pub fn reset() -> Self {
        let mxcsr = mxcsr();
        if mxcsr & !u32::from(FLAGS) != DEFAULT_MXCSR {
            set_mxcsr(DEFAULT_MXCSR);
        }
        let x87 = (x87() != DEFAULT_X87).then(|| {
            let mut saved = [0; 7];
            // SAFETY: the environment has 28 bytes, and the register stack is empty between calls.
            unsafe { asm!("fnstenv [{}]", "fninit", in(reg) &raw mut saved, options(nostack)) };
            saved
        });
        Self { mxcsr, x87 }
    }
}

impl Drop for Saved {
    #[inline]
    fn drop(&mut self) {
        if mxcsr() != self.mxcsr {
            set_mxcsr(self.mxcsr);
        }
        match &self.x87 {
            // SAFETY: it is the environment that this thread had.
            Some(saved) => unsafe {
                asm!("fninit", "fldenv [{}]", in(reg) saved, options(nostack))
            },
            // SAFETY: the register stack is empty between calls.
            None if x87() != DEFAULT_X87 => unsafe { asm!("fninit", options(nostack)) },
            None => {}
        }
    }
}

#[inline]
fn mxcsr() -> u32 {
    let mut value = 0;
    // SAFETY: it writes only `value`.
    unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut value, options(nostack)) };
    value
}

#[inline]
fn set_mxcsr(value: u32) {
    // SAFETY: it is the default, which Rust assumes, or what the caller of this crate had.
    unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const value, options(nostack)) };
}

/// The control word and the exception flags.
#[inline]
fn x87() -> (u16, u16) {
    let (mut control, status): (u16, u16);
    control = 0;
    // SAFETY: it writes only the two results.
    unsafe {
        asm!("fnstcw [{}]", "fnstsw ax", in(reg) &raw mut control, out("ax") status, options(nostack));
    }
    (control, status & FLAGS)
}
