// The benchmark's kernels. Each runs n work-items. `kernels.rs` has the same work for the host.

#pragma OPENCL EXTENSION cl_khr_fp64 : enable

kernel void stream(global const float *in, global float *out, uint n) {
    size_t i = get_global_id(0);
    out[i] += 2.5f * in[i];
}

kernel void stencil(global const float *in, global float *out, uint n) {
    int x = get_global_id(0), y = get_global_id(1);
    int width = get_global_size(0), height = get_global_size(1);
    float sum = in[y * width + max(x - 1, 0)] + in[y * width + min(x + 1, width - 1)] +
                in[max(y - 1, 0) * width + x] + in[min(y + 1, height - 1) * width + x];
    out[y * width + x] = 0.5f * in[y * width + x] + 0.125f * sum;
}

// `in` times its own first 128 rows.
kernel void matmul(global const float *in, global float *out, uint n) {
    local float a[16][16], b[16][16];
    uint x = get_local_id(0), y = get_local_id(1);
    uint column = get_global_id(0), row = get_global_id(1), width = get_global_size(0);
    float sum = 0;
    for (uint tile = 0; tile < width; tile += 16) {
        a[y][x] = in[row * width + tile + x];
        b[y][x] = in[(tile + y) * width + column];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (uint k = 0; k < 16; k++)
            sum += a[y][k] * b[k][x];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    out[row * width + column] = sum;
}

kernel void transpose(global const uint *in, global uint *out, uint n) {
    size_t x = get_global_id(0), y = get_global_id(1);
    out[x * get_global_size(1) + y] = in[y * get_global_size(0) + x];
}

kernel void reduce(global const uint *in, global uint *out, uint n) {
    local uint part[256];
    uint i = get_local_id(0);
    part[i] = in[get_global_id(0)];
    for (uint step = get_local_size(0) / 2; step > 0; step /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (i < step)
            part[i] += part[i + step];
    }
    if (i == 0)
        out[get_group_id(0)] = part[0];
}

kernel void scan(global const uint *in, global uint *out, uint n) {
    local uint sums[256];
    uint i = get_local_id(0);
    sums[i] = in[get_global_id(0)];
    for (uint step = 1; step < get_local_size(0); step *= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        uint before = i >= step ? sums[i - step] : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        sums[i] += before;
    }
    out[get_global_id(0)] = sums[i];
}

kernel void atomics(global const uint *in, global uint *out, uint n) {
    local uint bins[256];
    uint i = get_local_id(0), word = in[get_global_id(0)];
    bins[i] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint shift = 0; shift < 32; shift += 8)
        atomic_inc(&bins[word >> shift & 255]);
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_add(&out[i], bins[i]);
}

kernel void hash(global const uint *in, global uint *out, uint n) {
    uint h = in[get_global_id(0)];
    for (uint round = 0; round < 32; round++) {
        h = rotate(h * 0xcc9e2d51u, 15u) + round;
        h ^= h >> 13;
        h += mul_hi(h, 0x85ebca6bu);
    }
    out[get_global_id(0)] = h;
}

kernel void maths(global const float *in, global float *out, uint n) {
    float x = in[get_global_id(0)] * 8 + 0.5f;
    out[get_global_id(0)] = sin(x) * exp(-x) + log(x + 2) + pow(x, 1.5f) + atan(x) * sqrt(x);
}

kernel void doubles(global const float *in, global float *out, uint n) {
    double x = in[get_global_id(0)], sum = 0;
    for (uint body = 0; body < 16; body++) {
        double apart = x - in[body], square = apart * apart + 0.01;
        sum += 1 / (square * sqrt(square));
    }
    out[get_global_id(0)] = sum;
}

// A walk through a table, of a length that differs between neighbours.
kernel void gather(global const uint *in, global uint *out, uint n) {
    uint word = in[get_global_id(0)], sum = 0;
    for (uint left = word >> 28; left > 0; left--) {
        word = in[(word + sum) % 16384];
        sum += word & 1 ? word >> 3 : 7;
    }
    out[get_global_id(0)] = sum;
}

