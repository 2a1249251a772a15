//! Makes glibc's loader take Ironwave's libraries, which lie beside this one, in place of AMD's.
//!
//! The loader shows an auditor (see `rtld-audit(7)`) the name of every library before searching, so
//! `RPATH` and a `dlopen` of a full path are covered, and each process gets the one major version
//! that it asks for. `LD_PRELOAD` can do neither.
//!
//! It links nothing. An auditor gets a second copy of the C library, which valgrind takes for the
//! program's.

mod aliases;
mod environment;
mod system;
mod tls;

use core::ffi::{c_char, c_uint};

use self::aliases::{Aliases, LinkMap};
use self::environment::Environment;
use self::tls::Tls;
use crate::name::{self, Library};
use crate::text::{Text, bytes_of, is_simulator};
use crate::{AUDIT, HSA, PRELOAD, PRELOAD_ALIAS, RUNTIME, SMI};

/// The flag of a name as the program gave it, not of a place that the loader tries.
const LA_SER_ORIG: c_uint = 1;
/// The flag that says that the loader has added all that it was going to.
const LA_ACT_CONSISTENT: c_uint = 0;
const NEWEST: &[u8] = b"7";

/// The settings are copies, because a program may write over its environment.
struct State {
    directory: Text<256>,
    is_simulated: bool,
    /// The program keeps AMD's HIP, and Ironwave stands in only beneath that.
    keeps_rocm: bool,
    /// What a name with no version means: the user's choice, or else the first that was loaded.
    major: Text<32>,
    /// The last answer, which the loader has copied before it asks again.
    found: Text<320>,
    aliases: Aliases,
    /// Until the program's own libraries are all there.
    tls: Option<Tls>,
}

/// # Safety
/// Only the loader's calls may use it, once each. The loader holds its lock while it makes them.
unsafe fn state() -> &'static mut State {
    static mut STATE: State = State {
        directory: Text::EMPTY,
        is_simulated: false,
        keeps_rocm: false,
        major: Text::EMPTY,
        found: Text::EMPTY,
        aliases: Aliases::NONE,
        tls: None,
    };
    let state = &raw mut STATE;
    // SAFETY: the caller's promise.
    unsafe { &mut *state }
}

#[used]
#[unsafe(link_section = ".init_array")]
static START: unsafe extern "C" fn(i32, *const *mut c_char, *const *mut c_char) = {
    unsafe extern "C" fn start(_: i32, _: *const *mut c_char, variables: *const *mut c_char) {
        // SAFETY: glibc gives a constructor the environment, and no code of the program has run.
        let (state, environment) = unsafe { (state(), Environment::new(variables)) };
        let mut auditors = environment.get("LD_AUDIT").split(|it| *it == b':');
        let directory = auditors.find_map(|path| path.strip_suffix(AUDIT.as_bytes()));
        state.directory.set(&[directory.unwrap_or_default()]);
        state.keeps_rocm = environment.get(RUNTIME) == b"rocm";
        state.is_simulated = state.keeps_rocm || is_simulator(environment.get("IRONWAVE_BACKEND"));
        let major = environment.get("IRONWAVE_HIP_VERSION").trim_ascii();
        state.major.set(&[major.get(..16).unwrap_or(major)]);
        state.tls = Tls::start(environment);
    }
    start
};

/// The loader's handshake. Nothing newer than the first version of the interface is used.
#[unsafe(no_mangle)]
extern "C" fn la_version(_newest: c_uint) -> c_uint {
    1
}

/// Hears of each object that is loaded, and asks to hear nothing of its symbols.
#[unsafe(no_mangle)]
unsafe extern "C" fn la_objopen(map: *const LinkMap, namespace: isize, _: *mut usize) -> c_uint {
    // SAFETY: the loader calls this, and describes an object.
    let (state, path) = unsafe { (state(), (*map).name) };
    if let Some(tls) = state.tls.as_mut().filter(|_| namespace == 0) {
        // SAFETY: an object's name is a C string.
        unsafe { tls.add(path) };
    }
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn la_activity(_: *mut usize, flag: c_uint) {
    if flag == LA_ACT_CONSISTENT {
        // SAFETY: the loader calls this.
        unsafe { state() }.tls = None;
    }
}

/// Gives the name to search for in place of `name`, or null to fail the search.
#[unsafe(no_mangle)]
unsafe extern "C" fn la_objsearch(
    name: *const c_char,
    asker: *const *mut LinkMap,
    flag: c_uint,
) -> *const c_char {
    if flag != LA_SER_ORIG {
        return name;
    }
    // SAFETY: the loader calls this, and passes a C string.
    let (state, path) = unsafe { (state(), bytes_of(name)) };
    let is_found = match name::parse(path) {
        None if path == PRELOAD_ALIAS.as_bytes() => state.find(path, [PRELOAD.as_bytes(), b""]),
        Some((Library::Smi, _)) if state.is_simulated => state.find(path, [SMI.as_bytes(), b""]),
        Some((Library::Hsa, _)) if state.is_simulated => state.find(path, [HSA.as_bytes(), b""]),
        Some(_) if state.keeps_rocm => return name,
        Some((Library::Hip, major)) => state.find_hip(path, major, b"libamdhip64.so."),
        Some((Library::Hiprtc, major)) => state.find_hip(path, major, b"libhiprtc.so."),
        _ => return name,
    };
    if !is_found {
        // Going on would put the program on the real runtime without a word.
        return core::ptr::null();
    }
    // SAFETY: an object's cookie is its link map, unless the auditor changes it.
    unsafe { state.aliases.add(*asker, state.found.bytes(), path) };
    state.found.as_ptr()
}

impl State {
    fn find_hip(&mut self, path: &[u8], major: Option<&[u8]>, stem: &[u8]) -> bool {
        let default = self.major;
        let major = match (major, default.bytes()) {
            (None, b"") => NEWEST,
            (Some(major), _) | (None, major) => major,
        };
        if !matches!(major, b"5" | b"6" | b"7") {
            let known = b"Ironwave has the libraries of ROCm 5, 6 and 7, not ";
            return refuse(path, [known, major]);
        }
        if default.bytes().is_empty() {
            self.major.set(&[major]);
        }
        self.find(path, [stem, major])
    }

    fn find(&mut self, path: &[u8], [stem, version]: [&[u8]; 2]) -> bool {
        let found = self.found.set(&[self.directory.bytes(), stem, version]);
        found.is_some_and(system::exists) || refuse(path, [self.found.bytes(), b" is missing"])
    }
}

/// Says why, and gives `false`.
fn refuse(path: &[u8], [first, second]: [&[u8]; 2]) -> bool {
    let parts = [
        b"ironwave: cannot replace ",
        path,
        b": ",
        first,
        second,
        b"\n",
    ];
    parts.into_iter().for_each(system::complain);
    false
}
