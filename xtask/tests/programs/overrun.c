// Writes past a block from `malloc`, and loses it.
#include <stdlib.h>

int main(void) {
    char *volatile block = malloc(9);
    block[9] = 1;
    block = NULL;
}
