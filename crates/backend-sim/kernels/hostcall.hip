// Kernels that need the runtime in the middle of their run.
#include <hip/hip_runtime.h>

extern "C" __global__ void formats(int *length) {
    *length = printf("%d|%5.2f|%s|%-*d|%llx|%c|%%|%.3s|%hhu\n", -7, 2.5f,
                     "a string that is longer than the fifty-six bytes of one packet", 4, 9,
                     0x123456789abcull, 'x', "abcdef", 257);
}

extern "C" __global__ void count(const char *format) {
    printf(format, blockIdx.x * blockDim.x + threadIdx.x);
}

extern "C" __global__ void insist(unsigned bad) { assert(threadIdx.x != bad); }

extern "C" __global__ void take(size_t *blocks, size_t size) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    char *block = (char *)malloc(size);
    blocks[i] = (size_t)block;
    if (block) block[0] = block[size - 1] = i;
}

extern "C" __global__ void give(size_t *blocks, size_t offset, char *seen) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    char *block = (char *)blocks[i];
    if (seen) seen[i] = block[offset];
    free(block);
}
