//! What all objects have in common: a place for a binding's handle, and answers to queries.

use std::any::Any;
use std::fmt;
use std::sync::{Arc, Mutex, OnceLock};

pub(crate) use ironwave_core::surface::lock;

use crate::Result;

/// A platform, device, context, queue, memory object, sampler, program, kernel or event.
/// No other type may implement it.
///
/// # Examples
/// ```
/// use ironwave::cl::consts::*;
/// use ironwave::cl::{Object, Platform};
///
/// let platform = Platform::new(ironwave::open()?);
/// assert_eq!(platform.info(CL_PLATFORM_NAME)?.text().as_deref(), Some("Ironwave"));
/// # Ok::<(), ironwave::cl::Error>(())
/// ```
pub trait Object: Any + Send + Sync + fmt::Debug {
    #[doc(hidden)]
    fn header(&self) -> &Header;

    /// The answer of its `clGet*Info` function. An `Arc` keeps the reference count, so that query
    /// is unknown here.
    ///
    /// # Errors
    /// `CL_INVALID_VALUE` for an unknown query. A program's queries of its kernels and binaries
    /// fail as [`Program::kernel_names`](crate::Program::kernel_names) and
    /// [`Program::binaries`](crate::Program::binaries) do, and `CL_QUEUE_SIZE` of a host queue
    /// gives `CL_INVALID_COMMAND_QUEUE`.
    fn info(&self, name: u32) -> Result<Info>;

    /// A number that no other live object has, for properties such as `CL_CONTEXT_PLATFORM`.
    fn handle(&self) -> usize {
        self.header().handle()
    }
}

/// Lets a binding for another language give an object one handle for its whole life.
#[derive(Default)]
pub struct Header(OnceLock<(usize, fn(usize))>);

impl Header {
    /// The object's handle. The first call gets it from `make`, and `take_back` has it when the
    /// object is dropped.
    pub fn bind(&self, make: impl FnOnce() -> usize, take_back: fn(usize)) -> usize {
        self.0.get_or_init(|| (make(), take_back)).0
    }

    /// The object's handle, or an address that stands for it if it has none.
    pub(crate) fn handle(&self) -> usize {
        let own = || std::ptr::from_ref(self).addr();
        self.0.get().map_or_else(own, |bound| bound.0)
    }
}

impl Drop for Header {
    fn drop(&mut self) {
        if let Some((handle, take_back)) = self.0.take() {
            take_back(handle);
        }
    }
}

/// The answer to a query, in the specification's type.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Info {
    /// A `cl_int`.
    Int(i32),
    /// A `cl_uint`, a `cl_bool` or an enumeration.
    Uint(u32),
    /// A `cl_ulong` or a bit field.
    Ulong(u64),
    /// A `size_t` or a pointer.
    Size(usize),
    /// An array of `size_t`, or of context properties.
    Sizes(Vec<usize>),
    /// An array of `cl_properties`.
    Properties(Vec<u64>),
    /// A string, without its terminator.
    Text(Vec<u8>),
    /// An array of `cl_name_version`.
    Versions(Vec<(String, u32)>),
    /// A `cl_image_format`: a channel order and a channel type.
    Format(u32, u32),
    /// A `cl_device_topology_amd`: function 0 of device 0 on this bus.
    PciBus(u8),
    /// A handle, which may be null.
    Object(Option<Arc<dyn Object>>),
    /// An array of handles.
    Objects(Vec<Arc<dyn Object>>),
}

impl Info {
    /// The value of an answer that is one number.
    pub fn number(&self) -> Option<i128> {
        match *self {
            Self::Int(value) => Some(value.into()),
            Self::Uint(value) => Some(value.into()),
            Self::Ulong(value) => Some(value.into()),
            Self::Size(value) => Some(value as i128),
            _ => None,
        }
    }

    /// The value of an answer that is a string.
    pub fn text(&self) -> Option<String> {
        match self {
            Self::Text(bytes) => Some(String::from_utf8_lossy(bytes).into_owned()),
            _ => None,
        }
    }

    pub(crate) fn list<T: Object>(objects: &[Arc<T>]) -> Self {
        Self::Objects(objects.iter().map(|it| it.clone() as _).collect())
    }
}

macro_rules! answers {
    ($($source:ty => |$value:ident| $answer:expr;)*) => {$(
        impl From<$source> for Info {
            fn from($value: $source) -> Self {
                $answer
            }
        }
    )*};
}

answers! {
    bool => |value| Self::Uint(value.into());
    i32 => |value| Self::Int(value);
    u32 => |value| Self::Uint(value);
    u64 => |value| Self::Ulong(value);
    usize => |value| Self::Size(value);
    &str => |value| Self::Text(value.into());
    String => |value| Self::Text(value.into());
}

impl<T: Object> From<&Arc<T>> for Info {
    fn from(object: &Arc<T>) -> Self {
        Self::Object(Some(object.clone()))
    }
}

/// Implements [`Object`] and `Debug` for a type with a `header` and a `query` method.
macro_rules! object {
    ($name:ident) => {
        impl $crate::Object for $name {
            fn header(&self) -> &$crate::Header {
                &self.header
            }

            fn info(&self, name: u32) -> $crate::Result<$crate::Info> {
                self.query(name)
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                write!(f, "{}({:#x})", stringify!($name), self.header.handle())
            }
        }
    };
}

pub(crate) use object;

/// A `cl_version`.
pub(crate) const fn version(major: u32, minor: u32) -> u32 {
    major << 22 | minor << 12
}

/// Whether `list` holds this very object.
pub(crate) fn holds<T>(list: &[Arc<T>], object: &Arc<T>) -> bool {
    position(list, object).is_some()
}

pub(crate) fn position<T>(list: &[Arc<T>], object: &Arc<T>) -> Option<usize> {
    list.iter().position(|it| Arc::ptr_eq(it, object))
}

/// Callbacks that run, the last added first, when this is dropped.
#[derive(Default)]
pub(crate) struct Destructors(Mutex<Vec<Box<dyn FnOnce() + Send>>>);

impl Destructors {
    pub(crate) fn add(&self, callback: impl FnOnce() + Send + 'static) {
        lock(&self.0).push(Box::new(callback));
    }

    pub(crate) fn is_empty(&self) -> bool {
        lock(&self.0).is_empty()
    }
}

impl Drop for Destructors {
    fn drop(&mut self) {
        let callbacks = std::mem::take(&mut *lock(&self.0));
        callbacks.into_iter().rev().for_each(|callback| callback());
    }
}
