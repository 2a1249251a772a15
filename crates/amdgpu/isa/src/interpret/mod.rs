//! The interpreter. It turns each micro-op into a closure whose operands are already resolved.

mod access;
mod block;
mod fused;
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
pub use self::image::buffer_format;
pub(crate) use self::run::{Context, Executor};
pub(crate) use self::steps::{Environment, Step};
pub use self::wave::Wave;
