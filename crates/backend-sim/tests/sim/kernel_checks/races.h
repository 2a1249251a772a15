// Races and their fixes, in what OpenCL C and HIP have in common. `mod.rs` explains the comments.

// 2x128: kernel-race
KERNEL(loop_with_one_barrier) {
    LOCAL int slots[128];
    int sum = 0;
    for (int round = 0; round < n; round++) {
        slots[LID] = round + LID;
        BARRIER;
        sum += slots[(LID + 64) % 128];
    }
    a[GID] = sum;
}

// 2x128: silent
KERNEL(loop_with_two_barriers) {
    LOCAL int slots[128];
    int sum = 0;
    for (int round = 0; round < n; round++) {
        slots[LID] = round + LID;
        BARRIER;
        sum += slots[(LID + 64) % 128];
        BARRIER;
    }
    a[GID] = sum;
}

// One slot a wave, and the same values in every round.
// 1x128: kernel-race
KERNEL(wave_slots_with_one_barrier) {
    LOCAL int slots[2];
    int sum = 0;
    for (int round = 0; round < n; round++) {
        if (LID % 64 == 0) slots[LID / 64] = b[round];
        BARRIER;
        sum += slots[1 - LID / 64];
    }
    if (GID < n) a[GID] = sum;
}

// 1x64: kernel-race
KERNEL(compact_with_32_bits) {
    unsigned mask = BALLOT(LID % 3 == 0);
    if (LID % 3 == 0) a[__builtin_popcount(mask & ((1u << LID % 32) - 1))] = LID;
}

// 1x64: silent; wave32: kernel-race
KERNEL(compact_with_64_bits) {
    unsigned long mask = BALLOT(LID % 3 == 0);
    if (LID % 3 == 0) a[__builtin_popcountl(mask & ((1ul << LID) - 1))] = LID;
}

// 1x256: kernel-race
KERNEL(broadcast_without_barrier) {
    LOCAL int value;
    if (LID == 0) value = b[0] + n;
    a[GID] = value;
}

// 2x256: kernel-race
KERNEL(reduce_without_barrier) {
    LOCAL int tile[256];
    tile[LID] = GID;
    BARRIER;
    for (int step = SIZE / 2; step > 0; step /= 2)
        if (LID < step) tile[LID] += tile[LID + step];
    if (LID == 0) a[GROUP] = tile[0];
}

// 2x256: silent
KERNEL(reduce_in_lockstep) {
    LOCAL volatile int tile[256];
    tile[LID] = GID;
    BARRIER;
    for (int step = SIZE / 2; step > 32; step /= 2) {
        if (LID < step) tile[LID] += tile[LID + step];
        BARRIER;
    }
    if (LID < 32)
        for (int step = 32; step > 0; step /= 2) tile[LID] += tile[LID + step];
    if (LID == 0) a[GROUP] = tile[0];
}

// 1x256: kernel-race
KERNEL(scan_in_place) {
    LOCAL int tile[256];
    tile[LID] = GID;
    BARRIER;
    for (int step = 1; step < 256; step *= 2) {
        if (LID >= step) tile[LID] += tile[LID - step];
        BARRIER;
    }
    a[GID] = tile[LID];
}

// 1x256: silent
KERNEL(scan_through_a_register) {
    LOCAL int tile[256];
    tile[LID] = GID;
    BARRIER;
    for (int step = 1; step < 256; step *= 2) {
        int left = LID >= step ? tile[LID - step] : 0;
        BARRIER;
        tile[LID] += left;
        BARRIER;
    }
    a[GID] = tile[LID];
}

// 2x256: kernel-race
KERNEL(transpose_without_barrier) {
    LOCAL int tile[16][17];
    tile[LID / 16][LID % 16] = GID;
    a[GID] = tile[LID % 16][LID / 16];
}

// More reads between two barriers than the checker's log holds.
// 1x256: kernel-race
KERNEL(table_changed_while_read) {
    LOCAL int table[256];
    table[LID] = LID * 7 + 3;
    BARRIER;
    int at = LID;
    for (int i = 0; i < 100 * n; i++) at = table[(at + i) & 255];
    table[LID] = at;
    BARRIER;
    a[GID] = table[255 - LID];
}

