/* Calls a traced function while .bss holds junk, as start-up code does that the link has not recognised. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

extern uint32_t __bss_start[], __bss_end[];

enum { VICTIM_WORDS = 256 };

__attribute__((noipa)) int early(int n)
{
    return n + 1;
}

/* Junk is often zeros, ones, small numbers and old pointers. */
static uint32_t junk(uint32_t *seed, volatile uint32_t *victim)
{
    uint32_t bits = *seed = *seed * 1664525u + 1013904223u;
    switch (bits >> 29) {
    case 0: return bits * 2654435761u;
    case 1: return bits >> 20 & 1 ? ~0u : bits >> 12 & 0xff;
    case 2:
    case 3: return (uint32_t)(uintptr_t)(victim + (bits >> 12) % (VICTIM_WORDS / 2));
    default: return 0;
    }
}

int main(void)
{
    volatile uint32_t *bss = __bss_start, *victim = calloc(VICTIM_WORDS, 4);
    size_t words = (size_t)(__bss_end - __bss_start);
    volatile uint32_t *kept = malloc(4 * words);
    uint32_t seed = 1, harm = 0;

    for (size_t word = 0; word < words; word++)
        kept[word] = bss[word];
    for (int boot = 0; boot < 1000; boot++) {
        for (size_t word = 0; word < words; word++)
            bss[word] = junk(&seed, victim);
        harm |= early(boot) != boot + 1;
    }
    for (size_t word = 0; word < words; word++)
        bss[word] = kept[word];
    for (size_t word = 0; word < VICTIM_WORDS; word++)
        harm |= victim[word];
    puts(harm ? "harmed" : "unharmed");
    return early(-1);
}
