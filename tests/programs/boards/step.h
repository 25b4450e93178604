/* A traced function whose records prove themselves whole, and count the calls of each caller. */
#include <stdint.h>

static volatile uint32_t calls[4];

__attribute__((noipa)) uint32_t step(uint32_t caller, uint32_t n, uint32_t check)
{
    /* A varying length lets a steady timer strike every instruction in turn. */
    for (volatile uint32_t spin = caller ? 0 : check >> 28; spin; spin--) {
    }
    return caller << 28 | n;
}

static inline void call_step(uint32_t caller)
{
    uint32_t n = calls[caller]++;
    step(caller, n, (n * 2654435761u) ^ caller);
}

static inline unsigned records_made(void)
{
    return 2 * (calls[0] + calls[1] + calls[2] + calls[3]);
}
