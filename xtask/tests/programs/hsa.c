// Uses the HSA runtime directly. The argument names a case, and `hsa.hsaco` has the kernels.
#include <fcntl.h>
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(fact) ((fact) ? (void)0 : (printf("line %d: %s\n", __LINE__, #fact), exit(3)))
#define OK(call) EXPECT((call) == HSA_STATUS_SUCCESS)
#define FAILS(call, status) EXPECT((int)(call) == HSA_STATUS_ERROR_##status)

enum { LEN = 256, BYTES = 4 * LEN, PACKETS = 64, BARRIER = 1 << HSA_PACKET_HEADER_BARRIER };

typedef struct {
    _Alignas(16) void *data;
    uint32_t addend;
    char hidden[500];
} Arguments;

static hsa_agent_t cpu, gpus[64];
static int gpu_count;
static hsa_amd_memory_pool_t host_pool, device_pool;
static hsa_executable_t executable;
static Arguments *arguments;
static uint32_t *data, *seen;
static hsa_status_t failure;
static sem_t called;

static hsa_status_t add_agent(hsa_agent_t agent, void *unused) {
    hsa_device_type_t type;
    OK(hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type));
    *(type == HSA_DEVICE_TYPE_GPU ? &gpus[gpu_count++] : &cpu) = agent;
    return HSA_STATUS_SUCCESS;
}

static hsa_status_t first_pool(hsa_amd_memory_pool_t pool, void *found) {
    *(hsa_amd_memory_pool_t *)found = pool;
    return HSA_STATUS_INFO_BREAK;
}

static void on_error(hsa_status_t status, hsa_queue_t *queue, void *unused) { failure = status; }

static bool on_signal(hsa_signal_value_t value, void *place) {
    *(hsa_signal_value_t *)place = value;
    sem_post(&called);
    return false;
}

static void *allocate(hsa_amd_memory_pool_t pool, size_t size) {
    void *pointer;
    OK(hsa_amd_memory_pool_allocate(pool, size, 0, &pointer));
    OK(hsa_amd_agents_allow_access(1, gpus, NULL, pointer));
    return pointer;
}

static hsa_signal_t new_signal(hsa_signal_value_t value) {
    hsa_signal_t signal;
    OK(hsa_signal_create(value, 0, NULL, &signal));
    return signal;
}

static hsa_queue_t *new_queue(void (*callback)(hsa_status_t, hsa_queue_t *, void *)) {
    hsa_queue_t *queue;
    OK(hsa_queue_create(gpus[0], PACKETS, HSA_QUEUE_TYPE_MULTI, callback, NULL, -1, -1, &queue));
    return queue;
}

static void wait_for(hsa_signal_t signal) {
    EXPECT(!hsa_signal_wait_scacquire(signal, HSA_SIGNAL_CONDITION_EQ, 0, -1, HSA_WAIT_STATE_BLOCKED));
}

static void submit(hsa_queue_t *queue, const void *packet, uint16_t header) {
    uint64_t index = hsa_queue_add_write_index_relaxed(queue, 1);
    while (index - hsa_queue_load_read_index_scacquire(queue) >= queue->size) {}
    uint16_t *place = (uint16_t *)queue->base_address + 32 * (index % queue->size);
    memcpy(place + 1, (const uint16_t *)packet + 1, 62);
    header |= HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE;
    header |= HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE;
    __atomic_store_n(place, header, __ATOMIC_RELEASE);
    hsa_signal_store_screlease(queue->doorbell_signal, index);
}

static hsa_kernel_dispatch_packet_t packet_of(const char *name, void *kernarg, hsa_signal_t done) {
    hsa_kernel_dispatch_packet_t packet = {
        .setup = 1, .workgroup_size_x = 64, .workgroup_size_y = 1, .workgroup_size_z = 1,
        .grid_size_x = LEN, .grid_size_y = 1, .grid_size_z = 1,
        .kernarg_address = kernarg, .completion_signal = done,
    };
    hsa_executable_symbol_t symbol;
    OK(hsa_executable_get_symbol_by_name(executable, name, gpus, &symbol));
    OK(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, &packet.kernel_object));
    return packet;
}

// Adds 1 or 2.
static void advance(hsa_queue_t *queue, int addend, int bits, hsa_signal_t done) {
    hsa_kernel_dispatch_packet_t packet = packet_of("advance.kd", &arguments[addend - 1], done);
    submit(queue, &packet, HSA_PACKET_TYPE_KERNEL_DISPATCH | bits);
}

static void hold(hsa_queue_t *queue, int type, hsa_signal_t one, hsa_signal_t other) {
    submit(queue, &(hsa_barrier_and_packet_t){.dep_signal = {one, {0}, other}}, type);
}

static void expect_data(uint32_t value) {
    OK(hsa_memory_copy(seen, data, BYTES));
    for (int i = 0; i < LEN; i++) EXPECT(seen[i] == value);
}

static void describe(void) {
    char name[64];
    uint32_t units;
    size_t size;
    OK(hsa_agent_get_info(gpus[gpu_count - 1], HSA_AGENT_INFO_NAME, name));
    OK(hsa_agent_get_info(gpus[0], (hsa_agent_info_t)HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT, &units));
    OK(hsa_amd_memory_pool_get_info(device_pool, HSA_AMD_MEMORY_POOL_INFO_SIZE, &size));
    printf("%d of %s, %u units, %zu MiB\n", gpu_count, name, units, size >> 20);
}

// A copy, two queues and another copy, which are given in the reverse of their order.
static void chain(void) {
    hsa_queue_t *first = new_queue(NULL), *second = new_queue(NULL);
    hsa_signal_t gate = new_signal(1), never = new_signal(1), none = {0}, steps[4];
    for (int i = 0; i < 4; i++) steps[i] = new_signal(1);
    uint32_t *start = allocate(host_pool, BYTES);
    for (int i = 0; i < LEN; i++) start[i] = i;
    OK(hsa_amd_memory_async_copy(seen, cpu, data, gpus[0], BYTES, 1, &steps[2], steps[3]));
    hold(second, HSA_PACKET_TYPE_BARRIER_OR, never, steps[1]);
    advance(second, 2, 0, steps[2]);
    hold(first, HSA_PACKET_TYPE_BARRIER_AND, none, steps[0]);
    advance(first, 1, 0, steps[1]);
    OK(hsa_amd_memory_async_copy(data, gpus[0], start, cpu, BYTES, 1, &gate, steps[0]));
    EXPECT(hsa_signal_wait_scacquire(steps[3], HSA_SIGNAL_CONDITION_EQ, 0, 1000000, HSA_WAIT_STATE_ACTIVE) == 1);
    hsa_signal_subtract_screlease(gate, 1);
    wait_for(steps[3]);
    for (uint32_t i = 0; i < LEN; i++) EXPECT(seen[i] == (i * 31 + 1) * 31 + 2);
    hsa_amd_profiling_dispatch_time_t early, late;
    OK(hsa_amd_profiling_get_dispatch_time(gpus[0], steps[1], &early));
    OK(hsa_amd_profiling_get_dispatch_time(gpus[0], steps[2], &late));
    EXPECT(0 < early.start && early.start < early.end && early.end <= late.start && late.start < late.end);
    OK(hsa_amd_memory_pool_free(start));
}

static void launches(int count) {
    hsa_queue_t *queue = new_queue(NULL);
    hsa_signal_t done = new_signal(count);
    uint32_t expected = 0;
    for (int i = 0; i < count; i++, expected = expected * 31 + 1) advance(queue, 1, BARRIER, done);
    wait_for(done);
    expect_data(expected);
    OK(hsa_queue_destroy(queue));
}

// The arguments are in device memory, and get there only after the packet is written.
static void late_arguments(void) {
    hsa_queue_t *queue = new_queue(NULL);
    hsa_signal_t copied = new_signal(1), done = new_signal(1);
    void *kernarg = allocate(device_pool, sizeof *arguments);
    hold(queue, HSA_PACKET_TYPE_BARRIER_AND, copied, copied);
    hsa_kernel_dispatch_packet_t packet = packet_of("advance.kd", kernarg, done);
    submit(queue, &packet, HSA_PACKET_TYPE_KERNEL_DISPATCH);
    OK(hsa_amd_memory_async_copy(kernarg, gpus[0], &arguments[1], cpu, sizeof *arguments, 0, NULL, copied));
    wait_for(done);
    expect_data(2);
    OK(hsa_amd_memory_pool_free(kernarg));
}

// The host waits by its own means: for a handler, and for a signal that a kernel stores to.
static void unprompted(void) {
    hsa_queue_t *queue = new_queue(NULL);
    hsa_signal_t done = new_signal(5), flag = new_signal(0), ended = new_signal(1);
    hsa_signal_value_t value = 0;
    sem_init(&called, 0, 0);
    OK(hsa_amd_signal_async_handler(done, HSA_SIGNAL_CONDITION_LT, 5, on_signal, &value));
    advance(queue, 1, BARRIER, done);
    sem_wait(&called);
    EXPECT(value == 4);
    expect_data(1);
    OK(hsa_amd_signal_value_pointer(flag, (volatile hsa_signal_value_t **)&arguments[1].data));
    hsa_kernel_dispatch_packet_t packet = packet_of("raise.kd", &arguments[1], ended);
    packet.grid_size_x = 1;
    submit(queue, &packet, HSA_PACKET_TYPE_KERNEL_DISPATCH);
    EXPECT(hsa_signal_wait_scacquire(flag, HSA_SIGNAL_CONDITION_NE, 0, -1, HSA_WAIT_STATE_BLOCKED) == 2);
    wait_for(ended);
}

static hsa_status_t failure_of(hsa_kernel_dispatch_packet_t packet, int type) {
    hsa_queue_t *queue = new_queue(on_error);
    packet.completion_signal = new_signal(1);
    submit(queue, &packet, type);
    wait_for(packet.completion_signal);
    OK(hsa_queue_destroy(queue));
    FAILS(hsa_queue_destroy(queue), INVALID_QUEUE);
    return failure;
}

static void mistakes(void) {
    uint64_t word;
    void *pointer;
    hsa_queue_t *queue;
    hsa_executable_symbol_t symbol;
    hsa_signal_t none = {0}, stale = new_signal(0);
    OK(hsa_signal_destroy(stale));
    FAILS(hsa_signal_destroy(stale), INVALID_SIGNAL);
    FAILS(hsa_agent_get_info((hsa_agent_t){7}, HSA_AGENT_INFO_NODE, &word), INVALID_AGENT);
    FAILS(hsa_agent_get_info(cpu, HSA_AGENT_INFO_NODE, NULL), INVALID_ARGUMENT);
    FAILS(hsa_agent_get_info(cpu, 999, &word), INVALID_ARGUMENT);
    FAILS(hsa_amd_memory_pool_allocate((hsa_amd_memory_pool_t){7}, 4, 0, &pointer), INVALID_MEMORY_POOL);
    FAILS(hsa_amd_memory_pool_allocate(device_pool, -1, 0, &pointer), INVALID_ALLOCATION);
    FAILS(hsa_amd_memory_pool_free(data + 1), INVALID_ALLOCATION);
    FAILS(hsa_memory_copy(seen, data + 1, BYTES), INVALID_ARGUMENT);
    FAILS(hsa_amd_memory_async_copy(seen, cpu, data, gpus[0], 4, 0, NULL, stale), INVALID_SIGNAL);
    FAILS(hsa_queue_create(gpus[0], 100, HSA_QUEUE_TYPE_MULTI, NULL, NULL, 0, 0, &queue), INVALID_ARGUMENT);
    FAILS(hsa_queue_create(cpu, 64, HSA_QUEUE_TYPE_MULTI, NULL, NULL, 0, 0, &queue), INVALID_QUEUE_CREATION);
    FAILS(hsa_executable_get_symbol_by_name(executable, "absent.kd", gpus, &symbol), INVALID_SYMBOL_NAME);
    FAILS(hsa_executable_freeze(executable, NULL), FROZEN_EXECUTABLE);
    FAILS(hsa_executable_destroy((hsa_executable_t){7}), INVALID_EXECUTABLE);

    const int DISPATCH = HSA_PACKET_TYPE_KERNEL_DISPATCH;
    hsa_kernel_dispatch_packet_t good = packet_of("advance.kd", arguments, none), bad;
    FAILS(failure_of(good, 77), INVALID_PACKET_FORMAT);
    FAILS(failure_of((bad = good, bad.kernel_object++, bad), DISPATCH), INVALID_CODE_OBJECT);
    FAILS(failure_of((bad = good, bad.workgroup_size_x = 2000, bad), DISPATCH), INCOMPATIBLE_ARGUMENTS);
    FAILS(failure_of((bad = good, bad.group_segment_size = 1 << 20, bad), DISPATCH), INVALID_ALLOCATION);
    FAILS(failure_of((bad = good, bad.kernarg_address = NULL, bad), DISPATCH), MEMORY_FAULT);
    arguments->data = NULL;
    FAILS(failure_of(good, DISPATCH), MEMORY_FAULT);
}

static void unhandled(void) {
    hsa_signal_t done = new_signal(1);
    arguments->data = NULL;
    advance(new_queue(NULL), 1, 0, done);
    wait_for(done);
}

// Two kernels write the same bytes, with nothing to order them. A gate keeps both from starting.
static void race(int queues) {
    hsa_queue_t *first = new_queue(NULL), *second = queues == 1 ? first : new_queue(NULL);
    hsa_signal_t gate = new_signal(1), done = new_signal(2);
    hold(first, HSA_PACKET_TYPE_BARRIER_AND, gate, gate);
    advance(first, 1, 0, done);
    if (queues > 1) hold(second, HSA_PACKET_TYPE_BARRIER_AND, gate, gate);
    advance(second, 2, 0, done);
    hsa_signal_store_screlease(gate, 0);
    wait_for(done);
}

static void collide(void) {
    hsa_kernel_dispatch_packet_t packet = packet_of("collide.kd", arguments, new_signal(1));
    submit(new_queue(NULL), &packet, HSA_PACKET_TYPE_KERNEL_DISPATCH);
    wait_for(packet.completion_signal);
}

int main(int count, char **words) {
    FAILS(hsa_iterate_agents(add_agent, NULL), NOT_INITIALIZED);
    OK(hsa_init());
    OK(hsa_iterate_agents(add_agent, NULL));
    EXPECT(hsa_amd_agent_iterate_memory_pools(cpu, first_pool, &host_pool) == HSA_STATUS_INFO_BREAK);
    EXPECT(hsa_amd_agent_iterate_memory_pools(gpus[0], first_pool, &device_pool) == HSA_STATUS_INFO_BREAK);
    hsa_code_object_reader_t reader;
    OK(hsa_code_object_reader_create_from_file(open("hsa.hsaco", O_RDONLY), &reader));
    OK(hsa_executable_create_alt(HSA_PROFILE_BASE, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, NULL, &executable));
    OK(hsa_executable_load_agent_code_object(executable, gpus[0], reader, NULL, NULL));
    OK(hsa_executable_freeze(executable, NULL));
    data = allocate(device_pool, BYTES), seen = allocate(host_pool, BYTES);
    arguments = allocate(host_pool, 2 * sizeof *arguments);
    for (int i = 0; i < 2; i++) arguments[i] = (Arguments){data, i + 1};

    for (int i = 1; i < count; i++) {
#define CASE(name, call) if (!strcmp(words[i], name)) { call; continue; }
        OK(hsa_amd_memory_fill(data, 0, LEN));
        CASE("describe", describe());
        CASE("chain", chain());
        CASE("late-arguments", late_arguments());
        CASE("unprompted", unprompted());
        CASE("mistakes", mistakes());
        CASE("unhandled", unhandled());
        CASE("no-barrier-bit", race(1));
        CASE("no-signal", race(2));
        CASE("collide", collide());
        CASE("leak", exit(0));
        EXPECT(atoi(words[i]) > 0);
        launches(atoi(words[i]));
    }
    OK(hsa_amd_memory_pool_free(data));
    OK(hsa_amd_memory_pool_free(seen));
    OK(hsa_amd_memory_pool_free(arguments));
    OK(hsa_shut_down());
    FAILS(hsa_shut_down(), NOT_INITIALIZED);
    puts("done");
}
