// Two queues write one buffer with nothing to order them, and nothing is released.
#define CL_TARGET_OPENCL_VERSION 200
#include <CL/cl.h>

int main(void) {
    cl_platform_id platform;
    cl_device_id device;
    clGetPlatformIDs(1, &platform, NULL);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_GPU, 1, &device, NULL);
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    const char *source = "kernel void mark(global int *p) { p[get_global_id(0)] = 1; }";
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    clBuildProgram(program, 0, NULL, NULL, NULL, NULL);
    cl_kernel kernel = clCreateKernel(program, "mark", NULL);
    cl_mem buffer = clCreateBuffer(context, 0, 64, NULL, NULL);
    clSetKernelArg(kernel, 0, sizeof buffer, &buffer);
    cl_command_queue a = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    cl_command_queue b = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    clEnqueueFillBuffer(a, buffer, &(int){2}, 4, 0, 64, 0, NULL, NULL);
    clEnqueueNDRangeKernel(b, kernel, 1, NULL, &(size_t){16}, NULL, 0, NULL, NULL);
    return clFinish(a) | clFinish(b);
}
