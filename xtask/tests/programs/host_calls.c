// Sleeping calls and new processes beside a download. The first argument names a case, and a second
// one selects its broken form. A case that ends prints "done".
#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 200
#include <CL/cl.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#define REQUIRE(it) ((it) ? (void)0 : (printf("line %d: %s\n", __LINE__, #it), exit(3)))
#define OK(call) REQUIRE((call) == CL_SUCCESS)

enum { PAGE = 4096, LARGE = 1 << 20 };
static cl_context context;
static cl_command_queue queue;
static cl_mem sevens;
static int broken, ends[2];
static const char *name;
static volatile int sink;

// All that the calls use shares a page with the download.
static struct __attribute__((aligned(PAGE))) {
    int result[16], status;
    char text[16], path[32], *words[4];
    struct iovec vectors[2];
    struct msghdr message;
    struct pollfd polled;
    struct epoll_event event;
    struct timespec time;
    fd_set set;
    sem_t posted;
    char large[LARGE];
} page;

static void open_device(void) {
    cl_platform_id platform;
    cl_device_id device;
    char seven = 7;
    OK(clGetPlatformIDs(1, &platform, NULL));
    OK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    sevens = clCreateBuffer(context, CL_MEM_READ_WRITE, 64, NULL, NULL);
    OK(clEnqueueFillBuffer(queue, sevens, &seven, 1, 0, 64, 0, NULL, NULL));
    OK(clFinish(queue));
}

static void download(void) {
    OK(clEnqueueReadBuffer(queue, sevens, CL_FALSE, 0, 64, page.result, 0, NULL, NULL));
}

static void look(void) {
    if (!broken) OK(clFinish(queue));
    sink = page.result[8];
    OK(clFinish(queue));
}

static void await_status(pid_t child, int expected) {
    int status;
    REQUIRE(waitpid(child, &status, 0) == child && status == expected << 8);
}

// Returns once the thread sleeps, or has ended.
static void await_sleep(pid_t process, volatile pid_t *thread) {
    char path[64], text[512];
    while (*thread == 0) usleep(1000);
    snprintf(path, sizeof path, "/proc/%d/task/%d/stat", process, *thread);
    for (;; usleep(1000)) {
        int file = open(path, O_RDONLY), len = read(file, text, sizeof text - 1);
        close(file);
        if (len <= 0 || (text[len] = 0, strrchr(text, ')')[2] == 'S')) return;
    }
}

static int is(const char *kind) { return strcmp(name + strlen("idle_"), kind) == 0; }

static pid_t reader;
static int events;

static void *sleep_in_a_call(void *thread) {
    *(volatile pid_t *)thread = gettid();
    if (is("read")) REQUIRE(read(ends[0], page.text, 16) == 6);
    if (is("long_read")) REQUIRE(read(ends[0], page.large, LARGE) == 6 && page.large[4] == 'o');
    if (is("long_write")) REQUIRE(write(ends[1], page.large, LARGE) == LARGE);
    if (is("readv")) REQUIRE(readv(ends[0], page.vectors, 2) == 6);
    if (is("recvmsg")) REQUIRE(recvmsg(ends[0], &page.message, 0) == 6 && !page.message.msg_flags);
    if (is("poll")) REQUIRE(poll(&page.polled, 1, -1) == 1 && page.polled.revents == POLLIN);
    if (is("select")) REQUIRE(select(ends[1] + 1, &page.set, NULL, NULL, NULL) == 1);
    if (is("select")) REQUIRE(FD_ISSET(ends[0], &page.set) && !FD_ISSET(ends[1], &page.set));
    if (is("epoll")) REQUIRE(epoll_wait(events, &page.event, 1, -1) == 1 && page.event.data.fd == 9);
    if (is("sleep")) REQUIRE(nanosleep(&page.time, &page.time) == -1 && page.time.tv_sec < 9000);
    if (is("semaphore")) REQUIRE(sem_wait(&page.posted) == 0);
    if (is("wait")) REQUIRE(waitpid(reader, &page.status, 0) == reader && page.status == 6 << 8);
    if (is("read") || is("readv") || is("recvmsg")) REQUIRE(strcmp(page.text, "hello") == 0);
    return NULL;
}

static void ignore(int signal) { (void)signal; }

