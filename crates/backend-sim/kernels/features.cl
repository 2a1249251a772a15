// One kernel for each part of a launch that the simulator sets up.

kernel void add(global const float *a, global const float *b, global float *c) {
    size_t i = get_global_id(0);
    c[i] = a[i] + b[i];
}

// Eight words for each dimension of each work-item.
kernel void ids(global uint *out) {
    size_t at = 0;
    for (int d = 2; d >= 0; d--)
        at = at * get_global_size(d) + get_global_id(d) - get_global_offset(d);
    for (int d = 0; d < 3; d++) {
        global uint *row = out + at * 24 + d * 8;
        row[0] = get_global_id(d);
        row[1] = get_local_id(d);
        row[2] = get_group_id(d);
        row[3] = get_local_size(d);
        row[4] = get_global_size(d);
        row[5] = get_num_groups(d);
        row[6] = get_global_offset(d);
        row[7] = get_work_dim();
    }
}

typedef struct {
    int words[5];
} Five;

kernel void values(char a, global long *out, ushort b, long c, int4 d, Five e, uchar index) {
    out[0] = a;
    out[1] = b;
    out[2] = c;
    out[3] = d.w;
    out[4] = e.words[index];
}

// Sums each group's elements, through local memory of both kinds.
kernel void reduce(global const uint *in, global uint *out, local uchar *ones, local ulong *sums) {
    local uint first;
    size_t i = get_local_id(0);
    if (i == 0) first = in[get_global_id(0)];
    ones[i] = 1;
    sums[i] = in[get_global_id(0)];
    for (size_t step = get_local_size(0) / 2; step > 0; step /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (i < step) sums[i] += sums[i + step] * ones[i + step];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (i == get_local_size(0) - 1) {
        out[2 * get_group_id(0)] = sums[0];
        out[2 * get_group_id(0) + 1] = first;
    }
}

kernel void leave_early(global uint *out) {
    local uint tile[128];
    size_t i = get_local_id(0);
    if (i >= 128) return;
    tile[i] = i;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[i] = tile[127 - i];
}

// Wrong unless `wait` is set: nothing else keeps the two waves in step.
kernel void exchange(global uint *out, int wait) {
    local volatile uint tile[128];
    size_t i = get_local_id(0);
    tile[i] = i;
    if (wait) barrier(CLK_LOCAL_MEM_FENCE);
    out[i] = tile[127 - i];
}

kernel void histogram(global const uchar *in, global uint *bins) {
    local uint own[64];
    size_t i = get_local_id(0);
    if (i < 64) own[i] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_inc(&own[in[get_global_id(0)] % 64]);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (i < 64) atomic_add(&bins[i], own[i]);
}

// Records the order in which waves arrive.
kernel void tickets(global uint *next, global uint *order, uint first) {
    if (get_local_id(0) % 64 == 0) order[atomic_inc(next)] = first + get_global_id(0) / 64;
}

__attribute__((noinline)) static uint sum_every(private const uint *table, uint step) {
    uint sum = 0;
    for (uint i = 0; i < 200; i += step) sum += table[i];
    return sum;
}

kernel void scratch(global uint *out) {
    uint table[200], i = get_global_id(0);
    for (uint k = 0; k < 200; k++) table[k] = k * i;
    out[i] = sum_every(table, 1 + i % 7);
}

constant uint PRIMES[6] = {2, 3, 5, 7, 11, 13};

kernel void primes(global uint *out) {
    out[get_global_id(0)] = PRIMES[get_global_id(0) % 6];
}

// Each lane follows a pointer of its own.
kernel void follow(global const ulong *pointers, global uint *out) {
    global uint *p = (global uint *)pointers[get_global_id(0)];
    out[get_global_id(0)] = (*p)++;
}

typedef struct __attribute__((aligned(4))) {
    uchar byte;
} Padded;

// The alignment lets the compiler read the byte with a scalar load of four.
kernel void widened(constant Padded *one, global uint *out) {
    *out = one->byte + 1;
}

kernel void peek_local(global uint *out, local uint *tile, uint index) {
    tile[0] = 7;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[0] = tile[index];
}

kernel void mix_in(global const uint *in, global uint *out, uint salt) {
    size_t i = get_global_id(0);
    out[i] = out[i] * 31 + in[i] + salt;
}
