/* Allows itself only the system calls that it needs, and then makes traced calls in the way that
 * the first argument names. Any other system call kills it. */
#define _GNU_SOURCE
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

int work(int who, int step);
int in_handler(int count);

#define ALLOW(call) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

static void confine(void) {
  struct sock_filter rules[] = {
    BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
    ALLOW(exit_group), ALLOW(rt_sigreturn), ALLOW(clone), ALLOW(set_robust_list), ALLOW(wait4),
    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
  };
  struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter)) exit(99);
}

static int steps;
static volatile int signals;

static void run(int who) {
  for (int step = 0; step < steps; step++) work(who, step);
}

static void *thread(void *unused) {
  confine();
  run(1);
  exit(0);
  return unused;
}

static void handle(int number) {
  (void)number;
  in_handler(signals++);
}

int main(int argc, char **argv) {
  struct itimerval often = {{0, 100}, {0, 100}};
  pthread_t id;
  int status = 0;
  steps = atoi(argv[argc - 1]);
  if (!strcmp(argv[1], "thread")) pthread_create(&id, NULL, thread, NULL), pause();
  if (!strcmp(argv[1], "signals")) signal(SIGALRM, handle), setitimer(ITIMER_REAL, &often, NULL);
  confine();
  run(0);
  if (!strcmp(argv[1], "fork")) {
    if (fork() == 0) return run(1), 0;
    wait(&status);
  }
  return status != 0;
}
