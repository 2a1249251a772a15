//! Keeps Ironwave in a child that is given a new environment, as by `env -i`, tox or `subprocess`.
//!
//! Such a child would find no GPU, or a real one, and its work would go unchecked. These calls come
//! after `vfork`, so they use the stack alone.

use core::ffi::c_char;
use core::ptr::null;

use super::{Next, forward_unchanged};
use crate::text::{Text, bytes_of};

type List = *const *const c_char;

/// The starts of the variables that are passed on.
const KEPT: [&[u8]; 6] = [
    b"IRONWAVE_",
    b"LD_AUDIT=",
    b"OCL_ICD_",
    b"ROCM_PATH=",
    b"HIP_CLANG_PATH=",
    b"TRITON_LIBHIP_PATH=",
];

/// Those that the process started with, each with its NUL. A program may write over the originals.
static mut SAVED: [u8; 16 << 10] = [0; _];

unsafe extern "C" {
    static environ: List;
    fn putenv(entry: *const u8) -> i32;
}

/// # Safety
/// It must be null, or C strings and then null.
unsafe fn entries<'a>(list: List) -> impl Iterator<Item = &'a [u8]> + Clone {
    // SAFETY: the caller's promise.
    let entry = move |at| unsafe { list.as_ref().map(|_| *list.add(at)) };
    let entries = (0..).map_while(move |at| entry(at).filter(|it| !it.is_null()));
    // SAFETY: as above.
    entries.map(|entry| unsafe { bytes_of(entry) })
}

#[used]
#[unsafe(link_section = ".init_array")]
static START: unsafe extern "C" fn(i32, List, List) = {
    unsafe extern "C" fn start(_: i32, _: List, variables: List) {
        let (saved, mut preload) = (&raw mut SAVED, Text::<64>::EMPTY);
        preload.set(&[b"LD_PRELOAD=", crate::PRELOAD_ALIAS.as_bytes()]);
        // SAFETY: glibc gives a constructor the environment, and runs it before any wrapper reads.
        let (mut room, all) = unsafe { (&mut (&mut *saved)[..], entries(variables)) };
        let kept = all.filter(|entry| KEPT.iter().any(|it| entry.starts_with(it)));
        for entry in kept.chain([preload.bytes()]) {
            if entry.len() < room.len() {
                room[..entry.len()].copy_from_slice(entry);
                room = &mut room[entry.len() + 1..];
            }
        }
        for next in [
            &EXECVE, &EXECVEAT, &EXECVPE, &FEXECVE, &SPAWN, &SPAWNP, &SYSTEM, &POPEN,
        ] {
            next.get();
        }
    }
    start
};

fn name(entry: &[u8]) -> Option<&[u8]> {
    entry.split(|byte| *byte == b'=').next()
}

/// The saved entries that the environment `list` has lost. Each is followed by its NUL.
///
/// # Safety
/// As for [`entries`].
unsafe fn lost<'a>(list: List) -> impl Iterator<Item = &'a [u8]> {
    let saved = &raw const SAVED;
    // SAFETY: the caller's promise, and only the constructor writes `SAVED`.
    let (theirs, saved) = unsafe { (entries(list), &*saved) };
    // A program that removes only one of them means it.
    let is_ours = |it: &[u8]| matches!(name(it), Some(b"LD_AUDIT" | b"IRONWAVE_BACKEND"));
    let is_new = !theirs.clone().any(is_ours);
    let saved = saved.split(|byte| *byte == 0);
    let saved = saved.take_while(move |it| is_new && !it.is_empty());
    saved.filter(move |ours| !theirs.clone().any(|it| name(it) == name(ours)))
}

/// # Safety
/// The arguments must be right for the function, and the one at `list` must be its environment.
unsafe fn start_child(next: &Next, arguments: [usize; 6], list: usize) -> usize {
    // SAFETY: the caller's promise.
    unsafe {
        let theirs = arguments[list] as List;
        match (lost(theirs).count(), entries(theirs).count()) {
            (0, _) => forward_unchanged(next, arguments),
            (lost, kept) if lost + kept < 512 => restore::<512>(next, arguments, list),
            _ => restore::<32_768>(next, arguments, list),
        }
    }
}

