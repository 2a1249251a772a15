/* Makes, uses, misuses and releases each kind of object. Its arguments name the parts to run. */
#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define CHECK(fact) ((fact) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #fact), exit(1)))
#define CALL(library, name, ...) ((int (*)())dlsym(library, #name))(__VA_ARGS__)
#define HIP(...) CHECK(CALL(hip, __VA_ARGS__) == 0)
#define HIP_FAILS(...) CHECK(CALL(hip, __VA_ARGS__) != 0)
#define RTC(...) CHECK(CALL(rtc, __VA_ARGS__) == 0)
#define CL(call) CHECK((call) == CL_SUCCESS)
#define MADE(call) ({ __auto_type made = (call); CL(error); made; })

enum { COUNT = 64, TO_DEVICE = 1, TO_HOST = 2, INFERRED = 4 };
static const size_t SIZE = COUNT * sizeof(int);
static void *hip, *rtc;
static atomic_int calls;

static void load(void) { CHECK(hip = dlopen("libamdhip64.so.6", RTLD_NOW)); }
static void count_call(void) { calls++; }
static void await_calls(int count) {
    while (calls < count) usleep(1000);
    calls = 0;
}

/* Frees its argument once every element has been looked at. */
static void expect(int *values, int value) {
    for (int i = 0; i < COUNT; i++) CHECK(values[i] == value);
    free(values);
}

static void *hip_module(void) {
    const char *source = "template <int N> __global__ void add(int *a) { a[threadIdx.x] += N; }\n"
                         "extern \"C\" __global__ void bump(int *a) { a[threadIdx.x]++; }\n"
                         "__device__ int total;",
               *options[] = {"--offload-arch=gfx90a"}, *lowered;
    void *program, *module;
    size_t size;
    CHECK(rtc = dlopen("libhiprtc.so.6", RTLD_NOW));
    RTC(hiprtcCreateProgram, &program, "#error no", "bad.hip", 0, NULL, NULL);
    CHECK(CALL(rtc, hiprtcCompileProgram, program, 1, options) != 0);
    RTC(hiprtcGetProgramLogSize, program, &size);
    char *log = malloc(size);
    RTC(hiprtcGetProgramLog, program, log);
    CHECK(memmem(log, size, "bad.hip", 7));
    free(log);
    RTC(hiprtcDestroyProgram, &program);

    RTC(hiprtcCreateProgram, &program, source, "good.hip", 0, NULL, NULL);
    RTC(hiprtcAddNameExpression, program, "add<2>");
    RTC(hiprtcCompileProgram, program, 1, options);
    RTC(hiprtcGetLoweredName, program, "add<2>", &lowered);
    RTC(hiprtcGetCodeSize, program, &size);
    char *code = malloc(size);
    RTC(hiprtcGetCode, program, code);
    HIP(hipModuleLoadData, &module, code);
    void *function;
    HIP(hipModuleGetFunction, &function, module, lowered);
    memset(code, 0, size);
    HIP_FAILS(hipModuleLoadData, &function, code);
    free(code);
    RTC(hiprtcDestroyProgram, &program);
    return module;
}

