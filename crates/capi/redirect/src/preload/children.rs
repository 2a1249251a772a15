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
        for next in [&EXECVE, &EXECVPE, &FEXECVE, &SPAWN, &SPAWNP] {
            next.get();
        }
    }
    start
};

fn name(entry: &[u8]) -> Option<&[u8]> {
    entry.split(|byte| *byte == b'=').next()
}

/// # Safety
/// The arguments must be right for the function, and the one at `list` must be its environment.
unsafe fn start_child(next: &Next, arguments: [usize; 6], list: usize) -> usize {
    // SAFETY: the caller's promise.
    unsafe {
        // A program that removes only one of them means it.
        let is_ours = |it: &[u8]| matches!(name(it), Some(b"LD_AUDIT" | b"IRONWAVE_BACKEND"));
        match entries(arguments[list] as List).any(is_ours) {
            true => forward_unchanged(next, arguments),
            false => restore(next, arguments, list),
        }
    }
}

/// It is apart, so that other calls need no room on the stack.
///
/// # Safety
/// As for [`start_child`].
#[inline(never)]
unsafe fn restore(next: &Next, mut arguments: [usize; 6], list: usize) -> usize {
    let (saved, mut all) = (&raw const SAVED, [null::<u8>(); 512]);
    // SAFETY: the caller's promise, and only the constructor writes `SAVED`.
    let (theirs, saved) = unsafe { (entries(arguments[list] as List), &*saved) };
    let saved = saved
        .split(|byte| *byte == 0)
        .take_while(|it| !it.is_empty());
    let missing = saved.filter(|ours| !theirs.clone().any(|it| name(it) == name(ours)));
    let mut wanted = theirs.clone().chain(missing);
    let [room @ .., _terminator] = &mut all;
    (room.iter_mut().zip(&mut wanted)).for_each(|(slot, entry)| *slot = entry.as_ptr());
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
