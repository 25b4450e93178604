/* Makes traced calls, and looks at or upsets what is around it, as the first argument says. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

int work(int who, int step);

static void run(int who, int steps) {
  for (int step = 0; step < steps; step++) work(who, step);
}

static volatile int is_done;

static void *busy(void *unused) {
  run(0, 1000000);
  is_done = 1;
  return unused;
}

static void reopen(void) {
  pthread_t id;
  struct stat data;
  int moved = 0;
  pthread_create(&id, NULL, busy, NULL);
  while (!is_done) {
    closefrom(3);
    moved += open("data", O_RDWR | O_CREAT, 0644) != 3;
  }
  stat("data", &data);
  printf("%ld bytes, %d other descriptors\n", (long)data.st_size, moved);
}

static void look_for_children(void) {
  char path[64], list[64] = "";
  sigset_t pending;
  int waited = waitpid(-1, NULL, WNOHANG | __WALL), reason = errno;
  sigpending(&pending);
  sprintf(path, "/proc/self/task/%d/children", getpid());
  if (read(open(path, O_RDONLY), list, sizeof list - 1) < 0) list[0] = 0;
  printf("%d %d %d [%s]\n", waited, reason == ECHILD, sigismember(&pending, SIGCHLD), list);
}

int main(int argc, char **argv) {
  const char *what = argv[argc - 1];
  char byte;
  if (!strcmp(what, "reopen")) return reopen(), 0;
  run(0, 1000);
  if (!strcmp(what, "children")) look_for_children();
  if (!strcmp(what, "wait")) printf("%d\n", wait(NULL));
  if (!strcmp(what, "_exit")) _exit(0);
  if (!strcmp(what, "group")) kill(0, SIGKILL);
  if (!strcmp(what, "pause")) {
    /* The end of its output says that it has got here. */
    close(1);
    if (read(0, &byte, 1) < 0) return 1;
    run(1, 1000);
  }
  return 0;
}
