// Prints from the host and from a kernel, and ends with the status that the kernel computes.
#include <hip/hip_runtime.h>

__global__ void answer(int *out) {
    printf("device\n");
    *out = 42;
}

int main() {
    int *device, result = 1;
    printf("before\n");
    if (hipMalloc(&device, sizeof result) != hipSuccess) return 2;
    answer<<<1, 1>>>(device);
    if (hipMemcpy(&result, device, sizeof result, hipMemcpyDeviceToHost) != hipSuccess) return 3;
    printf("after\n");
    return result;
}
