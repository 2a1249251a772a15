//! What can be passed to a kernel.

use std::any::type_name;
use std::marker::PhantomData;

use bytemuck::Pod;
use smallvec::SmallVec;

use super::Element;
use crate::backend::Region;
use crate::{Buffer, Image, Sampler};

/// One argument of a kernel.
///
/// | Parameter | Argument |
/// |---|---|
/// | `global T*`, `constant T*` | `&Buffer<T>`, [`ReadOnly`] or [`Null`] |
/// | `local T*` | [`Local<T>`] |
/// | `queue_t` | [`&DeviceQueue`](crate::DeviceQueue) |
/// | `image2d_t` and its kin, `sampler_t` | [`&Image`](Image), [`&Sampler`](Sampler) |
/// | a number, a vector or a struct | a [`Pod`] value of the same size: `3u32`, `[0.0f32; 4]` |
///
/// Where both sides are built-in types, they must agree in width and in being integer or float.
/// An integer of the other sign is accepted if its value fits.
///
/// # Examples
/// ```
/// use ironwave::sim::Simulator;
/// use ironwave::sim::closure::{Closures, Item, Out};
/// use ironwave::{Error, Runtime};
///
/// let source = Closures::new().with("set", |_: Item, out: Out<u32>, n: u32| out.set(0, n));
/// let queue = Runtime::new(Simulator::default())?.queue()?;
/// let set = queue.context().build_blocking(&source.into())?.kernel("set")?;
/// let out = queue.buffer::<u32>(1)?;
///
/// // SAFETY: the kernel writes one element.
/// let wrong = unsafe { queue.launch(&set, 1, (&out, 1.5f32)) };
/// assert!(matches!(wrong, Err(Error::Argument { index: 1, .. })));
/// # Ok::<(), ironwave::Error>(())
/// ```
pub trait Argument {
    /// Describes the argument. To pass a type of your own, return what one of its parts returns.
    fn given(&self) -> Given<'_>;
}

/// The kind, type and value of an [`Argument`], as a launch checks them.
pub struct Given<'a> {
    pub(super) kind: Kind<'a>,
    /// The type of the value, or of the elements.
    pub(super) type_name: &'static str,
    pub(super) element: Option<Element>,
}

pub(super) enum Kind<'a> {
    Memory { region: &'a Region, read_only: bool },
    Queue(&'a crate::DeviceQueue),
    Null,
    Address(u64),
    Local { bytes: usize },
    Image(&'a Image),
    Sampler(&'a Sampler),
    Value(&'a [u8]),
}

impl<'a> Given<'a> {
    /// The bytes of a buffer that is not empty, and whether they may be written.
    pub(crate) fn region(&self) -> Option<(Region, bool)> {
        match self.kind {
            Kind::Memory { region, read_only } if region.len > 0 => {
                Some((region.clone(), !read_only))
            }
            _ => None,
        }
    }

    pub(super) fn new<T: 'static>(kind: Kind<'a>) -> Self {
        Self {
            kind,
            type_name: type_name::<T>(),
            element: Element::of::<T>(),
        }
    }
}

impl<T: Pod> Argument for T {
    fn given(&self) -> Given<'_> {
        Given::new::<T>(Kind::Value(bytemuck::bytes_of(self)))
    }
}

impl<T: Pod> Argument for Buffer<T> {
    fn given(&self) -> Given<'_> {
        let (region, read_only) = (&self.region, false);
        Given::new::<T>(Kind::Memory { region, read_only })
    }
}

impl<T: Pod> Argument for &Buffer<T> {
    fn given(&self) -> Given<'_> {
        Buffer::given(self)
    }
}

/// A buffer that the kernel only reads, so that other queues may read it at the same time.
/// This is implied where the metadata marks the parameter `const`.
#[derive(Clone, Copy, Debug)]
pub struct ReadOnly<'a, T>(pub &'a Buffer<T>);

impl<T: Pod> Argument for ReadOnly<'_, T> {
    fn given(&self) -> Given<'_> {
        let (region, read_only) = (&self.0.region, true);
        Given::new::<T>(Kind::Memory { region, read_only })
    }
}

