/* Uses a traced function in the way that the first argument names. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

int work(int who, int step);
int in_handler(int count);

static int steps;

static void *run(void *who) {
  for (int step = 0; step < steps; step++) work((int)(long)who, step);
  return NULL;
}

static void threads(int at_once, int rounds) {
  pthread_t ids[64];
  for (int round = 0; round < rounds; round++) {
    for (long i = 0; i < at_once; i++) pthread_create(&ids[i], NULL, run, (void *)(round * at_once + i));
    for (int i = 0; i < at_once; i++) pthread_join(ids[i], NULL);
  }
}

static volatile int signals, leaves;
static sigjmp_buf start;

static void handle(int number) {
  (void)number;
  in_handler(signals++);
  if (leaves) siglongjmp(start, 1);
}

static void interrupted(int wanted) {
  static volatile int step;
  struct itimerval often = {{0, 50}, {0, 50}}, never = {{0, 0}, {0, 0}};
  signal(SIGALRM, handle);
  if (!sigsetjmp(start, 1)) setitimer(ITIMER_REAL, &often, NULL);
  while (signals < wanted) {
    work(0, step++);
    /* Keeps the trace short where signals come seldom. */
    if (step % 64 == 0) for (int seen = signals; seen == signals && step > 64 * signals;) {}
  }
  leaves = 0;
  setitimer(ITIMER_REAL, &never, NULL);
  printf("%d %d\n", step, signals);
}

static void children(void) {
  run((void *)0);
  for (long child = 1; child <= 2; child++) {
    /* The C library does not hear of the second. */
    if ((child == 1 ? fork() : syscall(SYS_fork)) == 0) {
      run((void *)child);
      if (child == 1) exit(0);
      _exit(0);
    }
  }
  run((void *)3);
  while (wait(NULL) > 0) {}
}

static long long now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000000000LL + time.tv_nsec;
}

int main(int argc, char **argv) {
  const char *what = argv[1];
  steps = argc > 2 ? atoi(argv[2]) : 0;
  if (!strcmp(what, "one")) run(NULL);
  if (!strcmp(what, "together")) threads(16, 1);
  if (!strcmp(what, "in-turn")) threads(2, 300);
  if (!strcmp(what, "signals")) interrupted(steps);
  if (!strcmp(what, "jumps")) leaves = 1, interrupted(steps);
  if (!strcmp(what, "fork")) children();
  if (!strcmp(what, "kill")) run(NULL), raise(SIGKILL);
  if (!strcmp(what, "nested")) run(NULL), fflush(stdout), steps = system(argv[3]);
  if (!strcmp(what, "exec")) run(NULL), execl(argv[0], argv[0], "one", "2", (char *)NULL);
  if (!strcmp(what, "limit")) run(NULL), threads(1, 1);
  if (!strcmp(what, "undisturbed")) {
    for (int descriptor = 3; descriptor < 100; descriptor++) close(descriptor);
    if (chdir("/")) return 1;
    errno = EDOM;
    run(NULL);
    printf("errno %d", errno);
    printf(", descriptor %d\n", open("/dev/null", O_RDONLY));
  }
  if (!strcmp(what, "clock")) {
    for (int step = 0; step < 3; step++) {
      long long before = now();
      work(0, step);
      printf("%lld %lld\n", before, now());
      usleep(20000);
    }
  }
  return 0;
}
