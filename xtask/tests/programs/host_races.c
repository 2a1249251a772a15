// Uses of the host's memory around OpenCL's commands. The first argument names a case, and a second
// one selects its broken form. A case that ends prints "done".
#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 200
#include <CL/cl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define REQUIRE(it) ((it) ? (void)0 : (printf("line %d: %s\n", __LINE__, #it), exit(3)))
#define OK(call) REQUIRE((call) == CL_SUCCESS)

enum { SIZE = 1 << 16 };
static cl_context context;
static cl_command_queue queue;
static cl_mem sevens;
static int broken;
static volatile int sink;

static void download(void *to, size_t size) {
    OK(clEnqueueReadBuffer(queue, sevens, CL_FALSE, 0, size, to, 0, NULL, NULL));
}

static void upload(const void *from, size_t size) {
    OK(clEnqueueWriteBuffer(queue, sevens, CL_FALSE, 0, size, from, 0, NULL, NULL));
}

static void finish(void) { OK(clFinish(queue)); }

static void finish_if_fixed(void) {
    if (!broken) finish();
}

static void stack_load(void) {
    int result = 0;
    download(&result, sizeof result);
    finish_if_fixed();
    sink = result; // The line that the report names.
    finish();
}

static void heap_store(void) {
    int *data = calloc(8, sizeof *data);
    upload(data, 8 * sizeof *data);
    sink = data[1];
    finish_if_fixed();
    data[1] = 5;
    finish();
}

static void static_load(void) {
    static int data[8];
    download(data, sizeof data);
    finish_if_fixed();
    sink = data[7];
}

static void leave_an_upload(void) {
    int local[64] = {1};
    upload(local, sizeof local);
    finish_if_fixed();
}

static void use_the_stack(void) {
    volatile int other[128];
    for (int i = 0; i < 128; i++) other[i] = i;
    sink = other[0];
}

static void dead_frame(void) {
    leave_an_upload();
    use_the_stack();
    finish();
}

// The frames of the next call take the place of the upload's bytes.
static void dead_frame_in_a_call(void) {
    leave_an_upload();
    finish();
}

static void early_free(void) {
    void *data = calloc(1, 64);
    upload(data, 64);
    finish_if_fixed();
    free(data);
    finish();
}

static void long_copy(void) {
    char *data = calloc(1, SIZE), *copy = malloc(SIZE);
    download(data, SIZE);
    finish_if_fixed();
    size_t count = SIZE;
    char *from = data, *to = copy;
    __asm__ volatile("rep movsb" : "+c"(count), "+S"(from), "+D"(to) : : "memory");
    REQUIRE(count == 0 && to == copy + SIZE && copy[SIZE - 1] == (broken ? 0 : 7));
    finish();
}

static void short_copy(void) {
    static char data[8192] __attribute__((aligned(4096))), copy[100];
    download(data, sizeof copy);
    finish_if_fixed();
    sink = sizeof copy;
    memcpy(copy, data, sink);
    finish();
}

static void written_to_a_file(void) {
    char *data = calloc(1, SIZE);
    FILE *file = tmpfile();
    download(data, SIZE);
    finish_if_fixed();
    REQUIRE(write(fileno(file), data, SIZE) == SIZE);
    finish();
}

static void sent_as_a_message(void) {
    int ends[2];
    struct iovec vector = {calloc(1, SIZE), 256};
    struct msghdr message = {.msg_iov = &vector, .msg_iovlen = 1};
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    download(vector.iov_base, SIZE);
    finish_if_fixed();
    REQUIRE(sendmsg(ends[0], &message, 0) == 256);
    finish();
}

static void sudden_end(void) {
    download(calloc(1, SIZE), SIZE);
    finish();
    _exit(0);
}

static void no_descriptors(void) {
    REQUIRE(setrlimit(RLIMIT_NOFILE, &(struct rlimit){32, 32}) == 0);
    while (dup(1) >= 0) {}
    sudden_end();
}

// The system then takes the compiler's status. The source is new to the cache.
static void ignored_children(void) {
    signal(SIGCHLD, SIG_IGN);
    for (int is_wrong = 0; is_wrong < 2; is_wrong++) {
        char *text;
        const char *format = "kernel void k(global int *p) { *p = %d%s; }";
        REQUIRE(asprintf(&text, format, getpid(), is_wrong ? " +" : "") > 0);
        cl_program program = clCreateProgramWithSource(context, 1, (const char **)&text, NULL, NULL);
        cl_int built = clBuildProgram(program, 0, NULL, "", NULL, NULL);
        REQUIRE(built == (is_wrong ? CL_BUILD_PROGRAM_FAILURE : CL_SUCCESS));
    }
}