// The array is too large for registers, and is indexed by data.
kernel void scratch(global const uint *in, global uint *out, uint n) {
    uint table[128], word = in[get_global_id(0)];
    for (uint i = 0; i < 128; i++)
        table[i] = word * i;
    for (uint i = 0; i < 32; i++) {
        uint *cell = &table[word >> 25];
        word = word * 1664525 + *cell;
        *cell ^= i;
    }
    out[get_global_id(0)] = word;
}

// Signed bytes with a scale for each 32, as in a language model's weights, times the first 256 of them.
kernel void quantised(global const char4 *in, global int *out, uint n) {
    uint i = get_global_id(0), first = i & ~16383u;
    int sum = 0;
    for (uint block = 0; block < 8; block++) {
        int part = 0;
        for (uint k = 8 * block; k < 8 * block + 8; k++) {
            int4 products = convert_int4(in[first + (i + 256 * k) % 16384]) * convert_int4(in[k]);
            part += products.x + products.y + products.z + products.w;
        }
        sum += part * in[block].x;
    }
    out[i] = sum;
}

float of_group(local float *part, float value, bool is_sum) {
    uint i = get_local_id(0);
    part[i] = value;
    for (uint step = 32; step > 0; step /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (i < step)
            part[i] = is_sum ? part[i] + part[i + step] : fmax(part[i], part[i + step]);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    return part[0];
}

// A work-group has a row of 256, and a work-item four of its values.
kernel void softmax(global const float4 *in, global float4 *out, uint n) {
    local float tops[64], sums[64];
    float4 x = in[get_global_id(0)];
    x = exp(x - of_group(tops, fmax(fmax(x.x, x.y), fmax(x.z, x.w)), false));
    out[get_global_id(0)] = x / of_group(sums, x.x + x.y + x.z + x.w, true);
}

// A bitonic network sorts each work-group's words.
kernel void sort(global const uint *in, global uint *out, uint n) {
    local uint words[256];
    uint i = get_local_id(0), own = in[get_global_id(0)];
    for (uint size = 2; size <= get_local_size(0); size *= 2)
        for (uint step = size / 2; step > 0; step /= 2) {
            words[i] = own;
            barrier(CLK_LOCAL_MEM_FENCE);
            uint other = words[i ^ step];
            own = !(i & size) == !(i & step) ? min(own, other) : max(own, other);
            barrier(CLK_LOCAL_MEM_FENCE);
        }
    out[get_global_id(0)] = own;
}

// The product and the sum of each word's two halves, whose exponents the mask keeps finite.
kernel void halves(global const uint *in, global half *out, uint n) {
    uint word = in[get_global_id(0)] & 0xbfffbfff;
    float2 x = vload_half2(0, (private const half *)&word);
    vstore_half2_rte((float2)(x.x * x.y, x.x + x.y), get_global_id(0), out);
}

float of_bf16(uint bits) {
    return as_float((bits & 0x80ff | 0x3f00) << 16);
}

// Sums of sixteen products of bfloats, rounded to a bfloat.
kernel void bf16(global const ushort *in, global uint *out, uint n) {
    uint i = get_global_id(0), first = 2 * (i & ~16383u);
    float sum = 0;
    for (uint k = 0; k < 16; k++)
        sum += of_bf16(in[first + (i + 2048 * k) % 32768]) * of_bf16(in[k]);
    out[i] = (as_uint(sum) + 0x7fff + (as_uint(sum) >> 16 & 1)) >> 16;
}

// The mean of four texels, by the sampler.
kernel void images(read_only image2d_t in, global float *out, uint n) {
    const sampler_t linear = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_LINEAR;
    int x = get_global_id(0), y = get_global_id(1);
    out[y * get_global_size(0) + x] = read_imagef(in, linear, (float2)(x, y)).x;
}

kernel void contended(global const uint *in, global uint *out, uint n) {
    uint word = in[get_global_id(0)];
    atomic_add(&out[word % 4], word);
}

kernel void tiny(global const uint *in, global uint *out, uint n) {
    out[get_global_id(0)] += 1;
}
