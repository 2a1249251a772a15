// What only HIP has: C++ names, recursion, device variables and dynamic shared memory.
#include <hip/hip_runtime.h>

namespace math {
template <class T> __global__ void scale(const T *in, T *out, T factor, unsigned n) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = in[i] * factor;
}
template __global__ void scale<float>(const float *, float *, float, unsigned);
template __global__ void scale<int>(const int *, int *, int, unsigned);
}

__global__ void reverse(int *data) {
    __shared__ int last;
    extern __shared__ int tile[];
    if (threadIdx.x == 0) last = blockDim.x - 1;
    int *own = data + blockIdx.x * blockDim.x;
    tile[threadIdx.x] = own[threadIdx.x];
    __syncthreads();
    own[threadIdx.x] = tile[last - threadIdx.x] + gridDim.x;
}

__device__ __noinline__ unsigned fibonacci(unsigned n) {
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

extern "C" __global__ void recurse(unsigned *out) {
    out[threadIdx.x] = fibonacci(threadIdx.x % 12);
}

__device__ __noinline__ unsigned descend(unsigned depth) {
    volatile unsigned frame[16];
    frame[depth % 16] = depth;
    return depth == 0 ? 0 : descend(depth - 1) + frame[depth % 16];
}

extern "C" __global__ void deep(unsigned *out, unsigned depth) {
    *out = descend(depth);
}

__device__ int counter = 40;
__device__ int *counter_address = &counter;
__device__ int zeros[1 << 20];

__global__ void bump(int *out) {
    *out = ++*counter_address + zeros[(1 << 20) - 1];
}

struct Node {
    Node *next;
    long value;
};

__global__ void walk(Node head, long *sum) {
    *sum = 0;
    for (Node *node = &head; node; node = node->next) *sum += node->value;
}

__device__ __noinline__ void add_to(int *p, int value) {
    *p += value;
}

// One flat instruction whose lanes go to global, local and private memory.
__global__ void flat(int *out) {
    __shared__ int shared[64];
    int own = 300, i = threadIdx.x;
    shared[i] = 200;
    out[i] = 100;
    int *p = i % 3 == 0 ? &out[i] : i % 3 == 1 ? &shared[i] : &own;
    add_to(p, i);
    out[i] = *p;
}
