/* OpenCL programs with a bug each. `bugs CASE broken` has it, and `bugs CASE fixed` does not. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <stdlib.h>
#include <string.h>

#define OK(call) ((call) == CL_SUCCESS ? (void)0 : exit(3))

static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
static cl_mem buffer;

static void start(cl_queue_properties flags) {
    cl_platform_id platform;
    cl_queue_properties properties[] = {CL_QUEUE_PROPERTIES, flags, 0};
    OK(clGetPlatformIDs(1, &platform, NULL));
    OK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueueWithProperties(context, device, properties, NULL);
    buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, 64, NULL, NULL);
}

static void end(void) {
    OK(clFinish(queue));
    OK(clReleaseMemObject(buffer));
    OK(clReleaseCommandQueue(queue));
    OK(clReleaseContext(context));
}

static void race(int fixed) {
    int value = 1;
    cl_event first;
    start(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    OK(clEnqueueFillBuffer(queue, buffer, &value, 4, 0, 64, 0, NULL, &first));
    OK(clEnqueueFillBuffer(queue, buffer, &value, 4, 0, 64, fixed, fixed ? &first : NULL, NULL));
    OK(clReleaseEvent(first));
    end();
}

static void CL_CALLBACK release(cl_event event, cl_int status, void *gate) {
    clSetUserEventStatus(gate, CL_COMPLETE);
}

static void deadlock(int fixed) {
    cl_event marker, gate;
    start(0);
    OK(clEnqueueFillBuffer(queue, buffer, &fixed, 4, 0, 64, 0, NULL, NULL));
    gate = clCreateUserEvent(context, NULL);
    OK(clEnqueueMarkerWithWaitList(queue, 0, NULL, &marker));
    OK(clSetEventCallback(marker, CL_COMPLETE, release, gate));
    if (fixed) OK(clFlush(queue));
    OK(clWaitForEvents(1, &gate));
    OK(clReleaseEvent(marker));
    OK(clReleaseEvent(gate));
    end();
}

void overrun(int fixed) {
    const char *source = "kernel void ones(global int *out) { out[get_global_id(0)] = 1; }";
    size_t items = fixed ? 16 : 17;
    start(0);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    OK(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    cl_kernel kernel = clCreateKernel(program, "ones", NULL);
    OK(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
    OK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, NULL, 0, NULL, NULL));
    clFinish(queue);
    OK(clReleaseKernel(kernel));
    OK(clReleaseProgram(program));
    end();
}

int main(int argc, char **argv) {
    int fixed = !strcmp(argv[2], "fixed");
    if (!strcmp(argv[1], "stream-race")) race(fixed);
    else if (!strcmp(argv[1], "deadlock")) deadlock(fixed);
    else if (!strcmp(argv[1], "pipe")) race(1), start(0), clCreatePipe(context, 0, 4, 4, NULL, NULL);
    else if (!strcmp(argv[1], "overrun")) overrun(fixed);
    else return 9;
}
