// Kernels that go wrong.

kernel void store(global uint *out, long shift) {
    out[get_global_id(0) + shift] = 1;
}

kernel void load(global const uint *in, global uint *out) {
    out[get_global_id(1) * 8 + get_global_id(0)] = in[get_global_id(1) * 8 + get_global_id(0)];
}

kernel void load_uniform(global const uint *restrict in, global uint *restrict out, uint index) {
    *out = in[index];
}

kernel void count(global uint *out, uint index) {
    atomic_inc(out + index);
}

kernel void store_at(ulong address) {
    *(global uint *)address = 1;
}

constant uint TABLE[4] = {1, 2, 3, 4};

kernel void store_constant(uint index, ulong zero) {
    *(global volatile uint *)((ulong)&TABLE[index] + zero) = 1;
}

kernel void store_local(local volatile uint *tile) {
    tile[get_local_id(0)] = 1;
}

kernel void store_private(global uint *out, uint index) {
    volatile uint table[8];
    table[index] = 1;
    *out = table[0];
}

kernel void abort_at(uint id) {
    if (get_global_id(0) == id) __builtin_trap();
}

kernel void debug_trap(global uint *out) {
    __builtin_debugtrap();
    *out = 1;
}

// What a trap is where there is no handler: an interrupt, and a halt.
kernel void interrupt(void) {
    __builtin_amdgcn_s_sendmsghalt(1, 0);
}

kernel void illegal(void) {
    __asm__ volatile(".long 0xffffffff");
}
