/* An agent that prints every callback, with what OpenCL says of its handle. */
#define CL_TARGET_OPENCL_VERSION 300
#include <ironwave/agent.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : (printf("line %d: %s\n", __LINE__, #condition), abort()))

/* The layout that agents built for AMD's runtime have. */
_Static_assert(sizeof(vdi_agent) == 9 * 8 && sizeof(vdi_agent_callbacks) == 18 * 8, "tables");
_Static_assert(sizeof(vdi_agent_capabilities) == 8, "capabilities");

static cl_icd_dispatch_table real;
static int is_opencl;
static int64_t loaded_at;
static pthread_t loader;

/* Handles go by the order of their births. */
static int number(void *handle, int is_new) {
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static void *known[256];
    static int count;
    pthread_mutex_lock(&mutex);
    if (is_new) known[count++] = handle;
    int found = count;
    while (found > 0 && known[found - 1] != handle) found--;
    pthread_mutex_unlock(&mutex);
    CHECK(found > 0 && count < 256);
    return found;
}

/* A call as the loader makes it: through the table that the handle points to. */
#define CALL(handle, name, ...) (*(cl_icd_dispatch_table **)(handle))->name(handle, __VA_ARGS__)

#define LIFE(Class, type, query, name, Value)                                              \
    static void tell_##Class(const char *what, type handle, int is_new) {                  \
        Value value;                                                                       \
        cl_int status = CALL(handle, query, name, sizeof value, &value, NULL);             \
        CHECK(status == (is_opencl ? CL_SUCCESS : CL_INVALID_OPERATION));                  \
        printf(#Class "%s %d\n", what, number(handle, is_new));                            \
    }                                                                                      \
    static void Class##Free(vdi_agent *agent, type handle) { tell_##Class("Free", handle, 0); }
#define BORN(Class, type) \
    static void Class##Create(vdi_agent *agent, type handle) { tell_##Class("Create", handle, 1); }

LIFE(Context, cl_context, clGetContextInfo, CL_CONTEXT_NUM_DEVICES, cl_uint)
LIFE(CommandQueue, cl_command_queue, clGetCommandQueueInfo, CL_QUEUE_CONTEXT, cl_context)
LIFE(Event, cl_event, clGetEventInfo, CL_EVENT_COMMAND_TYPE, cl_uint)
LIFE(MemObject, cl_mem, clGetMemObjectInfo, CL_MEM_SIZE, size_t)
LIFE(Sampler, cl_sampler, clGetSamplerInfo, CL_SAMPLER_CONTEXT, cl_context)
LIFE(Program, cl_program, clGetProgramInfo, CL_PROGRAM_CONTEXT, cl_context)
LIFE(Kernel, cl_kernel, clGetKernelInfo, CL_KERNEL_NUM_ARGS, cl_uint)
BORN(Context, cl_context)
BORN(CommandQueue, cl_command_queue)
BORN(MemObject, cl_mem)
BORN(Sampler, cl_sampler)
BORN(Program, cl_program)
BORN(Kernel, cl_kernel)

static void EventCreate(vdi_agent *agent, cl_event event, cl_command_type type) {
    printf("EventCreate %d type %#x\n", number(event, 1), type);
}

static void EventStatusChanged(vdi_agent *agent, cl_event event, int32_t status, int64_t time) {
    /* The program can reach its end while the runtime's own thread is still telling. */
    if (!pthread_equal(pthread_self(), loader)) usleep(10000);
    int64_t now;
    CHECK(agent->GetTime(agent, &now) == CL_SUCCESS && loaded_at <= time && time <= now);
    printf("EventStatusChanged %d to %d\n", number(event, 0), status);
}

static void MemObjectAcquired(vdi_agent *agent, cl_mem mem, cl_device_id device, int64_t elapsed) {
    cl_device_type type;
    CHECK(!is_opencl || !CALL(device, clGetDeviceInfo, CL_DEVICE_TYPE, sizeof type, &type, NULL));
    printf("MemObjectAcquired %d\n", number(mem, 0));
}

static void ProgramBuild(vdi_agent *agent, cl_program program) { tell_Program("Build", program, 0); }

