/* What only Linux has: vfork, contexts, and variadic system calls. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

static ucontext_t home, away;
static char stack[65536];

void visit(void) {
  puts("away");
  swapcontext(&away, &home);
}

int main(void) {
  int status;
  struct stat file;
  if (vfork() == 0)
    _exit(3);
  wait(&status);
  printf("%d\n", WEXITSTATUS(status));

  getcontext(&away);
  away.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
  makecontext(&away, visit, 0);
  swapcontext(&home, &away);

  umask(0);
  unlink("made");
  fstat(open("made", O_CREAT | O_WRONLY, 0640), &file);
  printf("%o\n", file.st_mode & 0777);
  status = open("no/such/file", O_RDONLY);
  printf("%d %d\n", status, errno == ENOENT);
  return 0;
}