// Another process says when the thread sleeps, so that the look follows no call of the main thread's.
static void idle(void) {
    int shared = MAP_SHARED | MAP_ANONYMOUS;
    volatile pid_t *told = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, shared, -1, 0);
    pid_t watcher = fork();
    if (watcher == 0) {
        await_sleep(getppid(), told);
        // It stays, since `pthread_create` blocks `SIGCHLD`, which would then wake the thread.
        for (told[1] = 1; !told[2];) usleep(1000);
        _exit(0);
    }
    if (is("wait") && (reader = fork()) == 0) _exit(read(ends[0], page.text, 16));
    page.vectors[0] = (struct iovec){page.text, 2};
    page.vectors[1] = (struct iovec){page.text + 2, 14};
    page.message = (struct msghdr){.msg_iov = page.vectors, .msg_iovlen = 2, .msg_flags = -1};
    page.polled = (struct pollfd){ends[0], POLLIN, 0};
    page.time.tv_sec = 9000;
    page.large[LARGE - 1] = 5;
    FD_SET(ends[0], &page.set), FD_SET(ends[1], &page.set);
    events = epoll_create(1);
    epoll_ctl(events, EPOLL_CTL_ADD, ends[0], &(struct epoll_event){EPOLLIN, {.fd = 9}});
    sem_init(&page.posted, 0, 0);
    signal(SIGUSR1, ignore);

    pthread_t thread;
    download();
    REQUIRE(pthread_create(&thread, NULL, sleep_in_a_call, (void *)told) == 0);
    while (!told[1]) {}
    look();
    if (is("long_write")) {
        char *copy = malloc(LARGE);
        REQUIRE(recv(ends[0], copy, LARGE, MSG_WAITALL) == LARGE && copy[LARGE - 1] == 5);
    }
    download();
    if (is("sleep")) pthread_kill(thread, SIGUSR1);
    REQUIRE(write(ends[1], "hello", 6) == 6 && sem_post(&page.posted) == 0);
    pthread_join(thread, NULL);
    told[2] = 1;
    await_status(watcher, 0);
}

static volatile int stage;

static void *start_children(void *unused) {
    pid_t child = vfork();
    if (child == 0) {
        for (stage = 1; stage == 1;) {}
        page.status = 1;
        execv(page.path, page.words);
        _exit(1);
    }
    await_status(child, 7);
    REQUIRE(page.status == 1);
    REQUIRE(posix_spawn(&child, page.path, NULL, NULL, page.words, environ) == 0);
    await_status(child, 7);
    REQUIRE(posix_spawn(&child, "/absent", NULL, NULL, page.words, environ) == ENOENT);
    return unused;
}

static void spawner(void) {
    pthread_t thread;
    page.words[0] = strcpy(page.path, "/bin/sh");
    page.words[1] = "-c", page.words[2] = strcpy(page.text, "exit 7");
    download();
    REQUIRE(pthread_create(&thread, NULL, start_children, NULL) == 0);
    while (stage == 0) {}
    look();
    download();
    stage = 2;
    pthread_join(thread, NULL);
}

static void fork_and_race(int generations) {
    pid_t child = fork();
    if (child != 0) return await_status(child, 0);
    REQUIRE(signal(SIGSEGV, SIG_DFL) == SIG_DFL);
    open_device();
    download();
    if (generations > 1) {
        fork_and_race(generations - 1);
        OK(clFinish(queue));
    } else look();
    exit(0);
}

static void early_child(void) { fork_and_race(1); }

static void grandchild(void) {
    download();
    fork_and_race(2);
}

static void untouched_memory(void) {
    enum { PAGES = 16384 };
    static unsigned char is_there[PAGES];
    char *memory = clSVMAlloc(context, CL_MEM_SVM_FINE_GRAIN_BUFFER, PAGES * PAGE, PAGE);
    int before = 0, after = 0;
    memory[9000 * PAGE] = 4;
    REQUIRE(mincore(memory, PAGES * PAGE, is_there) == 0);
    for (int at = 0; at < PAGES; at++) before += is_there[at] & 1;
    pid_t child = fork();
    if (child == 0) _exit(memory[9000 * PAGE]);
    await_status(child, 4);
    REQUIRE(mincore(memory, PAGES * PAGE, is_there) == 0);
    for (int at = 0; at < PAGES; at++) after += is_there[at] & 1;
    REQUIRE(before < PAGES / 2 && after <= before);
}

