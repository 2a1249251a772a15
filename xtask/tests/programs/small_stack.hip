// Makes every HIP call, the first one too, on a thread with a stack of 32 KiB.
#include <hip/hip_runtime.h>
#include <pthread.h>
#include <stdio.h>

__global__ void answer(int *out) { *out = 42; }

static void *work(void *result) {
    int *device;
    hipMalloc(&device, sizeof *device);
    answer<<<1, 1>>>(device);
    hipMemcpy(result, device, sizeof *device, hipMemcpyDeviceToHost);
    hipFree(device);
    return nullptr;
}

int main() {
    int result = 0;
    pthread_t thread;
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 32 << 10);
    pthread_create(&thread, &small, work, &result);
    pthread_join(thread, nullptr);
    printf("%d\n", result);
}
