//! AMD GPU code objects, offload bundles, kernel metadata and the compiler driver.
//!
//! - [`CodeObject`] reads a code object (bare, bundled or compressed) for a [`Target`].
//! - [`Model`] has the facts of each GPU that is simulated.
//! - [`kpack`] finds the code objects that ROCm keeps in archives beside a library.
//! - [`printf`] turns what a kernel wrote into its printf buffer into text.
//! - [`Compiler`] turns OpenCL C or HIP [`Source`] into a code object with the installed clang.
//! - [`rtc`] does that by hiprtc's rules, with name expressions and linking.
//!
//! The crate runs nothing on a device.
//!
//! ```no_run
//! use ironwave_amdgpu::{CodeObject, CompileOptions, Compiler, Language, Source, Target};
//!
//! let target = Target::gfx90a();
//! let source = Source::text(Language::OpenCl, "kernel void one(global int *p) { *p = 1; }");
//! let compiled = Compiler::new().compile(&source, &CompileOptions::new(target.clone()))?;
//! let object = CodeObject::parse(&compiled.code_object, &target)?;
//! assert_eq!(object.kernels()[0].name, "one");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![forbid(unsafe_code)]

mod code_object;
mod compile;
mod descriptor;
pub mod enqueue;
mod kernel;
pub mod limits;
mod lines;
mod load;
pub mod marker;
mod model;
pub mod printf;
pub mod sealed;
mod target;

pub use code_object::{CodeObject, Function, Segment, Variable};
#[doc(hidden)]
pub use compile::fuzzing;
pub use compile::{
    CompileError, CompileOptions, Compiled, Compiler, Language, Object, Source, rtc,
};
pub use descriptor::{DenormMode, KernelDescriptor};
pub use kernel::{Access, AddressSpace, Arg, ArgKind, Hidden, Kernel, KernelKind};
pub use lines::SourcePlace;
pub use load::{LoadError, kpack};
pub use model::Model;
pub use target::{Target, TargetError};
