/* Calls with one argument wrong at a time. Each must fail, and the call as it is written must not. */
#include "common.h"
#include <malloc.h>
#include <stdint.h>

typedef uintptr_t word;
typedef word (*any)(word, word, word, word, word, word, word, word, word, word, word, word, word, word);

static const word HUGE[] = {SIZE_MAX, SIZE_MAX - 3, SIZE_MAX / 2 + 1, SIZE_MAX / 2, (word)1 << 62, (word)1 << 57};
static cl_mem stale;
static int faults;

static int fails(any function, int creates, word *a) {
    word result = function(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11], a[12], a[13]);
    return creates ? !result : (cl_int)result != CL_SUCCESS;
}

/* A letter for each parameter says what is wrong for it:
 * h a handle, p a pointer, z a size or an offset, c the count of a list, e flags or a name,
 * t three sizes, and - nothing. */
static void sweep(int line, any function, int creates, const char *kinds, word *args) {
    for (int at = 0; kinds[at]; at++) {
        word right = args[at], wrong[32], count = 0;
        size_t triples[18][3];
        if (strchr("hpt", kinds[at])) wrong[count++] = 0;
        if (kinds[at] == 'h') wrong[count++] = (word)stale, wrong[count++] = (word)platform;
        if (kinds[at] == 'c') wrong[count++] = 0, wrong[count++] = UINT32_MAX, wrong[count++] = INT32_MAX;
        if (kinds[at] == 'e') wrong[count++] = 0x7ead0000, wrong[count++] = SIZE_MAX - 1;
        for (int i = 0; kinds[at] == 'z' && i < 6; i++) wrong[count++] = HUGE[i];
        for (int i = 0; kinds[at] == 't' && i < 18; i++) {
            memcpy(triples[i], (void *)right, sizeof *triples);
            triples[i][i % 3] = HUGE[i / 3];
            wrong[count++] = (word)triples[i];
        }
        while (count--) {
            args[at] = wrong[count];
            if (!fails(function, creates, args)) {
                fprintf(stderr, "line %d: parameter %d takes its wrong value %d\n", line, at, (int)count);
                faults++;
            }
        }
        args[at] = right;
    }
    if (fails(function, creates, args)) fprintf(stderr, "line %d fails as it is\n", line), faults++;
    OK(clFinish(queue));
}

#pragma GCC diagnostic ignored "-Wint-conversion"
#define CALL(function, kinds, ...) sweep(__LINE__, (any)(void *)function, 0, kinds, (word[14]){__VA_ARGS__})
#define MAKE(function, kinds, ...) sweep(__LINE__, (any)(void *)function, 1, kinds, (word[14]){__VA_ARGS__})

static char host[4096] __attribute__((aligned(128)));
static size_t zero[3], box[3] = {2, 2, 2};

static void buffers(cl_mem a, cl_mem b) {
    cl_buffer_region region = {0, 4};
    MAKE(clCreateBuffer, "hezp", context, CL_MEM_COPY_HOST_PTR, 64, host);
    MAKE(clCreateSubBuffer, "heep", a, 0, CL_BUFFER_CREATE_TYPE_REGION, &region);
    CALL(clGetMemObjectInfo, "he", a, CL_MEM_SIZE, 8, host);
    CALL(clEnqueueReadBuffer, "hh-zzp", queue, a, 1, 4, 4, host);
    CALL(clEnqueueWriteBuffer, "hh-zzp", queue, a, 1, 4, 4, host);
    CALL(clEnqueueCopyBuffer, "hhhzzz", queue, a, b, 4, 4, 4);
    CALL(clEnqueueFillBuffer, "hhpzzz", queue, a, host, 4, 4, 4);
    MAKE(clEnqueueMapBuffer, "hh-ezz", queue, a, 1, CL_MAP_READ, 4, 4);
    CALL(clEnqueueReadBufferRect, "hh-tttzzzzp", queue, a, 1, zero, zero, box, 4, 0, 4, 0, host);
    CALL(clEnqueueWriteBufferRect, "hh-tttzzzzp", queue, a, 1, zero, zero, box, 4, 0, 4, 0, host);
    CALL(clEnqueueCopyBufferRect, "hhhtttzzzz", queue, a, b, zero, zero, box, 4, 0, 4, 0);
    CALL(clEnqueueMigrateMemObjects, "hcpe", queue, 1, &a, 0);
}

