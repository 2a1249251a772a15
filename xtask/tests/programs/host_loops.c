// Long loops on the pages of bytes in flight. The first argument names a case, and a second one
// selects its broken form. A case that ends prints "done".
#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 200
#include <CL/cl.h>
#include <dlfcn.h>
#include <immintrin.h>
#include <math.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>
#include <unwind.h>

#define REQUIRE(it) ((it) ? (void)0 : (printf("line %d: %s\n", __LINE__, #it), exit(3)))
#define OK(call) REQUIRE((call) == CL_SUCCESS)
#define CASE __attribute__((noinline)) static void

enum { PAGE = 4096, MANY = 300000 };
static cl_command_queue queue;
static cl_mem buffer;
static int broken;
static volatile long sink;
static volatile __attribute__((aligned(PAGE))) long pages[3][PAGE / 8];

static void download(volatile void *to, size_t size) {
    OK(clEnqueueReadBuffer(queue, buffer, CL_FALSE, 0, size, (void *)to, 0, NULL, NULL));
}

static void finish(void) { OK(clFinish(queue)); }

static void finish_if_fixed(void) {
    if (!broken) finish();
}

CASE counter(void) {
    volatile long words[3] = {0};
    download(words + 1, 8);
    for (long i = 0; i < 10 * MANY; i++) words[0]++, words[2]--;
    finish_if_fixed();
    sink = words[1];
    finish();
    REQUIRE(words[0] == 10 * MANY && words[2] == -10 * MANY);
}

CASE three_pages(void) {
    for (int at = 0; at < 3; at++) download(pages[at], 8), download(pages[at] + 2, 8);
    for (int i = 0; i < MANY; i++) pages[i % 3][1] += i % 1000 == 0 ? getppid() : 1;
    finish_if_fixed();
    sink = pages[2][2];
}

// The loop reads an upload's source, and the bytes of a download that has finished.
CASE other_commands(void) {
    volatile long *page = pages[0];
    download(page + 2, 8), finish();
    OK(clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 8, 8, (void *)(page + 1), 0, NULL, NULL));
    download(page, 8), download(page + 3, 8);
    for (int i = 0; i < MANY; i++) page[2] += page[1];
    finish_if_fixed();
    page[1] = page[1];
}

CASE many_rounds(void) {
    for (int round = 0; round < 450; round++) {
        download(pages[0], 8);
        for (int i = 0; i < 125; i++) pages[0][1 + i] = i;
        if (round == 449 && broken) sink = pages[0][0];
        finish();
    }
}

static inline __attribute__((always_inline)) void move(volatile long *to, volatile long *from, long words) {
    __asm__ volatile("rep movsq" : "+D"(to), "+S"(from), "+c"(words) : : "memory");
}

CASE strings(void) {
    download(pages[0] + 200, 8);
    for (int i = 0; i < MANY / 10; i++) move(pages[0], pages[0] + 100, 100);
    move(pages[0], pages[0] + 100, 100 + broken);
}

static __thread long turns;
static jmp_buf escape;
static volatile sig_atomic_t ticks;

static void tick(int signal) { ticks += signal; }

static int compare(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }

static long descend(int depth) {
    if (depth == 0 && turns % 3 == 0) longjmp(escape, 1);
    return depth == 0 ? 1 : depth * 3 + descend(depth - 1) % 1001;
}

// The C library's code and the compiler's, on every kind of register.
static unsigned long mix(unsigned long seed, char *room) {
    int *numbers = (int *)room;
    float *floats = (float *)(room + 256);
    char *text = room + 512;
    for (int i = 0; i < 64; i++) numbers[i] = (seed = seed * 6364136223846793005 + 1) >> 44;
    qsort(numbers, 64, sizeof *numbers, compare);
    for (int i = 0; i < 64; i++) floats[i] = numbers[i] * 0.5f + numbers[63 - i];
    snprintf(text, 200, "%d %.9g %Lg", numbers[7], sin(floats[9]) + exp(floats[3] / 1e6), 1.0L / seed);
    memmove(text + 300, room, 100 + seed % 2500);
    seed += strlen(text) + strtol(text, NULL, 10) + (unsigned long)(1e6 * fabs(atof(strchr(text, ' '))));
    switch (seed % 6) {
    case 0: seed ^= __atomic_add_fetch(numbers, 5, __ATOMIC_SEQ_CST); break;
    case 1: seed += (unsigned __int128)seed * seed >> 64; break;
    case 2: seed -= __builtin_popcountl(seed); break;
    case 3: seed += __builtin_add_overflow(numbers[63] * 2000, numbers[62] * 2000, numbers); break;
    case 4: free(memset(malloc(64), 0, 64)); break;
    default: seed /= 3;
    }
    turns++;
    return seed + text[320];
}

