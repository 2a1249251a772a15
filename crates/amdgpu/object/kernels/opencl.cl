// One of each thing that OpenCL C puts in a code object's metadata.

constant int table[4] = {10, 20, 30, 40};
constant int *constant third = &table[2];

typedef struct { char tag; double value; } Pair;

__attribute__((reqd_work_group_size(8, 4, 2)))
kernel void arguments(global const float *restrict input, volatile global int *output,
                      constant short *weights, local float4 *scratch, char small, Pair pair) {
    local int shared[32];
    shared[get_local_id(0)] = small;
    scratch[get_local_id(1)] = input[get_global_id(2)];
    barrier(CLK_LOCAL_MEM_FENCE);
    *output = shared[weights[0]] + scratch[pair.tag].y + pair.value;
}

kernel void images(read_only image2d_t image, sampler_t sampler, write_only image2d_t unused) {}

kernel void prints(int number, float3 vector) {
    printf("%s: %d %v3hlf\n", "label", number, vector);
}
