//! The assembly: system calls that are never intercepted, and the ways into and out of a handler.

use std::arch::{asm, naked_asm};
use std::ffi::c_long;

pub(super) const PAGE: u64 = 4096;
/// The length of [`gate`], and where its return from a signal starts.
pub(super) const GATE_LEN: u64 = 34;
const RESTORER: u64 = 22;

/// The only code whose system calls pass on an armed thread. Unwinders know a signal's frame by
/// the exact bytes of the second part.
#[unsafe(naked)]
unsafe extern "C" fn gate(number: c_long, a: u64, b: u64, c: u64, d: u64, e: u64) -> i64 {
    naked_asm!(
        "mov rax, rdi",
        "mov rdi, rsi",
        "mov rsi, rdx",
        "mov rdx, rcx",
        "mov r10, r8",
        "mov r8, r9",
        "syscall",
        "ret",
        "nop",
        ".byte 0x48, 0xc7, 0xc0, 15, 0, 0, 0",
        "syscall",
        "ud2",
        "nop",
    )
}

pub(super) fn gate_address() -> u64 {
    gate as *const () as u64
}

pub(super) fn restorer() -> u64 {
    gate_address() + RESTORER
}

/// Makes a system call without touching `errno`. An error is negative.
///
/// # Safety
/// That of the call.
pub(super) unsafe fn call<const N: usize>(number: c_long, args: [u64; N]) -> i64 {
    let at = |index: usize| if index < N { args[index] } else { 0 };
    // SAFETY: the caller's promise.
    unsafe { gate(number, at(0), at(1), at(2), at(3), at(4)) }
}

pub(super) fn address<T>(value: *const T) -> u64 {
    value.expose_provenance() as u64
}

pub(super) fn thread_id() -> u64 {
    // SAFETY: it has no effect.
    unsafe { call(libc::SYS_gettid, []) as u64 }
}

/// The signal handler. It gains the right to all watched pages before it touches its stack, which
/// may be one, and passes on its return address.
#[unsafe(naked)]
pub(super) unsafe extern "C" fn entry() {
    naked_asm!(
        "mov r8d, dword ptr [rip + {setup}]",
        "test r8d, r8d",
        "jz 2f",
        "mov r9, rdx",
        "xor ecx, ecx",
        "rdpkru",
        "not r8d",
        "and eax, r8d",
        "wrpkru",
        "mov rdx, r9",
        "2:",
        "mov rcx, [rsp]",
        "jmp {handle}",
        setup = sym super::keys::KEYS,
        handle = sym super::handler::handle,
    )
}

/// Runs `work` on another stack, because a thread's alternate one can be very small.
///
/// # Safety
/// `top` must be the aligned end of a stack that nothing else uses.
pub(super) unsafe fn on_stack(top: u64, mut work: &mut dyn FnMut()) {
    extern "C" fn run(work: &mut &mut dyn FnMut()) {
        work();
    }
    #[unsafe(naked)]
    unsafe extern "C" fn switch(work: &mut &mut dyn FnMut(), top: u64) {
        naked_asm!(
            ".cfi_startproc",
            "push rbp",
            ".cfi_def_cfa_offset 16",
            ".cfi_offset rbp, -16",
            "mov rbp, rsp",
            ".cfi_def_cfa_register rbp",
            "mov rsp, rsi",
            "call {run}",
            "leave",
            ".cfi_def_cfa rsp, 8",
            "ret",
            ".cfi_endproc",
            run = sym run,
        )
    }
    // SAFETY: the caller's promise.
    unsafe { switch(&mut work, top) }
}

/// Faults, so that the handler protects pages which may hold the caller's stack.
///
/// # Safety
/// The handler must be installed, and its signal not blocked.
#[unsafe(naked)]
pub(super) unsafe extern "C" fn knock() {
    naked_asm!("hlt", "ret")
}

/// A step through a repeated string instruction would move one element. These stand in for them
/// and then fault. Each takes eight bytes: moves and then stores, of 1, 2, 4 and 8 bytes.
#[unsafe(naked)]
pub(super) unsafe extern "C" fn string_instructions() {
    naked_asm!(
        ".irp op, 0xa4, 0xaa",
        ".byte 0x90, 0xf3, \\op, 0xf4, 0, 0, 0, 0",
        ".byte 0x66, 0xf3, \\op + 1, 0xf4, 0, 0, 0, 0",
        ".byte 0x90, 0xf3, \\op + 1, 0xf4, 0, 0, 0, 0",
        ".byte 0xf3, 0x48, \\op + 1, 0xf4, 0, 0, 0, 0",
        ".endr",
    )
}

/// Replaces the bits `mask` of the thread's rights to protection keys.
///
/// # Safety
/// The processor must have protection keys.
pub(super) unsafe fn set_rights(mask: u32, rights: u32) {
    // SAFETY: the caller's promise.
    unsafe {
        asm!(
            "rdpkru",
            "and eax, {keep:e}",
            "or eax, {rights:e}",
            "wrpkru",
            keep = in(reg) !mask,
            rights = in(reg) rights,
            in("ecx") 0,
            out("eax") _,
            out("edx") _,
            options(nostack),
        );
    }
}
