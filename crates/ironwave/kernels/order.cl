// Kernels for the tests of the checks between commands.

kernel void produce(global uint* out) {
    out[get_global_id(0)] = get_global_id(0);
}

kernel void consume(global const uint* in, global uint* out) {
    out[get_global_id(0)] = in[get_global_id(0)] + 1;
}

// Writes every `stride`th element.
kernel void comb(global uint* out, uint stride) {
    out[get_global_id(0) * stride] = 1;
}

kernel void count(global uint* counter) {
    atomic_inc(counter);
}

kernel void ticket(global uint* counter, global uint* out) {
    out[get_global_id(0)] = atomic_inc(counter);
}

// An atomic as compilers expand it: a plain load, then a loop of compare-and-swap.
kernel void add_float(global uint* sum) {
    uint seen = *sum, expected;
    do {
        expected = seen;
        seen = atomic_cmpxchg(sum, expected, as_uint(as_float(expected) + 1.0f));
    } while (seen != expected);
}

kernel void send(global uint* data, volatile global uint* flag) {
    data[get_global_id(0)] = 7;
    barrier(CLK_GLOBAL_MEM_FENCE);
    if (get_local_id(0) == 0) *flag = 1;
}

kernel void receive(global const volatile uint* flag, global uint* data) {
    while (*flag == 0) {}
    barrier(CLK_GLOBAL_MEM_FENCE);
    data[get_global_id(0)] += 1;
}

kernel void receive_by_atomic(global uint* flag, global uint* data) {
    if (get_local_id(0) == 0) {
        while (atomic_cmpxchg(flag, 1, 2) != 1) {}
    }
    barrier(CLK_GLOBAL_MEM_FENCE);
    data[get_global_id(0)] += 1;
}

kernel void under_lock(volatile global uint* lock, global uint* data) {
    for (int round = 0; round < 20; round++) {
        while (atomic_cmpxchg(lock, 0, 1) != 0) {}
        barrier(CLK_GLOBAL_MEM_FENCE);
        data[get_global_id(0)] += 1;
        barrier(CLK_GLOBAL_MEM_FENCE);
        *lock = 0;
    }
}

__attribute__((reqd_work_group_size(64, 1, 1)))
kernel void bounded(global uint* out) {
    out[get_global_id(0)] = 1;
}
