/* AMD's extensions: command intercept, and bus-addressable memory across two contexts. */
#include "common.h"

#define FUNCTION(name, ...) \
    cl_int (*name)(cl_command_queue, __VA_ARGS__, cl_uint, const cl_event *, cl_event *) = \
        clGetExtensionFunctionAddressForPlatform(platform, #name)

static cl_int intercept(cl_event event, cl_int *result) {
    cl_command_type type;
    OK(clGetEventInfo(event, CL_EVENT_COMMAND_TYPE, sizeof type, &type, NULL));
    *result = -99;
    return type == CL_COMMAND_MARKER;
}

static void attributes(void) {
    char text[1024];
    cl_uint number;
    size_t before[2], after;
    OK(clGetDeviceInfo(device, CL_DEVICE_VENDOR, sizeof text, text, NULL));
    EQUAL(strcmp(text, "Advanced Micro Devices, Inc."), 0);
    OK(clGetDeviceInfo(device, CL_DEVICE_EXTENSIONS, sizeof text, text, NULL));
    EQUAL(!strstr(text, "cl_amd_device_attribute_query"), 0);
    OK(clGetDeviceInfo(device, 0x4043, sizeof number, &number, NULL));
    EQUAL(number, 64);
    OK(clGetDeviceInfo(device, 0x404A, sizeof number, &number, NULL));
    EQUAL(number, 9);
    OK(clGetDeviceInfo(device, 0x4037, 24, text, NULL));
    EQUAL(text[0] * 10 + text[21], 11);
    OK(clGetDeviceInfo(device, 0x4039, sizeof before, before, NULL));
    cl_mem taken = clCreateBuffer(context, CL_MEM_READ_WRITE, 3 << 20, NULL, NULL);
    OK(clGetDeviceInfo(device, 0x4039, sizeof after, &after, NULL));
    EQUAL(before[0] - after, 3 << 10);
    OK(clReleaseMemObject(taken));
    clCreateSampler(context, CL_FALSE, CL_ADDRESS_REPEAT, CL_FILTER_NEAREST, &status);
    EQUAL(status, CL_INVALID_VALUE);
}

int main(void) {
    start();
    attributes();
    FUNCTION(clEnqueueMakeBuffersResidentAMD, cl_uint, cl_mem *, cl_bool, cl_ulong *);
    FUNCTION(clEnqueueWaitSignalAMD, cl_mem, cl_uint);
    FUNCTION(clEnqueueWriteSignalAMD, cl_mem, cl_uint, cl_ulong);

    cl_context_properties properties[] = {0x403D, (cl_context_properties)intercept, 0};
    cl_context other = clCreateContext(properties, 1, &device, NULL, NULL, NULL);
    cl_command_queue writer = clCreateCommandQueue(other, device, 1ULL << 63, NULL);
    cl_event event;
    OK(clEnqueueMarker(writer, &event));
    EQUAL(clWaitForEvents(1, &event), CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    OK(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL));
    EQUAL(status, -99);

    cl_ulong address[2] = {1, 1};
    cl_mem target = clCreateBuffer(context, 1 << 30, sizeof(int), NULL, NULL);
    EQUAL(clEnqueueMakeBuffersResidentAMD(NULL, 0, NULL, 1, NULL, 0, NULL, NULL), CL_INVALID_COMMAND_QUEUE);
    EQUAL(clEnqueueMakeBuffersResidentAMD(queue, 1, NULL, 1, address, 0, NULL, NULL), CL_INVALID_MEM_OBJECT);
    EQUAL(clEnqueueMakeBuffersResidentAMD(queue, 0, &target, 1, address, 0, NULL, NULL), CL_INVALID_VALUE);
    EQUAL(clEnqueueMakeBuffersResidentAMD(queue, 1, &target, 1, NULL, 0, NULL, NULL), CL_INVALID_VALUE);
    cl_event gate = clCreateUserEvent(context, NULL);
    OK(clEnqueueMakeBuffersResidentAMD(queue, 1, &target, CL_FALSE, address, 1, &gate, &event));
    EQUAL(address[0] | address[1], 0);
    OK(clSetUserEventStatus(gate, CL_COMPLETE));
    OK(clWaitForEvents(1, &event));

    int sent = 42, received = 0, sign_extended = -2147483647 - 1;
    cl_mem view = clCreateBuffer(other, sign_extended, sizeof sent, address, &status);
    OK(status);
    OK(clEnqueueWaitSignalAMD(queue, target, 1, 0, NULL, NULL));
    OK(clEnqueueWriteBuffer(writer, view, CL_FALSE, 0, sizeof sent, &sent, 0, NULL, NULL));
    OK(clEnqueueWriteSignalAMD(writer, view, 1, 0, 0, NULL, NULL));
    OK(clEnqueueReadBuffer(queue, target, CL_TRUE, 0, sizeof received, &received, 0, NULL, NULL));
    printf("%d\n", received);
}
