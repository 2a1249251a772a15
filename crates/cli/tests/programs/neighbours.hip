// Bugs that only the compiler can see. `neighbours CASE broken` has one, and `neighbours CASE fixed` has none.
#include <hip/hip_runtime.h>

#include <cstring>

__device__ int lookup[4] = {1, 2, 3, 4}, spare[64];

__device__ void put(int *slots, int index, int value) { slots[index] = value; }

extern "C" {
__global__ void shared(float *out, int extra) {
    __shared__ int low[8], high[8];
    put(low, threadIdx.x + extra, 1);
    high[threadIdx.x + extra] = 2;
    __syncthreads();
    out[threadIdx.x] = low[7 - threadIdx.x] + high[7 - threadIdx.x];
}

__global__ void table(float *out, int extra) {
    spare[threadIdx.x] = 1;
    out[threadIdx.x] = lookup[threadIdx.x / 2 + extra];
}

__global__ void stack(float *out, int extra) {
    float counts[4] = {};
    counts[threadIdx.x / 2 + extra] += 1;
    out[threadIdx.x] = counts[0] + counts[3];
}

__global__ void vector(float *out, int extra) {
    float4 four = *reinterpret_cast<const float4 *>(out + 8 + threadIdx.x * (4 + extra));
    out[threadIdx.x] = four.x + four.w;
}

__global__ void unassigned(float *out, int extra) {
    float best;
    if (!extra) best = 0;
    for (int i = 8; i < 12; i++) best += out[i];
    out[threadIdx.x] = best;
}

// Correct: rows are indexed as one, a variable is assigned where it is used, and merged loads need no alignment.
__global__ void correct(float *out, int) {
    __shared__ float tile[2][4];
    float late, *row = out + 9 + threadIdx.x * 5;
    if (threadIdx.x % 2) late = row[0] + row[1] + row[2] + row[3];
    (&tile[0][0])[threadIdx.x] = 1;
    __syncthreads();
    out[threadIdx.x] = threadIdx.x % 2 ? late : tile[threadIdx.x / 4][3];
}
}

int main(int, char **argv) {
    const char *names[] = {"shared", "table", "stack", "vector", "unassigned", "correct"};
    void (*kernels[])(float *, int) = {shared, table, stack, vector, unassigned, correct};
    float *data, got[8];
    hipMalloc(&data, 256);
    hipMemset(data, 0, 256);
    for (int i = 0; i < 6; i++)
        if (!strcmp(argv[1], names[i])) kernels[i]<<<1, 8>>>(data, !strcmp(argv[2], "broken"));
    hipMemcpy(got, data, sizeof got, hipMemcpyDeviceToHost);
    return hipFree(data);
}
