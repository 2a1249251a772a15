// Threads, signals and system calls beside memory that kernels can reach. The first argument names a
// case, and a second one selects its broken form. A case that ends prints "done".
#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 200
#include <CL/cl.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#define REQUIRE(it) ((it) ? (void)0 : (printf("line %d: %s\n", __LINE__, #it), exit(3)))
#define OK(call) REQUIRE((call) == CL_SUCCESS)

enum { PAGE = 4096, LARGE = 1 << 20 };
static const char *source = "kernel void copy(global int *from, global int *to) { *to = *from; }";
static cl_context context;
static cl_command_queue queue;
static cl_kernel kernel;
static int *in, *out, broken, ends[2];
static volatile int sink;

static int *shared(size_t words) {
    cl_svm_mem_flags flags = CL_MEM_READ_WRITE | CL_MEM_SVM_FINE_GRAIN_BUFFER;
    return memset(clSVMAlloc(context, flags, 4 * words, 0), 0, 4 * words);
}

static void launch(int *from, int *to) {
    size_t one = 1;
    OK(clSetKernelArgSVMPointer(kernel, 0, from));
    OK(clSetKernelArgSVMPointer(kernel, 1, to));
    OK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, NULL, 0, NULL, NULL));
    OK(clFlush(queue));
}

static void finish(void) { OK(clFinish(queue)); }

static pthread_t start(void *(*work)(void *), void *argument) {
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, work, argument) == 0);
    return thread;
}

static void block_signals(void) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
}

static void *read_result(void *go) {
    block_signals();
    if (go) sem_wait(go);
    sink = out[0];
    return NULL;
}

static void new_thread(void) {
    launch(in, out);
    if (!broken) finish();
    pthread_join(start(read_result, NULL), NULL);
}

static void old_thread(void) {
    static sem_t go;
    sem_init(&go, 0, 0);
    pthread_t reader = start(read_result, &go);
    usleep(10000);
    launch(in, out);
    if (!broken) finish();
    sem_post(&go);
    pthread_join(reader, NULL);
}

static void *poll_result(void *turns) {
    while (!__atomic_load_n(out, __ATOMIC_ACQUIRE)) {
        sem_post(turns);
        sem_wait((sem_t *)turns + 1);
    }
    return NULL;
}

// The poller loads the flag once before the kernel runs, and next only after the wait has ended.
static void slow_poller(void) {
    static sem_t turns[2];
    sem_init(turns, 0, 0), sem_init(turns + 1, 0, 0);
    in[0] = 1;
    launch(in, out);
    pthread_t poller = start(poll_result, turns);
    sem_wait(turns);
    finish();
    sem_post(turns + 1);
    pthread_join(poller, NULL);
}

static void *load(void *to) {
    block_signals();
    REQUIRE(read(ends[0], to, 3 * PAGE) == 3 * PAGE);
    return NULL;
}

// The loader sleeps in its call before anything is watched.
static void loader(void) {
    static char batch[3 * PAGE] = {5};
    int *next = shared(3 * PAGE);
    pthread_t thread = start(load, next);
    usleep(10000);
    launch(broken ? next + PAGE / 2 : in, out);
    REQUIRE(write(ends[1], batch, sizeof batch) == sizeof batch);
    pthread_join(thread, NULL);
    REQUIRE(next[0] == 5);
}

// Far more stores than are trapped, of which one is to the kernel's word.
static void long_fill(void) {
    int *next = shared(LARGE + 1);
    launch(next + (broken ? LARGE - 500 : LARGE), out);
    for (int i = 0; i < LARGE; i++) next[i] = i + 1;
}

static void load_after_a_fill(void) {
    int *next = shared(LARGE);
    launch(in, out);
    for (int i = 0; i < LARGE; i++) next[i] = i + 1;
    sink = out[broken ? 0 : 1];
}

static void long_sum(void) {
    int *last = shared(LARGE + PAGE);
    launch(in, last + (broken ? LARGE - 500 : LARGE));
    for (int i = 0; i < LARGE; i++) sink += last[i];
}

