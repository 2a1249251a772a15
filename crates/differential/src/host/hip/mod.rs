//! HIP kernels, for what OpenCL C cannot reach. The references follow HIP's documentation and
//! AMD's "Instinct MI200 Instruction Set Architecture".

mod arithmetic;
mod matrices;
mod memory;
mod waves;

pub use self::arithmetic::hip_arithmetic;
pub use self::matrices::hip_matrices;
pub use self::memory::hip_memory;
pub use self::waves::hip_waves;

const WAVE: usize = 64;
