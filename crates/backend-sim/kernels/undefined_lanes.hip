// What only HIP kernels can do with unwritten memory. The arguments are those of undefined.cl.
#include <hip/hip_runtime.h>

#define CASE(name) extern "C" __global__ void name(unsigned *in, unsigned *out, int fixed)
#define ID threadIdx.x
#define PUBLISH __syncthreads()

typedef float Four __attribute__((ext_vector_type(4)));
struct Bits { unsigned low : 3, flag : 1, middle : 9, unused : 14, top : 5; };
__device__ unsigned variable[64];

// In these, word 5 of the input is written only if `fixed` is set, and the other 63 always.
#define VALUE \
    if (ID != 5 || fixed) in[ID] = ID; \
    PUBLISH; \
    unsigned value = *(volatile unsigned *)&in[ID];

CASE(shuffled) { VALUE out[ID] = __shfl(value, 5) + 1; }
CASE(shifted) { VALUE unsigned next = __builtin_amdgcn_update_dpp(0, value, 0x111, 15, 15, false); if (ID == 6) out[0] = next + 1; }
CASE(swizzled) { VALUE unsigned next = __builtin_amdgcn_ds_swizzle(value, 0x41f); if (ID == 4) out[0] = next + 1; }
CASE(read_lane) { VALUE out[ID] = __builtin_amdgcn_readlane(value, 5) + 1; }
CASE(ballot) { VALUE out[ID] = __popcll(__ballot(value > 3)); }
CASE(through_variable) { VALUE variable[ID] = value * 3; PUBLISH; out[ID] = variable[63 - ID]; }

// Lane 5 holds an element of row 5, whose results are in lanes 16 to 31.
#define PRODUCT VALUE Four sum = __builtin_amdgcn_mfma_f32_16x16x4f32((float)value, 1.0f, Four(0), 0, 0, 0);

CASE(matrix) { PRODUCT if (ID / 16 == 1) out[ID] = sum.y; }

// These are correct without it.

CASE(other_rows) { PRODUCT out[ID] = sum.x + sum.z + sum.w + (ID / 16 == 1 ? 0 : sum.y); }
CASE(shuffled_past) { VALUE out[ID] = __shfl(value, ID & ~1) + 1; }
CASE(shifted_past) { VALUE unsigned next = __builtin_amdgcn_update_dpp(0, value, 0x111, 15, 15, false); if (ID != 6) out[ID] = next + 1; }
CASE(ballot_past) { VALUE out[ID] = __popcll(__ballot(value > 3) & ~32ull); }
CASE(variables) { out[ID] = variable[ID] + 1; }

CASE(bit_fields) {
    Bits *bits = (Bits *)in;
    bits[ID].low = ID;
    bits[ID].flag = 1;
    PUBLISH;
    bits[63 - ID].middle = ID;
    bits[63 - ID].top = ID;
    PUBLISH;
    bits[ID].top += 1;
    bits[ID].low += 1;
    PUBLISH;
    Bits item = bits[63 - ID];
    if (item.top == 0 || item.middle > 7) out[ID] = item.low + item.flag;
    ((Bits *)out)[64 + ID] = item;
}

// Half of the lanes are out of the buffer's range, over unwritten words.
typedef int Descriptor __attribute__((ext_vector_type(4)));
extern "C" __device__ unsigned buffer_load(Descriptor, int, int, int) __asm("llvm.amdgcn.raw.buffer.load.i32");

CASE(out_of_range) {
    if (ID < 32) in[ID] = ID;
    PUBLISH;
    size_t base = (size_t)in;
    out[ID] = buffer_load(Descriptor{(int)base, (int)(base >> 32), 128, 0x20000}, 4 * ID, 0, 0) + 1;
}
