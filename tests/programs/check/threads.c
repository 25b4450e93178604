/* POSIX threads that lock and allocate soundly, and then have the bugs that BUGS names. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { WORKERS = 3, TURNS = 150, POOL = 12 };

pthread_mutex_t accounts = PTHREAD_MUTEX_INITIALIZER, journal = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t nested = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static pthread_mutex_t strict = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t both_hold;
static void *volatile pool[POOL], *volatile latest;
static int turn;

static int has(const char *bug) { return getenv("BUGS") && strstr(getenv("BUGS"), bug); }

static struct timespec in_a_millisecond(void) {
  struct timespec time;
  clock_gettime(CLOCK_REALTIME, &time);
  time.tv_sec += (time.tv_nsec + 1000000) / 1000000000;
  time.tv_nsec = (time.tv_nsec + 1000000) % 1000000000;
  return time;
}

__attribute__((noinline)) void handle_request(int number) {
  latest = malloc(40);
  if (number % 4 != 0 || !has("leak")) free(latest);
}

static void take_turn(void) {
  static char *volatile text;
  if (turn < POOL) pool[turn] = calloc(1, 100);
  text = realloc(text, 16 * turn + 1);
  handle_request(turn);
  pthread_mutex_lock(&nested);
  pthread_mutex_lock(&nested);
  pthread_mutex_unlock(&nested);
  pthread_mutex_unlock(&nested);
  pthread_mutex_lock(&strict);
  pthread_mutex_lock(&strict);
  pthread_mutex_unlock(&strict);
}

static void *worker(void *index) {
  for (int own = (long)index; own < TURNS; own += WORKERS) {
    pthread_mutex_lock(&accounts);
    while (turn != own) pthread_cond_wait(&changed, &accounts);
    pthread_mutex_lock(&journal);
    take_turn();
    turn++;
    pthread_mutex_unlock(&journal);
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&accounts);

    /* The wrong order is safe for one that does not wait. */
    pthread_mutex_lock(&journal);
    if (pthread_mutex_trylock(&accounts) == 0) pthread_mutex_unlock(&accounts);
    pthread_mutex_unlock(&journal);
  }
  return NULL;
}

static void *in_order(void *unused) {
  pthread_mutex_lock(&accounts);
  pthread_barrier_wait(&both_hold);
  pthread_mutex_lock(&journal);
  pthread_mutex_unlock(&journal);
  pthread_mutex_unlock(&accounts);
  return unused;
}

static void *backwards(void *unused) {
  pthread_mutex_lock(&journal);
  pthread_barrier_wait(&both_hold);
  struct timespec limit = in_a_millisecond();
  if (has("deadlock"))
    pthread_mutex_lock(&accounts);
  else
    pthread_mutex_timedlock(&accounts, &limit);
  pthread_mutex_unlock(&journal);
  return unused;
}

static void *forgetful(void *unused) {
  pthread_mutex_lock(&journal);
  pthread_mutex_lock(&journal);
  return unused;
}

/* glibc marks a mutex so once a thread is about to sleep on it. */
static void await_contention(pthread_mutex_t *mutex) {
  while (__atomic_load_n(&mutex->__data.__lock, __ATOMIC_SEQ_CST) != 2) usleep(1000);
}

int main(void) {
  pthread_t threads[WORKERS];
  for (int block = 0; block < 40; block++) latest = malloc(24);
  for (long index = 0; index < WORKERS; index++) pthread_create(&threads[index], NULL, worker, (void *)index);
  for (int index = 0; index < WORKERS; index++) pthread_join(threads[index], NULL);

  if (has("relock")) {
    pthread_create(&threads[0], NULL, forgetful, NULL);
    await_contention(&journal);
    return 0;
  }
  pthread_barrier_init(&both_hold, NULL, 2);
  pthread_create(&threads[0], NULL, in_order, NULL);
  pthread_create(&threads[1], NULL, backwards, NULL);
  if (has("deadlock")) {
    await_contention(&accounts);
    await_contention(&journal);
    return 0;
  }
  for (int index = 0; index < 2; index++) pthread_join(threads[index], NULL);
  return 0;
}
