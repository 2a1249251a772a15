//! The system calls that the auditor makes, and the functions that the compiler expects of libc.

use core::ffi::c_char;
use core::ptr::null;

use crate::text::Text;

/// The numbers on x86-64 and on AArch64.
const fn number(x86_64: usize, aarch64: usize) -> usize {
    if cfg!(target_arch = "x86_64") {
        x86_64
    } else {
        aarch64
    }
}

const WRITE: usize = number(1, 64);
const CLOSE: usize = number(3, 57);
const MMAP: usize = number(9, 222);
const PREAD: usize = number(17, 67);
const EXECVE: usize = number(59, 221);
const OPENAT: usize = number(257, 56);
const READLINKAT: usize = number(267, 78);
const AT_FDCWD: usize = -100_isize as usize;
const O_CLOEXEC: usize = 0o2_000_000;

/// # Safety
/// As for that system call.
unsafe fn call<const N: usize>(number: usize, given: [usize; N]) -> Option<usize> {
    let [a, b, c, d, e, f] = core::array::from_fn(|at| given.get(at).copied().unwrap_or(0));
    let result: isize;
    // SAFETY: the caller's promise.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        core::arch::asm!(
            "syscall", inlateout("rax") number => result, in("rdi") a, in("rsi") b, in("rdx") c,
            in("r10") d, in("r8") e, in("r9") f, lateout("rcx") _, lateout("r11") _, options(nostack),
        );
        #[cfg(target_arch = "aarch64")]
        core::arch::asm!(
            "svc 0", in("x8") number, inlateout("x0") a => result, in("x1") b, in("x2") c,
            in("x3") d, in("x4") e, in("x5") f, options(nostack),
        );
    }
    result.try_into().ok()
}

pub(super) struct File(usize);

impl File {
    /// # Safety
    /// `path` must be a C string.
    pub unsafe fn open(path: *const c_char) -> Option<Self> {
        // SAFETY: the caller's promise.
        unsafe { call(OPENAT, [AT_FDCWD, path as usize, O_CLOEXEC]) }.map(Self)
    }

    /// Gives the number of bytes that were read.
    fn read<T>(&self, offset: usize, to: &mut [T]) -> Option<usize> {
        // SAFETY: the call writes within `to`, which holds integers.
        unsafe {
            call(
                PREAD,
                [self.0, to.as_mut_ptr() as usize, size_of_val(to), offset],
            )
        }
    }

    pub fn read_words(&self, offset: usize, words: &mut [usize]) -> Option<()> {
        (self.read(offset, words)? == size_of_val(words)).then_some(())
    }
}

impl Drop for File {
    fn drop(&mut self) {
        // SAFETY: the descriptor is this value's own.
        unsafe { call(CLOSE, [self.0]) };
    }
}

pub(super) fn exists<const N: usize>(path: &Text<N>) -> bool {
    // SAFETY: it is a C string.
    unsafe { File::open(path.as_ptr()) }.is_some()
}

/// Writes to standard error.
pub(super) fn complain(text: &[u8]) {
    // SAFETY: the call only reads `text`.
    unsafe { call(WRITE, [2, text.as_ptr() as usize, text.len()]) };
}

/// The path of the file that this process runs, or an empty one.
pub(super) fn program() -> Text<4096> {
    let (link, mut bytes, mut path) = (c"/proc/self/exe".as_ptr(), [0; 4096], Text::EMPTY);
    let arguments = [
        AT_FDCWD,
        link as usize,
        bytes.as_mut_ptr() as usize,
        bytes.len(),
    ];
    // SAFETY: the call writes within `bytes`.
    let length = unsafe { call(READLINKAT, arguments) };
    path.set(&[&bytes[..length.unwrap_or(0)]]);
    path
}

/// Room for all that `execve` takes, which is 6 MiB at most. It is never freed.
///
/// # Safety
/// Zeros must be a `T`.
unsafe fn scratch<T>() -> Option<&'static mut [T]> {
    const SIZE: usize = 8 << 20;
    const READ_WRITE: usize = 3;
    const PRIVATE_ANONYMOUS: usize = 0x22;
    // SAFETY: the system chooses an address that is free, and the caller's promise.
    unsafe {
        let start = call(
            MMAP,
            [0, SIZE, READ_WRITE, PRIVATE_ANONYMOUS, usize::MAX, 0],
        )?;
        Some(core::slice::from_raw_parts_mut(
            start as *mut T,
            SIZE / size_of::<T>(),
        ))
    }
}

/// Replaces the process by its own command line, with another environment.
///
/// # Safety
/// `variables` must give C strings, and then null.
pub(super) unsafe fn start_again(variables: impl Iterator<Item = *const c_char>) -> Option<()> {
    // SAFETY: zeros are bytes and pointers, the path is a C string, and so is each argument.
    unsafe {
        // The loader changes `argv` where it is the program itself.
        let (text, file) = (
            scratch::<u8>()?,
            File::open(c"/proc/self/cmdline".as_ptr())?,
        );
        let length = file.read(0, text)?;
        let words = text.get(..length)?.split_inclusive(|byte| *byte == 0);
        let (count, pointers) = (words.clone().count(), scratch()?);
        let words = words.map(|word| word.as_ptr().cast()).chain([null()]);
        pointers
            .iter_mut()
            .zip(words.chain(variables))
            .for_each(|(to, from)| *to = from);
        let (path, variables) = (program(), pointers.get(count + 1..)?);
        let (arguments, variables) = (pointers.as_ptr() as usize, variables.as_ptr() as usize);
        call(EXECVE, [path.as_ptr() as usize, arguments, variables]).map(drop)
    }
}

// The accesses are volatile, so that the compiler does not turn a loop into a call of its function.
#[cfg(audit)]
mod builtins {
    #[unsafe(no_mangle)]
    unsafe extern "C" fn memcpy(to: *mut u8, from: *const u8, size: usize) -> *mut u8 {
        // SAFETY: the caller's promise.
        (0..size).for_each(|at| unsafe { to.add(at).write_volatile(*from.add(at)) });
        to
    }

    #[unsafe(no_mangle)]
    unsafe extern "C" fn memset(to: *mut u8, byte: i32, size: usize) -> *mut u8 {
        // SAFETY: the caller's promise.
        (0..size).for_each(|at| unsafe { to.add(at).write_volatile(byte as u8) });
        to
    }

    #[unsafe(no_mangle)]
    unsafe extern "C" fn memcmp(a: *const u8, b: *const u8, size: usize) -> i32 {
        // SAFETY: the caller's promise.
        let byte = |text: *const u8, at| i32::from(unsafe { text.add(at).read_volatile() });
        let mut differences = (0..size).map(|at| byte(a, at) - byte(b, at));
        differences.find(|it| *it != 0).unwrap_or(0)
    }

    #[unsafe(no_mangle)]
    unsafe extern "C" fn bcmp(a: *const u8, b: *const u8, size: usize) -> i32 {
        // SAFETY: the caller's promise.
        let byte = |text: *const u8, at| unsafe { text.add(at).read_volatile() };
        (0..size).any(|at| byte(a, at) != byte(b, at)).into()
    }

    #[unsafe(no_mangle)]
    unsafe extern "C" fn strlen(text: *const u8) -> usize {
        // SAFETY: the caller's promise.
        (0..)
            .take_while(|at| unsafe { text.add(*at).read_volatile() } != 0)
            .count()
    }
}