static volatile pid_t sleepers[3];
static int is_tidy;

static void tidy(int *unused) { is_tidy = unused != NULL; }

static void *sleep_early(void *which) {
    __attribute__((cleanup(tidy))) int kind = (volatile pid_t *)which - sleepers;
    *(volatile pid_t *)which = gettid();
    if (kind == 0) REQUIRE(nanosleep(&page.time, NULL) == -1 && errno == EINTR);
    if (kind == 1) REQUIRE(poll(&page.polled, 1, 9000000) == 1 && page.polled.revents == POLLIN);
    if (kind == 2) REQUIRE(usleep(2000000000) == -1 && errno == EINTR);
    return NULL;
}

// Returns once the thread sleeps in this system call.
static void await_call(volatile pid_t *thread, long number) {
    char path[64], text[32] = "";
    while (*thread == 0) usleep(1000);
    snprintf(path, sizeof path, "/proc/self/task/%d/syscall", *thread);
    for (; atol(text) != number; usleep(1000)) {
        int file = open(path, O_RDONLY);
        REQUIRE(read(file, text, sizeof text - 1) > 0 && close(file) == 0);
    }
}

// They sleep before the first watch, and go on by the call that keeps their first deadline.
static void early_sleepers(void) {
    pthread_t threads[3];
    page.time.tv_sec = 9000;
    page.polled = (struct pollfd){ends[0], POLLIN, -1};
    signal(SIGUSR1, ignore);
    for (int at = 0; at < 3; at++) pthread_create(threads + at, NULL, sleep_early, (void *)(sleepers + at));
    for (int at = 0; at < 3; at++) await_call(sleepers + at, at == 1 ? SYS_poll : SYS_clock_nanosleep);
    page.time.tv_sec = 0;
    download();
    for (int at = 0; at < 3; at++) await_call(sleepers + at, SYS_restart_syscall);
    REQUIRE(pthread_kill(threads[0], SIGUSR1) == 0 && pthread_join(threads[0], NULL) == 0);
    REQUIRE(write(ends[1], "", 1) == 1 && pthread_join(threads[1], NULL) == 0);
    is_tidy = 0;
    REQUIRE(pthread_cancel(threads[2]) == 0 && pthread_join(threads[2], NULL) == 0 && is_tidy);
    look();
}

static void *write_early(void *thread) {
    *(volatile pid_t *)thread = gettid();
    REQUIRE(write(ends[1], page.large, LARGE) == LARGE);
    return NULL;
}

// It has sent a part of its bytes before the first watch.
static void early_writer(void) {
    pthread_t thread;
    char *copy = malloc(LARGE);
    for (int at = 0; at < LARGE; at++) page.large[at] = at % 251;
    pthread_create(&thread, NULL, write_early, (void *)sleepers);
    await_sleep(getpid(), sleepers);
    download();
    OK(clFinish(queue));
    REQUIRE(recv(ends[0], copy, LARGE, MSG_WAITALL) == LARGE && !memcmp(copy, page.large, LARGE));
    pthread_join(thread, NULL);
}

static void *wait_for_events(void *thread) {
    struct epoll_event event;
    *(volatile pid_t *)thread = gettid();
    REQUIRE(epoll_wait(events, &event, 1, -1) == 1);
    return NULL;
}

static void count(int signal) { stage += signal * getppid() != 0; }

// A signal that is ignored wakes no thread, and one that is blocked or handled still arrives.
static void stray_signals(void) {
    pthread_t thread;
    sigset_t urgent;
    events = epoll_create(1);
    epoll_ctl(events, EPOLL_CTL_ADD, ends[0], &(struct epoll_event){EPOLLIN, {0}});
    sigemptyset(&urgent), sigaddset(&urgent, SIGURG);
    sigprocmask(SIG_BLOCK, &urgent, NULL);
    raise(SIGURG);
    download();
    pthread_create(&thread, NULL, wait_for_events, (void *)sleepers);
    await_sleep(getpid(), sleepers);
    pid_t parent = getpid(), sender = fork();
    if (sender == 0) {
        if (read(ends[1], page.large + PAGE, 1) != 1) _exit(1);
        while (getppid() == parent && kill(parent, SIGWINCH) == 0) usleep(200);
        _exit(0);
    }
    REQUIRE(write(ends[0], "", 1) == 1);
    for (int at = 0; at < 10000; at++) getppid();
    REQUIRE(write(ends[1], "", 1) == 1 && pthread_join(thread, NULL) == 0);
    signal(SIGWINCH, count);
    while (stage < 100) getppid();
    REQUIRE(kill(sender, SIGKILL) == 0 && waitpid(sender, NULL, 0) == sender);
    OK(clFinish(queue));
    REQUIRE(sigtimedwait(&urgent, NULL, &(struct timespec){0, 0}) == SIGURG);
}

