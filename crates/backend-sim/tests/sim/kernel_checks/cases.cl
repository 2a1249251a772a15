// The cases in OpenCL C 2.0.
#define KERNEL(name) kernel void name(global int *restrict a, global int *restrict b, int n)
#define FUNCTION __attribute__((noinline))
#define GLOBAL global
#define LOCAL local
#define GID (int)get_global_id(0)
#define LID (int)get_local_id(0)
#define SIZE (int)get_local_size(0)
#define GROUP (int)get_group_id(0)
#define GROUPS (int)get_num_groups(0)
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#define FENCE atomic_work_item_fence(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE, memory_order_seq_cst, memory_scope_device)
#define GROUP_FENCE mem_fence(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#define BALLOT(test) __builtin_amdgcn_uicmp(test, 0, 33)
#define ADD atomic_add
#define MAX atomic_max
#define CAS atomic_cmpxchg
#define SWAP atomic_xchg

#include "races.h"
#include "strays.h"
#include "fences.h"
#include "lanes.h"
#ifdef __OPTIMIZE__
#include "waits.h"
#endif

// 3x256: silent
KERNEL(work_group_functions) {
    int sum = work_group_reduce_add(GID) + work_group_scan_inclusive_max(LID);
    sum += work_group_scan_exclusive_add(sum) + work_group_broadcast(sum, 70);
    a[GID] = sum + work_group_any(LID == n) + work_group_all(LID != n) + work_group_reduce_min(sum);
}

// 3x128: silent
KERNEL(async_copies) {
    local int tile[200];
    event_t copy = async_work_group_copy(tile, a + 200 * GROUP, 200, 0);
    wait_group_events(1, &copy);
    tile[199 - LID] += n;
    BARRIER;
    copy = async_work_group_strided_copy(b + GROUP, tile, 200, 3, 0);
    wait_group_events(1, &copy);
}

// 1x128: kernel-race
KERNEL(async_copy_not_awaited) {
    local int tile[128];
    async_work_group_copy(tile, a, 128, 0);
    b[GID] = tile[127 - LID];
}

// 4x128: silent
KERNEL(release_and_acquire) {
    global atomic_int *flag = (global atomic_int *)b;
    if (GROUP == 0) {
        a[LID] = n;
        BARRIER;
        if (LID == 0) atomic_store(flag, 1);
    } else {
        while (atomic_load(flag) == 0) {}
        a[GID] = a[127 - LID];
    }
}

// 2x128: silent
KERNEL(flag_in_local_memory) {
    local int data[32];
    local atomic_int flag;
    if (LID == 0) atomic_init(&flag, 0);
    BARRIER;
    if (LID < 32) {
        data[LID] = GID;
        atomic_store_explicit(&flag, 1, memory_order_release, memory_scope_work_group);
    } else if (LID >= 64) {
        while (!atomic_load_explicit(&flag, memory_order_acquire, memory_scope_work_group)) {}
        a[GID] = data[LID % 32];
    }
}

// The first test of the flag stands before the loop.
// 1x128: silent
KERNEL(flag_in_local_memory_polled_with_pauses) {
    local atomic_int flag;
    if (LID == 0) atomic_init(&flag, 0);
    BARRIER;
    if (LID == 0) atomic_store_explicit(&flag, n, memory_order_release, memory_scope_work_group);
    if (LID != 64) return;
    int value = atomic_load_explicit(&flag, memory_order_relaxed, memory_scope_work_group);
    while (!value) {
        __builtin_amdgcn_s_sleep(1);
        value = atomic_load_explicit(&flag, memory_order_relaxed, memory_scope_work_group);
    }
    a[0] = value;
}

// 2x128: silent; without lines: kernel-race warning
KERNEL(relaxed_load_in_local_memory) {
    local atomic_int count;
    if (LID == 0) atomic_init(&count, 0);
    BARRIER;
    atomic_fetch_add_explicit(&count, 1, memory_order_relaxed, memory_scope_work_group);
    a[GID] = atomic_load_explicit(&count, memory_order_relaxed, memory_scope_work_group);
}

// The result of the atomic only picks a slot, and the kernel has no fence.
// 4x64: kernel-race; unoptimised: unknown
KERNEL(ticket_does_not_hide_a_race) {
    if (GROUP == 0) a[LID] = n;
    int slot = atomic_inc(b);
    b[1 + slot] = GROUP == 3 ? a[LID] : 0;
}

// 2x128: silent; without lines: kernel-race warning
KERNEL(relaxed_stores_in_local_memory) {
    local atomic_int last;
    if (LID % 64 == 0) atomic_store_explicit(&last, LID, memory_order_relaxed, memory_scope_work_group);
    BARRIER;
    a[GID] = atomic_load_explicit(&last, memory_order_relaxed, memory_scope_work_group);
}

#define ATOMIC(p) ((global atomic_int *)(p))

// 3x64: silent; gfx942: kernel-race; gfx950: kernel-race; gfx1201: kernel-race
KERNEL(flag_raised_in_the_scope_of_a_group) {
    if (GID == 0) __opencl_atomic_store(ATOMIC(b), 1, memory_order_relaxed, memory_scope_work_group);
    while (__opencl_atomic_load(ATOMIC(b), memory_order_relaxed, memory_scope_device) == 0) {}
}

// 3x64: silent; gfx1201: kernel-race
KERNEL(groups_count_in_the_scope_of_a_group) {
    __opencl_atomic_fetch_add(ATOMIC(b), 1, memory_order_relaxed, memory_scope_work_group);
}

// 3x128: silent
KERNEL(each_group_counts_in_its_own_scope) {
    __opencl_atomic_fetch_add(ATOMIC(b + GROUP), 1, memory_order_relaxed, memory_scope_work_group);
    __opencl_atomic_fetch_add(ATOMIC(a), 1, memory_order_relaxed, memory_scope_device);
}

// 3x64: silent; without lines and scopes: kernel-race
KERNEL(groups_store_in_the_scope_of_the_device) {
    if (LID == 0) __opencl_atomic_store(ATOMIC(b), GROUP + 1, memory_order_relaxed, memory_scope_device);
}
