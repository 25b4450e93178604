/* A kernel that tld has never heard of. A job runs to its end, unless it lets a more urgent one in. */
#include <stdio.h>
#include <string.h>

#include <tld.h>

struct job {
    void (*run)(void);
    short rank;
    char label[10];
    char is_due;
};

static struct job *volatile running;

__attribute__((noipa)) void make_due(struct job *job)
{
    job->is_due = 1;
}

__attribute__((noipa)) void hand_over(struct job *job)
{
    running = job;
}

__attribute__((noipa)) int work(int amount)
{
    return amount;
}

static void run_job(struct job *job)
{
    struct job *before = running;
    make_due(job);
    hand_over(job);
    job->run();
    job->is_due = 0;
    hand_over(before);
}

static void ring(void)
{
    work(2);
}

static struct job alarm = {ring, 7, "alarm"};

static void sweep(void)
{
    work(1);
    run_job(&alarm);
    work(3);
}

static struct job chores = {sweep, 1, "chores"};

static void print(void *unused, const void *bytes, size_t size)
{
    fwrite(bytes, 1, size, stdout);
}

int main(void)
{
    char *command[] = {"rtrace", "trace"};
    run_job(&chores);
    tld_stop();
    return tld_rtrace(2, command, print, NULL);
}
