//! The types that a closure's parameters can have.

use std::any::TypeId;
use std::marker::PhantomData;

use bytemuck::Pod;
use ironwave_core::{Param, ParamKind};

use super::argument::Argument;
use super::{Group, Item};

/// A buffer that the kernel only reads.
#[derive(Clone, Copy)]
pub struct In<'a, T>(Argument<'a>, PhantomData<T>);

/// A buffer that the kernel writes, and may read.
#[derive(Clone, Copy)]
pub struct Out<'a, T>(Argument<'a>, PhantomData<T>);

/// Memory that the work-items of one group share. Its contents are garbage until written.
#[derive(Clone, Copy)]
pub struct Shared<'a, T>(Argument<'a>, PhantomData<T>);

macro_rules! readable {
    ($view:ident, $kind:expr) => {
        impl<T: Pod> $view<'_, T> {
            /// The number of elements.
            #[inline]
            pub fn len(&self) -> usize {
                self.0.len::<T>()
            }

            /// Whether it has no element, as when the argument is null.
            pub fn is_empty(&self) -> bool {
                self.len() == 0
            }

            /// Reads an element. An index out of bounds fails the launch.
            #[inline]
            #[track_caller]
            pub fn get(&self, index: usize) -> T {
                self.0.get(index)
            }
        }

        impl<T: Pod> Parameter for $view<'_, T> {
            type Bound<'a> = $view<'a, T>;

            fn describe() -> Param {
                param($kind, type_name::<T>().map(|name| format!("{name}*")))
            }

            fn bind(argument: Argument<'_>) -> $view<'_, T> {
                $view(argument, PhantomData)
            }
        }
    };
}

macro_rules! writable {
    ($view:ident) => {
        impl<T: Pod> $view<'_, T> {
            /// Writes an element. An index out of bounds fails the launch.
            #[inline]
            #[track_caller]
            pub fn set(&self, index: usize, value: T) {
                self.0.set(index, value);
            }

            /// Atomically replaces an element by `update(old)`, and returns `old`.
            #[inline]
            #[track_caller]
            pub fn update(&self, index: usize, update: impl FnOnce(T) -> T) -> T {
                self.0.update(index, update)
            }
        }
    };
}

readable!(In, ParamKind::Memory { read_only: true });
readable!(Out, ParamKind::Memory { read_only: false });
readable!(
    Shared,
    ParamKind::Local {
        align: align_of::<T>()
    }
);
writable!(Out);
writable!(Shared);

/// A type that can follow a closure's first parameter.
pub trait Parameter {
    /// The type with the lifetime of one call.
    type Bound<'a>: Copy;
    fn describe() -> Param;
    fn bind(argument: Argument<'_>) -> Self::Bound<'_>;
}

impl<T: Pod> Parameter for T {
    type Bound<'a> = T;

    fn describe() -> Param {
        let size = Some(size_of::<T>());
        param(
            ParamKind::Value { size },
            type_name::<T>().map(String::from),
        )
    }

    fn bind(argument: Argument<'_>) -> T {
        if size_of::<T>() == 0 {
            T::zeroed()
        } else {
            argument.get(0)
        }
    }
}

/// A type that can be a closure's first parameter.
pub trait Scope {
    /// The type with the lifetime of one call.
    type Bound<'a>;
    fn cover<'a>(group: Group<'a>, call: impl FnMut(Self::Bound<'a>));
}

impl Scope for Item<'_> {
    type Bound<'a> = Item<'a>;

    fn cover<'a>(group: Group<'a>, call: impl FnMut(Item<'a>)) {
        group.for_each(call);
    }
}

impl Scope for Group<'_> {
    type Bound<'a> = Group<'a>;

    fn cover<'a>(group: Group<'a>, mut call: impl FnMut(Group<'a>)) {
        call(group);
    }
}

/// A closure or function that can be a kernel, with the parameters `P`.
#[diagnostic::on_unimplemented(
    message = "this closure cannot be a kernel",
    note = "it must be `Fn + Send + Sync + 'static`, return nothing, and state its parameters' types",
    note = "the first is `Item` or `Group`; up to 12 more are `In<T>`, `Out<T>`, `Shared<T>` or a `Pod` value"
)]
pub trait KernelFn<P>: Send + Sync + 'static {
    #[doc(hidden)]
    fn params() -> Vec<Param>;
    #[doc(hidden)]
    fn run<'a>(&self, group: Group<'a>, arguments: &[Argument<'a>]);
}

macro_rules! kernel_fn {
    ($($param:ident $value:ident)*) => {
        // The first bound lets the compiler infer the types, and the second frees their lifetimes.
        impl<F, S: Scope, $($param: Parameter),*> KernelFn<(S, $($param,)*)> for F
        where
            F: Fn(S, $($param),*) + Send + Sync + 'static,
            F: for<'a> Fn(S::Bound<'a>, $($param::Bound<'a>),*),
        {
            fn params() -> Vec<Param> {
                vec![$($param::describe()),*]
            }

            fn run<'a>(&self, group: Group<'a>, arguments: &[Argument<'a>]) {
                let &[$($value),*] = arguments else {
                    unreachable!("core gives one argument for each parameter");
                };
                $(let $value = $param::bind($value);)*
                let closure: &dyn Fn(S::Bound<'a>, $($param::Bound<'a>),*) = self;
                S::cover(group, |scope| closure(scope, $($value),*));
            }
        }
    };
}

macro_rules! kernel_fns {
    () => { kernel_fn!(); };
    ($param:ident $value:ident $($rest:ident)*) => {
        kernel_fn!($param $value $($rest)*);
        kernel_fns!($($rest)*);
    };
}

kernel_fns!(A a B b C c D d E e G g H h I i J j K k L l M m);

fn param(kind: ParamKind, type_name: Option<String>) -> Param {
    let mut param = Param::new(kind);
    param.type_name = type_name;
    param
}

/// The name of `T` in OpenCL C, by which core checks arguments.
fn type_name<T: 'static>() -> Option<&'static str> {
    macro_rules! names {
        ($($rust:ty => $name:literal),*) => {
            [$(
                (TypeId::of::<$rust>(), $name),
                (TypeId::of::<[$rust; 2]>(), concat!($name, 2)),
                (TypeId::of::<[$rust; 4]>(), concat!($name, 4)),
                (TypeId::of::<[$rust; 8]>(), concat!($name, 8)),
                (TypeId::of::<[$rust; 16]>(), concat!($name, 16)),
            )*]
        };
    }
    fn find(id: TypeId) -> Option<&'static str> {
        let names = names!(
            i8 => "char", u8 => "uchar", i16 => "short", u16 => "ushort", i32 => "int",
            u32 => "uint", i64 => "long", u64 => "ulong", f32 => "float", f64 => "double"
        );
        names
            .into_iter()
            .find_map(|(known, name)| (known == id).then_some(name))
    }
    find(TypeId::of::<T>())
}
