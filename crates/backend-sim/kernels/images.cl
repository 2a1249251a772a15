// Kernels whose uses of images the checks must see. Each runs on a row of 64 pixels.

constant sampler_t BLEND = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_LINEAR;

// Samples `shift` to the right of the centre of each even pixel.
kernel void blend(read_only image2d_t in, float shift, global float4 *out) {
    int x = get_global_id(0);
    out[x] = read_imagef(in, BLEND, (float2)((x & ~1) + 0.5f + shift, 0.5f));
}

kernel void triple(read_only image1d_buffer_t in, int channel, global uint *out) {
    uint4 pixel = read_imageui(in, (int)get_global_id(0));
    out[get_global_id(0)] = 3 * (channel == 0 ? pixel.x : pixel.y);
}

// Writes pixel x / `sharing`, with a green that comes from `greens`.
kernel void paint(write_only image2d_t out, int sharing, global const uint *greens) {
    int x = get_global_id(0);
    write_imageui(out, (int2)(x / sharing, 0), (uint4)(x, greens[x], 0, 0));
}

kernel void gather(read_only image2d_t in, global const int *rows, global uint4 *out) {
    int x = get_global_id(0);
    out[x] = read_imageui(in, (int2)(x, rows[x]));
}
