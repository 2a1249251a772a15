/* Calls from callbacks, from other threads, after a fork and at exit. */
#include "common.h"
#include <pthread.h>
#include <semaphore.h>
#include <sys/wait.h>
#include <unistd.h>

static cl_mem mem;
static sem_t called;
static int is_busy = 1;

static int round_trip(cl_command_queue on, cl_mem through, int value) {
    int back = 0;
    OK(clEnqueueFillBuffer(on, through, &value, 4, 0, 4, 0, NULL, NULL));
    OK(clEnqueueReadBuffer(on, through, CL_TRUE, 0, 4, &back, 0, NULL, NULL));
    return back;
}

static void CL_CALLBACK works_and_releases(cl_event event, cl_int how, void *data) {
    EQUAL(round_trip(queue, mem, 3), 3);
    OK(clReleaseEvent(event));
    sem_post(&called);
}

static void call_from_a_callback(void) {
    cl_event event;
    OK(clEnqueueMarker(queue, &event));
    OK(clSetEventCallback(event, CL_COMPLETE, works_and_releases, NULL));
    OK(clFinish(queue));
    sem_wait(&called);
}

static void CL_CALLBACK reads(cl_command_queue on, cl_uint count, void **pointers, void *out) {
    EQUAL(clEnqueueReadBuffer(on, mem, CL_TRUE, 0, 4, out, 0, NULL, NULL), CL_INVALID_OPERATION);
    clSVMFree(context, *pointers);
}

static void a_refused_read_writes_nothing(void) {
    int out = -1;
    void *pointer = clSVMAlloc(context, 0, 4, 0);
    OK(clEnqueueSVMFree(queue, 1, &pointer, reads, &out, 0, NULL, NULL));
    for (int i = 0; i < 2; i++) OK(clFinish(queue));
    EQUAL(out, -1);
}

static void CL_CALLBACK hears_of_failure(cl_event event, cl_int how, void *data) {
    EQUAL(how < 0, 1);
    sem_post(&called);
}

static void a_callback_does_not_keep_a_user_event_unset(void) {
    cl_event user = clCreateUserEvent(context, NULL), behind;
    OK(clSetEventCallback(user, CL_COMPLETE, hears_of_failure, NULL));
    OK(clEnqueueMarkerWithWaitList(queue, 1, &user, &behind));
    OK(clReleaseEvent(user));
    EQUAL(clWaitForEvents(1, &behind), CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    sem_wait(&called);
}

/* Keeps the library's locks in use. */
static void *churn(void *data) {
    while (__atomic_load_n(&is_busy, __ATOMIC_SEQ_CST)) OK(clReleaseEvent(clCreateUserEvent(context, NULL)));
    return NULL;
}

static void in_child(int is_simulated) {
    alarm(60);
    EQUAL(clFinish(queue), CL_INVALID_COMMAND_QUEUE);
    if (!is_simulated) {
        EQUAL(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL), CL_DEVICE_NOT_FOUND);
        return;
    }
    context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
    OK(status);
    queue = clCreateCommandQueue(context, device, 0, NULL);
    mem = clCreateBuffer(context, 0, 4, NULL, NULL);
    call_from_a_callback();
}

static void at_exit(void) {
    EQUAL(round_trip(queue, mem, 5), 5);
    OK(clReleaseMemObject(mem));
    OK(clReleaseCommandQueue(queue));
    OK(clReleaseContext(context));
    puts("done");
}

int main(void) {
    start();
    sem_init(&called, 0, 0);
    mem = clCreateBuffer(context, 0, 4, NULL, NULL);
    call_from_a_callback();
    a_refused_read_writes_nothing();
    a_callback_does_not_keep_a_user_event_unset();

    pthread_t other;
    pthread_create(&other, NULL, churn, NULL);
    for (int i = 0; i < 8; i++) {
        int how = -1;
        if (!fork()) in_child(!strcmp(getenv("IRONWAVE_BACKEND"), "sim")), _exit(0);
        wait(&how);
        EQUAL(how, 0);
    }
    __atomic_store_n(&is_busy, 0, __ATOMIC_SEQ_CST);
    pthread_join(other, NULL);
    atexit(at_exit);
}
