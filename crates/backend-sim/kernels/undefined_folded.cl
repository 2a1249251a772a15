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

// `fabs` becomes a modifier of the select.
KERNEL(chosen_magnitude) {
    size_t i = get_global_id(0);
    float value = ((global volatile float *)in)[i];
    out[i] = as_uint(i % 2 ? fabs(value) : 0.0f);
}

// The written bits settle which side is greater.
KERNEL(greatest) { out[get_global_id(0)] = max((uint)counter(in), (uint)fixed); }
