//! HIP kernels, for what OpenCL C cannot reach. The references are models of what each
//! intrinsic means. None was checked on hardware.

mod arithmetic;
mod matrices;
mod memory;
mod waves;

pub use self::arithmetic::hip_arithmetic;
pub use self::matrices::hip_matrices;
pub use self::memory::hip_memory;
pub use self::waves::hip_waves;
