// One bug of each kind. `bugs CASE broken` has it, and `bugs CASE fixed` does not.
#include <hip/hip_runtime.h>

#include <cassert>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <dlfcn.h>
#include <string>
#include <sys/wait.h>
#include <unistd.h>

#define OK(call) \
    do { \
        if (hipError_t error = (call)) { \
            fprintf(stderr, "line %d: %s\n", __LINE__, hipGetErrorName(error)); \
            exit(3); \
        } \
    } while (0)

__global__ void __launch_bounds__(128) count(int *out) {
    out[threadIdx.x] = threadIdx.x;
}

__global__ void mirror(int *out, bool waits) {
    __shared__ int tile[128];
    tile[threadIdx.x] = 0;
    __syncthreads();
    *(volatile int *)&tile[threadIdx.x] = threadIdx.x;
    if (waits) __syncthreads();
    out[threadIdx.x] = tile[127 - threadIdx.x];
}

__global__ void twice(int *data) {
    data[threadIdx.x] *= 2;
}

// The comments keep the compiler from merging the two barriers.
__global__ void part(unsigned first) {
    if (threadIdx.x < first) {
        asm volatile("s_barrier ; one" ::: "memory");
    } else {
        asm volatile("s_barrier ; other" ::: "memory");
    }
}

__global__ void insist(bool holds) {
    assert(holds);
}

static const size_t BYTES = 128 * sizeof(int);
static bool fixed;
static hipStream_t a, b;
static hipEvent_t early, late;
static int *device, *pinned;

static void b_follows_a() {
    OK(hipEventRecord(early, a));
    OK(hipStreamWaitEvent(b, early, 0));
}

static void stream_race() {
    count<<<1, 128, 0, a>>>(device);
    if (fixed) b_follows_a();
    OK(hipMemsetAsync(device, 0, BYTES, b));
    OK(hipDeviceSynchronize());
}

static void host_race() {
    OK(hipMemset(device, 0, BYTES));
    OK(hipDeviceSynchronize());
    OK(hipMemcpyAsync(pinned, device, BYTES, hipMemcpyDeviceToHost, a));
    if (fixed) OK(hipStreamSynchronize(a));
    (void)*(volatile int *)pinned;
}

static void use_after_free() {
    int *block;
    OK(hipMallocAsync((void **)&block, BYTES, a));
    b_follows_a();
    count<<<1, 128, 0, b>>>(block);
    OK(hipEventRecord(late, b));
    if (fixed) OK(hipStreamWaitEvent(a, late, 0));
    OK(hipFreeAsync(block, a));
}

static void wrong_device() {
    int *own;
    OK(hipSetDevice(1));
    OK(hipMalloc(&own, BYTES));
    count<<<1, 128>>>(fixed ? own : device);
    OK(hipDeviceSynchronize());
    OK(hipFree(own));
    OK(hipSetDevice(0));
}

static void out_of_bounds() {
    count<<<1, 128, 0, a>>>(fixed ? device : device + 1);
}

static void uninitialized() {
    if (fixed) count<<<1, 128, 0, a>>>(device);
    twice<<<1, 128, 0, a>>>(device);
    OK(hipMemcpyAsync(pinned, device, BYTES, hipMemcpyDeviceToHost, a));
}

static void leak() {
    void *block;
    OK(hipMalloc(&block, BYTES));
    OK(hipMemset(block, 0, BYTES));
    if (fixed) OK(hipFree(block));
}

// It assumes that two streams run in the order of their calls.
static void program_failed() {
    static std::string order;
    OK(hipMemsetAsync(device, 0, 4, a));
    OK(hipStreamAddCallback(a, [](hipStream_t, hipError_t, void *) { order += 'a'; }, nullptr, 0));
    if (fixed) b_follows_a();
    OK(hipMemsetAsync(device + 1, 0, 4, b));
    OK(hipStreamAddCallback(b, [](hipStream_t, hipError_t, void *) { order += 'b'; }, nullptr, 0));
    OK(hipDeviceSynchronize());
    printf("order %s\n", order.c_str());
    if (order != "ab") exit(4);
}

static void error_path() {
    int *block = nullptr;
    hipError_t result = hipHostMalloc(&block, BYTES);
    if (fixed) OK(result);
    *(volatile int *)block = 1;
    OK(hipHostFree(block));
}

__global__ void add_half(float *sum) {
    __builtin_amdgcn_global_atomic_fadd_f32((__attribute__((address_space(1))) float *)sum, 0.5f);
}

static void ignored_atomic() {
    float *sum;
    OK(hipHostMalloc(&sum, 4, fixed ? hipHostMallocNonCoherent : hipHostMallocCoherent));
    *sum = 0;
    add_half<<<1, 1, 0, a>>>(sum);
    OK(hipHostFree(sum));
}

static void in_a_fork() {
    if (fork() == 0) exit(0);
    wait(nullptr);
    stream_race();
}

// The library has the OpenCL cases.
static void both_libraries() {
    auto library = dlopen(getenv("OPENCL_CASES"), RTLD_NOW);
    ((void (*)(int))dlsym(library, "overrun"))(fixed);
    stream_race();
}

static struct Late {
    void *block = nullptr;
    ~Late() {
        if (block) (void)hipFree(block);
    }
} freed_after_main;

int main(int, char **argv) {
    std::string name = argv[1];
    fixed = argv[2] == std::string("fixed");
    OK(hipStreamCreateWithFlags(&a, hipStreamNonBlocking));
    OK(hipStreamCreateWithFlags(&b, hipStreamNonBlocking));
    OK(hipEventCreate(&early));
    OK(hipEventCreate(&late));
    OK(hipMalloc(&device, BYTES));
    OK(hipHostMalloc(&pinned, BYTES));
    OK(hipMalloc(&freed_after_main.block, BYTES));

    if (name == "stream-race") stream_race();
    else if (name == "host-race") host_race();
    else if (name == "use-after-free") use_after_free();
    else if (name == "wrong-device") wrong_device();
    else if (name == "kernel-race") mirror<<<1, 128, 0, a>>>(device, fixed);
    else if (name == "out-of-bounds") out_of_bounds();
    else if (name == "uninitialized") uninitialized();
    else if (name == "barrier-divergence") part<<<1, 128, 0, a>>>(fixed ? 128 : 64);
    else if (name == "leak") leak();
    else if (name == "bad-launch") count<<<1, fixed ? 128 : 256, 0, a>>>(device);
    else if (name == "program-failed") program_failed();
    else if (name == "trap") insist<<<1, 1, 0, a>>>(fixed);
    else if (name == "ignored-atomic") ignored_atomic();
    else if (name == "error-path") error_path();
    else if (name == "fork") in_a_fork();
    else if (name == "both") both_libraries();
    else {
        stream_race();
        if (name == "abort") abort();
        if (name == "_exit") _exit(0);
        if (name == "kill") raise(SIGKILL);
        while (name == "hang") pause();
        return 9;
    }

    OK(hipGetLastError());
    OK(hipDeviceSynchronize());
    OK(hipHostFree(pinned));
    OK(hipFree(device));
    OK(hipEventDestroy(early));
    OK(hipEventDestroy(late));
    OK(hipStreamDestroy(a));
    OK(hipStreamDestroy(b));
}
