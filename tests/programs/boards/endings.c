/* Ends inside two traced calls, in the way that a key says. */
#include <stdio.h>
#include <stdlib.h>

static volatile int spinning = 1;
/* No board has anything here, and a LEON3 also minds the alignment. */
static int *volatile nowhere = (int *)0xF0000002ul;

__attribute__((noipa)) void finish(void)
{
    puts("finished");
}

__attribute__((noipa)) int inner(int key)
{
    switch (key) {
    case 'x':
        exit(7);
    case 't':
        __builtin_trap();
    case 'a':
        return *nowhere;
    case 'h':
        puts("hanging");
        fflush(stdout);
        while (spinning) {
        }
    }
    return 0;
}

__attribute__((noipa)) int outer(int key)
{
    return inner(key) + 1;
}

int main(void)
{
    outer(0);
    puts("ready");
    fflush(stdout);
    outer(getchar());
    finish();
    return 0;
}
