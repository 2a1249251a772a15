// Prints the major version and the first device of each HIP library that it is linked to or is
// told to open, and the platforms of an OpenCL loader. With DECOY it is such a library itself.
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#ifdef DECOY
int hipRuntimeGetVersion(int *version) { return *version = 0; }
#else
#ifdef LINKED
int hipRuntimeGetVersion(int *version);
#endif

#define CALL(name, ...) ((int (*)())dlsym(library, #name))(__VA_ARGS__)

int main(int argc, char **argv) {
    int version = -1;
    char name[256] = "";
#ifdef LINKED
    hipRuntimeGetVersion(&version);
    printf("linked %d\n", version / 10000000);
#endif
    for (int i = 1; i < argc; i++) {
        void *library = dlopen(argv[i], RTLD_NOW), *platform, *device;
        if (!library) return 1;
        if (strstr(argv[i], "OpenCL")) {
            if (CALL(clGetPlatformIDs, 1, &platform, NULL)) return 2;
            CALL(clGetPlatformInfo, platform, 0x902, sizeof name, name, NULL);
            printf("%s: ", name);
            if (CALL(clGetDeviceIDs, platform, 0xffffffffUL, 1, &device, NULL)) return 3;
            CALL(clGetDeviceInfo, device, 0x102b, sizeof name, name, NULL);
        } else if (strstr(argv[i], "hiprtc")) {
            int minor;
            CALL(hiprtcVersion, &version, &minor);
            sprintf(name, "hiprtc %d", version);
        } else {
            CALL(hipRuntimeGetVersion, &version);
            printf("HIP %d: ", version / 10000000);
            if (CALL(hipDeviceGetName, name, (int)sizeof name, 0)) return 4;
        }
        puts(name);
    }
}
#endif
