// Stands in for the ICD loader. Whatever it does not define is found in the real one.

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#if defined OWN_PLATFORM
#define NAME "Ironwave"
#elif defined NVIDIA
#define NAME "NVIDIA CUDA"
#endif

#ifdef NAME
int clGetPlatformInfo(void *platform, unsigned what, size_t size, void *value, size_t *written) {
    static const char name[] = NAME;
    if (value && size >= sizeof name) memcpy(value, name, sizeof name);
    if (written) *written = sizeof name;
    return 0;
}
#endif

#ifdef OWN_PLATFORM
int clGetDeviceIDs(void *platform, uint64_t type, unsigned count, void **ids, unsigned *found) {
    abort();
}
#endif

#ifdef FAULT
// After the first launch, each command that ends does so with CL_OUT_OF_RESOURCES.

#include <dlfcn.h>

static _Atomic int launched;

static void *real(const char *name) {
    return dlsym(dlopen("libOpenCL.so.1", RTLD_NOW), name);
}

int clEnqueueNDRangeKernel(void *queue, void *kernel, unsigned dimensions, const size_t *offset,
                           const size_t *size, const size_t *group, unsigned count, void **waits,
                           void **event) {
    int (*mark)(void *, unsigned, void **, void **) = real("clEnqueueMarkerWithWaitList");
    launched = 1;
    return mark(queue, count, waits, event);
}

int clGetEventInfo(void *event, unsigned what, size_t size, int *value, size_t *written) {
    int (*get)(void *, unsigned, size_t, int *, size_t *) = real("clGetEventInfo");
    int code = get(event, what, size, value, written);
    if (code == 0 && launched && *value == 0) *value = -5;
    return code;
}
#endif
