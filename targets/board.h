/* What the start-up code of every board gives the examples and tests, besides main(), printf(),
 * malloc(), <string.h> and exit(). tld itself needs none of it. */
#ifndef BOARD_H
#define BOARD_H

#ifdef __cplusplus
extern "C" {
#endif

/* A variable that start-up leaves as it was. */
#define BOARD_NOINIT __attribute__((section(".noinit")))

/* Calls `handler` from a timer interrupt (a signal on Linux) every `period_ns`, rounded down to
 * the timer's tick. The handler must not use floating point. */
void board_timer_start(unsigned period_ns, void (*handler)(void));
void board_timer_stop(void);

/* Sleeps until the next interrupt. */
void board_idle(void);

#ifdef BOARD_BARE_METAL
/* Starts the program again, with RAM as it is. */
void board_reset(void) __attribute__((noreturn));
#endif

#if defined(BOARD_BARE_METAL) && defined(__riscv)
/* Lets the second hart call `entry`. It may start a timer of its own. */
void board_start_second_hart(void (*entry)(void));
#endif

#ifdef __cplusplus
}
#endif

#endif
