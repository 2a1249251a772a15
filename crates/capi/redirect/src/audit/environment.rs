//! The environment that the process started with.

use core::ffi::c_char;

use crate::text::bytes_of;

#[derive(Clone, Copy)]
pub(super) struct Environment(*const *mut c_char);

impl Environment {
    /// # Safety
    /// It must be `environ`, and may be used only until the program's own code runs.
    pub unsafe fn new(variables: *const *mut c_char) -> Self {
        Self(variables)
    }

    /// Each `NAME=VALUE`.
    pub fn entries(self) -> impl Iterator<Item = *mut c_char> {
        // SAFETY: the list ends with null.
        let entries = (0..).map(move |index| unsafe { *self.0.add(index) });
        entries.take_while(|entry| !entry.is_null())
    }

    /// The entry of a variable, and its value.
    pub fn find(self, name: &str) -> Option<(*mut c_char, &'static [u8])> {
        self.entries().find_map(|entry| {
            // SAFETY: an entry is a C string.
            let rest = unsafe { bytes_of(entry) }.strip_prefix(name.as_bytes())?;
            Some((entry, rest.strip_prefix(b"=")?))
        })
    }

    /// A variable's value, which is empty if it is not set.
    pub fn get(self, name: &str) -> &'static [u8] {
        self.find(name).map_or(&[], |(_, value)| value)
    }
}
