/* A counter of WIDTH bits that the program moves itself, so that each record's true time is known. */
#include <stdint.h>
#include <tld.h>

#define WRAP ((uint64_t)1 << WIDTH)

static uint64_t now = WRAP - 5;

uint32_t read_counter(void)
{
    /* The bits that do not count hold anything. */
    return (uint32_t)(((DOWN ? ~now : now) & (WRAP - 1)) | (now * 0x9E3779B9u) << WIDTH);
}

__attribute__((noipa)) void mark(uint64_t truth)
{
    (void)truth;
}

int main(void)
{
    uint32_t noise = 1;
    for (int i = 0; i < 600; i++) {
        mark(now);
        noise = noise * 1664525 + 1013904223;
        if (i % 100 == 50) {
            for (int half = 0; half < 11; half++) {
                now += WRAP / 2 - 1;
                tld_tick();
            }
        } else if (i % 100 == 99) {
            /* The longest gap that needs no tick. */
            now += WRAP - WRAP / (WIDTH < 24 ? 16 : 256);
        } else {
            now += (noise >> (32 - WIDTH + 1)) >> noise % WIDTH;
        }
    }
    return 0;
}
