/* Passes strings from every kind of memory, and pointers that lead to none. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char in_data[] = "data", in_bss[8];

__attribute__((noipa)) void show(const char *text)
{
    (void)text;
}

int main(void)
{
    char on_stack[5000];
    strcpy(on_stack + 4900, "stack");
    show("constant");
    show(in_data);
    show(strcpy(in_bss, "bss"));
    show(strcpy((char *)malloc(100000) + 99990, "heap"));
    show(on_stack + 4900);
    show((const char *)DEVICE);
    show((const char *)UNMAPPED);
    show((const char *)UINTPTR_MAX);
    puts("alive");
    return 0;
}
