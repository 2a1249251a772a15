// Bugs on the host's side of a HIP program. `host CASE broken` has one, and `host CASE fixed` has none.
// A comment of one word in capitals marks a line that a report must name.
#include <hip/hip_runtime.h>
#include <ironwave/ironwave.h>

#include <cstdlib>
#include <cstring>
#include <functional>
#include <map>
#include <string>

__global__ void successor(const int *in, int *out) { *out = *in + 1; }
__global__ void accumulate(int *sum) { *sum += 1; }
__global__ void store(int *data, int index) { data[index] = 7; }
__global__ void gather(int *const *table, int *out) { *out = *table[0] + *table[1]; }
__global__ void deposit(float *sum) { unsafeAtomicAdd(sum, 1.0f); }
__global__ void mirror(int *out) {
    extern __shared__ int slots[];
    slots[threadIdx.x] = threadIdx.x;
    __syncthreads();
    out[threadIdx.x] = slots[blockDim.x - 1 - threadIdx.x];
}
template <class A, class B> struct pair_of_arguments {};
template <class T> using twice = pair_of_arguments<T, T>;
template <class T> __global__ void verbose(int *data) { data[16] = 1; }

static bool fixed;
static int *ints;
static hipStream_t first, second;

static int get(const int *from) {
    int value;
    hipMemcpy(&value, from, sizeof value, hipMemcpyDeviceToHost);
    return value;
}

// Captures what `record` enqueues, and launches it twice with a call of `before` ahead of each.
static void replay(std::function<void()> record, std::function<void()> before = [] {}) {
    hipGraph_t graph;
    hipGraphExec_t exec;
    hipStreamBeginCapture(first, hipStreamCaptureModeRelaxed);
    record();
    hipStreamEndCapture(first, &graph);
    hipGraphInstantiate(&exec, graph, nullptr, nullptr, 0);
    hipDeviceSynchronize();
    for (int launch = 0; launch < 2; launch++) {
        before();
        hipGraphLaunch(exec, first);
        hipStreamSynchronize(first);
    }
    hipGraphExecDestroy(exec);
    hipGraphDestroy(graph);
}

static void escaped_producer() {
    replay([] {
        successor<<<1, 1, 0, fixed ? first : second>>>(ints, ints + 1);  // PRODUCER
        successor<<<1, 1, 0, first>>>(ints + 1, ints + 2);               // CONSUMER
    }, [] { hipMemsetAsync(ints, 1, sizeof(int), first); });
}

static void escaped_consumer() {
    replay([] {
        successor<<<1, 1, 0, first>>>(ints, ints + 1);
        successor<<<1, 1, 0, fixed ? first : nullptr>>>(ints + 1, ints + 2);
    });
}

static void escaped_clear() {
    replay([] {
        hipMemsetAsync(ints, 0, sizeof(int), fixed ? first : nullptr);
        accumulate<<<1, 1, 0, first>>>(ints);
    });
}

// Correct: a table that is filled once, and work that has nothing to do with the graph.
static void beside_capture() {
    replay([] {
        store<<<1, 1, 0, second>>>(ints, 0);
        accumulate<<<1, 1>>>(ints + 8);
        successor<<<1, 1, 0, first>>>(ints, ints + 1);
    });
}

static void graph_heap() {
    int *source = (int *)calloc(100, sizeof(int));
    replay([&] {
        hipMemcpyAsync(ints, source + 50, 16, hipMemcpyHostToDevice, first);  // LENT
        if (!fixed) free(source);                                             // FREED
    });
    if (fixed) free(source);
}

__attribute__((noinline)) static void upload_local() {
    int local[4] = {1, 2, 3, 4};
    hipMemcpyAsync(ints, local, sizeof local, hipMemcpyHostToDevice, first);
}

static void graph_stack() {
    int kept[4] = {};
    auto upload_kept = [&] { hipMemcpyAsync(ints, kept, sizeof kept, hipMemcpyHostToDevice, first); };
    replay([&] { fixed ? upload_kept() : upload_local(); }, [&] { kept[0]++; });
}

