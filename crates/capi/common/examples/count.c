/* An agent that counts a program's commands, and names the kernels that it makes.
 *
 *   cc -shared -fPIC -I DIR/include count.c -o count.so
 *   CL_AGENT=./count.so ironwave run -- PROGRAM
 */
#define CL_TARGET_OPENCL_VERSION 300
#include <ironwave/agent.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

static cl_icd_dispatch_table cl;
static atomic_long commands, launches, failures;

static void on_event(vdi_agent *agent, cl_event event, cl_command_type type) {
    commands += type != CL_COMMAND_USER;
    launches += type == CL_COMMAND_NDRANGE_KERNEL;
}

static void on_status(vdi_agent *agent, cl_event event, int32_t status, int64_t time) {
    failures += status < 0;
}

static void on_kernel(vdi_agent *agent, cl_kernel kernel) {
    char name[256];
    if (cl.clGetKernelInfo &&
        cl.clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, sizeof name, name, NULL) == CL_SUCCESS) {
        fprintf(stderr, "count: kernel %s\n", name);
    }
}

int32_t vdiAgent_OnLoad(vdi_agent *agent) {
    /* A HIP program has no table, and leaves this one empty. */
    agent->GetICDDispatchTable(agent, &cl, sizeof cl);

    vdi_agent_callbacks callbacks = {
        .EventCreate = on_event, .EventStatusChanged = on_status, .KernelCreate = on_kernel};
    int32_t status = agent->SetCallbacks(agent, &callbacks, sizeof callbacks);
    if (status != CL_SUCCESS) return status;

    vdi_agent_capabilities wanted;
    memset(&wanted, 0, sizeof wanted);
    wanted.canGenerateEventEvents = wanted.canGenerateKernelEvents = 1;
    return agent->SetCapabilities(agent, &wanted, VDI_AGENT_ADD_CAPABILITIES);
}

void vdiAgent_OnUnload(vdi_agent *agent) {
    fprintf(stderr, "count: %ld commands, %ld launches, %ld failures\n", (long)commands,
            (long)launches, (long)failures);
}
