// Makes the compiler emit many families of instructions. It is only disassembled, never run.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define ID __builtin_amdgcn_workitem_id_x()

#define ARITHMETIC(T)                                                   \
    kernel void arithmetic_##T(global T *p, local T *l, constant T *c) { \
        T own[9];                                                       \
        for (int i = 0; i < 9; i++) own[i] = p[ID + i] * c[i] - c[9];   \
        l[ID] = own[ID % 9] / (p[1] + (T)3);                            \
        __builtin_amdgcn_s_barrier();                                   \
        generic T *any = ID & 1 ? (generic T *)l : (generic T *)p;      \
        p[ID] = any[ID ^ 5] < l[7] ? -any[2] : l[ID + 64] * l[ID + 65]; \
    }
ARITHMETIC(char) ARITHMETIC(uchar4) ARITHMETIC(short2) ARITHMETIC(ushort) ARITHMETIC(int)
ARITHMETIC(uint3) ARITHMETIC(long) ARITHMETIC(half) ARITHMETIC(half2) ARITHMETIC(float)
ARITHMETIC(float2) ARITHMETIC(double)

kernel void lanes(global int *p, global float16 *m, global half4 *h, local int *l) {
    int x = p[ID];
    x += __builtin_amdgcn_update_dpp(0, x, 0x111, 15, 15, true);
    x ^= __builtin_amdgcn_ds_bpermute(x, x) + __builtin_amdgcn_ds_swizzle(x, 0x41f);
#ifdef __GFX9__
    x = __builtin_amdgcn_sdot4(x, __builtin_amdgcn_readlane(x, 3), x, true);
    m[ID] = __builtin_amdgcn_mfma_f32_32x32x8f16(h[ID], h[ID + 64], m[ID], 0, 0, 0);
#endif
    p[ID] = __sync_fetch_and_max(l, x) + __sync_val_compare_and_swap(p, x, 1);
    p[1] = m[0][p[0] & 15];
}
