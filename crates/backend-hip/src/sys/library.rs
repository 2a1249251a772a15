//! Shared libraries, which stay loaded: a GPU runtime has threads and exit handlers.

use std::ffi::{CStr, CString, OsStr, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::ptr::NonNull;

/// The symbol by which Ironwave's own libamdhip64 is told from AMD's.
const OUR_MARK: &str = "ironwave_hip_library";

#[cfg(target_env = "gnu")]
const OWN_SYMBOLS_FIRST: c_int = libc::RTLD_DEEPBIND;
#[cfg(not(target_env = "gnu"))]
const OWN_SYMBOLS_FIRST: c_int = 0;

#[derive(Clone, Copy)]
pub(crate) struct Library(*mut c_void);

// SAFETY: the loader's handles may be used from any thread.
unsafe impl Send for Library {}
// SAFETY: as above.
unsafe impl Sync for Library {}

impl Library {
    /// Loads a file, or a name that the loader looks for. The error is the loader's.
    pub fn open(path: &Path) -> Result<Self, String> {
        // AMD's library calls its own exports, and must not find ours under those names.
        let is_shadowed = Self(libc::RTLD_DEFAULT).is_ours();
        let flags = if is_shadowed { OWN_SYMBOLS_FIRST } else { 0 };
        // `ironwave run` leaves a path with this detour alone.
        let path = match (path.parent(), path.file_name()) {
            (Some(folder), Some(name)) if is_redirected() && folder != Path::new("") => {
                &folder.join(".//.").join(name)
            }
            _ => path,
        };
        Self::open_with(path, flags)
    }

    /// The library of this name, if the process has loaded it.
    pub fn loaded(name: &Path) -> Option<Self> {
        Self::open_with(name, libc::RTLD_NOLOAD).ok()
    }

    fn open_with(path: &Path, flags: c_int) -> Result<Self, String> {
        let name = CString::new(path.as_os_str().as_bytes()).map_err(|error| error.to_string())?;
        // SAFETY: the name is a C string, of a GPU runtime whose constructors may run at any time.
        // The message stays valid until this thread next calls the loader.
        unsafe {
            let handle = libc::dlopen(name.as_ptr(), libc::RTLD_LAZY | libc::RTLD_LOCAL | flags);
            match (handle.is_null(), libc::dlerror()) {
                (false, _) => Ok(Self(handle)),
                (true, text) if text.is_null() => Err("it is not loaded".into()),
                (true, text) => Err(CStr::from_ptr(text).to_string_lossy().into_owned()),
            }
        }
    }

    pub fn symbol(self, name: &str) -> Option<NonNull<c_void>> {
        let name = CString::new(name).ok()?;
        // SAFETY: the handle is never closed.
        NonNull::new(unsafe { libc::dlsym(self.0, name.as_ptr()) })
    }

    pub fn is_ours(self) -> bool {
        self.symbol(OUR_MARK).is_some()
    }
}

/// The file that holds the code at `address`.
pub(crate) fn file_of(address: *const c_void) -> Option<PathBuf> {
    // SAFETY: all zeroes are a `Dl_info`, and the name lives as long as its library.
    let name = unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        let is_known = libc::dladdr(address, &raw mut info) != 0 && !info.dli_fname.is_null();
        is_known.then(|| CStr::from_ptr(info.dli_fname))?
    };
    Some(
        Path::new(OsStr::from_bytes(name.to_bytes()))
            .components()
            .collect(),
    )
}

/// Whether this is under `ironwave run`, where the loader answers HIP's names with our libraries.
pub(crate) fn is_redirected() -> bool {
    let auditors = std::env::var_os("LD_AUDIT").unwrap_or_default();
    std::env::split_paths(&auditors).any(|path| path.ends_with("libironwave_redirect.so"))
}
