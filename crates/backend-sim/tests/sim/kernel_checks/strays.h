// Accesses out of bounds, and divergent barriers, in what OpenCL C and HIP have in common.

// 17x256: out-of-bounds fails
KERNEL(whole_tiles) { b[GID % 4000] = a[GID]; }

// 17x256: silent
KERNEL(guarded_tiles) { if (GID < 4000) b[GID] = a[GID]; }

// 1x64: out-of-bounds fails
KERNEL(before_the_start) { a[LID - 1] = n; }

// 1x64: out-of-bounds fails
KERNEL(null_pointer) { ((GLOBAL int *)(long)b[0])[LID] = n; }

// 1x64: out-of-bounds
KERNEL(local_read_past_the_end) {
    LOCAL int tile[64];
    tile[LID] = GID;
    BARRIER;
    a[GID] = tile[LID + n];
}

// 1x64: out-of-bounds warning; unoptimised: unknown
KERNEL(local_read_past_the_end_is_discarded) {
    LOCAL volatile int tile[64];
    tile[LID] = GID;
    BARRIER;
    int right = tile[LID + n];
    if (LID + n < 64) a[GID] = right;
}

// 1x64: out-of-bounds fails
KERNEL(local_write_past_the_end) {
    LOCAL int tile[64];
    tile[LID + n] = GID;
    BARRIER;
    a[GID] = tile[LID];
}

// 1x64: out-of-bounds fails
KERNEL(private_write_past_the_end) {
    volatile int own[100];
    own[LID * 100 * n] = GID;
    a[GID] = own[0];
}

// Three dwords become a scalar load of four.
// 1x64: silent
KERNEL(widened_scalar_load) {
    struct __attribute__((aligned(16))) three { int x, y, z; };
    GLOBAL const struct three *last = (GLOBAL const struct three *)(a + 4096);
    b[GID] = last->x * last->y + last->z;
}

// 1x64: out-of-bounds; unoptimised: out-of-bounds fails
KERNEL(scalar_load_past_the_end) { b[GID] = a[4096] * a[4097] + a[4098] * a[4099]; }

// 2x128: barrier-divergence
KERNEL(barrier_in_each_branch) {
    if (LID < 64) {
        a[GID] = n;
        BARRIER;
        b[GID] += 5;
    } else {
        b[GID] = 2 * n;
        BARRIER;
        a[GID] *= n;
    }
}

// 2x128: silent
KERNEL(barrier_after_the_branches) {
    if (LID < 64) a[GID] = n; else b[GID] = 2 * n;
    BARRIER;
    a[GID] += b[GID];
}

// 2x128: barrier-divergence
KERNEL(waves_loop_unequally) {
    for (int i = 0; i < n + LID / 64; i++) {
        a[GID] += i;
        BARRIER;
    }
    b[GID] = n;
    BARRIER;
    a[GID] += b[GID];
}

// 2x128: silent
KERNEL(groups_take_different_branches) {
    if (GROUP == 0) {
        a[GID] = n;
        BARRIER;
    } else {
        BARRIER;
        b[GID] = n;
    }
}

// 2x256: silent
KERNEL(waves_end_early) {
    if (LID >= 128) return;
    a[GID] = n;
    BARRIER;
    b[GID] = a[GID ^ 64];
}

FUNCTION int meet(int value) {
    BARRIER;
    return value * 3;
}

// 1x128: barrier-divergence; unoptimised: unknown
KERNEL(function_called_from_two_places) {
    if (LID < 64) a[GID] = meet(n) + 1; else b[GID] = meet(GID) * n;
}

// 1x128: silent
KERNEL(function_called_twice_by_all) {
    if (LID < 64) a[GID] = n;
    b[GID] = meet(meet(GID));
}
