// OpenCL C's functions for enqueuing kernels, as requests to the simulator.
//
// They replace those of AMD's device libraries, which give one error for every cause, take
// CLK_NULL_EVENT for a valid event, and lack the sub-group queries. The names that start with two
// underscores are what clang lowers its built-ins to. The
// undefined macros come from the command line.

#define OVERLOAD __attribute__((overloadable))
// Clang passes a range to one of these by value, and to the others by address. Inlined, both work.
#define INLINE __attribute__((always_inline))
#define WORD(handle) __builtin_astype(handle, ulong)

static long ask(uint request, ulong word) {
    long answer = 0;
    __asm__ volatile("s_trap %3" : "+{v[4:5]}"(answer) : "{v0}"(request), "{v[2:3]}"(word), "n"(TRAP) : "memory");
    return answer;
}

static void send(ulong word) { ask(SEND, word); }

// The specification names the cause only in a program that was built with -g.
static int failure(int cause) { return DETAILED ? cause : CLK_ENQUEUE_FAILURE; }

static int conclude(long answer, clk_event_t *event) {
    if (answer < 0) return failure(answer);
    if (event) *event = __builtin_astype(answer, clk_event_t);
    return CLK_SUCCESS;
}

static void send_order(uint count, const clk_event_t *after, const clk_event_t *event) {
    send(event != 0);
    send(count);
    for (uint i = 0; i < count; i++) send(WORD(after[i]));
}

__attribute__((noinline)) static int
enqueue(queue_t queue, int flags, const private ndrange_t *range, uint count, const clk_event_t *after,
        clk_event_t *event, const void *handle, const uchar *block, uint locals, const private size_t *sizes) {
    if ((count == 0) != (after == 0)) return failure(CLK_INVALID_EVENT_WAIT_LIST);
    send_order(count, after, event);
    send(flags);
    send((ulong)handle);
    send(range->workDimension);
    for (int d = 0; d < 3; d++) {
        send(range->globalWorkOffset[d]);
        send(range->globalWorkSize[d]);
        send(range->localWorkSize[d]);
    }
    send(locals);
    for (uint i = 0; i < locals; i++) send(sizes[i]);
    // A block starts with its size.
    uint size = *(const uint *)block;
    for (uint at = 0; at < size; at += 8) {
        ulong word = 0;
        for (uint i = 0; i < 8 && at + i < size; i++) word |= (ulong)block[at + i] << 8 * i;
        send(word);
    }
    return conclude(ask(ENQUEUE, WORD(queue)), event);
}

INLINE int __enqueue_kernel_basic(queue_t queue, int flags, const private ndrange_t *range,
                                  const void *handle, const uchar *block) {
    return enqueue(queue, flags, range, 0, 0, 0, handle, block, 0, 0);
}

INLINE int __enqueue_kernel_basic_events(queue_t queue, int flags, const private ndrange_t *range, uint count,
                                         const clk_event_t *after, clk_event_t *event,
                                         const void *handle, const uchar *block) {
    return enqueue(queue, flags, range, count, after, event, handle, block, 0, 0);
}

INLINE int __enqueue_kernel_varargs(queue_t queue, int flags, const private ndrange_t *range,
                                    const void *handle, const uchar *block,
                                    uint locals, const private size_t *sizes) {
    return enqueue(queue, flags, range, 0, 0, 0, handle, block, locals, sizes);
}

INLINE int __enqueue_kernel_events_varargs(queue_t queue, int flags, const private ndrange_t *range, uint count,
                                           const clk_event_t *after, clk_event_t *event,
                                           const void *handle, const uchar *block,
                                           uint locals, const private size_t *sizes) {
    return enqueue(queue, flags, range, count, after, event, handle, block, locals, sizes);
}

