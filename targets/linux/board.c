/* board.h for a Linux process. */
#include <signal.h>
#include <stddef.h>
#include <sys/time.h>
#include <unistd.h>

#include "../board.h"

static void (*timer_handler)(void);

static void on_alarm(int number)
{
    (void)number;
    timer_handler();
}

static void set_timer(unsigned microseconds)
{
    struct timeval period = {microseconds / 1000000, microseconds % 1000000};
    setitimer(ITIMER_REAL, &(struct itimerval){period, period}, NULL);
}

void board_timer_start(unsigned period_ns, void (*handler)(void))
{
    timer_handler = handler;
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm, .sa_flags = SA_RESTART}, NULL);
    set_timer(period_ns / 1000);
}

void board_timer_stop(void)
{
    set_timer(0);
}

void board_idle(void)
{
    pause();
}
