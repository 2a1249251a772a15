// Each work-group adds up its share of the values as a tree in local memory.

#define GROUP 256

__attribute__((reqd_work_group_size(GROUP, 1, 1)))
kernel void reduce(global const uint *values, uint count, global uint *sums) {
    local uint partial[GROUP];
    uint id = get_local_id(0);

    uint sum = 0;
    for (uint i = get_global_id(0); i < count; i += get_global_size(0))
        sum += values[i];
    partial[id] = sum;
    for (uint active = GROUP / 2; active > 0; active /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (id < active)
            partial[id] += partial[id + active];
    }
    if (id == 0)
        sums[get_group_id(0)] = partial[0];
}
