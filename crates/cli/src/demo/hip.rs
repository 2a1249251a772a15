//! The demo's kernels as HIP source, for a device that builds no OpenCL C, as NVIDIA's under HIP.

/// The few built-ins of OpenCL C that they use.
const PRELUDE: &str = r"#include <hip/hip_runtime.h>
typedef unsigned char uchar;
typedef unsigned int uint;
#define AXIS(of, axis) ((axis) == 0 ? of.x : of.y)
#define get_local_id(axis) AXIS(threadIdx, axis)
#define get_group_id(axis) AXIS(blockIdx, axis)
#define get_global_id(axis) (AXIS(blockIdx, axis) * AXIS(blockDim, axis) + AXIS(threadIdx, axis))
#define get_global_size(axis) (AXIS(gridDim, axis) * AXIS(blockDim, axis))
#define barrier(fence) __syncthreads()
#define atomic_add atomicAdd
#define atomic_inc(counter) atomicAdd(counter, 1u)
#define clamp(value, low, high) min(max(value, low), high)
";

/// Their keywords, which cannot be macros: HIP's own expand to some of the same words.
const KEYWORDS: [(&str, &str); 5] = [
    ("__attribute__((reqd_", "// "),
    ("kernel void", "extern \"C\" __global__ void"),
    ("global ", ""),
    ("local ", "__shared__ "),
    ("static ", "static __device__ "),
];

pub(super) fn translate(opencl: &str) -> String {
    let replace = |text: String, (from, to): &(&str, &str)| text.replace(from, to);
    PRELUDE.to_owned() + &KEYWORDS.iter().fold(opencl.to_owned(), replace)
}
