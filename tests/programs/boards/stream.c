/* Makes 2,000 calls, and sends READ bytes of the trace after each. */
#include "drain.h"
#include "step.h"

static void write_text(void *context, const char *text, size_t length)
{
    fwrite(text, 1, length, context);
}

int main(void)
{
    puts("booting");
    while (calls[0] < 2000) {
        call_step(0);
        drain(READ);
    }
    if (READ)
        drain_all();
#ifdef DUMP
    tld_dump(write_text, stdout);
#endif
    (void)write_text;
    printf("%u\n", records_made());
    return 0;
}
