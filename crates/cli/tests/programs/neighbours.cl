// The kernels of neighbours.hip, in OpenCL C.
constant int lookup[4] = {1, 2, 3, 4};
constant int spare[64] = {1, 2};

void put(local int *slots, int index, int value) { slots[index] = value; }

kernel void shared(global float *out, int extra) {
    local int low[8], high[8];
    int id = get_local_id(0);
    put(low, id + extra, 1);
    high[id + extra] = 2;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[id] = low[7 - id] + high[7 - id];
}

kernel void table(global float *out, int extra) {
    int id = get_local_id(0);
    out[id] = lookup[id / 2 + extra] + spare[id];
}

kernel void stack(global float *out, int extra) {
    float counts[4] = {0};
    counts[get_local_id(0) / 2 + extra] += 1;
    out[get_local_id(0)] = counts[0] + counts[3];
}

kernel void vector(global float *out, int extra) {
    float4 four = *(global float4 *)(out + 8 + get_local_id(0) * (4 + extra));
    out[get_local_id(0)] = four.x + four.w;
}

kernel void unassigned(global float *out, int extra) {
    float best;
    if (!extra) best = 0;
    for (int i = 8; i < 12; i++) best += out[i];
    out[get_local_id(0)] = best;
}

kernel void correct(global float *out, int extra) {
    local float tile[2][4];
    int id = get_local_id(0);
    float late;
    if (id % 2) late = dot(vload4(0, out + 9 + id * 5), (float4)1);
    (&tile[0][0])[id] = 1;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[id] = id % 2 ? late : tile[id / 4][3];
}
