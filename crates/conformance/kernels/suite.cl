// The kernels of the conformance suite, in OpenCL C 1.2.

// The result of several of these shows the order in which they ran.
kernel void advance(global uint *data, uint addend) {
    size_t i = get_global_id(0);
    data[i] = data[i] * 31 + addend;
}

// Slow enough for a command that fails to wait for it to run first.
kernel void churn(global uint *data, uint rounds) {
    uint x = data[get_global_id(0)];
    for (uint round = 0; round < rounds; round++) {
        x = (x ^ (x >> 15)) * 0x2c1b3c6d + round;
    }
    data[get_global_id(0)] = x;
}

kernel void add(global const uint *a, constant uint *b, global uint *sum) {
    size_t i = get_global_id(0);
    sum[i] = a[i] + b[i];
}

kernel void invert(global uchar *bytes) {
    bytes[get_global_id(0)] ^= 0xff;
}

// Gives `*first` back through `second[1]`, after writing `second[0]`.
kernel void alias(global volatile uint *first, global volatile uint *second) {
    second[0] = 77;
    second[1] = *first;
}

kernel void address_of(global uint *pointer, global ulong *address) {
    *address = (ulong)pointer;
}

kernel void through_table(global const ulong *table) {
    size_t i = get_global_id(0);
    *(global uint *)table[i] += i + 1;
}

// Writes the number of dimensions, and then seven facts about each axis.
kernel void describe(global uint *facts) {
    size_t item = 0;
    for (int axis = 2; axis >= 0; axis--) {
        item = item * get_global_size(axis) + get_global_id(axis) - get_global_offset(axis);
    }
    global uint *out = facts + 22 * item;
    *out++ = get_work_dim();
    for (uint axis = 0; axis < 3; axis++) {
        *out++ = get_global_id(axis);
        *out++ = get_global_size(axis);
        *out++ = get_global_offset(axis);
        *out++ = get_local_id(axis);
        *out++ = get_local_size(axis);
        *out++ = get_group_id(axis);
        *out++ = get_num_groups(axis);
    }
}

// The work-group's size must be a power of two.
kernel void group_sums(global const uint *terms, global uint *sums, local uint *partial) {
    size_t lane = get_local_id(0);
    partial[lane] = terms[get_global_id(0)];
    for (size_t step = get_local_size(0) / 2; step > 0; step /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (lane < step) {
            partial[lane] += partial[lane + step];
        }
    }
    if (lane == 0) {
        sums[get_group_id(0)] = partial[0];
    }
}

// Three areas of local memory, which must not overlap.
kernel __attribute__((reqd_work_group_size(128, 1, 1)))
void mirror(global ulong *data, local uchar *narrow, local ulong *wide) {
    local uint own[128];
    size_t lane = get_local_id(0), other = 127 - lane;
    ulong value = data[get_global_id(0)];
    own[lane] = value * 3;
    narrow[lane] = value;
    wide[lane] = value << 32;
    barrier(CLK_LOCAL_MEM_FENCE);
    data[get_global_id(0)] = wide[other] + own[other] + narrow[other];
}

kernel void histogram(global const uint *samples, global uint *bins) {
    local uint counts[16];
    size_t lane = get_local_id(0);
    if (lane < 16) {
        counts[lane] = 0;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_inc(&counts[samples[get_global_id(0)] % 16]);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lane < 16) {
        atomic_add(&bins[lane], counts[lane]);
    }
}

kernel void contend(global const uint *samples, global uint *cells, global uint *tickets) {
    uint sample = samples[get_global_id(0)];
    tickets[get_global_id(0)] = atomic_inc(&cells[0]);
    atomic_max(&cells[1], sample);
    atomic_xor(&cells[2], sample);
    uint seen = 0, expected;
    do {
        expected = seen;
        seen = atomic_cmpxchg(&cells[3], expected, expected + sample);
    } while (seen != expected);
}

// More parameters and more bytes than a launch holds without allocating.
kernel void scalars(global long *out, char a, ulong b, uchar c, short d, float e, ushort f, int g,
                    long h, uint i, float4 j, uchar2 k, int3 l, long16 m) {
    out[0] = a;
    out[1] = b;
    out[2] = c;
    out[3] = d;
    out[4] = as_int(e);
    out[5] = f;
    out[6] = g;
    out[7] = h;
    out[8] = i;
    out[9] = j.x + 10 * j.w;
    out[10] = k.x + 10 * k.y;
    out[11] = l.x + 10 * l.z;
    out[12] = m.s0 + 10 * m.sf;
}

typedef struct {
    long offset;
    int scale;
    short table[6];
} Affine;

kernel void transform(global long *data, Affine affine) {
    size_t i = get_global_id(0);
    data[i] = data[i] * affine.scale + affine.offset + affine.table[i % 6];
}

kernel void or_else(global const uint *maybe, uint fallback, global uint *out) {
    *out = maybe ? *maybe : fallback;
}
