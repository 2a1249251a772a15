//! Room for the thread-local storage of the program's libraries.
//!
//! glibc sizes each thread's static TLS before it loads an auditor, and so before it knows the
//! libraries. One with much initial-exec TLS, such as jemalloc or a sanitizer, then does not load.
//! The process therefore starts again with the room that it needs, before any of its code has run.
//! A large reserve for every process would come out of each thread's stack.

use core::ffi::c_char;
use core::ptr::null;

use super::environment::Environment;
use super::system::{self, File};
use crate::text::{Text, bytes_of};

const TUNABLES: &str = "GLIBC_TUNABLES";
const ROOM: &[u8] = b"glibc.rtld.optional_static_tls=";
/// Starts what was added to the tunables. glibc passes over a name that it does not know.
const MARK: &[u8] = b":ironwave.tls=1:";
/// The room that glibc keeps for libraries that are opened later, unless it is told otherwise.
const DEFAULT_ROOM: usize = 512;
/// Of glibc's own reserve, the libraries can take this much and leave enough for those.
const FREE: usize = 768;
/// valgrind would not follow a second start, so its launcher gives its program this much.
const VALGRIND_ROOM: usize = 64 << 10;

pub(super) struct Tls {
    environment: Environment,
    needed: usize,
    granted: usize,
}

impl Tls {
    /// Gives nothing if the process cannot start again.
    pub fn start(environment: Environment) -> Option<Self> {
        let (entry, tunables) = environment.find(TUNABLES).unzip();
        let ours = tunables.and_then(|it| Some(it.split_at(position(it, MARK)?)));
        let mut tls = Self {
            environment,
            needed: 0,
            granted: ours.and_then(|(_, ours)| room(ours)).unwrap_or(0),
        };
        let program = system::program();
        let program = program.bytes().rsplit(|it| *it == b'/').next()?;
        if matches!(program, b"valgrind" | b"valgrind.bin") {
            tls.needed = VALGRIND_ROOM;
            if tls.granted == 0 {
                tls.restart();
            }
            return None;
        }
        if let Some((entry, (theirs, _))) = entry.zip(ours) {
            // SAFETY: this is within the entry, which is on the stack. Children get the user's value.
            unsafe { entry.add(TUNABLES.len() + 1 + theirs.len()).write(0) };
        }
        let is_under_valgrind = position(environment.get("LD_PRELOAD"), b"vgpreload").is_some();
        (!is_under_valgrind).then_some(tls)
    }

    /// Counts a library, and does not return if there is no room for it.
    ///
    /// # Safety
    /// `path` must be a C string.
    pub unsafe fn add(&mut self, path: *const c_char) {
        // SAFETY: the caller's promise.
        let name = unsafe { bytes_of(path) };
        // Ironwave's own libraries have dynamic TLS only.
        if crate::name::parse(name).is_none() {
            // SAFETY: the caller's promise.
            let size = unsafe { File::open(path) }.and_then(|file| size_in(&file));
            self.needed = self.needed.saturating_add(size.unwrap_or(0));
        }
        if self.needed > self.granted.saturating_add(FREE) {
            self.restart();
        }
    }

    /// If this returns, the loader goes on and names the library that has no room.
    fn restart(&self) -> Option<()> {
        let (entry, theirs) = self.environment.find(TUNABLES).unzip();
        let theirs = theirs.unwrap_or_default();
        let bytes = self
            .needed
            .checked_add(room(theirs).unwrap_or(DEFAULT_ROOM))?;
        let mut digits = [0; 10];
        for (digit, power) in digits.iter_mut().rev().zip(0..) {
            *digit = b"0123456789abcdef"[bytes >> (4 * power) & 15];
        }
        let mut tunables = Text::<4096>::EMPTY;
        let parts = [
            TUNABLES.as_bytes(),
            b"=",
            theirs,
            MARK,
            ROOM,
            b"0x",
            &digits,
        ];
        let tunables = tunables.set(&parts)?.as_ptr();
        let others = self.environment.entries().filter(|it| Some(*it) != entry);
        let variables = others.map(|it| it.cast_const()).chain([tunables, null()]);
        // SAFETY: they are C strings, and then null.
        unsafe { system::start_again(variables) }
    }
}

fn position(text: &[u8], part: &[u8]) -> Option<usize> {
    text.windows(part.len()).position(|it| it == part)
}

/// The room that `tunables` ask for.
fn room(tunables: &[u8]) -> Option<usize> {
    let mut settings = tunables.rsplit(|it| *it == b':');
    let number = str::from_utf8(settings.find_map(|it| it.strip_prefix(ROOM))?).ok()?;
    match number.strip_prefix("0x") {
        Some(digits) => usize::from_str_radix(digits, 16).ok(),
        None => number.parse().ok(),
    }
}

/// The bytes that the TLS of a 64-bit ELF file can take, with its alignment.
fn size_in(file: &File) -> Option<usize> {
    const PT_TLS: u32 = 7;
    let mut header = [0_usize; 8];
    file.read_words(0, &mut header)?;
    let (table, count) = (header[4], usize::from(header[7] as u16));
    (0..count).find_map(|index| {
        let mut segment = [0_usize; 7];
        file.read_words(
            table.checked_add(index * size_of_val(&segment))?,
            &mut segment,
        )?;
        let [kind, .., size, alignment] = segment;
        (kind as u32 == PT_TLS).then_some(size.saturating_add(alignment))
    })
}
