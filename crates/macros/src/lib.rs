//! The macros of the crate `ironwave`. Use them through it.

#![forbid(unsafe_code)]

mod attribute;
mod pod;

use syn::Error;

/// Makes a test that runs under many schedules of the simulator, with all checks on.
///
/// The function may be `async`, may take one `ironwave::testing::Run`, and returns `()` or a
/// `Result`. Each option calls a method of `ironwave::testing::Check`: `schedules = 50` calls
/// `with_schedules(50)`, and `exhaustive` calls `with_exhaustive()`. The module
/// `ironwave::testing` has an example.
#[proc_macro_attribute]
pub fn test(
    options: proc_macro::TokenStream,
    item: proc_macro::TokenStream,
) -> proc_macro::TokenStream {
    let expanded = attribute::expand(options.into(), item.into());
    expanded.unwrap_or_else(Error::into_compile_error).into()
}

/// Implements `Pod` and `Zeroable` for a struct, so that it can be in a buffer or a kernel's argument.
///
/// The struct must be `Copy` and `#[repr(C)]` or `#[repr(transparent)]`, with no generic parameters,
/// no padding, and only fields that are `Pod`. The crate `ironwave` has examples.
#[proc_macro_derive(Pod)]
pub fn pod(item: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let expanded = pod::expand(item.into());
    expanded.unwrap_or_else(Error::into_compile_error).into()
}
