// Large launches that use global memory in every way that decides whether threads can share them.
// Many are racy on purpose: their results show the order in which work-groups ran.

#define CASE(name) kernel void name(global const uint *in, global uint *out)
#define I ((uint)get_global_id(0))
#define N ((uint)get_global_size(0))
#define IS_LATE (get_group_id(0) == get_num_groups(0) - 40)

CASE(map) { out[I] = in[I] * 3; }

CASE(in_place) { out[I] += in[I]; }

CASE(strided_in_place) { out[I * 17 % N] ^= in[I]; }

CASE(last_writer) { out[in[I] % N] = I; }

CASE(widths) {
    uint i = I, word = in[i];
    global uchar *bytes = (global uchar *)out + word % (4 * N - 16);
    switch (get_group_id(0) % 6) {
    case 0: *bytes = word; break;
    case 1: vstore2((uchar2)(word, i), 0, bytes); break;
    case 2: vstore3((uint3)(word, i, 7), word % (N / 3), out); break;
    case 3: ((global uint4 *)out)[i % (N / 4)] = (uint4)(word, i, 1, 2); break;
    case 4: ((global uchar *)out)[i] = word; break;
    default:
        if (get_local_id(0) < 24)
            out[i] = word;
    }
}

// None returns a value, and together they do not commute.
CASE(updates) {
    uint word = in[I];
    atomic_add(&out[word % N], word);
    atomic_xor(&out[word / 4 % N], I);
    atomic_cmpxchg(&out[word / 16 % N], 0, word);
    atom_max((global ulong *)out + word / 64 % (N / 2), (ulong)word * I);
}

// Rows of eight that overlap, and that some waves leave out.
CASE(tiles) {
    if (in[I / 8] % 4 || get_group_id(0) % 2)
        out[in[I / 8] % (N - 8) + I % 8] = I;
}

CASE(whole_wave_sums) { atomic_add(&out[in[I / 64] % (N - 64) + I % 64], in[I]); }

CASE(with_own_memories) {
    local uint tile[128];
    uint table[64], i = get_local_id(0);
    for (uint n = 0; n < 64; n += 1 + in[I] % 16)
        table[n] = n;
    tile[i] = table[in[I] % 64];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[I] = tile[i + in[I] % 8];
}

CASE(reads_own_write) {
    out[I] = in[I];
    barrier(CLK_GLOBAL_MEM_FENCE);
    out[I] += out[I ^ 64];
}

CASE(reads_another_group) { out[I] = in[I] + out[(I + N - 1280) % N]; }

CASE(late_reader) { out[I] = IS_LATE ? out[I - 12800] : in[I]; }

CASE(late_straggler) {
    uint word = in[I];
    for (uint n = IS_LATE ? 20000 + in[0] % 2 : 0; n > 0; n--)
        word = word * 5 + n;
    out[I] = word;
}

CASE(late_ticket) { out[I] = IS_LATE ? atomic_inc(&out[I - 12800]) : in[I]; }

CASE(late_clock) { out[I] = IS_LATE ? (uint)__builtin_readcyclecounter() : in[I]; }

CASE(late_fault) { out[IS_LATE ? N + I : I] = in[I]; }

// It waits for a group that the sweep has not reached.
CASE(late_waiter) {
    volatile global uint *flag = &out[I + 1280];
    while (IS_LATE && *flag == 0) {}
    out[I] = in[I] | 1;
}

// The same with plain loads and a count of its tries, so that nothing shows that it waits.
CASE(quiet_waiter) {
    uint tries = 1;
    for (; IS_LATE && out[I + 1280] == 0; tries++)
        mem_fence(CLK_GLOBAL_MEM_FENCE);
    out[I] = tries;
}
