// Uses of the host's memory around HIP's streams. The first argument names a case, and a second one
// selects its broken form. A case that ends prints "done".
#include <hip/hip_runtime.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <thread>
#include <unistd.h>

#define REQUIRE(it) ((it) ? (void)0 : (printf("line %d: %s\n", __LINE__, #it), exit(3)))
#define OK(call) REQUIRE((call) == hipSuccess)

constexpr int N = 256, BYTES = N * sizeof(int);
static hipStream_t stream;
static int *device, *pinned, *flags;
static bool broken;
static volatile int sink;

struct Job { int count; int *out; };

__global__ void count_up(Job job) {
    if ((int)threadIdx.x < job.count) job.out[threadIdx.x] = threadIdx.x + 1;
}

__global__ void add_one(int *counter) { atomicAdd(counter, 1); }

__global__ void serve(volatile int *flags, int *data, int rounds) {
    for (int round = 1; round <= rounds; round++) {
        while (flags[0] != round) {}
        __threadfence_system();
        data[1] = data[0] * 2;
        __threadfence_system();
        flags[1] = round;
    }
}

__global__ void increment(volatile int *in, int *out) { *out = *in + 1; }

static void finish() { OK(hipStreamSynchronize(stream)); }

static void finish_if_fixed() {
    if (!broken) finish();
}

static void upload(int *from) { OK(hipMemcpyAsync(device, from, BYTES, hipMemcpyDefault, stream)); }

static void download(int *to) { OK(hipMemcpyAsync(to, device, BYTES, hipMemcpyDefault, stream)); }

static void changed_source() {
    upload(pinned);
    finish_if_fixed();
    memset(pinned, 1, BYTES);
    finish();
}

static void early_result() {
    download(pinned);
    finish_if_fixed();
    for (int i = 0; i < N; i++) sink = pinned[i];
    finish();
}

static void early_event() {
    hipEvent_t event;
    OK(hipEventCreate(&event));
    if (broken) OK(hipEventRecord(event, stream));
    download(pinned);
    if (!broken) OK(hipEventRecord(event, stream));
    while (hipEventQuery(event) == hipErrorNotReady) {}
    sink = pinned[0];
    finish();
}

static void hidden_pointer() {
    int *managed;
    OK(hipMallocManaged(&managed, BYTES));
    count_up<<<1, 64, 0, stream>>>(Job{10, managed});
    sink = managed[broken ? 9 : 10];
}

static void registered() {
    int *heap = (int *)calloc(1, BYTES);
    OK(hipHostRegister(heap, BYTES, 0));
    download(heap);
    finish_if_fixed();
    sink = heap[3];
    OK(hipHostUnregister(heap));
    free(heap);
}

static void two_halves() {
    for (int round = 0; round < 4; round++) {
        int *half = pinned + round % 2 * N;
        for (int i = 0; i < N; i++) (broken ? pinned : half)[i] = round;
        finish();
        upload(half);
    }
    finish();
}

static void reset_counter() {
    if (!broken) flags[0] = 0;
    add_one<<<1, 64, 0, stream>>>(flags);
    if (broken) flags[0] = 0;
    else __atomic_fetch_add(flags, 1, __ATOMIC_SEQ_CST);
    finish();
    REQUIRE(broken || flags[0] == 65);
}

static void pageable() {
    int data[N] = {1};
    upload(data);
    data[0] = 2;
    download(data);
    REQUIRE(data[0] == 1);
}

static void mailbox() {
    serve<<<1, 1, 0, stream>>>(flags, pinned, 3);
    for (int round = 1; round <= 3; round++) {
        pinned[0] = round;
        __atomic_store_n(&flags[0], round, __ATOMIC_RELEASE);
        while (__atomic_load_n(&flags[1], __ATOMIC_ACQUIRE) != round) {}
        REQUIRE(pinned[1] == 2 * round);
    }
    finish();
}

// One thread runs the kernel, by its wait, while the other talks to it.
static void talk_to_kernel(bool is_slow, bool waits = true) {
    constexpr int ROUNDS = 30;
    serve<<<1, 1, 0, stream>>>(flags, pinned, ROUNDS);
    std::thread client([=] {
        for (int round = 1; round <= ROUNDS; round++) {
            pinned[0] = round;
            __atomic_store_n(&flags[0], round, __ATOMIC_RELEASE);
            if (is_slow) usleep(round == 1 && !waits ? 700000 : 5000);
            while (__atomic_load_n(&flags[1], __ATOMIC_ACQUIRE) != round) {}
            REQUIRE(pinned[1] == 2 * round);
        }
    });
    if (waits) finish();
    client.join();
    finish();
}

static void mailbox_thread() { talk_to_kernel(false); }

// The answer is there at the first load.
static void mailbox_slow_thread() { talk_to_kernel(true); }

// The same while no thread waits, so that the runtime runs the kernel by itself.
static void mailbox_unattended() { talk_to_kernel(true, false); }

// Another thread's wait is over before the load, and a volatile read is no poll.
static void other_threads_wait() {
    hipStream_t other;
    OK(hipStreamCreateWithFlags(&other, hipStreamNonBlocking));
    increment<<<1, 1, 0, stream>>>(flags, pinned);
    OK(hipMemsetAsync(device, 0, BYTES, other));
    std::thread([&] { OK(hipStreamSynchronize(other)); }).join();
    usleep(700000);
    finish_if_fixed();
    sink = pinned[0];
    finish();
}

static void late_input() {
    serve<<<1, 1, 0, stream>>>(flags, pinned, 1);
    if (!broken) pinned[0] = 4;
    __atomic_store_n(&flags[0], 1, __ATOMIC_RELEASE);
    if (broken) pinned[0] = 4;
    finish();
}

static void callback() {
    static volatile int is_ready;
    download(pinned);
    auto look = [](hipStream_t, hipError_t, void *) { pinned[0]++, is_ready = 1; };
    OK(hipStreamAddCallback(stream, look, nullptr, 0));
    upload(pinned);
    while (!is_ready) {}
    REQUIRE(pinned[0] == 1);
    finish();
}

int main(int argc, char **argv) {
#define CASE(name) {#name, name}
    const struct { const char *name; void (*run)(); } cases[] = {
        CASE(changed_source), CASE(early_result), CASE(early_event), CASE(hidden_pointer),
        CASE(registered), CASE(two_halves), CASE(reset_counter), CASE(pageable), CASE(mailbox),
        CASE(late_input), CASE(callback), CASE(mailbox_thread), CASE(mailbox_slow_thread),
        CASE(mailbox_unattended), CASE(other_threads_wait),
    };
    broken = argc > 2;
    if (getenv("IDLE_THREAD")) std::thread([] { for (;;) pause(); }).detach();
    OK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
    OK(hipMalloc(&device, BYTES));
    OK(hipHostMalloc(&pinned, 2 * BYTES));
    OK(hipHostMalloc(&flags, 2 * sizeof(int)));
    memset(pinned, 0, 2 * BYTES);
    flags[0] = flags[1] = 0;
    OK(hipMemsetAsync(device, 0, BYTES, stream));
    finish();
    for (const auto &it : cases) {
        if (strcmp(argv[1], it.name) == 0) {
            it.run();
            puts("done");
        }
    }
}