static void images(cl_mem buffer) {
    cl_image_format format = {CL_RGBA, CL_UNSIGNED_INT8};
    cl_mem a = clCreateImage3D(context, 0, &format, 4, 4, 4, 0, 0, NULL, NULL);
    cl_mem b = clCreateImage3D(context, 0, &format, 4, 4, 4, 0, 0, NULL, NULL);
    MAKE(clCreateImage2D, "hepzzzp", context, CL_MEM_COPY_HOST_PTR, &format, 4, 4, 16, host);
    MAKE(clCreateImage3D, "hepzzzzzp", context, CL_MEM_COPY_HOST_PTR, &format, 4, 4, 4, 16, 64, host);
    MAKE(clCreateSampler, "h-ee", context, 0, CL_ADDRESS_NONE, CL_FILTER_NEAREST);
    CALL(clGetSupportedImageFormats, "hee", context, 0, CL_MEM_OBJECT_IMAGE2D, 1, host);
    CALL(clEnqueueReadImage, "hh-ttzzp", queue, a, 1, zero, box, 0, 0, host);
    CALL(clEnqueueWriteImage, "hh-ttzzp", queue, a, 1, zero, box, 0, 0, host);
    CALL(clEnqueueCopyImage, "hhhttt", queue, a, b, zero, zero, box);
    CALL(clEnqueueCopyImageToBuffer, "hhhttz", queue, a, buffer, zero, box, 0);
    CALL(clEnqueueCopyBufferToImage, "hhhztt", queue, buffer, a, 0, zero, box);
    CALL(clEnqueueFillImage, "hhptt", queue, a, host, zero, box);
    MAKE(clEnqueueMapImage, "hh-ettpp", queue, a, 1, CL_MAP_READ, zero, box, host, host + 8);
}

static void shared_memory(void) {
    char *a = clSVMAlloc(context, 0, 64, 0), *b = clSVMAlloc(context, 0, 64, 0);
    MAKE(clSVMAlloc, "heze", context, 0, 64, 0);
    EQUAL(clSVMAlloc(context, 0, 64, 1u << 31), NULL);
    CALL(clEnqueueSVMMemcpy, "h-ppz", queue, 1, a, host, 4);
    CALL(clEnqueueSVMMemFill, "hppzz", queue, a, host, 4, 4);
    CALL(clEnqueueSVMMap, "h-epz", queue, 1, CL_MAP_READ, a, 4);
    CALL(clEnqueueSVMUnmap, "hp", queue, a);
    CALL(clEnqueueSVMMigrateMem, "hcp-e", queue, 1, &a, NULL, 0);
    if (!strcmp(getenv("IRONWAVE_BACKEND"), "sim")) {
        char *gone = clSVMAlloc(context, 0, 64 << 20, 0);
        clSVMFree(context, gone);
        EQUAL(clEnqueueSVMMemcpy(queue, CL_TRUE, a, gone + (32 << 20), 4, 0, NULL, NULL), CL_INVALID_VALUE);
    }
    /* A list that is refused frees nothing. */
    void *inside[] = {a, b + 1}, *twice[] = {a, a};
    EQUAL(clEnqueueSVMFree(queue, 2, inside, NULL, NULL, 0, NULL, NULL), CL_INVALID_VALUE);
    EQUAL(clEnqueueSVMFree(queue, 2, twice, NULL, NULL, 0, NULL, NULL), CL_INVALID_VALUE);
    CALL(clEnqueueSVMFree, "hcp", queue, 1, &a);
}

