/* Threads that are named in each way, of which one laps its ring. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sys/prctl.h>

static pthread_barrier_t is_named;

__attribute__((noipa)) int work(int who) { return who; }

static void *by_itself(void *unused) {
  prctl(PR_SET_NAME, "longer than the kernel keeps");
  for (int turn = 0; turn < 2000; turn++) work(1);
  return unused;
}

static void *by_its_parent(void *unused) {
  work(0);
  pthread_barrier_wait(&is_named);
  pthread_barrier_wait(&is_named);
  work(2);
  return unused;
}

int main(void) {
  pthread_t first, second;
  pthread_barrier_init(&is_named, NULL, 2);
  pthread_create(&first, NULL, by_itself, NULL);
  pthread_create(&second, NULL, by_its_parent, NULL);
  pthread_barrier_wait(&is_named);
  pthread_setname_np(second, "reader");
  int is_refused = pthread_setname_np(second, "longer than the kernel takes") != 0;
  pthread_barrier_wait(&is_named);
  pthread_join(first, NULL);
  pthread_join(second, NULL);
  return work(3) != 3 || !is_refused;
}