static void use_hip(void) {
    void *stream, *event, *device, *pinned, *managed, *pooled, *function, *graph, *instance, *other;
    int *host = calloc(1, SIZE);
    size_t size;
    load();
    void *module = hip_module(), *arguments[] = {&device};
    HIP(hipModuleGetFunction, &function, module, "bump");
    HIP(hipModuleGetGlobal, &other, &size, module, "total");
    HIP_FAILS(hipModuleGetFunction, &other, module, "absent");
    HIP(hipStreamCreate, &stream);
    HIP(hipEventCreate, &event);
    HIP(hipMalloc, &device, SIZE);
    HIP(hipHostMalloc, &pinned, SIZE, 0);
    HIP(hipMallocManaged, &managed, SIZE, 1);
    HIP(hipHostRegister, host, SIZE, 0);
    HIP(hipMallocAsync, &pooled, SIZE, stream);
    HIP(hipMemcpyAsync, device, host, SIZE, TO_DEVICE, stream);

    HIP(hipStreamBeginCapture, stream, 0);
    HIP(hipModuleLaunchKernel, function, 1, 1, 1, COUNT, 1, 1, 0, stream, arguments, NULL);
    HIP(hipLaunchHostFunc, stream, count_call, NULL);
    HIP(hipStreamEndCapture, stream, &graph);
    HIP(hipGraphInstantiate, &instance, graph, NULL, NULL, (size_t)0);
    HIP(hipGraphDestroy, graph);
    HIP(hipGraphLaunch, instance, stream);
    HIP(hipGraphLaunch, instance, stream);
    HIP(hipGraphExecDestroy, instance);
    void *path[] = {device, pooled, managed, pinned, host};
    for (int i = 1; i < 5; i++) HIP(hipMemcpyAsync, path[i], path[i - 1], SIZE, INFERRED, stream);
    HIP(hipFreeAsync, pooled, stream);
    HIP(hipStreamAddCallback, stream, count_call, NULL, 0);
    HIP(hipEventRecord, event, stream);
    HIP(hipStreamDestroy, stream);
    HIP(hipEventSynchronize, event);
    await_calls(3);
    HIP(hipHostUnregister, host);
    expect(host, 2);

    int format[] = {32, 0, 0, 0, 0};
    HIP(hipMallocArray, &other, format, (size_t)8, (size_t)8, 0);
    HIP(hipFreeArray, other);
    HIP(hipCtxCreate, &other, 0, 0);
    HIP(hipCtxDestroy, other);
    HIP(hipEventDestroy, event);
    HIP(hipHostFree, pinned);
    HIP(hipFree, managed);
    HIP(hipFree, device);
    HIP(hipModuleUnload, module);

    HIP_FAILS(hipFree, device);
    HIP_FAILS(hipEventQuery, event);
    HIP_FAILS(hipStreamSynchronize, stream);
    HIP_FAILS(hipGraphLaunch, instance, NULL);
    HIP_FAILS(hipModuleLaunchKernel, function, 1, 1, 1, 1, 1, 1, 0, NULL, arguments, NULL);
    HIP_FAILS(hipMalloc, &device, (size_t)-1);
    HIP_FAILS(hipMalloc, NULL, SIZE);
    HIP(hipDeviceReset, NULL);
}

static cl_context context_of(cl_device_id *device) {
    cl_int error;
    cl_platform_id platform;
    CL(clGetPlatformIDs(1, &platform, NULL));
    CL(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, device, NULL));
    return MADE(clCreateContext(NULL, 1, device, NULL, NULL, &error));
}

static cl_kernel opencl_kernel(cl_context context, cl_device_id device) {
    const char *bad = "#error no", *good = "kernel void bump(global int *a) { a[get_global_id(0)]++; }";
    cl_int error;
    size_t size;
    cl_program program = MADE(clCreateProgramWithSource(context, 1, &bad, NULL, &error));
    CHECK(clBuildProgram(program, 0, NULL, "", NULL, NULL) == CL_BUILD_PROGRAM_FAILURE);
    CL(clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, 0, NULL, &size));
    char *log = malloc(size);
    CL(clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, size, log, NULL));
    CHECK(strlen(log) == size - 1);
    free(log);
    CL(clReleaseProgram(program));

    program = MADE(clCreateProgramWithSource(context, 1, &good, NULL, &error));
    CL(clBuildProgram(program, 0, NULL, "", NULL, NULL));
    CL(clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL));
    const unsigned char *binary = malloc(size);
    CL(clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL));
    CL(clReleaseProgram(program));
    program = MADE(clCreateProgramWithBinary(context, 1, &device, &size, &binary, NULL, &error));
    free((void *)binary);
    CL(clBuildProgram(program, 0, NULL, "", NULL, NULL));
    CHECK(!clCreateKernel(program, "absent", &error));
    cl_kernel kernel = MADE(clCreateKernel(program, "bump", &error));
    CL(clReleaseProgram(program));
    return kernel;
}

