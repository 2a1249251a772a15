/* An agent with the other spelling and a short table, whose OnLoad returns STATUS. */
#define CL_TARGET_OPENCL_VERSION 300
#include <ironwave/agent.h>
#include <stdio.h>
#include <stdlib.h>

static void on_context(cl_agent *agent, cl_context context) { puts(NAME " hears"); }

int32_t clAgent_OnLoad(cl_agent *agent) {
    cl_agent_callbacks callbacks = {on_context, (void *)abort};
    cl_agent_capabilities all;
    agent->GetPotentialCapabilities(agent, &all);
    agent->SetCapabilities(agent, &all, CL_AGENT_ADD_CAPABILITIES);
    agent->SetCallbacks(agent, &callbacks, sizeof(void *));
    if (STATUS != CL_SUCCESS) {
        cl_icd_dispatch_table table = {.clCreateContext = (void *)abort};
        agent->SetICDDispatchTable(agent, &table, sizeof table);
    }
    return STATUS;
}

void clAgent_OnUnload(cl_agent *agent) { puts(NAME " leaves"); }
