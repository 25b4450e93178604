/* Enough of <string.h> for the examples and tests. */
#include <string.h>

/* Or GCC would turn each of these loops into a call of the function that it is in. */
#pragma GCC optimize("no-tree-loop-distribute-patterns")

/* The compiler itself calls the first four, so link-time optimisation must keep them. */
__attribute__((used)) void *memcpy(void *to, const void *from, size_t count)
{
    for (size_t i = 0; i < count; i++)
        ((char *)to)[i] = ((const char *)from)[i];
    return to;
}

__attribute__((used)) void *memmove(void *to, const void *from, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        size_t at = to < from ? i : count - 1 - i;
        ((char *)to)[at] = ((const char *)from)[at];
    }
    return to;
}

__attribute__((used)) void *memset(void *to, int byte, size_t count)
{
    while (count--)
        ((char *)to)[count] = byte;
    return to;
}

__attribute__((used)) int memcmp(const void *left, const void *right, size_t count)
{
    for (const unsigned char *a = left, *b = right; count--; a++, b++)
        if (*a != *b)
            return *a - *b;
    return 0;
}

size_t strlen(const char *text)
{
    size_t length = 0;
    while (text[length])
        length++;
    return length;
}

int strncmp(const char *left, const char *right, size_t count)
{
    for (; count && *left && *left == *right; count--)
        left++, right++;
    return count ? (unsigned char)*left - (unsigned char)*right : 0;
}

int strcmp(const char *left, const char *right)
{
    return strncmp(left, right, (size_t)-1 / 2);
}

char *strcpy(char *to, const char *from)
{
    for (char *at = to; (*at++ = *from++);) {
    }
    return to;
}

char *strchr(const char *text, int byte)
{
    for (; *text != (char)byte; text++)
        if (!*text)
            return NULL;
    return (char *)text;
}

size_t strspn(const char *text, const char *accepted)
{
    size_t length = 0;
    while (text[length] && strchr(accepted, text[length]))
        length++;
    return length;
}

size_t strcspn(const char *text, const char *rejected)
{
    size_t length = 0;
    while (!strchr(rejected, text[length]))
        length++;
    return length;
}