/// It is apart, so that other calls need no room on the stack for `N` variables.
///
/// # Safety
/// As for [`start_child`].
#[inline(never)]
unsafe fn restore<const N: usize>(next: &Next, mut arguments: [usize; 6], list: usize) -> usize {
    let (theirs, mut all) = (arguments[list] as List, [null::<u8>(); N]);
    // SAFETY: the caller's promise.
    let mut wanted = unsafe { entries(theirs).chain(lost(theirs)) };
    let room = all.iter_mut().take(N - 1);
    (room.zip(&mut wanted)).for_each(|(slot, entry)| *slot = entry.as_ptr());
    if wanted.next().is_none() {
        arguments[list] = all.as_ptr() as usize;
    }
    // SAFETY: the caller's promise. Each entry is followed by its NUL.
    unsafe { forward_unchanged(next, arguments) }
}

/// Each row is a function, its next definition, and the position of its environment.
macro_rules! wrap {
    ($($name:ident $next:ident $list:literal;)*) => {$(
        static $next: Next = Next::new(concat!(stringify!($name), "\0"));

        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(a: usize, b: usize, c: usize, d: usize, e: usize, f: usize) -> usize {
            // SAFETY: the C caller's promise.
            unsafe { start_child(&$next, [a, b, c, d, e, f], $list) }
        }
    )*};
}

wrap! {
    execve EXECVE 2;
    execveat EXECVEAT 3;
    execvpe EXECVPE 2;
    fexecve FEXECVE 2;
    posix_spawn SPAWN 5;
    posix_spawnp SPAWNP 5;
}

#[unsafe(no_mangle)]
unsafe extern "C" fn execv(path: usize, words: usize) -> usize {
    // SAFETY: the C caller's promise.
    unsafe { start_child(&EXECVE, [path, words, environ as usize, 0, 0, 0], 2) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn execvp(path: usize, words: usize) -> usize {
    // SAFETY: the C caller's promise.
    unsafe { start_child(&EXECVPE, [path, words, environ as usize, 0, 0, 0], 2) }
}

unsafe extern "C" fn execle_listed(path: usize, words: List) -> usize {
    // SAFETY: the C caller's promise. The environment comes after the null that ends the words.
    unsafe {
        let variables = *words.add(entries(words).count() + 1) as usize;
        start_child(&EXECVE, [path, words as usize, variables, 0, 0, 0], 2)
    }
}

/// Each row is a function that takes its words one by one, and one that takes their address. The
/// words in registers are pushed beside those on the stack, since Rust has no variadic functions.
macro_rules! gather {
    ($($name:ident $listed:path;)*) => {$(
        #[unsafe(naked)]
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name() {
            #[cfg(target_arch = "x86_64")]
            core::arch::naked_asm!(
                "pop rax",
                "push r9", "push r8", "push rcx", "push rdx", "push rsi",
                "mov rsi, rsp",
                "push rax",
                "call {}",
                "pop rcx",
                "add rsp, 40",
                "push rcx",
                "ret",
                sym $listed,
            );
            #[cfg(target_arch = "aarch64")]
            core::arch::naked_asm!(
                "stp x29, x30, [sp, -80]!",
                "stp x0, x1, [sp, 16]", "stp x2, x3, [sp, 32]",
                "stp x4, x5, [sp, 48]", "stp x6, x7, [sp, 64]",
                "add x1, sp, 24",
                "bl {}",
                "ldp x29, x30, [sp], 80",
                "ret",
                sym $listed,
            );
        }
    )*};
}

gather! {
    execl execv;
    execlp execvp;
    execle execle_listed;
}

static SYSTEM: Next = Next::new("system\0");
static POPEN: Next = Next::new("popen\0");

/// These give the shell the process's own environment, so that gets the variables back.
///
/// # Safety
/// The arguments must be right for the function.
unsafe fn start_shell(next: &Next, a: usize, b: usize) -> usize {
    // SAFETY: the caller's promise. Each entry is a C string that lasts.
    unsafe {
        // The list moves as it grows.
        let mut all = [null::<u8>(); 128];
        (all.iter_mut().zip(lost(environ))).for_each(|(slot, entry)| *slot = entry.as_ptr());
        for entry in all.into_iter().take_while(|it| !it.is_null()) {
            putenv(entry);
        }
        forward_unchanged(next, [a, b, 0, 0, 0, 0])
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn system(command: usize) -> usize {
    // SAFETY: the C caller's promise.
    unsafe { start_shell(&SYSTEM, command, 0) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn popen(command: usize, mode: usize) -> usize {
    // SAFETY: the C caller's promise.
    unsafe { start_shell(&POPEN, command, mode) }
}
