/* A program in the style of OpenCL 1.1: source in pieces, a stored binary, a callback and printf. */
#include <semaphore.h>

#include "common.h"

static void CL_CALLBACK finished(cl_event event, cl_int state, void *done) {
    OK(state);
    OK(clReleaseEvent(event));
    sem_post(done);
}

int main(void) {
    start();
    const char first[64] = "kernel void sum(global int *x, local int *all, int n) {\n";
    const char *pieces[] = {first, "all[get_local_id(0)] = x[get_global_id(0)] * n;IGNORED",
                            "barrier(CLK_LOCAL_MEM_FENCE); x[get_global_id(0)] = all[0] + all[1];"
                            "if (get_global_id(0) == 0) printf(\"n is %d\\n\", n); }"};
    size_t lengths[] = {sizeof first, strlen(pieces[1]) - strlen("IGNORED"), 0}, size;
    cl_program program = clCreateProgramWithSource(context, 3, pieces, lengths, NULL);
    OK(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));

    /* Each piece may be a file with an encoding of its own. */
    const char *saved[] = {"\xef\xbb\xbf/* caf\xe9 */\r\nkernel ", "\xef\xbb\xbfvoid ",
                           (const char *)u"\ufeffk(void) {}\r\n"};
    cl_program other = clCreateProgramWithSource(context, 3, saved, (size_t[]){0, 0, 26}, NULL);
    OK(clBuildProgram(other, 0, NULL, NULL, NULL, NULL));
    OK(clReleaseKernel(clCreateKernel(other, "k", NULL)));
    other = clCreateProgramWithSource(context, 1, saved + 2, NULL, NULL);
    EQUAL(clBuildProgram(other, 0, NULL, NULL, NULL, NULL), CL_BUILD_PROGRAM_FAILURE);

    OK(clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL));
    const unsigned char *binary = malloc(size);
    OK(clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL));
    size_t cut = 20;
    EQUAL(clCreateProgramWithBinary(context, 1, &device, &cut, &binary, &status, NULL), NULL);
    EQUAL(status, CL_INVALID_BINARY);
    program = clCreateProgramWithBinary(context, 1, &device, &size, &binary, NULL, NULL);
    OK(clBuildProgram(program, 1, &device, "", NULL, NULL));
    cl_kernel kernel;
    OK(clCreateKernelsInProgram(program, 1, &kernel, NULL));
    OK(clReleaseProgram(program));

    int x[4] = {1, 2, 3, 4}, n = 10;
    cl_mem mem = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof x, x, NULL);
    EQUAL(clSetKernelArg(kernel, 0, sizeof n, &n), CL_INVALID_ARG_SIZE);
    EQUAL(clSetKernelArg(kernel, 0, sizeof queue, &queue), CL_INVALID_MEM_OBJECT);
    OK(clSetKernelArg(kernel, 0, sizeof mem, &mem));
    OK(clSetKernelArg(kernel, 1, 2 * sizeof(int), NULL));
    OK(clSetKernelArg(kernel, 2, sizeof n, &n));

    size_t global = 4, local = 2;
    cl_event read, gate = clCreateUserEvent(context, NULL);
    sem_t done;
    sem_init(&done, 0, 0);
    OK(clEnqueueWaitForEvents(queue, 1, &gate));
    OK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &global, &local, 0, NULL, NULL));
    OK(clEnqueueBarrier(queue));
    OK(clEnqueueReadBuffer(queue, mem, CL_FALSE, 0, sizeof x, x, 0, NULL, &read));
    OK(clSetEventCallback(read, CL_COMPLETE, finished, &done));
    OK(clReleaseKernel(kernel));
    OK(clReleaseMemObject(mem));
    OK(clSetUserEventStatus(gate, CL_COMPLETE));
    OK(clFlush(queue));
    sem_wait(&done);
    printf("%d %d %d %d\n", x[0], x[1], x[2], x[3]);
}
