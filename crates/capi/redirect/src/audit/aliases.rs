//! Further names for a library that is loaded already.
//!
//! glibc records the name that was asked for only if the answer is a new library. It then looks for
//! the symbol versions of a dependency by that name, and aborts if no library has it.

use core::ffi::c_char;
use core::ptr::{null, null_mut};

use crate::text::{Text, bytes_of};

/// The start of glibc's `link_map`. The fields from `real` on are not in its headers.
#[repr(C)]
pub(super) struct LinkMap {
    address: usize,
    pub name: *const c_char,
    dynamic: usize,
    next: *mut LinkMap,
    previous: *mut LinkMap,
    real: *mut LinkMap,
    namespace: isize,
    names: *mut Name,
}

/// glibc's `libname_list`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Name {
    text: *const c_char,
    next: *mut Name,
    is_static: i32,
}

pub(super) struct Aliases {
    all: [(Name, Text<256>); 16],
    used: usize,
}

impl Aliases {
    pub const NONE: Self = {
        let name = Name {
            text: null(),
            next: null_mut(),
            is_static: 0,
        };
        let all = [(name, Text::EMPTY); 16];
        Self { all, used: 0 }
    };

    /// Gives the library at `path` the name `alias` too, if it is in the namespace of `map`.
    ///
    /// # Safety
    /// The loader must hold its lock, `map` must be one of its own, and `self` must never move.
    pub unsafe fn add(&mut self, mut map: *mut LinkMap, path: &[u8], alias: &[u8]) -> Option<()> {
        let (name, text) = self.all.get_mut(self.used)?;
        // SAFETY: the caller's promise. Ironwave's libraries are never unloaded, and a layout that
        // differs shows in `real`.
        unsafe {
            while !map.as_ref()?.previous.is_null() {
                map = (*map).previous;
            }
            while bytes_of(map.as_ref()?.name) != path {
                map = (*map).next;
            }
            let mut last = Some((*map).real)
                .filter(|real| *real == map)
                .map(|_| (*map).names)?;
            while !(*last).next.is_null() {
                last = (*last).next;
            }
            (name.text, name.is_static) = (text.set(&[alias])?.as_ptr(), 1);
            (*last).next = name;
        }
        self.used += 1;
        Some(())
    }
}