static sigjmp_buf escape;

static void jump(int signal) { siglongjmp(escape, signal); }

// A timer ends each read by a jump, at ever other points of its interception.
static void time_limits(void) {
    download();
    signal(SIGALRM, jump);
    for (volatile int at = 0; at < 3000; at++) {
        if (sigsetjmp(escape, 1) == 0) {
            setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 1 + at % 60}, NULL);
            REQUIRE(read(ends[0], page.text, 16) == -2);
        }
    }
    REQUIRE(write(ends[1], "hello", 6) == 6 && read(ends[0], page.text, 16) == 6);
    REQUIRE(strcmp(page.text, "hello") == 0);
    look();
}

// A read stops before a page that it cannot write, and takes no more from its file.
static void partial_buffers(void) {
    char *memory = mmap(NULL, 3 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    int file = open("/bin/sh", O_RDONLY);
    download();
    for (int at = 0; at < 4; at++) {
        REQUIRE(mprotect(memory + PAGE, PAGE, at & 1 ? PROT_READ : PROT_NONE) == 0);
        REQUIRE(read(file, memory, (2 + at / 2) * PAGE) == PAGE);
        REQUIRE(lseek(file, 0, SEEK_CUR) == (at + 1) * PAGE);
    }
    REQUIRE(write(ends[1], "hello", 6) == 6);
    REQUIRE(read(ends[0], memory + PAGE, 6) == -1 && errno == EFAULT);
    REQUIRE(read(ends[0], memory, 2 * PAGE) == 6 && strcmp(memory, "hello") == 0);
    look();
}

// A new program inherits blocked signals, the check's own among them.
static void inherited_mask(void) {
    char *words[] = {"grep", "-qx", "SigBlk:.0000000040000411", "/proc/self/status", NULL};
    sigset_t set;
    pid_t child;
    sigemptyset(&set);
    sigaddset(&set, SIGHUP), sigaddset(&set, SIGTRAP), sigaddset(&set, SIGSEGV), sigaddset(&set, SIGSYS);
    download();
    sigprocmask(SIG_SETMASK, &set, NULL);
    REQUIRE(execv("/absent", words) == -1 && errno == ENOENT);
    REQUIRE(posix_spawnp(&child, "grep", NULL, NULL, words, environ) == 0);
    await_status(child, 0);
    if ((child = fork()) == 0) {
        open_device(), download();
        execvp("grep", words);
    }
    await_status(child, 0);
    look();
}

static void asynchronous_io(void) {
    download();
    syscall(SYS_io_submit, 0, 0, NULL);
    look();
}

static void plain(void) {
    download();
    look();
}

// Goes on in a child that this process traces.
static void be_traced(void) {
    int status;
    pid_t child = fork();
    if (child == 0) return REQUIRE(ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0);
    while (waitpid(child, &status, 0) == child && WIFSTOPPED(status)) {
        ptrace(PTRACE_CONT, child, NULL, (void *)(long)WSTOPSIG(status));
    }
    exit(status != 0);
}

int main(int argc, char **argv) {
#define CASE(name) {#name, name}
    static const struct { const char *name; void (*run)(void); } cases[] = {
        CASE(idle), CASE(spawner), CASE(early_child), CASE(grandchild), CASE(untouched_memory),
        CASE(early_sleepers), CASE(early_writer), CASE(asynchronous_io), CASE(plain),
        CASE(stray_signals), CASE(time_limits), CASE(partial_buffers), CASE(inherited_mask),
    };
    name = argv[1], broken = argc > 2;
    if (getenv("TRACED")) be_traced();
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    open_device();
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        if (strncmp(name, cases[i].name, strlen(cases[i].name)) == 0) {
            cases[i].run();
            OK(clFinish(queue));
            puts("done");
        }
    }
    return 0;
}
