//! Makes glibc's loader take Ironwave's HIP libraries, which lie beside this one, in place of AMD's.
//!
//! `ironwave run` names this library in `LD_AUDIT` (see `rtld-audit(7)`). The loader then shows it
//! the name of every library before searching, so `RPATH` and a `dlopen` of a full path are covered,
//! and each process gets the one major version that it asks for. `LD_PRELOAD` can do neither.

#![cfg(target_os = "linux")]

mod name;

use std::ffi::{CStr, CString, OsStr, c_char, c_uint};
use std::io::Write;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use name::Request;

const OWN_NAME: &str = "libironwave_redirect.so";
/// The flag of a name as the program gave it, not of a place that the loader tries.
const LA_SER_ORIG: c_uint = 1;
/// It has the entry points of ROCm 5 too, and the structures of ROCm 7.
const DEFAULT_MAJOR: &str = "6";

/// What is read from the environment, before the program can change that.
struct Settings {
    directory: PathBuf,
    major: Option<String>,
    rocm: PathBuf,
}

static SETTINGS: OnceLock<Settings> = OnceLock::new();
/// The version of the first library that this process was given.
static LOADED: OnceLock<String> = OnceLock::new();

/// The loader's handshake. Nothing newer than the first version of the interface is used.
#[unsafe(no_mangle)]
extern "C" fn la_version(_newest: c_uint) -> c_uint {
    let set = |name: &str| std::env::var_os(name).filter(|value| !value.is_empty());
    let auditors = set("LD_AUDIT").unwrap_or_default();
    let own = std::env::split_paths(&auditors).find(|path| path.ends_with(OWN_NAME));
    SETTINGS.get_or_init(|| Settings {
        directory: own.unwrap_or_default().with_file_name(""),
        major: set("IRONWAVE_HIP_VERSION").map(|text| text.to_string_lossy().trim().into()),
        rocm: set("ROCM_PATH").unwrap_or("/opt/rocm".into()).into(),
    });
    1
}

/// Gives the name to search for in place of `name`, or null to fail the search.
#[unsafe(no_mangle)]
unsafe extern "C" fn la_objsearch(
    name: *const c_char,
    _cookie: *mut usize,
    flag: c_uint,
) -> *const c_char {
    // SAFETY: the loader passes a C string.
    let path = Path::new(OsStr::from_bytes(
        unsafe { CStr::from_ptr(name) }.to_bytes(),
    ));
    let (LA_SER_ORIG, Some(request), Some(settings)) = (flag, Request::parse(path), SETTINGS.get())
    else {
        return name;
    };
    match settings.replacement(path, request) {
        // The loader does not say when it is done with the name.
        Ok(found) => found.into_raw(),
        // Going on would put the program on the real runtime without a word.
        Err(reason) => {
            drop(writeln!(
                std::io::stderr(),
                "ironwave: cannot replace {}: {reason}",
                path.display()
            ));
            std::ptr::null()
        }
    }
}

impl Settings {
    fn replacement(&self, path: &Path, request: Request<'_>) -> Result<CString, String> {
        let major = (request.major.map(String::from))
            .or_else(|| self.major.clone())
            .or_else(|| LOADED.get().cloned())
            .or_else(|| self.installed_major(path))
            .unwrap_or(DEFAULT_MAJOR.into());
        if !matches!(&*major, "5" | "6" | "7") {
            return Err(format!(
                "Ironwave has the libraries of ROCm 5, 6 and 7, not {major}"
            ));
        }
        let files = request.files(&major).map(|file| self.directory.join(file));
        let found = files.iter().find(|file| file.is_file());
        let found = found.ok_or_else(|| format!("{} is missing", files[0].display()))?;
        LOADED.get_or_init(|| major);
        CString::new(found.clone().into_os_string().into_vec()).map_err(|error| error.to_string())
    }

    /// The version that a name without one is a link to.
    fn installed_major(&self, path: &Path) -> Option<String> {
        let file = match path.components().count() {
            1 => self.rocm.join("lib").join(path).canonicalize(),
            _ => path.canonicalize(),
        };
        Request::parse(&file.ok()?)?.major.map(String::from)
    }
}
