/* Reference counts, and handles that are null, stale, of another kind or of no object at all. */
#include "common.h"

static void CL_CALLBACK note(cl_mem mem, void *seen) { *(cl_mem *)seen = mem; }

int main(void) {
    start();
    cl_uint count;
    cl_mem destroyed = NULL, mem = clCreateBuffer(context, 0, 256, NULL, NULL);
    OK(clSetMemObjectDestructorCallback(mem, note, &destroyed));
    OK(clRetainMemObject(mem));
    OK(clGetMemObjectInfo(mem, CL_MEM_REFERENCE_COUNT, sizeof count, &count, NULL));
    EQUAL(count, 2);
    EQUAL(clGetMemObjectInfo(mem, CL_MEM_REFERENCE_COUNT, 1, &count, NULL), CL_INVALID_VALUE);

    /* A sub-buffer keeps its buffer, and the buffer its handle. */
    cl_buffer_region region = {0, 4};
    cl_mem parent, part = clCreateSubBuffer(mem, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, NULL);
    OK(clReleaseMemObject(mem));
    OK(clReleaseMemObject(mem));
    EQUAL(clReleaseMemObject(mem), CL_INVALID_MEM_OBJECT);
    OK(clGetMemObjectInfo(part, CL_MEM_ASSOCIATED_MEMOBJECT, sizeof parent, &parent, NULL));
    EQUAL(parent, mem);
    EQUAL(destroyed, NULL);
    OK(clReleaseMemObject(part));
    EQUAL(destroyed, mem);

    /* New objects do not take over the stale handle. */
    cl_mem live = NULL;
    for (int i = 0; i < 100; i++) live = clCreateBuffer(context, 0, 4, NULL, NULL);
    EQUAL(clRetainMemObject(mem), CL_INVALID_MEM_OBJECT);
    EQUAL(clFinish((cl_command_queue)live), CL_INVALID_COMMAND_QUEUE);
    EQUAL(clReleaseKernel((cl_kernel)context), CL_INVALID_KERNEL);
    EQUAL(clReleaseSampler((cl_sampler)queue), CL_INVALID_SAMPLER);

    /* The loader reads through the first handle of a call, so the others can be anything. */
    void *bad[] = {NULL, mem, context, (void *)1, (char *)live + 1, &count};
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++) {
        cl_event event = bad[i];
        EQUAL(clEnqueueCopyBuffer(queue, live, bad[i], 0, 0, 4, 0, NULL, NULL), CL_INVALID_MEM_OBJECT);
        EQUAL(clEnqueueMarkerWithWaitList(queue, 1, &event, NULL), CL_INVALID_EVENT_WAIT_LIST);
        EQUAL(clEnqueueTask(queue, bad[i], 0, NULL, NULL), CL_INVALID_KERNEL);
        EQUAL(clCreateCommandQueue(context, bad[i], 0, &status), NULL);
        EQUAL(status, CL_INVALID_DEVICE);
    }
    EQUAL(clEnqueueMarkerWithWaitList(queue, 1, NULL, NULL), CL_INVALID_EVENT_WAIT_LIST);
    EQUAL(clEnqueueReadBuffer(queue, live, CL_TRUE, 0, 4, NULL, 0, NULL, NULL), CL_INVALID_VALUE);
    EQUAL(clCreateSampler(context, CL_FALSE, CL_FILTER_NEAREST, CL_ADDRESS_NONE, &status), NULL);
    EQUAL(status, CL_INVALID_VALUE);

    /* An event keeps its queue, which the program can take up again. */
    cl_event event;
    cl_command_queue again;
    OK(clEnqueueMarker(queue, &event));
    OK(clReleaseCommandQueue(queue));
    OK(clGetEventInfo(event, CL_EVENT_COMMAND_QUEUE, sizeof again, &again, NULL));
    OK(clRetainCommandQueue(again));
    OK(clReleaseEvent(event));
    OK(clFinish(queue));
    puts("done");
}
