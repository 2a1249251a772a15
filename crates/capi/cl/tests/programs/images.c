/* Images and samplers: host pointers, pitches, maps, fills, copies, arguments and errors. */
#include "common.h"

#define V(...) ((size_t[3]){__VA_ARGS__})
#define NO_EVENTS 0, NULL, NULL

static const cl_image_format BYTE = {CL_R, CL_UNSIGNED_INT8}, WORD = {CL_RGBA, CL_UNSIGNED_INT8};

static cl_mem image(cl_mem_flags flags, cl_image_format format, cl_image_desc desc, void *host) {
    return clCreateImage(context, flags, &format, &desc, host, &status);
}

static size_t fact(cl_mem of, cl_image_info name) {
    size_t value;
    OK(clGetImageInfo(of, name, sizeof value, &value, NULL));
    return value;
}

static cl_kernel kernel_of(const char *text, const char *options) {
    cl_program program = clCreateProgramWithSource(context, 1, &text, NULL, NULL);
    OK(clBuildProgram(program, 0, NULL, options, NULL, NULL));
    return clCreateKernel(program, "k", NULL);
}

/* Byte n of the host's memory is n, and the image is 3 by 2 by 2 pixels of it. */
static void pitches_and_maps(cl_mem_flags flags, size_t misalignment) {
    static cl_uint memory[17];
    unsigned char *host = (unsigned char *)memory + misalignment, got[16] = {0};
    for (int n = 0; n < 64; n++) host[n] = n;
    cl_mem box = clCreateImage3D(context, flags, &BYTE, 3, 2, 2, 8, 24, host, &status);
    OK(status);
    /* Slices that are no whole number of rows apart. */
    OK(clEnqueueReadImage(queue, box, CL_TRUE, V(1, 0, 0), V(2, 2, 2), 3, 7, got, NO_EVENTS));
    EQUAL(memcmp(got, (char[]){1, 2, 0, 9, 10, 0, 0, 25, 26, 0, 33, 34, 0}, 13), 0);

    size_t row, slice;
    unsigned char *mapped = clEnqueueMapImage(queue, box, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, V(1, 1, 0),
                                              V(2, 1, 2), &row, &slice, NO_EVENTS, &status);
    EQUAL(mapped[slice + 1], 34);
    EQUAL(mapped == host + 9, flags == CL_MEM_USE_HOST_PTR);
    mapped[slice] = 99;
    OK(clEnqueueUnmapMemObject(queue, box, mapped, NO_EVENTS));
    OK(clEnqueueReadImage(queue, box, CL_TRUE, V(0, 1, 1), V(3, 1, 1), 0, 0, got, NO_EVENTS));
    EQUAL(memcmp(got, (char[]){32, 99, 34}, 3), 0);
    OK(clReleaseMemObject(box));
}

static void layers_and_copies(void) {
    unsigned char host[] = {1, 2, 0, 0, 3, 4, 0, 0, 5, 6}, got[8] = {0};
    cl_image_desc desc = {CL_MEM_OBJECT_IMAGE1D_ARRAY, 2, .image_array_size = 3, .image_slice_pitch = 4};
    cl_mem layers = image(CL_MEM_COPY_HOST_PTR, BYTE, desc, host);
    EQUAL(fact(layers, CL_IMAGE_ARRAY_SIZE), 3);
    EQUAL(fact(layers, CL_IMAGE_HEIGHT), 0);
    OK(clEnqueueReadImage(queue, layers, CL_TRUE, V(0, 1, 0), V(2, 2, 1), 0, 5, got, NO_EVENTS));
    EQUAL(memcmp(got, (char[]){3, 4, 0, 0, 0, 5, 6}, 7), 0);

    cl_mem flat = clCreateImage2D(context, 0, &BYTE, 2, 2, 0, NULL, NULL);
    cl_mem buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, 8, "abcdefgh", NULL);
    OK(clEnqueueCopyBufferToImage(queue, buffer, flat, 1, V(0), V(2, 2, 1), NO_EVENTS));
    OK(clEnqueueCopyImage(queue, layers, flat, V(0, 2, 0), V(0, 1, 0), V(2, 1, 1), NO_EVENTS));
    OK(clEnqueueCopyImageToBuffer(queue, flat, buffer, V(0), V(2, 2, 1), 4, NO_EVENTS));
    OK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, 8, got, NO_EVENTS));
    EQUAL(memcmp(got, "abcdbc\5\6", 8), 0);

    cl_mem other = clCreateImage2D(context, 0, &WORD, 2, 2, 0, NULL, NULL);
    EQUAL(clEnqueueCopyImage(queue, flat, other, V(0), V(0), V(1, 1, 1), NO_EVENTS), CL_IMAGE_FORMAT_MISMATCH);
    EQUAL(clEnqueueCopyImage(queue, flat, flat, V(0), V(0), V(1, 1, 1), NO_EVENTS), CL_MEM_COPY_OVERLAP);
    EQUAL(clEnqueueReadImage(queue, flat, CL_TRUE, V(1), V(2, 1, 1), 0, 0, got, NO_EVENTS), CL_INVALID_VALUE);
    EQUAL(clEnqueueReadImage(queue, flat, CL_TRUE, V(0), V(2, 2, 1), -1, 0, got, NO_EVENTS), CL_INVALID_VALUE);
    EQUAL(clEnqueueReadImage(queue, buffer, CL_TRUE, V(0), V(1, 1, 1), 0, 0, got, NO_EVENTS), CL_INVALID_MEM_OBJECT);
    EQUAL(clEnqueueReadBuffer(queue, flat, CL_TRUE, 0, 1, got, NO_EVENTS), CL_INVALID_MEM_OBJECT);
}