// 4x64: kernel-race
KERNEL(stencil_in_place) { a[GID + 1] = a[GID] + a[GID + 2] + 1; }

// 4x64: silent
KERNEL(stencil) { b[GID + 1] = a[GID] + a[GID + 2] + 1; }

// 4x64: kernel-race
KERNEL(barrier_is_not_for_the_grid) {
    a[GID] = GID;
    BARRIER;
    b[GID] = a[(GID + 64) % 256];
}

// 2x128: silent
KERNEL(barrier_orders_global_memory) {
    a[GID] = GID;
    BARRIER;
    b[GID] = a[GID ^ 64];
}

// 3x64: kernel-race
KERNEL(sum_without_atomic) { if (LID == 0) a[0] += GROUP + 1; }

// 40x64: kernel-race
KERNEL(everybody_reads_what_one_writes) {
    b[GID] = a[LID];
    if (GROUP == 0) a[LID] = n;
}

// 4x65: silent
KERNEL(neighbouring_bytes) { ((GLOBAL char *)a)[LID * 4 + GROUP] += GID; }

// 4x128: kernel-race warning
KERNEL(all_raise_one_flag) { if (b[GID] == 0) a[0] = n; }

// 1x64: silent
KERNEL(lanes_store_one_value) { a[LID / 8] = n; }

// 8x128: silent
KERNEL(histogram) {
    LOCAL int bins[128];
    bins[LID] = 0;
    BARRIER;
    ADD(&bins[(GID * 7 + b[GID]) % 100], 1);
    BARRIER;
    ADD(&a[LID], bins[LID]);
}

// 2x128: kernel-race
KERNEL(histogram_cleared_without_barrier) {
    LOCAL int bins[128];
    bins[LID] = 0;
    ADD(&bins[(GID * 7 + b[GID]) % 100], 1);
    BARRIER;
    ADD(&a[LID], bins[LID]);
}

// 2x128: kernel-race; without lines: kernel-race warning
KERNEL(histogram_read_without_barrier) {
    LOCAL int bins[128];
    bins[LID] = 0;
    BARRIER;
    ADD(&bins[(GID * 7 + b[GID]) % 100], 1);
    a[GID] = bins[LID];
}

// 4x64: kernel-race
KERNEL(counter_cleared_in_the_same_launch) {
    if (GID == 0) a[0] = 0;
    ADD(&a[0], 1);
}

// 4x64: kernel-race; unoptimised: unknown
KERNEL(counter_does_not_hide_a_race) {
    if (GROUP == 0) a[LID] = n;
    ADD(&b[0], 1);
    if (GROUP == 3) b[1 + LID] = a[LID];
}

// 8x128: silent
KERNEL(append) { a[ADD(&b[0], 1)] = GID; }

// 40x128: silent
KERNEL(last_group_sums) {
    LOCAL int is_last;
    if (LID == 100) a[GROUP] = GROUP;
    FENCE;
    BARRIER;
    if (LID == 0) is_last = ADD(&b[0], 1) == GROUPS - 1;
    BARRIER;
    if (is_last && LID == 64) {
        FENCE;
        int sum = 0;
        for (int i = 0; i < GROUPS; i++) sum += a[i];
        b[1] = sum;
        b[0] = 0;
    }
}

// 8x128: kernel-race
KERNEL(last_group_sums_what_came_after_the_count) {
    LOCAL int is_last;
    if (LID == 0) is_last = ADD(&b[0], 1) == GROUPS - 1;
    if (LID == 0) a[GROUP] = GROUP;
    BARRIER;
    if (is_last && LID < GROUPS) b[1 + LID] = a[LID];
}

// 6x128: silent
KERNEL(spin_lock) {
    if (LID % 64 != 0) return;
    while (CAS(&b[0], 0, 1) != 0) {}
    FENCE;
    a[0] += GID;
    FENCE;
    SWAP(&b[0], 0);
}

