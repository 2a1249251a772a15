/* Tells Ironwave's checks about a program's memory and queues.
 *
 * Copy this file into your project. It needs no library, so the program still runs without
 * Ironwave, where each function does nothing. Before glibc 2.34, link with -ldl.
 * For the OpenCL functions, include OpenCL's header first.
 */
#ifndef IRONWAVE_IRONWAVE_H
#define IRONWAVE_IRONWAVE_H

#include <stddef.h>

#ifdef __linux__
#include <dlfcn.h>

/* Looks a function up in the HIP library once, and calls it if that is Ironwave's. */
#define IRONWAVE_CALL_(name, parameters, arguments)                             \
    static void *known_;                                                        \
    union { void *address; void (*call) parameters; } function_;                \
    function_.address = __atomic_load_n(&known_, __ATOMIC_RELAXED);             \
    if (!function_.address) {                                                   \
        function_.address = dlsym((void *)0, name);                             \
        if (!function_.address) function_.address = (void *)&known_;            \
        __atomic_store_n(&known_, function_.address, __ATOMIC_RELAXED);         \
    }                                                                           \
    if (function_.address != (void *)&known_) function_.call arguments
#else
#define IRONWAVE_CALL_(name, parameters, arguments) (void)0
#endif

/* Your allocator hands out `size` bytes at `block`, which lie in one HIP allocation. Pass the size
 * that was asked for, before any rounding. This replaces the blocks that it overlaps. */
static inline void ironwave_declare_block(const void *block, size_t size) {
    IRONWAVE_CALL_("ironwaveDeclareBlock", (const void *, size_t), (block, size));
}

/* Your allocator takes `block` back. Commands that are enqueued from now on must not use it. */
static inline void ironwave_free_block(const void *block) {
    IRONWAVE_CALL_("ironwaveFreeBlock", (const void *), (block));
}

/* Names a HIP allocation in findings, or the declared block that starts at `memory`. */
static inline void ironwave_label_memory(const void *memory, const char *label) {
    IRONWAVE_CALL_("ironwaveLabelMemory", (const void *, const char *), (memory, label));
}

/* Names a hipStream_t in findings. */
static inline void ironwave_label_stream(void *stream, const char *label) {
    IRONWAVE_CALL_("ironwaveLabelStream", (void *, const char *), (stream, label));
}

#ifdef CL_VERSION_1_2
static inline void ironwave_label_cl_(cl_platform_id platform, const char *name, void *object,
                                      const char *label) {
    union { void *address; cl_int (*call)(void *, const char *); } function;
    function.address = clGetExtensionFunctionAddressForPlatform(platform, name);
    if (function.address) function.call(object, label);
}

/* Names an OpenCL buffer or image in findings. */
static inline void ironwave_label_cl_mem(cl_platform_id platform, cl_mem memory, const char *label) {
    ironwave_label_cl_(platform, "clLabelMemObjectIRONWAVE", memory, label);
}

/* Names an OpenCL queue in findings. */
static inline void ironwave_label_cl_queue(cl_platform_id platform, cl_command_queue queue,
                                           const char *label) {
    ironwave_label_cl_(platform, "clLabelCommandQueueIRONWAVE", queue, label);
}
#endif

#endif
