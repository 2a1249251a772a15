//! Keeps Ironwave's work from ThreadSanitizer, if the program has that.
//!
//! It sees our calls of `memcpy` and `free`, but not our locks. Each race that it then imagines
//! takes longer to suppress than the one before.

use std::ffi::{CStr, c_char, c_int};
use std::sync::OnceLock;

type Annotation = extern "C" fn(*const c_char, c_int);

fn find(name: &CStr) -> Option<Annotation> {
    // SAFETY: it is null, or the sanitizer's function, which takes a file and a line.
    unsafe {
        let found = libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr());
        if found.is_null() {
            libc::dlerror();
        }
        std::mem::transmute(found)
    }
}

static ANNOTATIONS: OnceLock<Option<(Annotation, Annotation)>> = OnceLock::new();

/// The search takes the loader's lock, whose holder may call us. So no thread waits for another's.
#[cold]
fn find_both() -> Option<(Annotation, Annotation)> {
    let both = find(c"AnnotateIgnoreWritesBegin").zip(find(c"AnnotateIgnoreWritesEnd"));
    *ANNOTATIONS.get_or_init(|| both)
}

/// While this lives, the sanitizer ignores its thread's loads and stores.
pub(crate) struct Ignored(Annotation);

impl Ignored {
    #[inline]
    pub fn begin() -> Option<Self> {
        let (begin, end) = ANNOTATIONS.get().copied().unwrap_or_else(find_both)?;
        begin(c"".as_ptr(), 0);
        Some(Self(end))
    }
}

impl Drop for Ignored {
    #[inline]
    fn drop(&mut self) {
        self.0(c"".as_ptr(), 0);
    }
}