static unsigned long long filled(cl_channel_order order, cl_channel_type type, const void *colour) {
    unsigned long long pixel = 0;
    cl_mem one = image(0, (cl_image_format){order, type}, (cl_image_desc){CL_MEM_OBJECT_IMAGE1D, 1}, NULL);
    OK(clEnqueueFillImage(queue, one, colour, V(0), V(1, 1, 1), NO_EVENTS));
    OK(clEnqueueReadImage(queue, one, CL_TRUE, V(0), V(1, 1, 1), 0, 0, &pixel, NO_EVENTS));
    return pixel;
}

static void fills(void) {
    const float colour[] = {0.2f, 2, -1, 0.5f};
    EQUAL(filled(CL_BGRA, CL_UNORM_INT8, colour), 0x8033ff00);
    EQUAL(filled(CL_RGBA, CL_SNORM_INT8, colour), 0x40817f19);
    EQUAL(filled(CL_RGBA, CL_HALF_FLOAT, colour), 0x3800bc0040003266);
    EQUAL(filled(CL_RGBA, CL_SIGNED_INT8, (int[]){-1, 300, -300, 5}), 0x05807fff);
    EQUAL(filled(CL_RGBA, CL_UNSIGNED_INT16, (int[]){1, 70000, 0, 2}), 0x00020000ffff0001);
}

static void bad_images(void) {
    cl_image_desc desc = {CL_MEM_OBJECT_IMAGE2D, 2, 2};
    image(0, (cl_image_format){CL_RGB, CL_FLOAT}, desc, NULL);
    EQUAL(status, CL_INVALID_IMAGE_FORMAT_DESCRIPTOR);
    image(0, (cl_image_format){CL_Rx, CL_FLOAT}, desc, NULL);
    EQUAL(status, CL_IMAGE_FORMAT_NOT_SUPPORTED);
    image(CL_MEM_USE_HOST_PTR, WORD, desc, NULL);
    EQUAL(status, CL_INVALID_HOST_PTR);
    image(0, WORD, (cl_image_desc){CL_MEM_OBJECT_IMAGE2D, -1, -1}, NULL);
    EQUAL(status, CL_INVALID_IMAGE_SIZE);
    image(0, WORD, (cl_image_desc){CL_MEM_OBJECT_IMAGE1D_BUFFER, 2}, NULL);
    EQUAL(status, CL_INVALID_IMAGE_DESCRIPTOR);
    desc.buffer = clCreateBuffer(context, 0, 15, NULL, NULL);
    image(0, WORD, desc, NULL);
    EQUAL(status, CL_INVALID_IMAGE_SIZE);
}

