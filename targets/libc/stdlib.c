/* Enough of <stdlib.h> for the examples and tests. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* What comes before each allocation. Freed ones are kept in a list, and reused whole. */
struct header {
    size_t size;
    struct header *next_free;
};

extern char __heap_start[], __heap_end[];
void _exit(int status) __attribute__((noreturn));

int errno;
static char *top = __heap_start;
static struct header *free_list;

static void *allocate(size_t size)
{
    for (struct header **link = &free_list; *link; link = &(*link)->next_free) {
        struct header *block = *link;
        if (block->size >= size) {
            *link = block->next_free;
            return block + 1;
        }
    }
    size_t room = __heap_end - top;
    if (size > room || room - size < 2 * sizeof(struct header))
        return NULL;
    struct header *block = (struct header *)top;
    block->size = (size + sizeof *block - 1) & -sizeof *block;
    top += sizeof *block + block->size;
    return block + 1;
}

static void release(void *memory)
{
    if (memory) {
        struct header *block = (struct header *)memory - 1;
        block->next_free = free_list;
        free_list = block;
    }
}

void *malloc(size_t size)
{
    return allocate(size);
}

void free(void *memory)
{
    release(memory);
}

void *calloc(size_t count, size_t size)
{
    void *memory = size && count > SIZE_MAX / size ? NULL : allocate(count * size);
    return memory ? memset(memory, 0, count * size) : NULL;
}

void *realloc(void *memory, size_t size)
{
    void *moved = allocate(size);
    if (moved && memory) {
        size_t old = ((struct header *)memory - 1)->size;
        memcpy(moved, memory, old < size ? old : size);
        release(memory);
    }
    return moved;
}

void exit(int status)
{
    _exit(status);
}

void abort(void)
{
    _exit(134);
}