impl Argument for &crate::DeviceQueue {
    fn given(&self) -> Given<'_> {
        Given::new::<()>(Kind::Queue(self))
    }
}

/// A null pointer.
#[derive(Clone, Copy, Debug)]
pub struct Null;

impl Argument for Null {
    fn given(&self) -> Given<'_> {
        Given::new::<()>(Kind::Null)
    }
}

/// Local memory for each work-group, as the argument of a `local T*` parameter.
#[derive(Clone, Copy, Debug)]
pub struct Local<T> {
    len: usize,
    element: PhantomData<fn() -> T>,
}

impl<T: Pod> Local<T> {
    /// Room for `len` elements.
    pub fn new(len: usize) -> Self {
        let element = PhantomData;
        Self { len, element }
    }
}

impl<T: Pod> Argument for Local<T> {
    fn given(&self) -> Given<'_> {
        let bytes = self.len.saturating_mul(size_of::<T>());
        Given::new::<T>(Kind::Local { bytes })
    }
}

/// An argument with no type, as C passes them. Only its kind and its size are checked.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Raw<'a> {
    /// A pointer to the start of a buffer.
    Memory(&'a Buffer<u8>),
    /// A device-side queue.
    Queue(&'a crate::DeviceQueue),
    /// A pointer into no known buffer, passed on as it is.
    Address(u64),
    /// An image.
    Image(&'a Image),
    /// A sampler.
    Sampler(&'a Sampler),
    /// This many bytes of local memory.
    Local(usize),
    /// A value.
    Value(&'a [u8]),
}

impl Argument for Raw<'_> {
    fn given(&self) -> Given<'_> {
        Given::new::<std::ffi::c_void>(match *self {
            Self::Memory(Buffer { region, .. }) => Kind::Memory {
                region,
                read_only: false,
            },
            Self::Queue(queue) => Kind::Queue(queue),
            Self::Address(0) => Kind::Null,
            Self::Address(address) => Kind::Address(address),
            Self::Image(image) => Kind::Image(image),
            Self::Sampler(sampler) => Kind::Sampler(sampler),
            Self::Local(bytes) => Kind::Local { bytes },
            Self::Value(bytes) => Kind::Value(bytes),
        })
    }
}

/// All arguments of a launch: a tuple of up to 16 [`Argument`]s, or a `&[&dyn Argument]`.
pub trait Arguments {
    /// Calls `take` with the arguments, in order.
    fn with<R>(&self, take: impl FnOnce(&[&dyn Argument]) -> R) -> R;
}

impl Arguments for &[&dyn Argument] {
    fn with<R>(&self, take: impl FnOnce(&[&dyn Argument]) -> R) -> R {
        take(self)
    }
}

impl Arguments for &[Raw<'_>] {
    fn with<R>(&self, take: impl FnOnce(&[&dyn Argument]) -> R) -> R {
        let all = self.iter().map(|raw| raw as &dyn Argument);
        take(&all.collect::<SmallVec<[_; 16]>>())
    }
}

/// A kernel with one parameter needs no tuple around its buffer.
impl<T: Pod> Arguments for &Buffer<T> {
    fn with<R>(&self, take: impl FnOnce(&[&dyn Argument]) -> R) -> R {
        take(&[self])
    }
}

macro_rules! tuples {
    () => { tuples!(@one); };
    ($head:ident $value:ident $(, $name:ident $rest:ident)*) => {
        tuples!(@one $head $value $(, $name $rest)*);
        tuples!($($name $rest),*);
    };
    (@one $($name:ident $value:ident),*) => {
        impl<$($name: Argument),*> Arguments for ($($name,)*) {
            fn with<R>(&self, take: impl FnOnce(&[&dyn Argument]) -> R) -> R {
                let ($($value,)*) = self;
                take(&[$($value),*])
            }
        }
    };
}

tuples!(A a, B b, C c, D d, E e, F f, G g, H h, I i, J j, K k, L l, M m, N n, O o, P p);
