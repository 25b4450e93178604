/* Passes pointers to functions, to variables and into them. */
struct port {
    int baud;
    char fifo[2][4];
    union { int word; short halves[2]; } status;
};
struct board { long id; struct port ports[3]; } board;
static char line[16];
struct job { void (*run)(void); void *data; };

static void blink(void)
{
    line[0]++;
}

__attribute__((noipa)) void *pass(void *pointer)
{
    return pointer;
}

__attribute__((noipa)) void start(struct job job)
{
    job.run();
}

int main(void)
{
    int local;
    pass(&board);
    pass(&board.ports[1]);
    pass(&board.ports[2].fifo[1][3]);
    pass(&board.ports[0].status.halves[1]);
    pass(&local);
    pass((void *)8);
    start((struct job){blink, line + 5});
    return 0;
}
