// A kernel that takes a wave for 64 lanes, and a host that says which device it got.
#include <hip/hip_runtime.h>
#include <stdio.h>

#ifndef ONLY_HOST
extern "C" __global__ void mirror(int *data) {
    __shared__ volatile int tile[64];
    tile[threadIdx.x] = threadIdx.x;
    data[threadIdx.x] = tile[63 - threadIdx.x];
}

void launch(int *data) { mirror<<<1, 64>>>(data); }
#endif

#ifndef ONLY_DEVICE
void launch(int *data) __attribute__((weak));

int main() {
    hipDeviceProp_t device;
    int *data;
    if (hipGetDeviceProperties(&device, 0) || hipMalloc(&data, 256)) return 2;
    printf("%s, waves of %d\n", device.gcnArchName, device.warpSize);
    if (launch) {
        launch(data);
    } else {
        hipModule_t module;
        hipFunction_t function;
        void *arguments[] = {&data};
        if (hipModuleLoad(&module, "lanes.co") || hipModuleGetFunction(&function, module, "mirror")) return 3;
        if (hipModuleLaunchKernel(function, 1, 1, 1, 64, 1, 1, 0, 0, arguments, 0)) return 4;
        if (hipDeviceSynchronize() || hipModuleUnload(module)) return 5;
    }
    return hipGetLastError() || hipDeviceSynchronize() || hipFree(data);
}
#endif
