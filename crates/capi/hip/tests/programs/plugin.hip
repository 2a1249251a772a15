// A second fat binary: a shared library, and a module.
#include <hip/hip_runtime.h>

__device__ int counter = 40;

extern "C" __global__ void count(char step, int* seen) { *seen = counter += step; }

__managed__ int shared = 7;

__global__ void triple() { shared *= 3; }

extern "C" hipError_t run(int* seen) {
  count<<<1, 1>>>(2, seen);
  return hipGetLastError();
}
