// Kernels that wait for somebody else, and kernels that never end.

kernel void forever(void) {
    while (1) {}
}

kernel void forever_with_barrier(void) {
    while (1) barrier(CLK_LOCAL_MEM_FENCE);
}

kernel void busy(global volatile uint *out, uint victim) {
    uint x = get_global_id(0);
    while (get_group_id(0) % victim == 0) out[get_local_id(0)] = x = x * 1664525 + 1013904223;
}

kernel void iterate(global uint *out, uint rounds) {
    uint x = get_global_id(0);
    for (uint i = 0; i < rounds; i++) x = (x ^ (x >> 7)) * 1664525 + 1013904223;
    out[get_global_id(0)] = x;
}

// Raises flags[raise], then waits for flags[await] and passes on its value.
kernel void handshake(global volatile uint *flags, uint raise, uint await) {
    flags[raise] = 5;
    while (flags[await] == 0) __builtin_amdgcn_s_sleep(1);
    flags[2] = flags[await];
}

// The waves of one group take turns, last first.
#define LANES __builtin_amdgcn_wavefrontsize()
kernel void relay_waves(global uint *order) {
    local volatile uint turn;
    uint wave = get_local_id(0) / LANES, waves = get_local_size(0) / LANES;
    if (get_local_id(0) == 0) turn = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    while (turn != waves - 1 - wave) {}
    order[turn] = wave;
    if (get_local_id(0) % LANES == 0) turn = turn + 1;
}

// Every group waits until all have arrived. One that counts its tries never repeats a state.
kernel void meet(global volatile uint *arrived, global uint *tries, uint counts) {
    if (get_local_id(0) == 0) {
        uint tried = 1;
        atomic_inc(arrived);
        while (*arrived < get_num_groups(0)) tried += counts;
        tries[get_group_id(0)] = tried;
    }
    barrier(CLK_GLOBAL_MEM_FENCE);
}

// Each group waits for the one before it, as a look-back scan does.
kernel void chain(global volatile uint *sums) {
    size_t group = get_group_id(0);
    if (get_local_id(0) != 0) return;
    uint before = 0;
    while (group > 0 && (before = atomic_add(&sums[group - 1], 0)) == 0) {}
    atomic_xchg(&sums[group], before + 2);
}

kernel void locked_add(global volatile uint *lock, global volatile uint *sum) {
    if (get_local_id(0) % 64 != 0) return;
    while (atomic_cmpxchg(lock, 0, 1) != 0) {}
    *sum = *sum + 1;
    mem_fence(CLK_GLOBAL_MEM_FENCE);
    atomic_xchg(lock, 0);
}

#if __has_builtin(__builtin_amdgcn_s_memrealtime)
#define NOW __builtin_amdgcn_s_memrealtime()
#else
#define NOW __builtin_amdgcn_s_sendmsg_rtnl(0x83) // MSG_RTN_GET_REALTIME
#endif

kernel void pause(ulong ticks) {
    ulong start = NOW;
    while (NOW - start < ticks) {}
}