static void programs(cl_mem mem) {
    /* Each string may be a file with a byte-order mark. */
    const char *text[] = {"\xef\xbb\xbf" "typedef struct { int a[4]; } S; // caf\xe9\r\n",
                          "\xef\xbb\xbfkernel void k(global int *p, S s, local int *l) { *l = s.a[0]; *p = *l; }"};
    MAKE(clCreateProgramWithSource, "hcp", context, 2, text);
    cl_program program = clCreateProgramWithSource(context, 2, text, NULL, NULL);
    EQUAL(clBuildProgram(program, 0, NULL, "-DNAME='\xe9'", NULL, NULL), CL_INVALID_BUILD_OPTIONS);
    CALL(clBuildProgram, "hcp", program, 1, &device);
    CALL(clGetProgramBuildInfo, "hhe", program, device, CL_PROGRAM_BUILD_STATUS, 4, host);

    size_t size;
    OK(clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL));
    const unsigned char *binary = malloc(size);
    OK(clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL));
    MAKE(clCreateProgramWithBinary, "hcppp", context, 1, &device, &size, &binary);
    size = (size_t)1 << 40;
    EQUAL(clCreateProgramWithBinary(context, 1, &device, &size, &binary, NULL, &status), NULL);
    EQUAL(status, CL_INVALID_VALUE);

    EQUAL(clCreateKernel(program, "k\xff", &status), NULL);
    EQUAL(status, CL_INVALID_KERNEL_NAME);
    MAKE(clCreateKernel, "hp", program, "k");
    cl_kernel kernel = clCreateKernel(program, "k", NULL);
    CALL(clSetKernelArg, "hez", kernel, 0, sizeof mem, &mem);
    EQUAL(clSetKernelArg(kernel, 1, (size_t)1 << 16, host), CL_INVALID_ARG_SIZE);
    CALL(clSetKernelArg, "hezp", kernel, 1, 16, host);
    size_t one[3] = {1, 1, 1};
    for (int i = 0; i < 6; i++) {
        OK(clSetKernelArg(kernel, 2, HUGE[i], NULL));
        EQUAL(clEnqueueTask(queue, kernel, 0, NULL, NULL), CL_OUT_OF_RESOURCES);
    }
    OK(clSetKernelArg(kernel, 2, 4, NULL));
    CALL(clEnqueueNDRangeKernel, "hhc", queue, kernel, 3, zero, one, one);
    size_t vast[3] = {SIZE_MAX, SIZE_MAX, SIZE_MAX};
    EQUAL(clEnqueueNDRangeKernel(queue, kernel, 3, NULL, vast, one, 0, NULL, NULL), CL_INVALID_GLOBAL_WORK_SIZE);
    EQUAL(clEnqueueNDRangeKernel(queue, kernel, 3, vast, one, one, 0, NULL, NULL), CL_INVALID_GLOBAL_OFFSET);
    EQUAL(clEnqueueNDRangeKernel(queue, kernel, 3, NULL, one, vast, 0, NULL, NULL), CL_INVALID_WORK_ITEM_SIZE);
    EQUAL(clEnqueueNDRangeKernel(queue, kernel, 3, NULL, one, zero, 0, NULL, NULL), CL_INVALID_WORK_GROUP_SIZE);
    CALL(clGetKernelArgInfo, "hee", kernel, 0, CL_KERNEL_ARG_ADDRESS_QUALIFIER, 4, host);
    CALL(clGetKernelWorkGroupInfo, "h-e", kernel, device, CL_KERNEL_WORK_GROUP_SIZE, 8, host);
}

int main(void) {
    /* A thread that starts must not take freed addresses for an arena. */
    EQUAL(mallopt(M_ARENA_MAX, 1), 1);
    start();
    OK(clReleaseMemObject(stale = clCreateBuffer(context, 0, 4, NULL, NULL)));
    cl_event event;
    OK(clEnqueueMarker(queue, &event));
    MAKE(clCreateContext, "-cp", NULL, 1, &device);
    MAKE(clCreateCommandQueue, "hhe", context, device, 0);
    CALL(clEnqueueMarkerWithWaitList, "hcp", queue, 1, &event);
    CALL(clWaitForEvents, "cp", 1, &event);
    CALL(clGetEventInfo, "he", event, CL_EVENT_COMMAND_TYPE, 4, host);
    cl_mem a = clCreateBuffer(context, 0, 256, NULL, NULL), b = clCreateBuffer(context, 0, 256, NULL, NULL);
    buffers(a, b);
    images(a);
    shared_memory();
    programs(a);
    EQUAL(faults, 0);
    puts("done");
}
