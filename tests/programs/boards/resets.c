/* Resets itself in the middle of a traced call. It first finds GARBAGE in no-init RAM, if defined. */
#include <board.h>

#include "drain.h"

static unsigned boots BOARD_NOINIT;

__attribute__((noipa)) unsigned boot(unsigned number)
{
#ifdef DRAIN
    drain_all();
#endif
    if (number == 1)
        board_reset();
    return number;
}

int main(void)
{
    boots++;
#ifdef GARBAGE
    extern volatile unsigned __tld_rings[40], __tld_blocks[256];
    static const unsigned kinds[] = {~0u, 0xDEADBEEF, 0x80000000, 1};
    for (unsigned i = 0, noise = GARBAGE; i < 40 + 256; i++) {
        noise = noise * 1664525 + 1013904223;
        /* The later garbage spares the identity, which a ring must not trust alone. */
        if (boots == 1 || i != 9)
            *(i < 40 ? &__tld_rings[i] : &__tld_blocks[i - 40]) = noise & 1024 ? noise : kinds[noise >> 30];
    }
#endif
    return boot(boots) != 2;
}
