// A handler throws out of a long loop on the page of a download.
#define CL_TARGET_OPENCL_VERSION 200
#include <CL/cl.h>
#include <csignal>
#include <cstdio>

alignas(16) static volatile long words[2];
static volatile int divisor = 1;

static void divide() {
    for (int i = 0; i < 2000; i++) words[1] = words[1] + 1000 / (divisor - i / 1000);
}

int main() {
    cl_platform_id platform;
    cl_device_id device;
    clGetPlatformIDs(1, &platform, nullptr);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr);
    cl_context context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, nullptr, nullptr);
    cl_mem buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, 8, (void *)words, nullptr);
    struct sigaction action = {};
    action.sa_handler = [](int signal) { throw signal; };
    sigaction(SIGFPE, &action, nullptr);
    clEnqueueReadBuffer(queue, buffer, CL_FALSE, 0, 8, (void *)words, 0, nullptr, nullptr);
    try {
        divide();
    } catch (int signal) {
        if (signal == SIGFPE && words[1] == 1000 * 1000) puts("done");
    }
    return clFinish(queue);
}
