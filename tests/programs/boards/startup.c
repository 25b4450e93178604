/* Uses everything that the start-up code promises. */
#include <board.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static volatile int ticks, constructed;
static volatile int64_t big = -12345678901234;
static jmp_buf place;

__attribute__((constructor)) static void construct(void)
{
    constructed = 1;
}

/* Deeper than SPARC has register windows. */
__attribute__((noipa)) static int depth(int n, int jump)
{
    volatile int here = n;
    if (n == 0 && jump)
        longjmp(place, jump);
    return n ? depth(n - 1, jump) + here : 0;
}

static void tick(void)
{
    ticks += depth(ticks % 12, 0) >= 0;
}

int main(void)
{
    char *text = malloc(32);
    snprintf(text, 32, "%s-%04x", "abc", 0xbeefu);
    errno = 5;
    printf("%s %d [%5d|%-3u] %lld %.2f\n", text, (int)strlen(text), -42, 7u, (long long)(big / 1000), 2.5);
    free(text);

    int jumped = setjmp(place);
    if (!jumped)
        depth(20, 9);

    int wrong = 0;
    board_timer_start(50000, tick);
    for (int n = 0; ticks < 200; n = (n + 1) % 20)
        wrong += depth(n, 0) != n * (n + 1) / 2;
    board_idle();
    board_timer_stop();
    printf("%d %d %d %d\n", constructed, jumped, wrong, errno == 5 || errno == 4);
    return 3;
}