static void many_buffers(void) {
    int *buffers[700];
    for (int i = 0; i < 700; i++) buffers[i] = shared(1);
    for (int i = 0; i < 700; i++) {
        launch(in, buffers[i]);
        finish();
        REQUIRE(*buffers[i] == 0);
    }
    launch(in, buffers[0]);
    sink = *buffers[broken ? 0 : 1];
}

// OpenCL's library traps first, and then both have work in flight.
static void both_libraries(void) {
    void *hip = dlopen("libamdhip64.so.6", RTLD_NOW);
    int (*host_malloc)(int **, size_t, unsigned) = dlsym(hip, "hipHostMalloc");
    int (*fill)(int *, int, size_t, void *) = dlsym(hip, "hipMemsetAsync");
    int (*synchronize)(void) = dlsym(hip, "hipDeviceSynchronize");
    int *pinned;
    launch(in, out);
    REQUIRE(host_malloc(&pinned, 64, 0) == 0 && fill(pinned, 1, 64, NULL) == 0);
    if (!broken) {
        REQUIRE(synchronize() == 0);
        finish();
    }
    sink = pinned[0];
    sink = out[0];
    REQUIRE(synchronize() == 0);
}

static void *nap(void *kind) {
    struct pollfd never = {ends[0], POLLIN, 0};
    struct epoll_event event;
    if (kind == (void *)0) REQUIRE(usleep(300000) == 0);
    if (kind == (void *)1) REQUIRE(poll(&never, 1, 300) == 0);
    if (kind == (void *)2) REQUIRE(epoll_wait(epoll_create(1), &event, 1, 300) == 0);
    return NULL;
}

static void sleepers(void) {
    pthread_t threads[3];
    for (long i = 0; i < 3; i++) threads[i] = start(nap, (void *)i);
    usleep(10000);
    launch(in, out);
    for (int i = 0; i < 3; i++) pthread_join(threads[i], NULL);
}

// Each buffer ends in a protected page, long after its start.
static void *use_the_system(void *memory) {
    char *bytes = memory;
    int pair[2];
    struct iovec *vector = memory;
    *vector = (struct iovec){bytes + PAGE, 3 * PAGE};
    struct msghdr message = {.msg_iov = vector, .msg_iovlen = 1};
    REQUIRE(socketpair(AF_UNIX, SOCK_DGRAM, 0, pair) == 0);
    REQUIRE(getrandom(bytes + PAGE, 3 * PAGE, 0) == 3 * PAGE);
    REQUIRE(writev(pair[0], vector, 1) == 3 * PAGE && recvmsg(pair[1], &message, 0) == 3 * PAGE);
    REQUIRE(stat(strcpy(bytes + PAGE, "/"), (struct stat *)(bytes + 2 * PAGE)) == 0);
    REQUIRE(write(ends[1], (void *)(size_t)sink, 1) == -1 && errno == EFAULT);
    REQUIRE(stat("/", (void *)(size_t)(sink + 8)) == -1 && errno == EFAULT);
    return NULL;
}

static void system_calls(void) {
    int *memory = shared(PAGE);
    launch(in, out);
    use_the_system(memory);
    pthread_join(start(use_the_system, memory), NULL);
}

static void tidy(void *flag) { *(int *)flag = 1; }

static void *wait_for_ever(void *flag) {
    pthread_cleanup_push(tidy, flag);
    sink = read(ends[0], flag, 1);
    pthread_cleanup_pop(0);
    return NULL;
}

static void cancellation(void) {
    void *result;
    launch(in, out);
    pthread_t thread = start(wait_for_ever, out + 1);
    usleep(10000);
    REQUIRE(pthread_cancel(thread) == 0 && pthread_join(thread, &result) == 0);
    REQUIRE(result == PTHREAD_CANCELED && out[1] == 1 && setgid(getgid()) == 0);
}

static void on_signal(int signal) { out[1] += write(ends[1], out + 2, 1) * signal; }

