/* What every test program needs: checks, and a context with a queue. */
#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_0_APIS
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EQUAL(actual, expected) equal((long long)(actual), (long long)(expected), #actual, __LINE__)
#define OK(call) EQUAL(call, CL_SUCCESS)

static inline void equal(long long actual, long long expected, const char *text, int line) {
    if (actual != expected) {
        fprintf(stderr, "line %d: %s is %lld, not %lld\n", line, text, actual, expected);
        exit(1);
    }
}

static cl_platform_id platform;
static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
static cl_int status;

static inline void start(void) {
    char name[64];
    OK(clGetPlatformIDs(1, &platform, NULL));
    OK(clGetPlatformInfo(platform, CL_PLATFORM_NAME, sizeof name, name, NULL));
    EQUAL(strcmp(name, "Ironwave"), 0);
    OK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_DEFAULT, 1, &device, NULL));
    context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
    OK(status);
    queue = clCreateCommandQueue(context, device, 0, &status);
    OK(status);
}