/* A kernel samples rows of one buffer, and writes another as a buffer image. */
static void arguments(void) {
    cl_kernel k = kernel_of("kernel void k(read_only image2d_t in, sampler_t how, write_only image1d_buffer_t out) {"
                            "  int x = get_global_id(0);"
                            "  write_imageui(out, x, read_imageui(in, how, (int2)(x, 1))); }", "");
    cl_uint words[] = {1, 2, 3, 4, 5, 6};
    cl_mem from = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, 24, words, NULL);
    cl_mem to = clCreateBuffer(context, 0, 12, NULL, NULL);
    cl_image_desc rows = {CL_MEM_OBJECT_IMAGE2D, 2, 2, .image_row_pitch = 12, .buffer = from};
    cl_mem in = image(CL_MEM_READ_ONLY, WORD, rows, NULL), unreadable = image(CL_MEM_WRITE_ONLY, WORD, rows, NULL);
    cl_mem out = image(0, WORD, (cl_image_desc){CL_MEM_OBJECT_IMAGE1D_BUFFER, 3, .buffer = to}, NULL);
    cl_sampler_properties list[] = {CL_SAMPLER_NORMALIZED_COORDS, 0, CL_SAMPLER_ADDRESSING_MODE, CL_ADDRESS_CLAMP_TO_EDGE, 0};
    cl_sampler how = clCreateSamplerWithProperties(context, list, &status);
    EQUAL(fact(in, CL_IMAGE_BUFFER), from);
    EQUAL(clSetKernelArg(k, 0, sizeof from, &from), CL_INVALID_MEM_OBJECT);
    EQUAL(clSetKernelArg(k, 0, sizeof out, &out), CL_INVALID_ARG_VALUE);
    EQUAL(clSetKernelArg(k, 0, sizeof unreadable, &unreadable), CL_INVALID_ARG_VALUE);
    EQUAL(clSetKernelArg(k, 1, sizeof in, &in), CL_INVALID_SAMPLER);
    OK(clSetKernelArg(k, 0, sizeof in, &in));
    OK(clSetKernelArg(k, 1, sizeof how, &how));
    OK(clSetKernelArg(k, 2, sizeof out, &out));
    OK(clReleaseMemObject(from));
    OK(clEnqueueNDRangeKernel(queue, k, 1, NULL, V(3), NULL, NO_EVENTS));
    OK(clEnqueueReadBuffer(queue, to, CL_TRUE, 0, 12, words, NO_EVENTS));
    EQUAL(memcmp(words, (cl_uint[]){4, 5, 5}, 12), 0);
}

/* What not every driver has: `read_write`, halves, and depth images. */
static void optional_parts(void) {
    cl_kernel k = kernel_of("#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n"
                            "kernel void k(read_write image2d_t both, read_only image2d_depth_t depth) {"
                            "  int2 at = (int2)(0, 0);"
                            "  write_imageh(both, at, read_imageh(both, at).wzyx * (half)read_imagef(depth, at));"
                            "  atomic_work_item_fence(CLK_IMAGE_MEM_FENCE, memory_order_acq_rel, memory_scope_work_item);"
                            "  write_imagef(both, at, read_imagef(both, at) + 1); }", "-cl-std=CL3.0");
    float pixel[] = {1, 2, 3, 4}, half = 0.5f;
    cl_mem both = clCreateImage2D(context, CL_MEM_COPY_HOST_PTR, &(cl_image_format){CL_RGBA, CL_FLOAT}, 1, 1, 0, pixel, NULL);
    cl_mem depth = clCreateImage2D(context, 0, &(cl_image_format){CL_DEPTH, CL_FLOAT}, 1, 1, 0, NULL, NULL);
    OK(clEnqueueFillImage(queue, depth, &half, V(0), V(1, 1, 1), NO_EVENTS));
    OK(clSetKernelArg(k, 0, sizeof both, &both));
    OK(clSetKernelArg(k, 1, sizeof depth, &depth));
    OK(clEnqueueTask(queue, k, NO_EVENTS));
    OK(clEnqueueReadImage(queue, both, CL_TRUE, V(0), V(1, 1, 1), 0, 0, pixel, NO_EVENTS));
    EQUAL(memcmp(pixel, (float[]){3, 2.5f, 2, 1.5f}, sizeof pixel), 0);
}

int main(void) {
    start();
    pitches_and_maps(CL_MEM_COPY_HOST_PTR, 0);
    pitches_and_maps(CL_MEM_USE_HOST_PTR, 0);
    /* The device has a copy of this one. */
    pitches_and_maps(CL_MEM_USE_HOST_PTR, 1);
    layers_and_copies();
    fills();
    bad_images();
    arguments();
    if (strcmp(getenv("IRONWAVE_BACKEND"), "sim") == 0) optional_parts();
    puts("done");
}
