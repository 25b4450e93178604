/* Four threads and a child share the tables. With an argument, the program is then killed. */
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "device.h"

static void *work(void *unused) {
  for (int round = 0; round < 5000; ++round) note(round % 1000, 1);
  return unused;
}

int main(int count, char **arguments) {
  pthread_t threads[4];
  (void)arguments;
  for (int index = 0; index < 4; ++index) pthread_create(&threads[index], 0, work, 0);
  if (fork() == 0) {
    work(0);
    _exit(0);
  }
  for (int index = 0; index < 4; ++index) pthread_join(threads[index], 0);
  wait(0);
  if (count > 1) raise(SIGKILL);
  return 0;
}
