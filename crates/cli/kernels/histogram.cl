// Counts bytes with atomics: first for each work-group in local memory, then in global memory.

#define BINS 256

__attribute__((reqd_work_group_size(BINS, 1, 1)))
kernel void histogram(global const uchar *bytes, uint count, global uint *bins) {
    local uint counts[BINS];
    uint id = get_local_id(0);

    counts[id] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint i = get_global_id(0); i < count; i += get_global_size(0))
        atomic_inc(&counts[bytes[i]]);
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_add(&bins[id], counts[id]);
}
