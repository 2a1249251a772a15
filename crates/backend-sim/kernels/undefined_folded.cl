// Arithmetic that the compiler folds into the instructions which also copy.

#define KERNEL(name) kernel void name(global uint *in, global uint *out, int fixed)

// The low 16 bits stay unwritten, like a bit-field beside a counter.
ulong counter(global uint *in) {
    size_t i = get_global_id(0);
    ((global volatile ushort *)in)[4 * i + 1] = 7;
    ((global volatile uint *)in)[2 * i + 1] = 0;
    return ((global volatile ulong *)in)[i];
}

KERNEL(count_up) { ((global ulong *)out)[get_global_id(0)] = counter(in) + 0x10000; }

KERNEL(count_down) { ((global ulong *)out)[get_global_id(0)] = counter(in) - ((uint)fixed << 16 | 0x10000); }

// The form that `c ? fabs(x) : 0` can take.
KERNEL(chosen_magnitude) {
    size_t i = get_global_id(0);
    uint chosen;
    __asm__("v_cndmask_b32 %0, 0, |%1|, exec" : "=v"(chosen) : "v"(in[i]));
    out[i] = chosen;
}

// The written bits settle which side is greater.
KERNEL(greatest) { out[get_global_id(0)] = max((uint)counter(in), (uint)fixed); }
