// Assembly with and without its waits, in OpenCL C. `mod.rs` explains the comments.

#ifdef __GFX12__
#define WAIT_SCALAR(count) "s_wait_kmcnt " #count "\n"
#define WAIT_LOCAL(count) "s_wait_dscnt " #count "\n"
#define BARE_BARRIER "s_barrier_signal -1\ns_barrier_wait -1\n"
#else
#define WAIT_SCALAR(count) "s_waitcnt lgkmcnt(" #count ")\n"
#define WAIT_LOCAL WAIT_SCALAR
#define BARE_BARRIER "s_barrier\n"
#endif

#define TWO_SCALAR_LOADS(wait)                                                             \
    int first, second, copy;                                                               \
    __asm__ volatile("s_load_dword %0, %3, 0\ns_load_dword %1, %3, 64\n" wait              \
                     "s_mov_b32 %2, %0\n" WAIT_SCALAR(0)                                   \
                     : "=&s"(first), "=&s"(second), "=&s"(copy) : "s"(b) : "memory");      \
    a[LID] = copy + second

// 1x64: missing-wait
KERNEL(scalar_loads_awaited_in_order) { TWO_SCALAR_LOADS(WAIT_SCALAR(1)); }

// 1x64: silent
KERNEL(scalar_loads_awaited_together) { TWO_SCALAR_LOADS(WAIT_SCALAR(0)); }

// 1x64: missing-wait
KERNEL(register_written_under_a_load) {
    int value;
    __asm__ volatile("s_load_dword %0, %1, 0\ns_mov_b32 %0, 5\n" WAIT_SCALAR(0) : "=&s"(value) : "s"(b) : "memory");
    a[LID] = value + LID;
}

// Each wave stores to one half of the tile, and then to the other, which is read after the barrier or not at all.
#define TWO_LOCAL_STORES(wait, half)                                                       \
    LOCAL int tile[256];                                                                   \
    __asm__ volatile("ds_write_b32 %0, %1\nds_write_b32 %0, %1 offset:512\n" wait BARE_BARRIER WAIT_LOCAL(0) \
                     : : "v"(&tile[LID]), "v"(n) : "memory");                              \
    a[LID] = tile[128 * half + 127 - LID]

// 1x128: missing-wait
KERNEL(barrier_passed_before_a_local_store) { TWO_LOCAL_STORES(WAIT_LOCAL(1), 1); }

// 1x128: silent
KERNEL(barrier_passed_after_the_store_that_is_read) { TWO_LOCAL_STORES(WAIT_LOCAL(1), 0); }

// 1x128: silent
KERNEL(barrier_passed_after_both_stores) { TWO_LOCAL_STORES(WAIT_LOCAL(0), 1); }

// 1x128: missing-wait
KERNEL(barrier_passed_before_a_local_load) {
    LOCAL int tile[128];
    int value;
    tile[LID] = GID;
    BARRIER;
    __asm__ volatile("ds_read_b32 %0, %1\n" BARE_BARRIER WAIT_LOCAL(0) : "=&v"(value) : "v"(&tile[127 - LID]) : "memory");
    ((LOCAL volatile int *)tile)[LID] = n;
    a[LID] = value;
}

#ifdef __GFX9__
#define LOAD_INTO_LOCAL(wait)                                                              \
    LOCAL int tile[64];                                                                    \
    uint4 range = {(uint)(ulong)b, (ulong)b >> 32, 1024, 0x20000};                         \
    int value;                                                                             \
    __asm__ volatile("s_mov_b32 m0, %1\ns_nop 4\nbuffer_load_dword %2, %3, 0 offen lds\n" wait \
                     "ds_read_b32 %0, %4\ns_waitcnt vmcnt(0) lgkmcnt(0)"                   \
                     : "=&v"(value) : "s"(tile), "v"(4 * LID), "s"(range), "v"(&tile[63 - LID]) : "memory"); \
    a[LID] = value

#define PRODUCT(before, after)                                                             \
    float value;                                                                           \
    __asm__ volatile("v_mov_b32 v20, 1.0\n" before "v_mfma_f32_16x16x4f32 v[24:27], v20, v20, 0\n" \
                     "v_mfma_f32_16x16x4f32 v[24:27], v20, v20, v[24:27]\n" after          \
                     "v_mov_b32 %0, v25\ns_nop 7\ns_nop 7"                                 \
                     : "=v"(value) : : "v20", "v24", "v25", "v26", "v27");                 \
    a[LID] = value
#else
#define LOAD_INTO_LOCAL(wait)
#define PRODUCT(before, after)
#endif

// 1x64: missing-wait; RDNA: unknown
KERNEL(load_into_local_memory_not_awaited) { LOAD_INTO_LOCAL(""); }

// 1x64: silent; RDNA: unknown
KERNEL(load_into_local_memory_awaited) { LOAD_INTO_LOCAL("s_waitcnt vmcnt(0)\n"); }

// 1x64: missing-wait; RDNA: unknown
KERNEL(product_read_too_soon) { PRODUCT("s_nop 1\n", "s_nop 7\ns_nop 0\n"); }

// 1x64: missing-wait; RDNA: unknown
KERNEL(factor_written_too_late) { PRODUCT("s_nop 0\n", "s_nop 7\ns_nop 2\n"); }

// 1x64: silent; RDNA: unknown
KERNEL(product_awaited) { PRODUCT("s_nop 1\n", "s_nop 7\ns_nop 2\n"); }
