// Kernels whose work-groups wait for each other.
#include <hip/hip_runtime.h>
#include <hip/hip_cooperative_groups.h>

namespace cg = cooperative_groups;

// Moves every value one work-group along, `rounds` times.
extern "C" __global__ void rotate(int *data, int rounds) {
    cg::grid_group grid = cg::this_grid();
    for (int round = 0; round < rounds; round++) {
        int value = data[(grid.thread_rank() + blockDim.x) % grid.size()];
        grid.sync();
        data[grid.thread_rank()] = value;
        grid.sync();
    }
}

extern "C" __global__ void rotate_across(int *data, int rounds) {
    cg::multi_grid_group all = cg::this_multi_grid();
    for (int round = 0; round < rounds; round++) {
        int value = data[(all.thread_rank() + blockDim.x) % all.size()];
        all.sync();
        data[all.thread_rank()] = value;
        all.sync();
    }
}

extern "C" __global__ void describe(unsigned *out) {
    out[0] = cg::this_grid().is_valid();
    if (!out[0]) return;
    out[1] = cg::this_multi_grid().num_grids();
    out[2] = cg::this_multi_grid().size();
}

extern "C" __global__ void desert() {
    if (blockIdx.x != 1) cg::this_grid().sync();
}
