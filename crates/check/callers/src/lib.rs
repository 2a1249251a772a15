//! Finds the line of the program that has made an API call. It is not a stable API.
//!
//! A [`CallSite`] is cheap to take, and reads no debug information until it is asked for its line.

mod lent;
mod objects;
mod place;
mod python;
mod stack;
#[cfg_attr(not(target_os = "linux"), path = "elsewhere.rs")]
mod system;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::{Mutex, OnceLock, PoisonError};

use rustc_hash::{FxBuildHasher, FxHashMap};

pub use self::lent::{Ending, Lent};
use self::objects::Owner;
pub use self::place::Place;
use self::python::Frame;

/// A file, a line, and a column, which is 0 if it is unknown.
pub type Line = (String, u32, u32);

/// Looks up what the process has loaded. That takes the loader's lock, so hold none of your own.
pub fn prepare() {
    python::prepare();
    lent::prepare();
}

/// The calls that led to an API call, native and in Python. The default is unknown.
#[derive(Clone, Copy, Debug, Default)]
pub struct CallSite(Option<&'static Site>);

#[derive(Debug)]
struct Site {
    /// The return addresses, innermost first.
    calls: Box<[usize]>,
    python: Option<Frame<String>>,
    line: OnceLock<Option<Line>>,
}

impl CallSite {
    /// That of the calling thread.
    pub fn here() -> Self {
        thread_local! {
            /// The sites in Python, by a hash of their frame and of their native site.
            static IN_PYTHON: RefCell<FxHashMap<u64, CallSite>> = RefCell::default();
        }
        let native = stack::site();
        let Some(frame) = python::frame() else {
            return native;
        };
        let calls = native.0.map_or(&[][..], |it| &it.calls);
        let new = || Self::new(calls, Some(frame.to_owned()));
        let key = FxBuildHasher.hash_one((native, &frame));
        let known = IN_PYTHON.try_with(|sites| *sites.borrow_mut().entry(key).or_insert_with(new));
        known.unwrap_or_else(|_| new())
    }

    /// Each site is made once, and kept for as long as the process lives.
    fn new(calls: &[usize], python: Option<Frame<String>>) -> Self {
        type Key = (Box<[usize]>, Option<Frame<String>>);
        static SITES: Mutex<BTreeMap<Key, &'static Site>> = Mutex::new(BTreeMap::new());
        let mut sites = SITES.lock().unwrap_or_else(PoisonError::into_inner);
        let entry = sites.entry((calls.into(), python));
        Self(Some(entry.or_insert_with_key(|key| {
            let ((calls, python), line) = (key.clone(), OnceLock::new());
            Box::leak(Box::new(Site {
                calls,
                python,
                line,
            }))
        })))
    }

    /// The innermost line that is the program's own, and not a library's.
    pub fn line(self) -> Option<Line> {
        let site = self.0?;
        let look_up = || {
            let owners = site.calls.iter().map(|call| (call, objects::owner(*call)));
            let outside_python = owners.take_while(|(_, owner)| *owner != Owner::Interpreter);
            let own = outside_python.filter(|(_, owner)| *owner == Owner::Program);
            let places = own.flat_map(|(call, _)| Place::at(call - 1));
            let native = (places.filter(|it| !it.is_library())).find_map(|it| it.source);
            let line = native.filter(|(_, line, _)| *line > 0);
            line.or_else(|| site.python.as_ref().map(|it| (it.file.clone(), it.line, 0)))
        };
        site.line.get_or_init(look_up).clone()
    }

    /// The name of the installed library or Python package that made the call, if one did.
    pub fn library(self) -> Option<String> {
        let site = self.0?;
        let mut owners = site.calls.iter().map(|call| objects::owner(*call));
        match owners.find(|owner| *owner != Owner::Plumbing)? {
            Owner::Library(name) => Some(name),
            Owner::Interpreter => site.python.as_ref()?.package.clone(),
            Owner::Program | Owner::Plumbing => None,
        }
    }

    fn address(self) -> Option<*const Site> {
        self.0.map(std::ptr::from_ref)
    }
}

impl PartialEq for CallSite {
    fn eq(&self, other: &Self) -> bool {
        self.address() == other.address()
    }
}

impl Eq for CallSite {}

impl Hash for CallSite {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.address().hash(state);
    }
}
