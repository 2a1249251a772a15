// Hand-offs with and without their fences. `mod.rs` explains the comments.

#define HAND_OVER(release, acquire)        \
    if (LID != 0) return;                  \
    if (GROUP == 0) {                      \
        a[0] = n;                          \
        release;                           \
        SWAP(&b[0], 1);                    \
    } else {                               \
        while (SWAP(&b[0], 0) == 0) {}     \
        acquire;                           \
        a[64] = a[n - 3];                  \
    }

// 2x64: silent
KERNEL(hand_off_with_both_fences) { HAND_OVER(FENCE, FENCE) }

// 2x64: kernel-race
KERNEL(hand_off_without_acquire) { HAND_OVER(FENCE, ) }

// 2x64: kernel-race
KERNEL(hand_off_with_a_narrow_acquire) { HAND_OVER(FENCE, GROUP_FENCE) }

// 2x64: kernel-race; unoptimised: unknown
KERNEL(hand_off_without_release) { HAND_OVER(, FENCE) }

// Where a work-group has several caches, both scopes compile to the same wait.
// 2x64: kernel-race; unoptimised: unknown; split groups: silent; gfx1201: unknown
KERNEL(hand_off_with_a_narrow_release) { HAND_OVER(GROUP_FENCE, FENCE) }

// 2x64: silent
KERNEL(hand_off_of_volatile_data) {
    GLOBAL volatile int *data = a;
    if (LID != 0) return;
    if (GROUP == 0) {
        data[0] = n;
        FENCE;
        SWAP(&b[0], 1);
    } else {
        while (SWAP(&b[0], 0) == 0) {}
        data[0] += 2;
    }
}

// 2x64: silent
KERNEL(volatile_flag_after_volatile_data) {
    GLOBAL volatile int *data = a, *flag = b;
    if (LID != 0) return;
    if (GROUP == 0) {
        data[0] = n;
        flag[0] = 1;
    } else {
        while (flag[0] == 0) {}
        a[64] = data[0];
    }
}

// 2x64: kernel-race; unoptimised: unknown; without lines and scopes: silent; without lines: unknown
KERNEL(volatile_data_read_after_the_hand_off) {
    GLOBAL volatile int *data = a;
    if (LID != 0) return;
    if (GROUP == 0) {
        FENCE;
        SWAP(&b[0], 1);
        a[64] = data[0];
    } else {
        while (SWAP(&b[0], 0) == 0) {}
        FENCE;
        data[0] = n;
    }
}

// 4x64: kernel-race
KERNEL(lock_taken_without_a_fence) {
    if (LID != 0) return;
    while (CAS(&b[0], 0, 1) != 0) {}
    *(GLOBAL volatile int *)a = GID + 1;
    FENCE;
    SWAP(&b[0], 0);
}

// 1x128: silent; split groups: kernel-race
KERNEL(waves_hand_over_without_acquire) {
    if (LID == 0) {
        a[0] = n;
        GROUP_FENCE;
        SWAP(&b[0], 1);
    } else if (LID == 64) {
        while (SWAP(&b[0], 0) == 0) {}
        a[64] = a[LID - 64 + n - 3];
    }
}

// 1x128: silent
KERNEL(waves_hand_over_with_their_own_scope) {
    if (LID == 0) {
        a[0] = n;
        GROUP_FENCE;
        SWAP(&b[0], 1);
    } else if (LID == 64) {
        while (SWAP(&b[0], 0) == 0) {}
        GROUP_FENCE;
        a[64] = a[LID - 64 + n - 3];
    }
}

// 8x256: silent
KERNEL(one_lane_fences_for_its_group) {
    LOCAL int is_last;
    if (LID >= 128) a[GROUP * 128 + LID - 128] = GID;
    BARRIER;
    if (LID == 0) {
        FENCE;
        is_last = ADD(&b[0], 1) == GROUPS - 1;
        FENCE;
    }
    BARRIER;
    if (is_last) b[1 + LID] = a[4 * LID];
}

// 8x64: kernel-race
KERNEL(last_group_sums_without_acquire) {
    LOCAL int is_last;
    if (LID == 0) {
        a[GROUP] = GROUP;
        FENCE;
        is_last = ADD(&b[0], 1) == GROUPS - 1;
    }
    BARRIER;
    if (is_last && LID < GROUPS) b[1 + LID] = a[LID];
}

// 4x256: kernel-race; unoptimised: unknown
KERNEL(group_retires_before_its_barrier) {
    LOCAL int is_last;
    ADD(&a[LID], 1);
    FENCE;
    if (LID == 0) {
        is_last = ADD(&b[0], 1) == GROUPS - 1;
        FENCE;
    }
    BARRIER;
    if (is_last) b[1 + LID] = a[LID];
}

// 6x128: silent; unoptimised: unknown
KERNEL(plain_flag_polled_through_fences) {
    // A fence means nothing to a `restrict` pointer.
    GLOBAL int *done = b;
#ifdef __OPTIMIZE__
    __asm__("" : "+s"(done));
#endif
    if (LID == 0)
        while (done[0] < GROUP) FENCE;
    FENCE;
    BARRIER;
    a[GID] = GROUP > 0 ? a[GID - 128] + 1 : 1;
    FENCE;
    BARRIER;
    if (LID == 0) done[0]++;
    FENCE;
}
