// Prints what AMD's profiling libraries answer. With LIBRARY, it is what the program is linked to.
#ifdef LIBRARY
void roctracer_open_pool(void) {}
void rocprofiler_create_context(void) {}
void rocprofiler_get_status_string(void) {}
#else
#include <stdint.h>
#include <stdio.h>

int roctracer_open_pool(const void *properties);
int rocprofiler_create_context(uint64_t *context);
const char *rocprofiler_get_status_string(int status);

int main(void) {
    uint64_t properties[8] = {0}, context;
    int status = rocprofiler_create_context(&context);
    printf("%d %d %s\n", roctracer_open_pool(properties), status, rocprofiler_get_status_string(status));
}
#endif
