// Kernels for the `uninitialized` check. Each takes an input and an output of 1,024 words, and a flag.
#define CASE(name) kernel void name(global uint *in, global uint *out, int fixed)
#define ID ((uint)get_global_id(0))
#pragma OPENCL EXTENSION cl_khr_fp16 : enable

// These are wrong if the input is unwritten.

CASE(add) { out[ID] = in[ID] + 1; }
CASE(twice) { out[ID] = in[ID] * 2; }
CASE(flip) { out[ID] = in[ID] ^ 5; }
CASE(uniform) { out[ID] = in[7] * 3 + ID; }
CASE(scale) { out[ID] = as_uint(as_float(in[ID]) * (float)fixed); }
CASE(wide) { ((global double *)out)[ID] = ((global double *)in)[ID] + 1; }
CASE(narrow) { ((global uchar *)out)[ID] = ((global uchar *)in)[ID] + 1; }
CASE(halves) { ((global half2 *)out)[ID] = ((global half2 *)in)[ID] * (half)3; }
CASE(pairs) { ((global float4 *)out)[ID] = ((global float4 *)in)[ID] + 1; }
CASE(flags) { out[ID] = in[ID] | (ID + 1); }
CASE(selects) { out[ID] = min(in[ID], 9u); }
CASE(gather) { out[ID] = out[in[ID] % 64 + 64]; }
CASE(scatter) { out[in[ID] % 64] = 1; }
CASE(branch) { if (in[ID] > 3) out[ID] = 1; }
CASE(loop) { for (uint i = 0; i < in[0] % 4; i++) atomic_inc(out); }
CASE(counts) { atomic_inc(in); }

CASE(staged) {
    local uint tile[64];
    tile[ID] = in[ID];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[ID] = tile[63 - ID] + 1;
}

// These are wrong unless `fixed` is set.

#define TILE \
    local uint tile[64]; \
    if (ID < 63 || fixed) tile[ID] = ID; \
    barrier(CLK_LOCAL_MEM_FENCE); \
    uint value = tile[63 - ID];

CASE(local_sum) { TILE out[ID] = value + 1; }
CASE(local_address) { TILE out[ID] = out[value % 64 + 64]; }
CASE(local_branch) { TILE if (value > 3) out[ID] = 1; }

CASE(local_counts) {
    local uint total;
    if (ID == 0 && fixed) total = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_add(&total, ID);
    barrier(CLK_LOCAL_MEM_FENCE);
    out[ID] = total;
}

#define ARRAY \
    uint array[200]; \
    for (int i = 0; i < 63 + fixed; i++) array[i] = i; \
    uint value = array[ID];

CASE(private_sum) { ARRAY out[ID] = value + 1; }
CASE(private_address) { ARRAY out[ID] = out[value % 64 + 64]; }
CASE(private_branch) { ARRAY if (value > 3) out[ID] = 1; }

// These are correct though the input is unwritten. `fixed` is 0.

CASE(copy) { out[ID] = in[ID]; }
CASE(copy_bytes) { ((global uchar4 *)out)[ID] = ((global uchar4 *)in)[ID].wxzy; }
CASE(copy_shorts) { ((global short4 *)out)[ID] = ((global short4 *)in)[ID].yxwz; }
CASE(copy_widened) { out[ID] = ((global char *)in)[ID]; }
CASE(discarded) { uint value = *(volatile global uint *)&in[ID] * 3; out[ID] = fixed ? value : 7; }
CASE(masked_off) { out[ID] = (in[ID] & fixed) + 1; }
CASE(overwritten) { volatile global uint *at = &out[ID]; *at = in[ID] + 1; *at = 2; }
CASE(exchanged) { atomic_xchg(&in[ID], 1); out[ID] = in[ID] + 1; }

#define PUBLISH barrier(CLK_GLOBAL_MEM_FENCE | CLK_LOCAL_MEM_FENCE)

CASE(idle_lanes) {
    if (ID < 40) in[ID] = ID;
    PUBLISH;
    uint value = in[63 - ID];
    if ((63 - ID < 40) & (value > 3)) out[ID] = value + 1;
}

CASE(widened) {
    if (ID < 3) in[ID] = ID;
    PUBLISH;
    uint4 all = *(global uint4 *)in;
    out[ID] = all.x + all.y + all.z;
}

typedef struct { char tag; double value; short count; } Padded;

CASE(padding) {
    local Padded shared[32];
    global Padded *from = (global Padded *)in, *to = (global Padded *)out;
    if (ID < 32) { from[ID].tag = ID; from[ID].value = ID; from[ID].count = ID; }
    PUBLISH;
    if (ID < 32) shared[ID] = from[31 - ID];
    PUBLISH;
    if (ID < 32) {
        Padded item = shared[31 - ID];
        if (item.tag > 3) item.count += item.tag;
        item.value *= 2;
        to[ID] = item;
    }
}

#define TRIPLES(name, T) \
    CASE(name) { \
        global T *parts = (global T *)in; \
        parts[4 * ID] = parts[4 * ID + 1] = parts[4 * ID + 2] = ID; \
        PUBLISH; \
        T##3 a = ((global T##3 *)in)[63 - ID], b = ((global T##3 *)in)[ID]; \
        ((global T##3 *)out)[ID] = a * b + a; \
    }

TRIPLES(float_triples, float)
TRIPLES(int_triples, int)
TRIPLES(double_triples, double)
TRIPLES(half_triples, half)
TRIPLES(short_triples, short)

kernel void char_triples(global uchar3 *in, global uchar3 *out) { out[ID] = in[ID] * in[ID] + in[ID]; }

// This is wrong if the fourth elements are unwritten.
kernel void quadruples(global float4 *in, global float4 *out) { out[ID] = in[ID] + 1; }