static void use_opencl(void) {
    cl_int error;
    cl_device_id device;
    cl_context context = context_of(&device);
    cl_kernel kernel = opencl_kernel(context, device);
    cl_queue_properties loose[] = {CL_QUEUE_PROPERTIES, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, 0};
    cl_command_queue queue = MADE(clCreateCommandQueueWithProperties(context, device, loose, &error));
    int *host = calloc(1, SIZE), *result = malloc(SIZE);
    cl_mem whole = MADE(clCreateBuffer(context, CL_MEM_USE_HOST_PTR, SIZE, host, &error));
    cl_buffer_region all = {0, SIZE};
    cl_mem part = MADE(clCreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION, &all, &error));
    CL(clSetMemObjectDestructorCallback(whole, (void *)count_call, NULL));
    CL(clReleaseMemObject(whole));
    cl_image_format format = {CL_R, CL_SIGNED_INT32};
    cl_image_desc shape = {CL_MEM_OBJECT_IMAGE2D, 8, 8};
    cl_mem image = MADE(clCreateImage(context, 0, &format, &shape, NULL, &error));
    CL(clReleaseSampler(MADE(clCreateSamplerWithProperties(context, NULL, &error))));

    cl_event gate = MADE(clCreateUserEvent(context, &error)), ran, skipped;
    size_t count = COUNT, origin[] = {0, 0, 0}, region[] = {8, 8, 1};
    CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &count, NULL, 0, NULL, NULL) == CL_INVALID_KERNEL_ARGS);
    CL(clSetKernelArg(kernel, 0, sizeof part, &part));
    CL(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &count, NULL, 1, &gate, &ran));
    CL(clReleaseKernel(kernel));
    CL(clSetEventCallback(ran, CL_COMPLETE, (void *)count_call, NULL));
    CL(clEnqueueCopyBufferToImage(queue, part, image, 0, origin, region, 1, &ran, NULL));
    CL(clEnqueueBarrierWithWaitList(queue, 0, NULL, NULL));
    CL(clSetUserEventStatus(gate, CL_COMPLETE));
    CL(clReleaseEvent(gate));
    CL(clReleaseEvent(ran));
    CL(clEnqueueReadImage(queue, image, CL_TRUE, origin, region, 0, 0, result, 0, NULL, NULL));
    expect(result, 1);
    int *map = MADE(clEnqueueMapBuffer(queue, part, CL_TRUE, CL_MAP_READ, 0, SIZE, 0, NULL, NULL, &error));
    CHECK(map[COUNT - 1] == 1);
    CL(clEnqueueUnmapMemObject(queue, part, map, 0, NULL, NULL));
    void *shared = clSVMAlloc(context, CL_MEM_READ_WRITE, SIZE, 0);
    CL(clEnqueueSVMMemFill(queue, shared, &error, sizeof error, SIZE, 0, NULL, NULL));
    CL(clFinish(queue));
    clSVMFree(context, shared);

    CHECK(clEnqueueReadBuffer(queue, part, CL_TRUE, 1, SIZE, host, 0, NULL, NULL) == CL_INVALID_VALUE);
    CHECK(!clCreateBuffer(context, 0, 0, NULL, &error));
    CHECK(clRetainKernel((cl_kernel)image) == CL_INVALID_KERNEL);
    gate = MADE(clCreateUserEvent(context, &error));
    CL(clEnqueueWriteBuffer(queue, part, CL_FALSE, 0, 4, "four", 1, &gate, &skipped));
    CL(clSetUserEventStatus(gate, -1));
    CHECK(clWaitForEvents(1, &skipped) == CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    CL(clReleaseEvent(gate));
    CL(clReleaseEvent(skipped));
    CL(clSetContextDestructorCallback(context, (void *)count_call, NULL));
    CL(clReleaseContext(context));
    CL(clReleaseMemObject(image));
    CL(clReleaseMemObject(part));
    CL(clReleaseCommandQueue(queue));
    await_calls(3);
    free(host);
}

/* Leaves objects alive and work unfinished, for the exit to deal with. */
static void abandon(void) {
    static void *stream, *memory;
    static cl_command_queue volatile queue;
    static cl_event gate;
    cl_int error;
    cl_device_id device;
    load();
    HIP(hipStreamCreate, &stream);
    HIP(hipMalloc, &memory, SIZE);
    HIP(hipMemsetAsync, memory, 1, SIZE, stream);
    HIP(hipLaunchHostFunc, stream, count_call, NULL);
    cl_context context = context_of(&device);
    queue = MADE(clCreateCommandQueueWithProperties(context, device, NULL, &error));
    gate = MADE(clCreateUserEvent(context, &error));
    CL(clEnqueueMarkerWithWaitList(queue, 1, &gate, NULL));
}

int main(int count, char **words) {
    for (int i = 1; i < count; i++) {
        if (!strcmp(words[i], "hip")) use_hip();
        if (!strcmp(words[i], "opencl")) use_opencl();
        if (!strcmp(words[i], "abandon")) abandon();
        if (!strcmp(words[i], "leak")) CHECK(malloc(1) != malloc(1));
    }
    puts("done");
    return 0;
}
