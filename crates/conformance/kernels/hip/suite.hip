// The kernels of ../suite.cl in HIP, for devices that do not build OpenCL C.
// Dynamic shared memory stands for the `local` parameters.

typedef unsigned int u32;
typedef unsigned long long u64;

#define ID (blockIdx.x * blockDim.x + threadIdx.x)

extern __shared__ u64 dynamic[];

__global__ void advance(u32 *data, u32 addend) {
    data[ID] = data[ID] * 31 + addend;
}

__global__ void churn(u32 *data, u32 rounds) {
    u32 x = data[ID];
    for (u32 round = 0; round < rounds; round++) {
        x = (x ^ (x >> 15)) * 0x2c1b3c6d + round;
    }
    data[ID] = x;
}

__global__ void add(const u32 *a, const u32 *b, u32 *sum) {
    sum[ID] = a[ID] + b[ID];
}

__global__ void invert(unsigned char *bytes) {
    bytes[ID] ^= 0xff;
}

__global__ void alias(volatile u32 *first, volatile u32 *second) {
    second[0] = 77;
    second[1] = *first;
}

__global__ void address_of(u32 *pointer, u64 *address) {
    *address = (u64)pointer;
}

__global__ void through_table(const u64 *table) {
    *(u32 *)table[ID] += ID + 1;
}

// A HIP grid always has three dimensions, and no offset.
__global__ void describe(u32 *facts) {
    u32 lane[] = {threadIdx.x, threadIdx.y, threadIdx.z};
    u32 lanes[] = {blockDim.x, blockDim.y, blockDim.z};
    u32 group[] = {blockIdx.x, blockIdx.y, blockIdx.z};
    u32 groups[] = {gridDim.x, gridDim.y, gridDim.z};
    u32 item = 0;
    for (int axis = 2; axis >= 0; axis--) {
        item = (item * groups[axis] + group[axis]) * lanes[axis] + lane[axis];
    }
    u32 *out = facts + 22 * item;
    *out++ = 3;
    for (int axis = 0; axis < 3; axis++) {
        *out++ = group[axis] * lanes[axis] + lane[axis];
        *out++ = groups[axis] * lanes[axis];
        *out++ = 0;
        *out++ = lane[axis];
        *out++ = lanes[axis];
        *out++ = group[axis];
        *out++ = groups[axis];
    }
}

__global__ void group_sums(const u32 *terms, u32 *sums) {
    u32 *partial = (u32 *)dynamic, lane = threadIdx.x;
    partial[lane] = terms[ID];
    for (u32 step = blockDim.x / 2; step > 0; step /= 2) {
        __syncthreads();
        if (lane < step) {
            partial[lane] += partial[lane + step];
        }
    }
    if (lane == 0) {
        sums[blockIdx.x] = partial[0];
    }
}

__global__ void __launch_bounds__(128) mirror(u64 *data) {
    __shared__ u32 own[128];
    u64 *wide = dynamic, value = data[ID];
    unsigned char *narrow = (unsigned char *)(wide + 128);
    u32 lane = threadIdx.x, other = 127 - lane;
    own[lane] = value * 3;
    narrow[lane] = value;
    wide[lane] = value << 32;
    __syncthreads();
    data[ID] = wide[other] + own[other] + narrow[other];
}

__global__ void histogram(const u32 *samples, u32 *bins) {
    __shared__ u32 counts[16];
    u32 lane = threadIdx.x;
    if (lane < 16) {
        counts[lane] = 0;
    }
    __syncthreads();
    atomicAdd(&counts[samples[ID] % 16], 1u);
    __syncthreads();
    if (lane < 16) {
        atomicAdd(&bins[lane], counts[lane]);
    }
}

__global__ void contend(const u32 *samples, u32 *cells, u32 *tickets) {
    u32 sample = samples[ID], seen = 0, expected;
    tickets[ID] = atomicAdd(&cells[0], 1u);
    atomicMax(&cells[1], sample);
    atomicXor(&cells[2], sample);
    do {
        expected = seen;
        seen = atomicCAS(&cells[3], expected, expected + sample);
    } while (seen != expected);
}

struct Longs {
    long lanes[16];
};

__global__ void scalars(long *out, signed char a, u64 b, unsigned char c, short d, float e,
                        unsigned short f, int g, long h, u32 i, float4 j, uchar2 k, int4 l,
                        Longs m) {
    out[0] = a;
    out[1] = b;
    out[2] = c;
    out[3] = d;
    out[4] = __float_as_int(e);
    out[5] = f;
    out[6] = g;
    out[7] = h;
    out[8] = i;
    out[9] = j.x + 10 * j.w;
    out[10] = k.x + 10 * k.y;
    out[11] = l.x + 10 * l.z;
    out[12] = m.lanes[0] + 10 * m.lanes[15];
}

struct Affine {
    long offset;
    int scale;
    short table[6];
};

__global__ void transform(long *data, Affine affine) {
    data[ID] = data[ID] * affine.scale + affine.offset + affine.table[ID % 6];
}

__global__ void or_else(const u32 *maybe, u32 fallback, u32 *out) {
    *out = maybe ? *maybe : fallback;
}
