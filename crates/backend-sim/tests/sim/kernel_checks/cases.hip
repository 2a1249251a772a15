// The cases in HIP.
#include <hip/hip_runtime.h>
#include <hip/hip_cooperative_groups.h>

#define KERNEL(name) extern "C" __global__ void name(int *__restrict a, int *__restrict b, int n)
#define FUNCTION __device__ __attribute__((noinline))
#define GLOBAL
#define LOCAL __shared__
#define GID (int)(blockIdx.x * blockDim.x + threadIdx.x)
#define LID (int)threadIdx.x
#define SIZE (int)blockDim.x
#define GROUP (int)blockIdx.x
#define GROUPS (int)gridDim.x
#define BARRIER __syncthreads()
#define FENCE __threadfence()
#define GROUP_FENCE __threadfence_block()
#define BALLOT __ballot
#define ADD atomicAdd
#define MAX atomicMax
#define CAS atomicCAS
#define SWAP atomicExch

#include "races.h"
#include "strays.h"
#include "fences.h"
#include "lanes.h"

// 5x128 cooperative: silent
KERNEL(grid_synchronises) {
    cooperative_groups::grid_group grid = cooperative_groups::this_grid();
    for (int round = 0; round < n; round++) {
        int value = a[(GID + 200) % 640];
        grid.sync();
        a[GID] = value + 1;
        grid.sync();
    }
}

// 5x128 cooperative: kernel-race; grid barrier in memory: sometimes kernel-race
KERNEL(grid_synchronises_once_a_round) {
    cooperative_groups::grid_group grid = cooperative_groups::this_grid();
    for (int round = 0; round < n; round++) {
        int value = a[(GID + 200) % 640];
        grid.sync();
        a[GID] = value + 1;
    }
}

// 4x128: silent
KERNEL(floating_point_atomics) {
    __shared__ float sum;
    if (LID == 0) sum = 0;
    __syncthreads();
    atomicAdd(&sum, 1.0f);
    atomicAdd((double *)a, 1.0);
    __syncthreads();
    if (LID == 0) atomicAdd((float *)b, sum);
}

// 2x256: silent
KERNEL(barriers_that_count) {
    a[GID] = __syncthreads_count(LID < n) + __syncthreads_or(LID == 1) + __syncthreads_and(1);
    b[GID] = __shfl_xor(a[GID], 3) + __shfl_up(GID, 1);
}

// 2x128: silent
KERNEL(heap_and_assertions) {
    assert(n > 0);
    if (LID % 32 != 0) return;
    for (int round = 0; round < n; round++) {
        volatile int *block = (int *)malloc(64);
        block[3] = GID;
        a[GID] = block[3];
        free((int *)block);
    }
}

__device__ int total;

// 3x64: kernel-race
KERNEL(variable_summed_without_atomic) { if (LID == 0) total += GROUP + n; }

// 2x128: silent; unoptimised: unknown
KERNEL(volatile_flag_in_local_memory) {
    __shared__ int data[32];
    __shared__ volatile int flag;
    if (LID == 0) flag = 0;
    __syncthreads();
    if (LID < 32) {
        data[LID] = GID;
        __threadfence_block();
        flag = 1;
    } else if (LID >= 64) {
        while (!flag) {}
        __threadfence_block();
        a[GID] = data[LID % 32];
    }
}

#if __AMDGCN_WAVEFRONT_SIZE == 64
#define RAW_WORDS 0x20000
#else
#define RAW_WORDS 0x31014000
#endif

typedef int descriptor __attribute__((ext_vector_type(4)));
__device__ int buffer_load(descriptor, int, int, int) __asm("llvm.amdgcn.raw.buffer.load.i32");

// 1x64: silent
KERNEL(lanes_masked_by_a_buffer) {
    descriptor range = {(int)(size_t)a, (int)((size_t)a >> 32), 4 * 4099, RAW_WORDS};
    b[GID] = buffer_load(range, 4 * (4090 + LID), 0, 0);
}

// 1x64: out-of-bounds
KERNEL(negative_offset_into_an_endless_buffer) {
    descriptor range = {(int)(size_t)a, (int)((size_t)a >> 32), 0x7ffffffe, RAW_WORDS};
    b[GID] = buffer_load(range, 4 * (LID - 1), 0, 0);
}

// 1x64: silent
KERNEL(lane_masked_in_an_endless_buffer) {
    descriptor range = {(int)(size_t)a, (int)((size_t)a >> 32), 0x7ffffffe, RAW_WORDS};
    b[GID] = buffer_load(range, LID > 0 ? 4 * (LID - 1) : 0x80000000, 0, 0);
}

// 1x64: silent
KERNEL(negative_offset_as_padding) {
    descriptor range = {(int)(size_t)a, (int)((size_t)a >> 32), 4 * 4099, RAW_WORDS};
    b[GID] = buffer_load(range, 4 * (LID - 1), 0, 0);
}

// 32x1: order-dependent warning; unoptimised: unknown
KERNEL(hardware_adds_rounded_floats) {
#ifdef __OPTIMIZE__ // Clang 19 cannot compile it otherwise.
    unsafeAtomicAdd((float *)a, 1.0f / (GROUP + n));
#endif
}
