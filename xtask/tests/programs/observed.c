/* Uses HIP, which it opens at run time, and then does what each of its arguments says. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void *library;
#define HIP(name, ...) (((int (*)())dlsym(library, #name))(__VA_ARGS__) ? exit(90) : (void)0)

static void *memory, *first, *second;

static void use_hip(void) {
    HIP(hipMalloc, &memory, (size_t)4096);
    HIP(hipStreamCreateWithFlags, &first, 1);
    HIP(hipStreamCreateWithFlags, &second, 1);
    HIP(hipMemsetAsync, memory, 1, (size_t)4096, first);
    HIP(hipStreamSynchronize, first);
}

static void use_opencl(void) {
    cl_context context = clCreateContextFromType(NULL, CL_DEVICE_TYPE_DEFAULT, NULL, NULL, NULL);
    cl_device_id device;
    clGetContextInfo(context, CL_CONTEXT_DEVICES, sizeof device, &device, NULL);
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, 4, NULL, NULL);
    if (clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 0, 4, "four", 0, NULL, NULL)) exit(91);
}

/* Like a static destructor, this runs after the exit handlers that the runtime has registered. */
static void release(void) {
    HIP(hipFree, memory);
    HIP(hipStreamDestroy, first);
}

int main(int count, char **words) {
    library = dlopen("libamdhip64.so", RTLD_NOW);
    atexit(release);
    use_hip();
    for (int i = 1; i < count; i++) {
        if (!strcmp(words[i], "opencl")) use_opencl();
        if (!strcmp(words[i], "crash")) raise(SIGKILL);
        if (!strcmp(words[i], "fork") && !fork()) use_hip(), exit(0);
        if (!strcmp(words[i], "race")) {
            HIP(hipMemsetAsync, memory, 2, (size_t)4096, first);
            HIP(hipMemsetAsync, memory, 3, (size_t)4096, second);
        }
    }
    while (wait(NULL) > 0) {}
    return 0;
}