OVERLOAD int enqueue_marker(queue_t queue, uint count, const clk_event_t *after, clk_event_t *event) {
    if (count == 0 || after == 0) return failure(CLK_INVALID_EVENT_WAIT_LIST);
    send_order(count, after, event);
    return conclude(ask(MARKER, WORD(queue)), event);
}

OVERLOAD queue_t get_default_queue(void) { return __builtin_astype(ask(DEFAULT_QUEUE, 0), queue_t); }
OVERLOAD clk_event_t create_user_event(void) { return __builtin_astype(ask(CREATE_EVENT, 0), clk_event_t); }
OVERLOAD bool is_valid_event(clk_event_t event) { return ask(IS_EVENT, WORD(event)); }
OVERLOAD void retain_event(clk_event_t event) { ask(RETAIN_EVENT, WORD(event)); }
OVERLOAD void release_event(clk_event_t event) { ask(RELEASE_EVENT, WORD(event)); }

OVERLOAD void set_user_event_status(clk_event_t event, int status) {
    send(status);
    ask(SET_EVENT, WORD(event));
}

OVERLOAD void capture_event_profiling_info(clk_event_t event, clk_profiling_info name, global void *value) {
    // The first store faults where the simulator's would, and makes the bytes count as written.
    global volatile ulong *times = value;
    for (int i = 0; i < 2; i++) {
        times[i] = 0;
        send(i);
        send((ulong)(times + i));
        long time = ask(CAPTURE_EVENT, WORD(event));
        if (time >= 0) times[i] = time;
    }
}

// A range with no work-group has a local size of 0, for which the simulator chooses at most one wave.
static ndrange_t range_of(uint dimensions, const private size_t *offset, const private size_t *size,
                          const private size_t *group) {
    ndrange_t range = {dimensions, {0, 0, 0}, {1, 1, 1}, {1, 1, 1}};
    for (uint d = 0; d < dimensions; d++) {
        range.globalWorkOffset[d] = offset ? offset[d] : 0;
        range.globalWorkSize[d] = size[d];
        range.localWorkSize[d] = group ? group[d] : 0;
    }
    return range;
}

OVERLOAD ndrange_t ndrange_1D(size_t size) { return range_of(1, 0, &size, 0); }
OVERLOAD ndrange_t ndrange_1D(size_t size, size_t group) { return range_of(1, 0, &size, &group); }
OVERLOAD ndrange_t ndrange_1D(size_t offset, size_t size, size_t group) { return range_of(1, &offset, &size, &group); }

#define RANGES(n)                                                                                                   \
    OVERLOAD ndrange_t ndrange_##n##D(const size_t size[n]) { return range_of(n, 0, size, 0); }                     \
    OVERLOAD ndrange_t ndrange_##n##D(const size_t size[n], const size_t group[n]) {                                \
        return range_of(n, 0, size, group);                                                                         \
    }                                                                                                               \
    OVERLOAD ndrange_t ndrange_##n##D(const size_t offset[n], const size_t size[n], const size_t group[n]) {        \
        return range_of(n, offset, size, group);                                                                    \
    }
RANGES(2)
RANGES(3)

uint __get_kernel_work_group_size_impl(const void *handle, const void *block) {
    return ask(LARGEST_GROUP, (ulong)handle);
}

uint __get_kernel_preferred_work_group_size_multiple_impl(const void *handle, const void *block) {
    return LANES;
}

static size_t group_items(const private ndrange_t *range) {
    const private size_t *group = range->localWorkSize, *size = range->globalWorkSize;
    return group[0] ? group[0] * group[1] * group[2] : min(size[0], (size_t)LANES);
}

INLINE uint __get_kernel_sub_group_count_for_ndrange_impl(const private ndrange_t *range, const void *handle,
                                                          const void *block) {
    return (group_items(range) + LANES - 1) / LANES;
}

INLINE uint __get_kernel_max_sub_group_size_for_ndrange_impl(const private ndrange_t *range, const void *handle,
                                                             const void *block) {
    return min(group_items(range), (size_t)LANES);
}
