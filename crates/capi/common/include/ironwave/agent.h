/* The interface between Ironwave and a C agent: a shared library that CL_AGENT names.
 *
 * Its layout and its names are those of AMD's runtime, so one agent serves both.
 * Every function returns CL_SUCCESS or an OpenCL error, and may be called at any time from any
 * thread. A null pointer, an unknown bit or too large a size gives CL_INVALID_VALUE. */
#ifndef IRONWAVE_AGENT_H
#define IRONWAVE_AGENT_H

#include <CL/cl_icd.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define VDI_AGENT_VERSION_1_0 100

typedef const struct _vdi_agent vdi_agent;
typedef cl_icd_dispatch cl_icd_dispatch_table;

/* Seven classes of callbacks, in bits 0 to 6 of 64. Clear the whole structure before use. */
typedef struct _vdi_agent_capabilities {
    uint64_t canGenerateContextEvents : 1, canGenerateCommandQueueEvents : 1,
        canGenerateEventEvents : 1, canGenerateMemObjectEvents : 1, canGenerateSamplerEvents : 1,
        canGenerateProgramEvents : 1, canGenerateKernelEvents : 1;
} vdi_agent_capabilities;

typedef uint32_t vdi_agent_capability_action;
enum { VDI_AGENT_ADD_CAPABILITIES = 0, VDI_AGENT_RELINQUISH_CAPABILITIES = 1 };

/* A callback fires if it is not null and the agent holds its class. Its handle is valid until the
 * object's Free callback has returned. Callbacks may come from several threads at once. */
typedef struct _vdi_agent_callbacks {
    void (*ContextCreate)(vdi_agent *, cl_context);
    void (*ContextFree)(vdi_agent *, cl_context);

    void (*CommandQueueCreate)(vdi_agent *, cl_command_queue);
    void (*CommandQueueFree)(vdi_agent *, cl_command_queue);

    void (*EventCreate)(vdi_agent *, cl_event, cl_command_type);
    void (*EventFree)(vdi_agent *, cl_event);
    /* `time` is on the clock of GetTime. */
    void (*EventStatusChanged)(vdi_agent *, cl_event, int32_t status, int64_t time);

    void (*MemObjectCreate)(vdi_agent *, cl_mem);
    void (*MemObjectFree)(vdi_agent *, cl_mem);
    /* A device's first use of the object, and each migration. `elapsed` is 0. */
    void (*MemObjectAcquired)(vdi_agent *, cl_mem, cl_device_id, int64_t elapsed);

    void (*SamplerCreate)(vdi_agent *, cl_sampler);
    void (*SamplerFree)(vdi_agent *, cl_sampler);

    void (*ProgramCreate)(vdi_agent *, cl_program);
    void (*ProgramFree)(vdi_agent *, cl_program);
    /* A build, a compilation or a link has ended, well or not. */
    void (*ProgramBuild)(vdi_agent *, cl_program);

    void (*KernelCreate)(vdi_agent *, cl_kernel);
    void (*KernelFree)(vdi_agent *, cl_kernel);
    /* `value` lasts for the call, and is null for local memory. */
    void (*KernelSetArg)(vdi_agent *, cl_kernel, int32_t index, size_t size, const void *value);
} vdi_agent_callbacks;

struct _vdi_agent {
    int32_t (*GetVersionNumber)(vdi_agent *, int32_t *version);
    /* In a HIP program: CL_INVALID_PLATFORM. */
    int32_t (*GetPlatform)(vdi_agent *, cl_platform_id *platform);
    /* Nanoseconds since 1970. */
    int32_t (*GetTime)(vdi_agent *, int64_t *time);
    /* Replaces all callbacks. Those beyond `size` become null. */
    int32_t (*SetCallbacks)(vdi_agent *, const vdi_agent_callbacks *callbacks, size_t size);
    int32_t (*GetPotentialCapabilities)(vdi_agent *, vdi_agent_capabilities *capabilities);
    int32_t (*GetCapabilities)(vdi_agent *, vdi_agent_capabilities *capabilities);
    int32_t (*SetCapabilities)(vdi_agent *, const vdi_agent_capabilities *capabilities,
                               vdi_agent_capability_action action);
    /* The first `size` bytes of the table that the program's OpenCL calls go through. A null entry
     * replaces nothing. In a HIP program: CL_INVALID_OPERATION. */
    int32_t (*GetICDDispatchTable)(vdi_agent *, cl_icd_dispatch_table *table, size_t size);
    int32_t (*SetICDDispatchTable)(vdi_agent *, const cl_icd_dispatch_table *table, size_t size);
};

/* The agent defines this. Any result but CL_SUCCESS drops the agent. */
int32_t vdiAgent_OnLoad(vdi_agent *agent);
/* The agent may define this. It is called at exit, after the last callback. */
void vdiAgent_OnUnload(vdi_agent *agent);

/* The spellings of AMD's OpenCL runtime. */
typedef vdi_agent cl_agent;
typedef vdi_agent_callbacks cl_agent_callbacks;
typedef vdi_agent_capabilities cl_agent_capabilities;
typedef vdi_agent_capability_action cl_agent_capability_action;
#define CL_AGENT_VERSION_1_0 VDI_AGENT_VERSION_1_0
#define CL_AGENT_ADD_CAPABILITIES VDI_AGENT_ADD_CAPABILITIES
#define CL_AGENT_RELINQUISH_CAPABILITIES VDI_AGENT_RELINQUISH_CAPABILITIES
int32_t clAgent_OnLoad(cl_agent *agent);
void clAgent_OnUnload(cl_agent *agent);

#ifdef __cplusplus
}
#endif

#endif
