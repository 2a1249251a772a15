// Empties its environment, and has the function that its first argument names run a script.
#define _GNU_SOURCE
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// More words than there are registers.
#define WORDS "sh", "-c", script, "0", "1", "2", "3", "4", "5", "6", (char *)NULL

int main(int argc, char **argv) {
    const char *how = argv[1], *script = argv[argc - 1];
    static char *many[2001] = {"A=kept"}, line[256];
    clearenv();
    if (execl("/absent", WORDS) != -1 || errno != ENOENT) return 3;
    if (!strcmp(how, "execle")) execle("/bin/sh", WORDS, many);
    for (int at = 1; at < 2000; at++) {
        if (asprintf(many + at, "V%d=", at) < 0) return 3;
    }
    if (!strcmp(how, "many")) execle("/bin/sh", WORDS, many);
    setenv("A", "kept", 1);
    if (!strcmp(how, "execl")) execl("/bin/sh", WORDS);
    if (!strcmp(how, "execlp")) execlp("sh", WORDS);
    if (!strcmp(how, "system")) return system(script) != 0;
    FILE *output = strcmp(how, "popen") ? NULL : popen(script, "r");
    while (output && fgets(line, sizeof line, output)) fputs(line, stdout);
    return !output || pclose(output) != 0;
}
