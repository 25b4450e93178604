#include <stdio.h>
#include <tld.h>

/* Sends up to `size` bytes of the trace to the console. */
static inline size_t drain(size_t size)
{
    char text[256];
    return fwrite(text, 1, tld_drain(text, size < sizeof text ? size : sizeof text), stdout);
}

static inline void drain_all(void)
{
    while (drain(256)) {
    }
}
