/* Causes each of an agent's callbacks. */
#include "common.h"

static cl_mem buffer(void) {
    cl_mem made = clCreateBuffer(context, CL_MEM_READ_WRITE, 16, NULL, &status);
    OK(status);
    return made;
}

int main(void) {
    start();
    const char *text = "kernel void set(global int *p, int n) { p[get_global_id(0)] = n; }";
    cl_program program = clCreateProgramWithSource(context, 1, &text, NULL, &status);
    OK(clBuildProgram(program, 0, NULL, "", NULL, NULL));
    cl_kernel kernel = clCreateKernel(program, "set", &status);
    OK(clReleaseProgram(program));

    cl_mem numbers = buffer();
    int seven = 7, results[4];
    size_t size = 4;
    OK(clSetKernelArg(kernel, 0, sizeof numbers, &numbers));
    OK(clSetKernelArg(kernel, 1, sizeof seven, &seven));
    EQUAL(clSetKernelArg(kernel, 2, sizeof seven, &seven), CL_INVALID_ARG_INDEX);

    cl_event gate = clCreateUserEvent(context, &status), launch;
    OK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &size, NULL, 1, &gate, &launch));
    OK(clSetUserEventStatus(gate, CL_COMPLETE));
    OK(clEnqueueReadBuffer(queue, numbers, CL_TRUE, 0, sizeof results, results, 0, NULL, NULL));
    EQUAL(results[3], 7);
    OK(clRetainEvent(launch));
    OK(clReleaseEvent(launch));
    OK(clReleaseEvent(launch));
    OK(clReleaseEvent(gate));
    OK(clEnqueueMigrateMemObjects(queue, 1, &numbers, 0, 0, NULL, NULL));
    OK(clFinish(queue));

    gate = clCreateUserEvent(context, &status);
    OK(clEnqueueMarkerWithWaitList(queue, 1, &gate, NULL));
    OK(clSetUserEventStatus(gate, -77));
    OK(clReleaseEvent(gate));
    OK(clFinish(queue));

    OK(clFlush(queue));
    OK(clReleaseMemObject(buffer()));
    OK(clFlush(queue));

    cl_sampler sampler = clCreateSampler(context, CL_FALSE, CL_ADDRESS_NONE, CL_FILTER_NEAREST, &status);
    OK(status);
    OK(clReleaseSampler(sampler));

    /* Each of these outlives its release, until its children go. */
    OK(clReleaseContext(context));
    OK(clReleaseCommandQueue(queue));
    OK(clReleaseMemObject(numbers));
    OK(clReleaseKernel(kernel));
    return 0;
}
