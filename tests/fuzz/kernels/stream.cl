// Puts addresses and descriptors in the low registers, and leaves room for 256 words of code.
kernel void stream(global uint *device, global uint *host, uint16 texture, ulong stray) {
    local uint shared[512];
    volatile uint own[16];
    uint id = get_local_id(0);
    own[id & 15] = id;
    shared[id] = id;
    uint4 buffer = {(ulong)host, (ulong)host >> 32, 4096, 0x27fac};
    uint result = ((volatile local uint *)shared)[id + 256];
    __asm__ volatile(
        "s_mov_b64 s[24:25], src_shared_base\n v_mov_b32 v3, s25\n v_mov_b32 v2, v4\n"
        "s_mov_b64 s[24:25], src_private_base\n v_mov_b32 v9, s25\n v_mov_b32 v8, 4\n"
        "s_mov_b32 m0, -1\n"
        ".fill 256, 4, 0xbf80000f"
        : "+{v5}"(result)
        : "{v[0:1]}"(device + id), "{v4}"(id * 4), "{v[6:7]}"(host + id), "{v[10:11]}"(stray),
          "{s[8:9]}"(device), "{s[10:11]}"(stray), "{s[12:15]}"(buffer), "{s[16:23]}"(texture.lo),
          "{s[28:31]}"(texture.scdef)
        : "v2", "v3", "v8", "v9", "s24", "s25", "v63", "a15", "memory");
    device[id] = result + own[1];
}