static void KernelSetArg(vdi_agent *agent, cl_kernel kernel, int32_t index, size_t size,
                         const void *value) {
    int is_handle = size == sizeof(cl_mem);
    printf("KernelSetArg %d index %d is %s %d\n", number(kernel, 0), index,
           is_handle ? "object" : "int", is_handle ? number(*(void **)value, 0) : *(int *)value);
}

static vdi_agent *self;

/* The program's clFlush switches the callbacks of memory objects off and on. */
static cl_int flush(cl_command_queue queue) {
    vdi_agent_capabilities held, memory;
    memset(&memory, 0, sizeof memory);
    memory.canGenerateMemObjectEvents = 1;
    CHECK(self->GetCapabilities(self, &held) == CL_SUCCESS);
    CHECK(self->SetCapabilities(self, &memory, held.canGenerateMemObjectEvents) == CL_SUCCESS);
    printf("clFlush turns memory %s\n", held.canGenerateMemObjectEvents ? "off" : "on");
    return real.clFlush(queue);
}

int32_t vdiAgent_OnLoad(vdi_agent *agent) {
    self = agent;
    loader = pthread_self();
    int32_t version;
    cl_platform_id platform;
    CHECK(agent->GetVersionNumber(agent, &version) == CL_SUCCESS && version == 100);
    CHECK(agent->GetTime(agent, &loaded_at) == CL_SUCCESS && loaded_at > 1500000000000000000);
    is_opencl = agent->GetPlatform(agent, &platform) == CL_SUCCESS;

    vdi_agent_callbacks callbacks = {
        ContextCreate, ContextFree,   CommandQueueCreate, CommandQueueFree, EventCreate,
        EventFree,     EventStatusChanged, MemObjectCreate, MemObjectFree,  MemObjectAcquired,
        SamplerCreate, SamplerFree,   ProgramCreate,      ProgramFree,      ProgramBuild,
        KernelCreate,  KernelFree,    KernelSetArg};
    CHECK(agent->SetCallbacks(agent, NULL, 0) == CL_INVALID_VALUE);
    CHECK(agent->SetCallbacks(agent, &callbacks, sizeof callbacks + 8) == CL_INVALID_VALUE);
    CHECK(agent->SetCallbacks(agent, &callbacks, sizeof callbacks) == CL_SUCCESS);

    union { vdi_agent_capabilities fields; uint64_t bits; } all, unknown = {.bits = 1 << 7};
    CHECK(agent->GetPotentialCapabilities(agent, &all.fields) == CL_SUCCESS && all.bits == 127);
    CHECK(agent->GetCapabilities(agent, NULL) == CL_INVALID_VALUE);
    CHECK(agent->SetCapabilities(agent, &unknown.fields, 0) == CL_INVALID_VALUE);
    CHECK(agent->SetCapabilities(agent, &all.fields, 2) == CL_INVALID_VALUE);
    CHECK(agent->SetCapabilities(agent, &all.fields, VDI_AGENT_ADD_CAPABILITIES) == CL_SUCCESS);

    if (!is_opencl) {
        CHECK(agent->GetICDDispatchTable(agent, &real, sizeof real) == CL_INVALID_OPERATION);
        return CL_SUCCESS;
    }
    CHECK(agent->GetICDDispatchTable(agent, &real, 1 << 20) == CL_INVALID_VALUE);
    CHECK(agent->GetICDDispatchTable(agent, &real, sizeof real) == CL_SUCCESS);
    cl_icd_dispatch_table mine = real;
    mine.clFlush = flush;
    mine.clFinish = (void *)abort;
    size_t shorter = offsetof(cl_icd_dispatch_table, clFinish);
    CHECK(agent->SetICDDispatchTable(agent, &mine, shorter) == CL_SUCCESS);

    char name[64];
    CHECK(real.clGetPlatformInfo(platform, CL_PLATFORM_NAME, sizeof name, name, NULL) == CL_SUCCESS);
    printf("OnLoad on %s\n", name);
    return CL_SUCCESS;
}

void vdiAgent_OnUnload(vdi_agent *agent) { puts("OnUnload"); }
