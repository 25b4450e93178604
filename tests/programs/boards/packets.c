/* The benchmark's calls, drained in binary after each hundred, with text between. */
#include <stdio.h>
#include <tld.h>

__attribute__((noipa)) int f(int a, int b)
{
    return a + b;
}

#ifdef ONLY_PACKETS
enum { CALLS = 20000, HAS_TEXT = 0 };
#else
enum { CALLS = 2000, HAS_TEXT = 1 };
#endif

int main(void)
{
    for (int i = 0; i < CALLS; i++) {
        f(i, 7);
        if (i % 100 == 99) {
            unsigned char bytes[50];
            size_t length;
            while ((length = tld_drain_binary(bytes, sizeof bytes)))
                fwrite(bytes, 1, length, stdout);
            if (HAS_TEXT)
                fputs("gr\xf8n\n", stdout);
        }
    }
    return 0;
}
