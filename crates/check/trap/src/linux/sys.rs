//! The assembly: system calls that are never intercepted, and the ways out of a handler.

use std::arch::{asm, naked_asm};
use std::ffi::{c_int, c_long};

use super::state::global;

pub(super) const PAGE: u64 = 4096;
/// What a function may use below its stack pointer.
pub(super) const RED_ZONE: u64 = 128;
/// Where the parts of [`gate`] start, and its length.
pub(super) const RESTORER: u64 = 48;
const RESUME: u64 = 65;
pub(super) const DETOUR: u64 = 72;
pub(super) const GATE_LEN: u64 = 76;
/// How far the detour's stack pointer is below the caller's. It points at the return address.
pub(super) const DETOUR_FRAME: u64 = RED_ZONE + 96;

pub(super) type Gate = unsafe extern "C" fn(c_long, &[u64; 6]) -> i64;

/// The only code whose system calls are not intercepted. It has three parts:
///
/// - The function, for our own calls.
/// - The return from a signal. Unwinders know a signal's frame by these exact bytes.
/// - The detour, which makes a call for the program and then faults. [`resume_sleep`] enters it
///   two instructions early.
#[unsafe(naked)]
pub(super) unsafe extern "C" fn gate(number: c_long, args: &[u64; 6]) -> i64 {
    naked_asm!(
        "2:",
        "mov rax, rdi",
        "mov rdi, [rsi]",
        "mov rdx, [rsi + 16]",
        "mov r10, [rsi + 24]",
        "mov r8, [rsi + 32]",
        "mov r9, [rsi + 40]",
        "mov rsi, [rsi + 8]",
        "syscall",
        "ret",
        ".fill {restorer} - (. - 2b), 1, 0xcc",
        ".byte 0x48, 0xc7, 0xc0, 15, 0, 0, 0",
        "syscall",
        ".fill {resume} - 1 - (. - 2b), 1, 0xcc",
        ".cfi_startproc",
        ".cfi_def_cfa_offset {frame}",
        ".cfi_offset rip, -{frame}",
        "nop",
        "syscall",
        "mov eax, {restart}",
        "syscall",
        "hlt",
        "nop",
        ".cfi_endproc",
        restorer = const RESTORER,
        resume = const RESUME,
        restart = const libc::SYS_restart_syscall,
        frame = const DETOUR_FRAME,
    )
}

/// Leaves a handler for the detour at `stack`, which sets the signal mask at `mask` and restarts
/// the thread's last sleep. `kept` stays in r8 and r9.
///
/// # Safety
/// Nothing may return to the caller's frames, and `stack` must be fit for the detour.
pub(super) unsafe fn resume_sleep(stack: u64, mask: u64, kept: [u64; 2]) -> ! {
    // SAFETY: the caller's promise.
    unsafe {
        asm!(
            "mov rsp, {stack}",
            "jmp {entry}",
            stack = in(reg) stack,
            entry = in(reg) in_gate(RESUME),
            in("rax") libc::SYS_rt_sigprocmask,
            in("rdi") libc::SIG_SETMASK as u64,
            in("rsi") mask,
            in("rdx") 0u64,
            in("r10") 8u64,
            in("r8") kept[0],
            in("r9") kept[1],
            options(noreturn),
        )
    }
}

/// An address in the gate that this process uses, which may be another copy's of this crate.
pub(super) fn in_gate(offset: u64) -> u64 {
    global().gate as usize as u64 + offset
}

/// Makes a system call without touching `errno`. An error is negative.
///
/// # Safety
/// That of the call.
pub(super) unsafe fn call<const N: usize>(number: c_long, args: [u64; N]) -> i64 {
    let args = std::array::from_fn(|index| if index < N { args[index] } else { 0 });
    // SAFETY: the caller's promise.
    unsafe { (global().gate)(number, &args) }
}

pub(super) fn address<T>(value: *const T) -> u64 {
    value.expose_provenance() as u64
}

pub(super) fn thread_id() -> u64 {
    // SAFETY: it has no effect.
    unsafe { call(libc::SYS_gettid, []) as u64 }
}

pub(super) fn process_id() -> u64 {
    // SAFETY: it has no effect.
    unsafe { call(libc::SYS_getpid, []) as u64 }
}

/// New zeroed memory, which is backed only where it is touched.
pub(super) fn map(len: u64) -> Option<u64> {
    let rights = (libc::PROT_READ | libc::PROT_WRITE) as u64;
    let flags = (libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE) as u64;
    // SAFETY: the mapping is new.
    u64::try_from(unsafe { call(libc::SYS_mmap, [0, len, rights, flags, u64::MAX]) }).ok()
}

/// Whether the page at `address` can be written.
pub(super) fn is_writable(address: u64) -> bool {
    let (operation, own) = (libc::FUTEX_WAKE_OP | libc::FUTEX_PRIVATE_FLAG, 0u32);
    let add_zero = libc::FUTEX_OP(libc::FUTEX_OP_ADD, 0, libc::FUTEX_OP_CMP_EQ, 0x5a5);
    let (own, word) = (self::address(&own), address & !3);
    let args = [own, operation as u64, 0, 0, word, add_zero as u64];
    // SAFETY: it adds 0 to the word atomically. Every user of a futex allows for a stray wake.
    unsafe { call(libc::SYS_futex, args) >= 0 }
}

/// Sends a thread of this process the signal whose `siginfo_t` starts with `words`.
pub(super) fn queue_signal<const N: usize>(thread: u64, words: &[u64; N]) {
    let info: [u64; 16] = std::array::from_fn(|at| words.get(at).copied().unwrap_or(0));
    let args = [process_id(), thread, words[0] & 0xff, address(&info)];
    // SAFETY: it is a whole `siginfo_t`.
    unsafe { call(libc::SYS_rt_tgsigqueueinfo, args) };
}

/// Replaces the calling thread's mask of blocked signals, and gives the old one.
pub(super) fn set_mask(mask: u64) -> u64 {
    change_mask(libc::SIG_SETMASK, mask)
}

/// Adds to that mask, and gives the old one.
pub(super) fn block(mask: u64) -> u64 {
    change_mask(libc::SIG_BLOCK, mask)
}

fn change_mask(how: c_int, mask: u64) -> u64 {
    let mut old = 0u64;
    let args = [how as u64, address(&mask), address(&raw mut old), 8];
    // SAFETY: both are masks.
    unsafe { call(libc::SYS_rt_sigprocmask, args) };
    old
}

/// Copies a value without the C library, whose `memcpy` a sanitizer would judge.
///
/// # Safety
/// `from` must be readable.
pub(super) unsafe fn copy<T: Copy>(from: *const T, to: &mut T) {
    // SAFETY: the caller's promise.
    unsafe {
        asm!(
            "rep movsb",
            inout("rcx") size_of::<T>() => _,
            inout("rsi") from => _,
            inout("rdi") std::ptr::from_mut(to) => _,
            options(nostack, preserves_flags),
        );
    }
}

/// Fills bytes without the C library, as [`copy`] copies.
pub(super) fn fill(bytes: &mut [u8], value: u8) {
    // SAFETY: it writes the slice.
    unsafe {
        asm!(
            "rep stosb",
            inout("rcx") bytes.len() => _,
            inout("rdi") bytes.as_mut_ptr() => _,
            in("al") value,
            options(nostack, preserves_flags),
        );
    }
}

/// Runs `work` on another stack.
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
