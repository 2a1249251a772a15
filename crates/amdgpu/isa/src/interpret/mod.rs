//! The interpreter. It turns each micro-op into a closure whose operands are already resolved.

mod access;
mod block;
#[allow(unsafe_code)]
mod context;
mod fused;
#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code)]
mod hot;
pub(crate) mod image;
mod lanes;
mod matrix;
mod registers;
mod run;
mod scalar;
mod shuffle;
#[allow(unsafe_code)]
mod simd;
mod steps;
mod transpose;
mod wave;

pub(crate) use self::access::Data;
pub use self::access::Writes;
pub(crate) use self::block::Block;
pub(crate) use self::context::Context;
pub use self::image::buffer_format;
pub(crate) use self::run::Executor;
pub(crate) use self::steps::{Environment, Step};
pub use self::wave::Wave;
