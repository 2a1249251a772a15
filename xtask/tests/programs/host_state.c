// Runs OpenCL work from threads in unusual states. The argument names a case.
#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 200
#include <CL/cl.h>
#include <errno.h>
#include <fenv.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REQUIRE(it) ((it) ? (void)0 : (printf("line %d: %s\n", __LINE__, #it), exit(3)))
#define OK(call) REQUIRE((call) == CL_SUCCESS)

static const char *source =
    "kernel void edges(global float *x) {"
    "  x[0] *= x[1]; x[2] += x[0]; x[3] -= x[0]; x[4] *= x[4]; x[5] /= x[5];"
    "  printf(\"%.1f %.1f\\n\", 0.1f, x[1] * 0.15f);"
    "}";
static cl_context context;
static cl_command_queue queue;
static cl_kernel kernel;
static volatile int rounding_in_callback = -1;

static void open_device(void) {
    cl_platform_id platform;
    cl_device_id device;
    OK(clGetPlatformIDs(1, &platform, NULL));
    OK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
}

static void build(void) {
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    OK(clBuildProgram(program, 0, NULL, "", NULL, NULL));
    kernel = clCreateKernel(program, "edges", NULL);
}

// A denormal, two sums that round, an overflow and an invalid operation.
static void compute(void) {
    cl_uint bits[6] = {3, 0x40000000, 0x3f800000, 0x3f800000, 0x7f000000, 0};
    const cl_uint expected[5] = {6, 0x40000000, 0x3f800000, 0x3f800000, 0x7f800000};
    size_t one = 1;
    cl_mem buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof bits, bits, NULL);
    OK(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
    OK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, NULL, 0, NULL, NULL));
    OK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof bits, bits, 0, NULL, NULL));
    REQUIRE(memcmp(bits, expected, sizeof expected) == 0);
}

// Times 255, the first two lie within a rounding error of a tie.
static void fill(unsigned char pixel[4]) {
    const cl_uint colour[4] = {0x3c20a0a1, 0x3bc0c0c0, 0x7fc00000, 1};
    cl_image_format format = {CL_RGBA, CL_UNORM_INT8};
    cl_image_desc shape = {.image_type = CL_MEM_OBJECT_IMAGE1D, .image_width = 1};
    size_t origin[3] = {0}, region[3] = {1, 1, 1};
    cl_mem image = clCreateImage(context, CL_MEM_READ_WRITE, &format, &shape, NULL, NULL);
    OK(clEnqueueFillImage(queue, image, colour, origin, region, 0, NULL, NULL));
    OK(clEnqueueReadImage(queue, image, CL_TRUE, origin, region, 0, 0, pixel, 0, NULL, NULL));
}

static void note_rounding(cl_event event, cl_int status, void *unused) {
    (void)event, (void)status, (void)unused;
    rounding_in_callback = fegetround();
}

static void modes(void) {
    unsigned char plain[4], pixel[4];
    cl_event marker;
    fesetround(FE_TOWARDZERO);
    open_device();
    build();
    OK(clEnqueueMarkerWithWaitList(queue, 0, NULL, &marker));
    OK(clSetEventCallback(marker, CL_COMPLETE, note_rounding, NULL));
    OK(clFinish(queue));
    while (rounding_in_callback < 0) usleep(1000);
    REQUIRE(rounding_in_callback == FE_TOWARDZERO);
    for (int mode = 0; mode < 5; mode++) {
        fenv_t before, after;
        fesetenv(FE_DFL_ENV);
        if (mode == 1) fesetround(FE_UPWARD);
        if (mode == 2) fesetround(FE_DOWNWARD), feraiseexcept(FE_UNDERFLOW | FE_DIVBYZERO);
        if (mode == 3) feenableexcept(FE_ALL_EXCEPT);
#ifdef __x86_64__
        // What -ffast-math sets: denormals are flushed, and read as zero.
        if (mode == 4) __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8040);
#endif
        int state[3] = {fegetround(), fegetexcept(), fetestexcept(FE_ALL_EXCEPT)};
        fegetenv(&before);
        errno = EDOM;
        compute();
        fill(mode == 0 ? plain : pixel);
        REQUIRE(errno == EDOM && (mode == 0 || memcmp(plain, pixel, 4) == 0));
        REQUIRE(state[0] == fegetround() && state[1] == fegetexcept());
        REQUIRE(state[2] == fetestexcept(FE_ALL_EXCEPT));
        fegetenv(&after);
#ifdef __x86_64__
        REQUIRE(before.__mxcsr == after.__mxcsr);
#endif
    }
}

static void *do_everything(void *unused) {
    open_device();
    build();
    compute();
    return unused;
}

static void small_stack(void) {
    pthread_t thread;
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 32 << 10);
    REQUIRE(pthread_create(&thread, &small, do_everything, NULL) == 0);
    pthread_join(thread, NULL);
}

// The runtime's threads start while the signal is still unblocked. One that took it would die.
static void awaited_signal(void) {
    sigset_t set;
    int taken;
    do_everything(NULL);
    sigemptyset(&set), sigaddset(&set, SIGTERM);
    REQUIRE(pthread_sigmask(SIG_BLOCK, &set, NULL) == 0 && kill(getpid(), SIGTERM) == 0);
    REQUIRE(sigwait(&set, &taken) == 0 && taken == SIGTERM);
}

static int first_word_of_new_memory(void) {
    open_device();
    int *words = clSVMAlloc(context, CL_MEM_READ_WRITE | CL_MEM_SVM_FINE_GRAIN_BUFFER, 64, 0);
    OK(clEnqueueMarkerWithWaitList(queue, 0, NULL, NULL));
    OK(clEnqueueSVMMemFill(queue, words + 1, words, 4, 4, 0, NULL, NULL));
    OK(clFinish(queue));
    return words[0];
}

int main(int argc, char **argv) {
    REQUIRE(argc == 2);
    if (strcmp(argv[1], "modes") == 0) modes();
    if (strcmp(argv[1], "small_stack") == 0) small_stack();
    if (strcmp(argv[1], "awaited_signal") == 0) awaited_signal();
    if (strcmp(argv[1], "needs_zeros") == 0) REQUIRE(first_word_of_new_memory() == 0);
    if (strcmp(argv[1], "fails_anyway") == 0) REQUIRE(first_word_of_new_memory() == 1);
    puts("done");
}