static void *read_the_middle(void *data) {
    sink = ((char *)data)[SIZE / 2];
    return NULL;
}

static void other_thread(void) {
    char *data = calloc(1, SIZE);
    pthread_t thread;
    download(data, SIZE);
    finish_if_fixed();
    pthread_create(&thread, NULL, read_the_middle, data);
    pthread_join(thread, NULL);
    finish();
}

static void failed_assertion(void) {
    int result = 0;
    download(&result, sizeof result);
    finish_if_fixed();
    if (result != 0x07070707) abort();
}

static int *map(cl_bool blocks) {
    cl_map_flags flags = CL_MAP_READ | CL_MAP_WRITE;
    return clEnqueueMapBuffer(queue, sevens, blocks, flags, 0, 64, 0, NULL, NULL, NULL);
}

static void early_map(void) {
    int *data = map(!broken);
    sink = data[0];
    OK(clEnqueueUnmapMemObject(queue, sevens, data, 0, NULL, NULL));
    finish();
}

static void late_map(void) {
    int *data = map(CL_TRUE);
    OK(clEnqueueUnmapMemObject(queue, sevens, data, 0, NULL, NULL));
    finish();
    if (!broken) data = map(CL_TRUE);
    sink = data[0];
}

static void host_pointer(void) {
    int *data = calloc(16, sizeof *data), pattern = 3;
    cl_mem buffer = clCreateBuffer(context, CL_MEM_USE_HOST_PTR, 64, data, NULL);
    OK(clEnqueueFillBuffer(queue, buffer, &pattern, 4, 0, 32, 0, NULL, NULL));
    data[broken ? 7 : 8] = 1;
    finish();
}

static void second_map(void) {
    int *first = clEnqueueMapBuffer(queue, sevens, CL_TRUE, CL_MAP_READ, 0, 64, 0, NULL, NULL, NULL);
    clEnqueueMapBuffer(queue, sevens, CL_FALSE, CL_MAP_READ, 0, 64, 0, NULL, NULL, NULL);
    REQUIRE(first[0] == 0x07070707);
    finish();
    OK(clEnqueueUnmapMemObject(queue, sevens, first, 0, NULL, NULL));
    REQUIRE(first[1] == 0x07070707);
}

static void neighbours(void) {
    static char page[8192] __attribute__((aligned(4096))), copy[512];
    for (int gap = 64; gap < 4096; gap += gap < 128 ? 7 : 977) {
        memset(page, 'a', sizeof page);
        page[gap - 1] = page[gap + 60] = 0;
        download(page + gap, 40);
        for (int start = gap - 60; start < gap; start += 9) {
            const char *text = page + start, *after = page + gap + 40;
            sink = strlen(text) + strlen(after) + !strchr(text, 'b') + !strrchr(text, 'b');
            sink = strcmp(text, after) + memcmp(text, after, gap - start < 20 ? gap - start : 20);
            sink = snprintf(copy, sizeof copy, "%s%s", text, after) + !strstr(text, "ab");
            strcpy(copy, text);
            memmove(page + start, copy, gap - start);
        }
        finish();
    }
}

static void system_calls(void) {
    struct { char before[16]; int result; char after[16]; int pipe[2]; } *heap = malloc(sizeof *heap), stack;
    for (int round = 0; round < 2; round++) {
        __typeof__(heap) it = round ? heap : &stack;
        strcpy(it->before, "hello");
        download(&it->result, sizeof it->result);
        REQUIRE(pipe(it->pipe) == 0 && write(it->pipe[1], it->before, 6) == 6);
        REQUIRE(read(it->pipe[0], it->after, 16) == 6 && !strcmp(it->after, "hello"));
        FILE *file = tmpfile();
        REQUIRE(fputs("text", file) >= 0 && fseek(file, 0, SEEK_SET) == 0);
        REQUIRE(fgets(it->after, 16, file) && !strcmp(it->after, "text"));
        if (broken) sink = it->result;
        finish();
        REQUIRE(it->result == 0x07070707);
    }
}

static struct { int pipe[2]; char text[8]; int result; } shared;

static void *receive(void *unused) {
    (void)unused;
    REQUIRE(read(shared.pipe[0], shared.text, 3) == 3);
    return NULL;
}