// 6x128: silent
KERNEL(spin_lock_released_by_a_store) {
    if (LID % 64 != 0) return;
    while (SWAP(&b[0], 1) != 0) {}
    FENCE;
    a[0] += GID;
    FENCE;
    *(GLOBAL volatile int *)b = 0;
}

// 6x64: kernel-race
KERNEL(two_locks_for_one_sum) {
    if (LID != 0) return;
    while (CAS(&b[GROUP % 2], 0, 1) != 0) {}
    FENCE;
    a[0] += GID + 1;
    FENCE;
    SWAP(&b[GROUP % 2], 0);
}

// Each group waits for the one before, and reads what all earlier ones wrote.
// 12x128: silent
KERNEL(relay) {
    GLOBAL volatile int *flags = b;
    if (LID == 0 && GROUP > 0) while (flags[GROUP - 1] == 0) {}
    FENCE;
    BARRIER;
    int sum = 1;
    for (int i = 0; i < GROUP; i++) sum += a[i * 128 + 127 - LID];
    a[GID] = sum;
    FENCE;
    BARRIER;
    if (LID == 0) flags[GROUP] = 1;
}

// 4x128: kernel-race
KERNEL(relay_raised_before_the_barrier) {
    GLOBAL volatile int *flags = b;
    if (LID == 0 && GROUP > 0) while (flags[GROUP - 1] == 0) {}
    FENCE;
    BARRIER;
    a[GID] = GROUP > 0 ? a[GID - 128] + 1 : 1;
    FENCE;
    if (LID == 0) flags[GROUP] = 1;
}

// 40x64: silent
KERNEL(look_back_scan) {
    GLOBAL volatile int *flags = b;
    if (LID != 0) return;
    int sum = 0, tile = ADD(&b[100], 1);
    a[2 * tile] = tile;
    FENCE;
    flags[tile] = 1;
    for (int i = tile - 1, flag = 0; i >= 0 && flag != 2; i--) {
        while ((flag = ADD(&b[i], 0)) == 0) {}
        FENCE;
        sum += a[2 * i + flag - 1];
    }
    a[2 * tile + 1] = sum + tile;
    FENCE;
    flags[tile] = 2;
}

#define GRID_BARRIER(count, goal)                               \
    FENCE;                                                      \
    BARRIER;                                                    \
    if (LID == 0) {                                             \
        ADD(count, 1);                                          \
        while (*(GLOBAL volatile int *)(count) < goal) {}       \
        FENCE;                                                  \
    }                                                           \
    BARRIER

// 6x128: silent
KERNEL(grid_barrier_of_atomics) {
    for (int round = 0; round < n; round++) {
        int value = a[(GID + 200) % 768];
        GRID_BARRIER(b, (2 * round + 1) * GROUPS);
        a[GID] = value + 1;
        GRID_BARRIER(b, (2 * round + 2) * GROUPS);
    }
}

// 6x128: kernel-race
KERNEL(one_grid_barrier_a_round) {
    for (int round = 0; round < n; round++) {
        int value = a[(GID + 200) % 768];
        GRID_BARRIER(b + round, GROUPS);
        a[GID] = value + 1;
    }
}

// 4x128: silent
KERNEL(float_sum_by_compare_and_swap) {
    union { int bits; float value; } sum;
    int old = a[0], assumed;
    do {
        sum.bits = assumed = old;
        sum.value += 1.5f;
        old = CAS(&a[0], assumed, sum.bits);
    } while (old != assumed);
}

// 4x128: silent
KERNEL(maximum_by_compare_and_swap) {
    int old = a[0];
    while (old < GID) old = CAS(&a[0], old, GID);
}

// 4x128: kernel-race warning
KERNEL(maximum_tested_first) { if (a[0] <= GID) MAX(&a[0], GID + 1); }

// 2x128: silent
KERNEL(lanes_exchange_registers) {
    int value = __builtin_amdgcn_ds_bpermute(4 * (LID ^ 5), GID);
    a[GID] = __builtin_amdgcn_ds_swizzle(value, 0x41f);
}