static unsigned long workload(char *room) {
    volatile unsigned long sum = turns = 0;
    memset(room, 0, 3500);
    for (volatile int i = 0; i < 3000; i++) {
        sum = mix(sum, room);
        if (setjmp(escape) == 0) sum += descend(9);
    }
    return sum;
}

// It is on the stack, and beside a second download, under a timer.
CASE varied_code(void) {
    volatile long result = 0;
    char *room = (char *)(pages[1] + 8);
    unsigned long expected = workload(room);
    signal(SIGALRM, tick);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 5000}, {0, 5000}}, NULL);
    download(&result, 8), download(pages[1], 8);
    REQUIRE(workload(room) == expected);
    for (ticks = 0; ticks == 0;) pages[1][1]++;
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 0}}, NULL);
    finish_if_fixed();
    sink = result;
    finish();
}

CASE changed_code(void) {
    int rights = PROT_READ | PROT_WRITE | PROT_EXEC;
    volatile unsigned char *code = mmap(NULL, PAGE, rights, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    code[0] = 0xb8, code[5] = 0xc3; // mov eax, 0; ret
    download(pages[0], 8);
    for (int version = 1; version < 100; version++) {
        code[1] = version;
        for (int i = 0; i < 1000; i++) pages[0][1] += ((int (*)(void))code)();
    }
    finish_if_fixed();
    sink = pages[0][0];
    REQUIRE(pages[0][1] == 4950 * 1000);
}

static sigjmp_buf recovery;
static void *volatile fault_address, *volatile fault_pc;

static void recover(int signal, siginfo_t *info, void *context) {
    fault_address = info->si_addr;
    fault_pc = (void *)((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
    siglongjmp(recovery, signal);
}

// The program's handler sees a fault where it would have without the check.
CASE own_faults(void) {
    extern char wild_load[];
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = recover, .sa_flags = SA_SIGINFO}, NULL);
    download(pages[0], 8);
    for (volatile long address = 8; address < 1 << 16; address <<= 10) {
        if (sigsetjmp(recovery, 1) == 0) {
            for (int i = 0; i < 1000; i++) pages[0][1]++;
            __asm__ volatile("wild_load: mov (%0), %%rax" : : "r"(address) : "rax");
        }
        REQUIRE(fault_address == (void *)address && fault_pc == wild_load);
    }
    finish_if_fixed();
    sink = pages[0][0];
}

extern char wild_divide[], wild_read[], wild_opcode[];
static volatile int has_unwound;

static _Unwind_Reason_Code visit(struct _Unwind_Context *frame, void *unused) {
    has_unwound |= _Unwind_GetIP(frame) == (_Unwind_Ptr)fault_pc;
    return _URC_NO_REASON;
}

static void unwind(int signal, siginfo_t *info, void *context) {
    fault_pc = (void *)((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
    _Unwind_Backtrace(visit, NULL);
    recover(signal, info, context);
}

// So does one for another signal that an instruction raises. It never returns, and restores no mask.
CASE other_faults(void) {
    static const int signals[] = {SIGFPE, SIGBUS, SIGILL};
    char *const places[] = {wild_divide, wild_read, wild_opcode};
    char *beyond = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, memfd_create("empty", 0), 0);
    struct sigaction action = {.sa_sigaction = unwind, .sa_flags = SA_SIGINFO | SA_NODEFER}, old;
    sigaction(SIGFPE, &action, NULL);
    download(pages[0], 8);
    sigaction(SIGBUS, &action, NULL), sigaction(SIGILL, &action, NULL);
    for (volatile int at = 0; at < 3; at++) {
        if (sigsetjmp(recovery, 0) == 0) {
            for (int i = 0; i < 1000; i++) pages[0][1]++;
            if (at == 0) __asm__ volatile("xor %%ecx, %%ecx; wild_divide: div %%ecx" : : : "rax", "rcx", "rdx");
            if (at == 1) __asm__ volatile("wild_read: mov (%0), %%rax" : : "r"(beyond) : "rax");
            __asm__ volatile("wild_opcode: .byte 0xf0, 0x01, 0xc0"); // lock add eax, eax
        }
        REQUIRE(fault_pc == places[at] && fault_address == (at == 1 ? beyond : places[at]));
        if (broken) sink = pages[0][0];
        sigset_t blocked;
        sigprocmask(SIG_BLOCK, NULL, &blocked), sigaction(signals[at], NULL, &old);
        REQUIRE(has_unwound-- && !sigismember(&blocked, SIGTERM) && old.sa_sigaction == unwind);
    }
}

static volatile int is_hot, is_over, laps;

static void *keep_counting(void *word) {
    for (long i = 0; !is_over; i++, laps++) is_hot |= i == MANY, ++*(volatile long *)word;
    return NULL;
}

// One thread loads while another is in its loop. Sleeps meanwhile are not cut short.
CASE other_thread(void) {
    pthread_t thread;
    download(pages[0], 8);
    pthread_create(&thread, NULL, keep_counting, (void *)(pages[0] + 1));
    while (!is_hot) REQUIRE(usleep(100) == 0);
    for (int i = 0; i < 20; i++) {
        for (int seen = laps; seen == laps;) {}
        if (i < 19) REQUIRE(usleep(1) == 0);
    }
    if (broken) sink = pages[0][0];
    is_over = 1;
    pthread_join(thread, NULL);
}

// Both threads loop on the page.
CASE two_loops(void) {
    pthread_t thread;
    download(pages[0], 8);
    pthread_create(&thread, NULL, keep_counting, (void *)(pages[0] + 1));
    for (long i = 0; i < MANY || !is_hot; i++) pages[0][2]++;
    for (int seen = laps; seen == laps;) {}
    if (broken) sink = pages[0][0];
    is_over = 1;
    pthread_join(thread, NULL);
}

// A signal that cannot be blocked is sent to a thread in its loop. It comes in a loaded file's code.
static void note_pc(int signal, siginfo_t *info, void *context) {
    fault_pc = (void *)((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
}

CASE sent_fault(void) {
    timer_t timer;
    sigaction(SIGFPE, &(struct sigaction){.sa_sigaction = note_pc, .sa_flags = SA_SIGINFO}, NULL);
    timer_create(CLOCK_THREAD_CPUTIME_ID, &(struct sigevent){.sigev_signo = SIGFPE}, &timer);
    download(pages[0], 8);
    for (int round = 1; round < 6; round++) {
        fault_pc = NULL;
        timer_settime(timer, 0, &(struct itimerspec){{0, 0}, {0, 5000000}}, NULL);
        while (fault_pc == NULL) pages[0][1]++;
        REQUIRE(dladdr(fault_pc, &(Dl_info){0}));
    }
    if (broken) sink = pages[0][0];
}

// A lane whose mask is clear loads nothing. Only the last lane of the last gather races.
__attribute__((target("avx2"))) CASE gathers(void) {
    const int *table = (const int *)pages[0] + 100;
    __m256i sums = {0}, at = _mm256_setr_epi32(-9, 1, 2, 3, 4, 5, -1, 0);
    __m256i far = _mm256_setr_epi64x(-3, 1, 2, 3);
    for (int i = 0; i < PAGE / 8; i++) pages[0][i] = 1L << 32 | 1;
    download(pages[0] + 100, 8);
    for (int i = 0; i <= MANY; i++) {
        __m256i mask = _mm256_setr_epi32(-1, -1, -1, -1, -1, -1, -1, i < MANY ? -1 : -broken);
        at = _mm256_insert_epi32(at, i < MANY ? 6 : 100, 7);
        __asm__ volatile("" : "+x"(at), "+x"(far) : : "memory");
        sums += _mm256_mask_i32gather_epi32(_mm256_set1_epi32(1), table, at, mask, 4);
        sums += _mm256_i64gather_epi64((const long long *)table, far, 8);
    }
    sink = sums[3];
    REQUIRE(broken || (sums[0] == (2 * MANY + 2) * (1L << 32 | 1) && sums[3] == sums[0]));
}

// Vectors span the eight bytes in flight, and their masks leave those out unless the case is broken.
#define MASKED(name, features, type, access) \
    __attribute__((target(features))) CASE name(void) { \
        type *at = (type *)(pages[0] + 100) - 16 / sizeof(type); \
        unsigned long flying = ((1UL << 8 / sizeof(type)) - 1) << 16 / sizeof(type); \
        volatile unsigned long mask = broken ? flying & ~(flying >> 1) : ~flying; \
        __m256i signs = _mm256_setr_epi32(-1, -1, -1, -1, 0, -broken, -1, -1); \
        download(pages[0] + 100, 8); \
        for (int i = 0; i < 300; i++) pages[0][0]++; \
        access; \
    }
#define RAMP _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15)
MASKED(load_by_signs, "avx2", int, sink = _mm256_maskload_epi32(at, signs)[2])
MASKED(store_by_signs, "avx2", float, _mm256_maskstore_ps(at, signs, _mm256_set1_ps(1)))
MASKED(load_bytes, "avx512bw", char, sink = _mm512_maskz_loadu_epi8(mask, at)[2])
MASKED(store_doubles, "avx512bw", double, _mm512_mask_storeu_pd(at, mask, _mm512_set1_pd(1)))
MASKED(narrow_shorts, "avx512bw", short, _mm512_mask_cvtepi32_storeu_epi16(at, mask, RAMP))
MASKED(wide_gather, "avx512bw", int, sink = (_mm512_mask_i32gather_epi32(RAMP, mask, RAMP, at, 4))[2])
MASKED(scatter, "avx512bw", int, _mm512_mask_i32scatter_epi32((at - 10), (mask << 10), RAMP, RAMP, 4))

// Each turn has what `printf` and thread-local variables need.
CASE printing(void) {
    char *text = (char *)(pages[0] + 8);
    download(pages[0], 8);
    for (volatile long *count = &turns; *count < MANY / 2; ++*count) sprintf(text, "%f", *count / 7.0);
    finish_if_fixed();
    sink = pages[0][0];
    REQUIRE(strcmp(text, "21428.428571") == 0);
}

// No translation has `cmps`.
CASE odd_instruction(void) {
    download(pages[0], 8);
    for (int i = 0; i < MANY; i++) {
        const long *a = &turns, *b = &turns;
        pages[0][1]++;
        __asm__ volatile("cmpsb" : "+D"(a), "+S"(b) : : "cc");
    }
}

int main(int argc, char **argv) {
#define ENTRY(name) {#name, name}
    static const struct { const char *name; void (*run)(void); } cases[] = {
        ENTRY(counter), ENTRY(three_pages), ENTRY(other_commands), ENTRY(many_rounds), ENTRY(strings),
        ENTRY(varied_code), ENTRY(changed_code), ENTRY(own_faults), ENTRY(printing),
        ENTRY(odd_instruction), ENTRY(other_faults), ENTRY(other_thread), ENTRY(two_loops),
        ENTRY(sent_fault), ENTRY(gathers), ENTRY(load_by_signs), ENTRY(store_by_signs), ENTRY(load_bytes),
        ENTRY(store_doubles), ENTRY(narrow_shorts), ENTRY(wide_gather), ENTRY(scatter),
    };
    cl_platform_id platform;
    cl_device_id device;
    broken = argc > 2;
    OK(clGetPlatformIDs(1, &platform, NULL));
    OK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, 64, (void *)pages, NULL);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        if (strcmp(argv[1], cases[i].name) == 0) {
            cases[i].run();
            finish();
            puts("done");
        }
    }
    return 0;
}
