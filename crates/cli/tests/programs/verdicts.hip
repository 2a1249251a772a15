// Each argument is a step: something that hinders a check, or GPU work. No result is looked at.
#include <hip/hip_runtime.h>

#include <cstdlib>
#include <fcntl.h>
#include <string>
#include <sys/resource.h>
#include <unistd.h>

__global__ void store(int *out) { *out = blockIdx.x; }
__global__ void unknown() { asm volatile(".long 0xbfff0000"); }
__global__ void spread(int *out) { out[(blockIdx.x * blockDim.x + threadIdx.x) * 16] = 1; }

// Lets the process map only this many more bytes.
static void limit_memory(size_t room) {
    size_t pages = 0;
    FILE *status = fopen("/proc/self/statm", "r");
    if (fscanf(status, "%zu", &pages) != 1) exit(9);
    rlimit limit{pages * 4096 + room, pages * 4096 + room};
    setrlimit(RLIMIT_AS, &limit);
}

static int *allocate(size_t bytes) {
    int *memory;
    if (hipMalloc(&memory, bytes)) exit(3);
    return memory;
}

int main(int argc, char **argv) {
    for (int at = 1; at < argc; at++) {
        std::string step = argv[at];
        if (step == "open") hipFree(allocate(4));
        if (step == "drop" && setuid(65534)) return 9;
        if (step == "close") for (int file = 0; file < 1024; file++) close(file);
        if (step == "spend") {
            rlimit few{32, 32};
            setrlimit(RLIMIT_NOFILE, &few);
            while (open("/dev/null", O_RDONLY) >= 0) {}
        }
        if (step == "work" || step == "race") store<<<step == "race" ? 2 : 1, 1>>>(allocate(4));
        if (step == "instruction") unknown<<<1, 1>>>();
        if (step == "no-kernel") hipLaunchKernel((void *)allocate, 1, 1, nullptr, 0, nullptr);
        if (step == "call") hipDestroyExternalMemory(nullptr);
        if (step == "too-large") allocate(size_t(1) << 50);
        if (step == "no-pages") limit_memory(64 << 20), allocate(1 << 30);
        if (step == "no-heap") {
            int *memory = allocate(256 << 20);
            limit_memory(16 << 20);
            spread<<<1 << 14, 256>>>(memory);
        }
        if (step == "sleep") sleep(6);
        if (step == "fail") return 4;
        hipError_t ignored = step == "open" || step == "drop" ? hipSuccess : hipDeviceSynchronize();
        (void)ignored;
    }
}
