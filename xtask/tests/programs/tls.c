// With SIZE, a library with that much initial-exec TLS. Without, a program that uses it, and then
// has a child start a thread with the smallest stack.
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#ifdef SIZE
static __thread char bytes[SIZE] __attribute__((tls_model("initial-exec")));
__attribute__((constructor)) static void greet(void) { write(1, "once\n", 5); }
char *last(void) { return &bytes[SIZE - 1]; }
#else
char *last(void) __attribute__((weak));

static void *nothing(void *argument) { return argument; }

int main(int argc, char **argv) {
    pthread_attr_t small;
    pthread_t thread;
    if (last) {
        *last() = 1;
        printf("[%s] [%s]\n", argv[1], getenv("GLIBC_TUNABLES"));
        fflush(stdout);
        return execl("./small", "./small", NULL);
    }
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, PTHREAD_STACK_MIN);
    return pthread_create(&thread, &small, nothing, NULL) || pthread_join(thread, NULL);
}
#endif
