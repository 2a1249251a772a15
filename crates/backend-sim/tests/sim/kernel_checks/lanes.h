// Lanes that take no part, and sums whose order matters. `mod.rs` explains the comments.

#define READ_LANE(value, lane) __builtin_amdgcn_ds_bpermute(4 * (lane), value)

// 1x64: uninitialized
KERNEL(shuffle_from_the_other_branch) {
    int mine = b[LID] + LID;
    if (LID % 2) a[LID] = READ_LANE(mine, LID - n + 2);
}

// 1x64: silent
KERNEL(shuffle_before_the_branch) {
    int other = READ_LANE(b[LID] + LID, LID - n + 2);
    if (LID % 2) a[LID] = other;
}

// The upper lanes read inactive ones, and nothing comes of that.
// 1x64: silent
KERNEL(reduction_in_part_of_a_wave) {
    if (LID >= 16) return;
    int sum = b[LID] + n;
    for (int step = 8; step > 0; step /= 2) sum += READ_LANE(sum, LID + step);
    if (LID == 0) a[0] = sum;
}

// 1x20: silent
KERNEL(reduction_in_a_short_wave) {
    int sum = b[LID] + n;
    for (int step = 16; step > 0; step /= 2) sum += READ_LANE(sum, LID + step);
    if (LID == 0) a[0] = sum;
}

// 1x128: barrier-divergence
KERNEL(lanes_skip_a_barrier_and_read) {
    LOCAL int tile[128];
    tile[LID] = GID;
    BARRIER;
    if (LID % 8 < n) BARRIER;
    a[GID] = tile[127 - LID];
}

// 1x128: barrier-divergence; unoptimised: unknown
KERNEL(lanes_leave_a_loop_one_round_early) {
    LOCAL int tile[128];
    for (int i = LID; i < 77 * n; i += 128) {
        tile[LID] = i;
        BARRIER;
        a[i] = tile[127 - LID];
        BARRIER;
    }
}

// 1x128: barrier-divergence warning; unoptimised: unknown
KERNEL(lanes_leave_a_loop_that_shares_nothing) {
    for (int i = LID; i < 77 * n; i += 128) {
        a[i] = i;
        BARRIER;
    }
}

// 1x128: silent
KERNEL(lanes_stay_in_the_loop) {
    for (int first = 0; first < 77 * n; first += 128) {
        if (first + LID < 77 * n) a[first + LID] = n;
        BARRIER;
    }
}

// 1x128: silent
KERNEL(lanes_return_between_barriers) {
    LOCAL int tile[128];
    tile[LID] = GID;
    BARRIER;
    if (LID >= 33 * n) return;
    int other = tile[127 - LID];
    BARRIER;
    a[GID] = other;
}

// 1x128: barrier-divergence warning; unoptimised: unknown
KERNEL(lanes_leave_a_reduction) {
    LOCAL int tile[128];
    tile[LID] = GID;
    for (int step = SIZE / 2; step > 0; step /= 2) {
        BARRIER;
        if (LID >= step) return;
        tile[LID] += tile[LID + step];
    }
    a[0] = tile[0];
}

#define ADD_FLOAT(term)                                     \
    union { int bits; float value; } sum;                   \
    int old = ADD(&a[0], 0), assumed;                       \
    do {                                                    \
        sum.bits = assumed = old;                           \
        sum.value += term;                                  \
        old = CAS(&a[0], assumed, sum.bits);                \
    } while (old != assumed)

// 32x1: order-dependent warning; unoptimised: unknown
KERNEL(groups_add_rounded_floats) { ADD_FLOAT(1.0f / (GROUP + n)); }

// 32x1: silent
KERNEL(groups_add_whole_floats) { ADD_FLOAT(GROUP + n); }

// 2x1: silent
KERNEL(two_groups_add_rounded_floats) { ADD_FLOAT(1.0f / (4 * GROUP + n)); }