static void signals(void) {
    static char small[8192];
    stack_t stack = {small, 0, sizeof small}, seen;
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_ONSTACK};
    sigset_t others, now;
    launch(in, out);
    sigfillset(&action.sa_mask);
    REQUIRE(sigaltstack(NULL, &seen) == 0 && seen.ss_flags == SS_DISABLE);
    REQUIRE(sigaltstack(&stack, NULL) == 0 && sigaltstack(NULL, &seen) == 0 && seen.ss_sp == small);
    REQUIRE(sigaction(SIGUSR1, &action, NULL) == 0 && raise(SIGUSR1) == 0 && out[1] == SIGUSR1);
    block_signals();
    REQUIRE(sigprocmask(SIG_BLOCK, NULL, &now) == 0 && sigismember(&now, SIGSEGV));
    sigfillset(&others);
    sigdelset(&others, SIGUSR1);
    REQUIRE(raise(SIGUSR1) == 0 && sigsuspend(&others) == -1 && errno == EINTR);
    REQUIRE(raise(SIGUSR1) == 0 && pselect(0, NULL, NULL, NULL, NULL, &others) == -1);
    REQUIRE(out[1] == 3 * SIGUSR1);
    REQUIRE(system("exit 7") == 7 << 8);
    sink = out[broken ? 0 : 1];
}

// Neither process sees what the other stores after the fork.
static void child(void) {
    int status;
    out[1] = 1;
    launch(in, out);
    pid_t child = fork();
    if (child == 0) {
        int is_apart = read(ends[0], &status, 1) == 1 && out[1] == 1;
        out[2] = 2;
        _exit(!is_apart);
    }
    out[1] = 3;
    REQUIRE(write(ends[1], "", 1) == 1 && waitpid(child, &status, 0) == child && status == 0);
    REQUIRE(out[2] == 0);
    sink = out[broken ? 0 : 1];
}

static void *work_alone(void *words) {
    cl_device_id device;
    cl_event filled;
    OK(clGetContextInfo(context, CL_CONTEXT_DEVICES, sizeof device, &device, NULL));
    cl_command_queue own = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, 4, NULL, NULL);
    for (int round = 0, back; round < 20; round++) {
        *(int *)words = round;
        OK(clEnqueueWriteBuffer(own, buffer, CL_FALSE, 0, 4, words, 0, NULL, NULL));
        OK(clEnqueueReadBuffer(own, buffer, CL_FALSE, 0, 4, &back, 0, NULL, &filled));
        OK(clWaitForEvents(1, &filled));
        REQUIRE(back == round);
    }
    return NULL;
}

static void busy_threads(void) {
    int *words = calloc(6, sizeof *words);
    pthread_t threads[6];
    for (int i = 0; i < 6; i++) threads[i] = start(work_alone, words + i);
    for (int i = 0; i < 6; i++) pthread_join(threads[i], NULL);
}

int main(int argc, char **argv) {
#define CASE(name) {#name, name}
    static const struct { const char *name; void (*run)(void); } cases[] = {
        CASE(new_thread), CASE(old_thread), CASE(loader), CASE(long_fill), CASE(load_after_a_fill),
        CASE(long_sum), CASE(many_buffers), CASE(both_libraries), CASE(sleepers), CASE(system_calls),
        CASE(cancellation), CASE(signals), CASE(child), CASE(busy_threads), CASE(slow_poller),
    };
    cl_platform_id platform;
    cl_device_id device;
    broken = argc > 2;
    REQUIRE(pipe(ends) == 0);
    OK(clGetPlatformIDs(1, &platform, NULL));
    OK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    OK(clBuildProgram(program, 0, NULL, "", NULL, NULL));
    kernel = clCreateKernel(program, "copy", NULL);
    in = shared(4), out = shared(4);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        if (strcmp(argv[1], cases[i].name) == 0) {
            cases[i].run();
            finish();
            puts("done");
        }
    }
    return 0;
}
