//! The floating-point state of AArch64: its control and status registers.

use std::arch::asm;

/// A thread's state, which it gets back when this is dropped.
pub(crate) struct Saved {
    control: u64,
    status: u64,
}

impl Saved {
    /// Puts the thread in the default mode.
    #[inline]
    pub fn reset() -> Self {
        let (control, status);
        // SAFETY: zero is the default mode, which Rust assumes.
        unsafe {
            asm!("mrs {}, fpcr", "mrs {}, fpsr", "msr fpcr, xzr", out(reg) control, out(reg) status);
        }
        Self { control, status }
    }
}

impl Drop for Saved {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: it is what the caller of this crate had.
        unsafe { asm!("msr fpcr, {}", "msr fpsr, {}", in(reg) self.control, in(reg) self.status) };
    }
}
