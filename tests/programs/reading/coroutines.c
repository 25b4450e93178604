/* Three coroutines make the same call, on stacks whose addresses differ only in their high bits. */
#include <stdlib.h>
#include <ucontext.h>

enum { COUNT = 3, STACK = 1 << 20 };

static ucontext_t scheduler, coroutines[COUNT];

__attribute__((noipa)) void yield(int id)
{
    if (id < COUNT)
        swapcontext(&coroutines[id], &scheduler);
}

__attribute__((noipa)) int job(int id)
{
    yield(id);
    return 100 + id;
}

static void body(int id)
{
    job(id);
}

int main(void)
{
    char *stacks = malloc(COUNT * STACK);
    job(COUNT);
    for (int id = 0; id < COUNT; id++) {
        getcontext(&coroutines[id]);
        coroutines[id].uc_stack = (stack_t){.ss_sp = stacks + id * STACK, .ss_size = STACK};
        coroutines[id].uc_link = &scheduler;
        makecontext(&coroutines[id], (void (*)(void))body, 1, id);
    }
    for (int turn = 0; turn < 2 * COUNT; turn++)
        swapcontext(&scheduler, &coroutines[turn % COUNT]);
}