static void threads_and_children(void) {
    pthread_t thread;
    int status;
    REQUIRE(pipe(shared.pipe) == 0);
    for (int round = 0; round < 2; round++) {
        if (round == 1) download(&shared.result, sizeof shared.result);
        pthread_create(&thread, NULL, receive, NULL);
        usleep(10000);
        if (round == 0) download(&shared.result, sizeof shared.result);
        REQUIRE(write(shared.pipe[1], "abc", 3) == 3);
        pthread_join(thread, NULL);
        finish();
    }
    download(&shared.result, sizeof shared.result);
    pid_t child = fork();
    if (child == 0) _exit(write(shared.pipe[1], &shared.result, 4) != 4);
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
    finish();
    download(&shared.result, sizeof shared.result);
    REQUIRE(system("exit 0") == 0);
    finish();
}

static sigjmp_buf escape;
static volatile sig_atomic_t ticks;

static void on_fault(int signal) { siglongjmp(escape, signal); }

static void on_tick(int signal) { ticks += signal != 0; }

static void own_handlers(void) {
    volatile int *forbidden = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    volatile int result[2] = {0}, faults = 0;
    for (volatile int round = 0; round < 2; round++) {
        if (round == 0) signal(SIGSEGV, on_fault);
        download((void *)result, 4);
        if (round == 1) signal(SIGSEGV, on_fault);
        result[1]++;
        if (sigsetjmp(escape, 1) == 0) sink = *forbidden;
        else faults++;
        finish();
    }
    REQUIRE(faults == 2 && result[1] == 2);

    struct itimerval every = {{0, 500}, {0, 500}}, never = {{0}};
    for (int masks = 0; masks < 2; masks++) {
        struct sigaction action = {.sa_handler = on_tick, .sa_flags = SA_RESTART};
        if (masks) sigfillset(&action.sa_mask);
        sigaction(SIGALRM, &action, NULL);
        setitimer(ITIMER_REAL, &every, NULL);
        for (int round = 0; round < 10; round++) {
            download((void *)result, 4);
            for (ticks = 0; ticks < 3;) result[1]++;
            finish();
        }
        setitimer(ITIMER_REAL, &never, NULL);
    }
}

static void crash(void) {
    int result;
    download(&result, sizeof result);
    sink = *(volatile int *)8;
}

static void user_event(void) {
    int data[4] = {0};
    cl_event gate = clCreateUserEvent(context, NULL);
    OK(clEnqueueWriteBuffer(queue, sevens, CL_FALSE, 0, sizeof data, data, 1, &gate, NULL));
    if (!broken) data[0] = 1;
    OK(clSetUserEventStatus(gate, CL_COMPLETE));
    if (broken) data[0] = 1;
    finish();
}

// The event orders only the command that waits for it.
static void other_user_event(void) {
    static int data[4];
    cl_event gate = clCreateUserEvent(context, NULL);
    if (!broken) data[0] = 1;
    download(data, sizeof data);
    OK(clEnqueueMarkerWithWaitList(queue, 1, &gate, NULL));
    if (broken) sink = data[0];
    OK(clSetUserEventStatus(gate, CL_COMPLETE));
    finish();
}

static void *idle(void *unused) {
    for (;;) pause();
    return unused;
}

int main(int argc, char **argv) {
#define CASE(name) {#name, name}
    static const struct { const char *name; void (*run)(void); } cases[] = {
        CASE(stack_load), CASE(heap_store), CASE(static_load), CASE(dead_frame), CASE(early_free),
        CASE(long_copy), CASE(short_copy), CASE(written_to_a_file), CASE(other_thread),
        CASE(failed_assertion), CASE(early_map), CASE(late_map), CASE(host_pointer),
        CASE(second_map), CASE(neighbours), CASE(system_calls), CASE(threads_and_children),
        CASE(own_handlers), CASE(crash), CASE(user_event),
        CASE(dead_frame_in_a_call), CASE(other_user_event), CASE(sent_as_a_message),
        CASE(sudden_end), CASE(no_descriptors), CASE(ignored_children),
    };
    cl_platform_id platform;
    cl_device_id device;
    char seven = 7;
    pthread_t thread;
    broken = argc > 2;
    if (getenv("IDLE_THREAD")) pthread_create(&thread, NULL, idle, NULL);
    OK(clGetPlatformIDs(1, &platform, NULL));
    OK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    sevens = clCreateBuffer(context, CL_MEM_READ_WRITE, SIZE, NULL, NULL);
    OK(clEnqueueFillBuffer(queue, sevens, &seven, 1, 0, SIZE, 0, NULL, NULL));
    finish();
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        if (strcmp(argv[1], cases[i].name) == 0) {
            cases[i].run();
            puts("done");
        }
    }
    return 0;
}
