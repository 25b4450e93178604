/* A sound pipeline, and then whichever bugs the Makefile has planted. */
#include <stdio.h>
#include <stdlib.h>

#include "app.h"

static void supervisor(void *unused)
{
    run_pipeline();
#ifdef PLANT_inversion
    run_inversion();
#endif
#ifdef PLANT_leak
    run_leak();
#endif
#ifdef PLANT_deadlock
    run_deadlock();
#endif
    puts("done");
    exit(0);
}

int main(void)
{
    spawn(supervisor, "supervisor", 5);
    start_scheduler();
    return 1;
}
