// Variables, a constructor and a dynamic stack, which only HIP puts in a code object.

__device__ int counter = 7;
__device__ char zeros[1 << 30];
__constant__ float factor = 0.5f;

__attribute__((constructor)) __device__ void start() { counter++; }
__attribute__((destructor)) __device__ void stop() { counter--; }

extern "C" __device__ __noinline__ int fibonacci(int n) {
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

extern "C" __global__ void __launch_bounds__(128) recurses(int *out) {
    out[blockIdx.x * blockDim.x] = fibonacci(counter) * factor + zeros[threadIdx.x];
}