// 2x128: silent
KERNEL(lock_in_local_memory) {
    LOCAL int lock, sum;
    if (LID == 0) lock = sum = 0;
    BARRIER;
    if (LID % 64 == 0) {
        while (CAS(&lock, 0, 1) != 0) {}
        FENCE;
        sum += GID;
        FENCE;
        SWAP(&lock, 0);
    }
    BARRIER;
    a[GID] = sum;
}

// The load is one of four dwords, and others write the two in the middle.
// 2x128: silent; unoptimised: kernel-race
KERNEL(unused_part_of_a_load) {
    typedef int four __attribute__((ext_vector_type(4)));
    four value = ((GLOBAL four *)a)[GID];
    b[GID] = value.x + value.w;
    a[4 * (GID ^ 64) + 1] = GID;
}

// 2x128: silent
KERNEL(prints) { if (GID % 50 == 0) printf("%d\n", GID); }

// 6x64: silent
KERNEL(ticket_lock) {
    GLOBAL volatile int *serving = b + 1;
    if (LID != 0) return;
    int ticket = ADD(&b[0], 1);
    while (*serving != ticket) {}
    FENCE;
    a[ticket] = a[ticket / 2] + 1;
    FENCE;
    *serving = ticket + 1;
}

// Whoever comes second to a node of a tree sums its children and goes on.
// 32x64: silent
KERNEL(tree_summed_from_its_leaves) {
    if (LID != 0) return;
    int node = 32 + GROUP;
    a[node] = GROUP;
    for (; node > 1; a[node] = a[2 * node] + a[2 * node + 1]) {
        FENCE;
        node /= 2;
        if (ADD(&b[node], 1) == 0) return;
        FENCE;
    }
}

// 4x128: silent
KERNEL(groups_take_work_from_a_queue) {
    LOCAL int job;
    for (;;) {
        if (LID == 0) job = ADD(&b[0], 1);
        BARRIER;
        int mine = job;
        BARRIER;
        if (mine >= 20) return;
        a[mine * 128 + LID] += GID;
    }
}

// 2x128: kernel-race warning; unoptimised: unknown
KERNEL(all_store_what_they_then_read) {
    LOCAL volatile int value;
    value = n;
    a[GID] = value;
}

// Clang loads and stores both components.
// 8x64: kernel-race warning; unoptimised: unknown
KERNEL(one_changes_the_other_component) {
    typedef float pair __attribute__((ext_vector_type(2)));
    GLOBAL pair *steps = (GLOBAL pair *)b;
    pair step = steps[0];
    float inverse = 1 / step.y;
    if (GID == 0) steps[0].x = step.y;
    ((GLOBAL float *)a)[GID] = inverse;
}

// 2x32: kernel-race warning
KERNEL(lanes_add_to_a_word_that_is_overwritten) {
    LOCAL int side[32];
    side[LID] = 0;
    BARRIER;
    for (int j = 0; j < n; j++) side[j] += LID;
    BARRIER;
    side[LID] = LID;
    BARRIER;
    a[GID] = side[31 - LID];
}

// 2x32: kernel-race
KERNEL(lanes_add_to_a_word_that_is_used) {
    LOCAL int side[32];
    side[LID] = 0;
    BARRIER;
    for (int j = 0; j < n; j++) side[j] += LID;
    BARRIER;
    a[GID] = side[31 - LID];
}

// 2x256: kernel-race warning; unoptimised: unknown
KERNEL(flag_is_set_if_unset) {
    LOCAL int full;
    if (LID == 0) full = 0;
    BARRIER;
    if (!full && LID % n == 0) full = 1;
    BARRIER;
    a[GID] = full;
}

// 2x256: kernel-race
KERNEL(flag_is_claimed_if_unset) {
    LOCAL int taken;
    if (LID == 0) taken = 0;
    BARRIER;
    if (!taken && LID % 64 == 0) {
        taken = 1;
        ADD(&b[GROUP], 1);
    }
    BARRIER;
    a[GID] = taken;
}