static void refused_record() {
    hipEvent_t done;
    hipSetDevice(fixed ? 0 : 1);
    hipEventCreate(&done);
    hipSetDevice(0);
    store<<<1, 1, 0, first>>>(ints, 0);
    hipEventRecord(done, first);  // REFUSED
    hipStreamWaitEvent(second, done, 0);
    accumulate<<<1, 1, 0, second>>>(ints);
    hipEventDestroy(done);
}

static void managed_atomic() {
    float *sums;
    hipMallocManaged(&sums, 8192);
    hipMemAdvise(sums, fixed ? 8192 : 4096, hipMemAdviseSetCoarseGrain, 0);
    sums[1024] = 0;
    deposit<<<1, 64>>>(sums + 1024);
    hipDeviceSynchronize();
    if (fixed && sums[1024] != 64) abort();
    hipFree(sums);
}

static void no_dynamic_shared() { mirror<<<1, 16, fixed ? 16 * sizeof(int) : 0>>>(ints); }
static void short_dynamic_shared() { mirror<<<1, 16, fixed ? 16 * sizeof(int) : 16>>>(ints); }

static void labels() {
    int *weights;
    hipMalloc(&weights, 64);  // ALLOCATED
    ironwave_label_memory(weights, "weights");
    ironwave_label_stream(first, "upload");
    hipMemsetAsync(weights, 0, 64, first);                     // FILLED
    accumulate<<<1, 1, 0, fixed ? first : second>>>(weights);  // LAUNCHED
    hipFree(weights);
}

static void block_overrun() {
    ironwave_declare_block(ints, 8);
    ironwave_declare_block(ints + 4, 8);  // DECLARED
    ironwave_declare_block(ints + 8, 8);
    ironwave_label_memory(ints + 4, "bias");
    store<<<1, 1>>>(ints + 4, fixed ? 1 : 4);
    // The launch has yet to run, and keeps the block that it was given.
    ironwave_free_block(ints + 4);
    ironwave_declare_block(ints + 2, 48);
}

static void block_copy() {
    ironwave_declare_block(ints, 8);
    hipMemset(ints, 0, 64);
    hipMemset(ints, 0, fixed ? 8 : 9);
}

static void block_freed() {
    ironwave_declare_block(ints, 8);
    if (!fixed) ironwave_free_block(ints);
    store<<<1, 1>>>(ints, 0);
}

static void block_reused() {
    ironwave_declare_block(ints, 8);
    store<<<1, 1, 0, first>>>(ints, 0);
    ironwave_free_block(ints);
    ironwave_declare_block(ints, 4);
    store<<<1, 1, 0, fixed ? first : second>>>(ints, 0);
}

// Correct: a kernel finds other blocks through pointers in memory.
static void block_table() {
    int *table[] = {ints + 8, ints + 12};
    ironwave_declare_block(ints, sizeof table);
    for (int start : {4, 8, 12}) ironwave_declare_block(ints + start, 4);
    hipMemcpy(ints, table, sizeof table, hipMemcpyHostToDevice);
    gather<<<1, 1>>>((int **)ints, ints + 4);
    if (get(ints + 4) != 0) abort();
}

static void two_kernels() {
    verbose<twice<twice<twice<twice<int>>>>><<<1, 1>>>(ints);
    store<<<1, 1>>>(ints, 17);
    successor<<<1, 1>>>(ints, ints + 1);
}

int main(int, char **argv) {
#define CASE(name) {#name, name}
    std::map<std::string, void (*)()> cases = {
        CASE(escaped_producer), CASE(escaped_consumer), CASE(escaped_clear), CASE(beside_capture),
        CASE(graph_heap), CASE(graph_stack), CASE(refused_record), CASE(managed_atomic),
        CASE(no_dynamic_shared), CASE(short_dynamic_shared), CASE(labels), CASE(block_overrun),
        CASE(block_copy), CASE(block_freed), CASE(block_reused), CASE(block_table), CASE(two_kernels),
    };
    fixed = !strcmp(argv[2], "fixed");
    hipStreamCreateWithFlags(&first, hipStreamNonBlocking);
    hipStreamCreateWithFlags(&second, hipStreamNonBlocking);
    hipMalloc(&ints, 64);
    hipMemset(ints, 0, 64);
    hipDeviceSynchronize();
    cases.at(argv[1])();
    hipDeviceSynchronize();
    hipFree(ints);
    hipStreamDestroy(first);
    hipStreamDestroy(second);
}
