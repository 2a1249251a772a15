// Long waits. `waits WHAT WHO` waits as WHAT says, and WHO sets the flag: nobody, a sleeping thread
// that never does, a thread at the end of the input, a signal handler, another process, a thread that
// another process or a signal handler wakes, a callback, or a thread that a callback starts. With
// `careless` it is nobody, and the program passes with nothing freed.
#include <hip/hip_runtime.h>

#include <csignal>
#include <cstdio>
#include <semaphore.h>
#include <string>
#include <sys/mman.h>
#include <thread>
#include <unistd.h>

__global__ void watch(volatile unsigned *flag) {
    while (*flag == 0) {}
}

__global__ void count_tries(volatile unsigned *flag, unsigned long long *tries) {
    unsigned long long count = 0;
    while (*flag == 0) count++;
    *tries = count;
}

// An atomic is many steps, and little time.
__global__ void churn(unsigned long long rounds) {
    __shared__ unsigned cells[64];
    cells[threadIdx.x] = 0;
    for (; rounds != 0; rounds--) atomicMax(&cells[threadIdx.x], (unsigned)rounds);
}

static volatile unsigned *flag;

static void raise_flag(int) {
    *flag = 1;
}

static sem_t *wake;

static void after(unsigned milliseconds) {
    std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds));
    raise_flag(0);
}

int main(int, char **argv) {
    std::string what = argv[1], who = argv[2];
    int sharing = who == "process" ? MAP_SHARED : MAP_PRIVATE;
    void *page = mmap(nullptr, 4096, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0);
    flag = (unsigned *)page;
    if (who == "process" && fork() == 0) {
        after(1500);
        _exit(0);
    }
    wake = (sem_t *)mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    sem_init(wake, who == "semaphore", 0);
    if (who == "semaphore" && fork() == 0) {
        after(1500);
        _exit(sem_post(wake));
    }
    if (who == "alarm") {
        signal(SIGALRM, [](int) { sem_post(wake); });
        alarm(2);
    }
    if (who == "semaphore" || who == "alarm") std::thread([] { while (sem_wait(wake)) {} raise_flag(0); }).detach();
    if (who == "termination") {
        signal(SIGTERM, raise_flag);
        if (fork() == 0) {
            after(1500);
            _exit(kill(getppid(), SIGTERM));
        }
    }
    unsigned long long *tries;
    if (hipHostRegister(page, 4096, 0) || hipMalloc(&tries, 8)) return 3;

    if (who == "sleeper") std::thread(after, 3600000).detach();
    if (who == "signal") {
        signal(SIGALRM, raise_flag);
        alarm(1);
    }
    hipStream_t other;
    auto start = [](hipStream_t, hipError_t, void *) { std::thread(after, 1500).detach(); };
    auto linger = [](hipStream_t, hipError_t, void *) { after(1500); };
    if (who == "offspring" && hipStreamAddCallback(nullptr, start, nullptr, 0)) return 3;
    if (who == "callback" && (hipStreamCreateWithFlags(&other, hipStreamNonBlocking) ||
                              hipStreamAddCallback(other, linger, nullptr, 0))) return 3;
    if (what == "spin") watch<<<1, 1>>>(flag);
    if (what == "count") count_tries<<<1, 1>>>(flag, tries);
    if (what == "busy") churn<<<1, 64>>>(~0ull);
    if (what == "long") churn<<<1, 64>>>(60000000);
    if (what == "value" && hipStreamWaitValue32(nullptr, page, 1, hipStreamWaitValueEq, ~0u)) return 3;
    if (who == "thread") std::thread([] { getchar(), raise_flag(0); }).detach();
    hipError_t result = hipDeviceSynchronize();
    puts(hipGetErrorName(result));
    if (who == "careless") return 0;
    if (who == "callback" && hipStreamDestroy(other)) return 3;
    return result || hipFree(tries) || hipHostUnregister(page);
}
