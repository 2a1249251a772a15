// The kernels of the cases on images, in OpenCL C 1.2.

#define SAMPLE(name, type, at)                                                                    \
    kernel void sample_##name(read_only type image, sampler_t how, global const float4 *points,   \
                              global float4 *out) {                                               \
        float4 point = points[get_global_id(0)];                                                  \
        out[get_global_id(0)] = read_imagef(image, how, at);                                      \
    }

SAMPLE(D1, image1d_t, point.x)
SAMPLE(D1Array, image1d_array_t, point.xy)
SAMPLE(D2, image2d_t, point.xy)
SAMPLE(D2Array, image2d_array_t, point)
SAMPLE(D3, image3d_t, point)

constant sampler_t MIRRORED = CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_MIRRORED_REPEAT | CLK_FILTER_LINEAR;
constant sampler_t BORDERED = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;

kernel void sample_in_source(read_only image2d_t image, global const float4 *points,
                             global float4 *mirrored, global float4 *bordered) {
    size_t i = get_global_id(0);
    mirrored[i] = read_imagef(image, MIRRORED, points[i].xy);
    bordered[i] = read_imagef(image, BORDERED, convert_int2(floor(points[i].xy)));
}

// These move the bits of a colour, of whichever type the format takes, to or from each pixel of row 0.
#define CONVERT(suffix, type)                                                                     \
    kernel void load_##suffix(read_only image2d_t image, global uint4 *out) {                     \
        int x = get_global_id(0);                                                                 \
        out[x] = as_uint4(read_image##suffix(image, (int2)(x, 0)));                               \
    }                                                                                             \
    kernel void store_##suffix(write_only image2d_t image, global const uint4 *in) {              \
        int x = get_global_id(0);                                                                 \
        write_image##suffix(image, (int2)(x, 0), as_##type(in[x]));                               \
    }

CONVERT(f, float4)
CONVERT(i, int4)
CONVERT(ui, uint4)

// Adds 1 to each channel of each pixel in an even column, and leaves the others of `out` alone.
#define BUMP(name, type, at)                                                                      \
    kernel void bump_##name(read_only type in, write_only type out) {                             \
        int4 id = (int4)(get_global_id(0), get_global_id(1), get_global_id(2), 0);                \
        if (id.x % 2 == 0) write_imageui(out, at, read_imageui(in, at) + 1);                      \
    }

BUMP(D1, image1d_t, id.x)
BUMP(D1Buffer, image1d_buffer_t, id.x)
BUMP(D1Array, image1d_array_t, id.xy)
BUMP(D2, image2d_t, id.xy)
BUMP(D2Array, image2d_array_t, id)
#ifdef cl_khr_3d_image_writes
#pragma OPENCL EXTENSION cl_khr_3d_image_writes : enable
BUMP(D3, image3d_t, id)
#endif

kernel void describe(read_only image3d_t box, read_only image2d_array_t layers, global int *out) {
    vstore4(get_image_dim(box), 0, out);
    out[4] = get_image_array_size(layers);
    out[5] = get_image_channel_order(layers);
    out[6] = get_image_channel_data_type(layers);
}
