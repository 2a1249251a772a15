// Bugs on the host's side of an OpenCL program: `host CASE`.
// A comment of one word in capitals marks a line that a report must name.
#define CL_TARGET_OPENCL_VERSION 200
#include <CL/cl.h>
#include <ironwave/ironwave.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static const char *source =
    "kernel void mark(global int *out) { *out = 7; }\n"
    // The sums of 64 numbers: over the lanes that a wave is thought to have, and over those that it has.
    "#define SUM(name, T, lanes) kernel void name(global T *out) { \\\n"
    "    local T parts[64]; int id = get_local_id(0); parts[id] = (T)(id + 1) * (T)1.1; barrier(CLK_LOCAL_MEM_FENCE); \\\n"
    "    if (id) return; T all = 0; \\\n"
    "    for (int i = 0; i < 64; i += lanes) { T own = 0; \\\n"
    "        for (int j = 0; j < __builtin_amdgcn_wavefrontsize(); j++) own += parts[i + j]; all += own; } \\\n"
    "    *out = all; }\n"
    "SUM(assumed, int, 64) SUM(asked, float, __builtin_amdgcn_wavefrontsize())\n"
    "kernel void pass_on(global int *out) { out[1] = out[0]; }\n";
static const char *mode;
static cl_context context;
static cl_device_id device;
static cl_program program;
static cl_kernel shared;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t barrier;

static int is(const char *name) { return !strcmp(mode, name); }

static void launch(cl_command_queue queue, cl_kernel kernel, size_t size) {
    if (clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &size, &size, 0, NULL, NULL)) abort();  // LAUNCHED
}

static void *work(void *is_late) {
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    cl_kernel kernel = is("own") ? clCreateKernel(program, "mark", NULL) : shared;
    cl_mem out = clCreateBuffer(context, 0, sizeof(int), NULL, NULL);
    // The late thread starts once the other has set its argument, and is about to launch.
    if (is_late && is("unlocked")) pthread_barrier_wait(&barrier);
    if (is("locked")) pthread_mutex_lock(&mutex);
    clSetKernelArg(kernel, 0, sizeof out, &out);
    if (is("crossed") || (!is_late && is("unlocked"))) pthread_barrier_wait(&barrier);
    launch(queue, kernel, 1);
    if (is("locked")) pthread_mutex_unlock(&mutex);
    clFinish(queue);
    if (is("crossed") || is("unlocked")) pthread_barrier_wait(&barrier);
    if (is("own")) clReleaseKernel(kernel);
    clReleaseMemObject(out);
    clReleaseCommandQueue(queue);
    return NULL;
}

static void threads(void) {
    pthread_t both[2];
    pthread_barrier_init(&barrier, NULL, 2);
    for (int i = 0; i < 2; i++) {
        pthread_create(&both[i], NULL, work, i ? both : NULL);
        if (is("joined")) pthread_join(both[i], NULL);
    }
    for (int i = 0; i < 2 && !is("joined"); i++) pthread_join(both[i], NULL);
}

static void labels(cl_platform_id platform) {
    cl_queue_properties loose[] = {CL_QUEUE_PROPERTIES, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, 0};
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, loose, NULL);
    cl_mem out = clCreateBuffer(context, 0, sizeof(int), NULL, NULL);  // ALLOCATED
    int got;
    ironwave_label_cl_queue(platform, queue, "loose");
    ironwave_label_cl_mem(platform, out, "marks");
    clSetKernelArg(shared, 0, sizeof out, &out);
    launch(queue, shared, 1);
    clEnqueueReadBuffer(queue, out, CL_TRUE, 0, sizeof got, &got, 0, NULL, NULL);  // READ
    clFinish(queue);
    clReleaseCommandQueue(queue);
}

static void sum(void) {
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    cl_mem out = clCreateBuffer(context, 0, 2 * sizeof(int), NULL, NULL);
    for (int i = 0; i < 2; i++) {
        cl_kernel kernel = clCreateKernel(program, i ? "pass_on" : mode, NULL);
        clSetKernelArg(kernel, 0, sizeof out, &out);
        launch(queue, kernel, i ? 1 : 64);
        clReleaseKernel(kernel);
    }
    clFinish(queue);
    clReleaseMemObject(out);
    clReleaseCommandQueue(queue);
}

int main(int argc, char **argv) {
    cl_platform_id platform;
    mode = argv[argc - 1];
    clGetPlatformIDs(1, &platform, NULL);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    if (clBuildProgram(program, 1, &device, "", NULL, NULL)) abort();
    shared = clCreateKernel(program, "mark", NULL);
    if (is("labels")) labels(platform);
    else if (is("assumed") || is("asked")) sum();
    else threads();
    clReleaseKernel(shared);
    clReleaseProgram(program);
    clReleaseContext(context);
}
