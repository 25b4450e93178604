/* The benchmark's calls, drained in binary after each hundred, with text between. */
#include <stdio.h>
#include <tld.h>

__attribute__((noipa)) int f(int a, int b)
{
    return a + b;
}

int main(void)
{
    for (int i = 0; i < 2000; i++) {
        f(i, 1);
        if (i % 100 == 99) {
            unsigned char bytes[50];
            size_t length;
            while ((length = tld_drain_binary(bytes, sizeof bytes)))
                fwrite(bytes, 1, length, stdout);
            fputs("gr\xf8n\n", stdout);
        }
    }
    return 0;
}
