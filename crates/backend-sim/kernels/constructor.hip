// A program with a constructor, which runs once on each device before any kernel.
#include <hip/hip_runtime.h>

__device__ volatile int prepared = 1;

__attribute__((constructor)) __device__ void prepare() {
    prepared = prepared + 41;
}

extern "C" __global__ void report(int *out) {
    *out = prepared;
}
