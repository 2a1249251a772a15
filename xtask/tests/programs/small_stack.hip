// Makes every HIP call, the first one too, on a thread with a stack of 32 KiB. Then it
// makes them in a coroutine whose small stack lies above its thread's.
#include <hip/hip_runtime.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <ucontext.h>

__global__ void answer(int *out) { *out = 42; }

static void *work(void *result) {
    int *device;
    hipMalloc(&device, sizeof *device);
    answer<<<1, 1>>>(device);
    hipMemcpy(result, device, sizeof *device, hipMemcpyDeviceToHost);
    hipFree(device);
    return nullptr;
}

static int in_coroutine;

static void coroutine() { work(&in_coroutine); }

static void *switch_stacks(void *stack) {
    ucontext_t thread, other;
    getcontext(&other);
    other.uc_stack = {stack, 0, 32 << 10};
    other.uc_link = &thread;
    makecontext(&other, coroutine, 0);
    swapcontext(&thread, &other);
    return nullptr;
}

int main() {
    char *guard = (char *)mmap(nullptr, 1 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *stack = guard + (1 << 19);
    mprotect(stack, 32 << 10, PROT_READ | PROT_WRITE);
    int result = 0;
    pthread_t thread;
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 32 << 10);
    pthread_create(&thread, &small, work, &result);
    pthread_join(thread, nullptr);
    pthread_create(&thread, nullptr, switch_stacks, stack);
    pthread_join(thread, nullptr);
    printf("%d %d\n", result, in_coroutine);
}
