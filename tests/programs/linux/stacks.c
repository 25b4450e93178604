/* Runs traced calls on stacks that the C library does not expect, as the first argument says. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

int work(int who, int step);

static int steps;

static int run(void *who) {
  for (int step = 0; step < steps; step++) work((int)(long)who, step);
  return 0;
}

static volatile int has_begun;

static void *spin(void *who) {
  pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
  for (int step = 0;; step++) {
    work((int)(long)who, step % 100);
    has_begun = 1;
    /* Keeps the trace short where the signal is slow to come. */
    while (step > 500) {}
  }
}

int main(int argc, char **argv) {
  char stack[1 << 16] __attribute__((aligned(16)));
  steps = atoi(argv[argc - 1]);
  if (!strcmp(argv[1], "clone")) {
    int child = CLONE(run, stack + sizeof stack, CLONE_VM | SIGCHLD, (void *)1);
    run(NULL);
    return waitpid(child, NULL, 0) != child;
  }
  for (long who = 0; who < steps; who++) {
    pthread_t id;
    has_begun = 0;
    pthread_create(&id, NULL, spin, (void *)who);
    while (!has_begun) sched_yield();
    pthread_cancel(id);
    pthread_join(id, NULL);
  }
  return 0;
}
