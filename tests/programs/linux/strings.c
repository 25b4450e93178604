/* Passes what is no string, or not all of one, as a `const char *`. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#ifdef CONFINED
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#endif

__attribute__((noipa)) void take(const char *text) { (void)text; }

int main(void) {
  char on_stack[] = "stack", *pages = mmap(NULL, 4 * 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  char *past_the_file = mmap(NULL, 4096, PROT_READ, MAP_SHARED, memfd_create("empty", 0), 0);
#ifdef CONFINED
  struct sock_filter rules[] = {
    BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 0, 1),
    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules})) return 99;
#endif
  memset(pages, 'x', 2 * 4096);
  strcpy(pages + 4093, "across");
  mprotect(pages + 2 * 4096, 4096, PROT_NONE);
  munmap(pages + 3 * 4096, 4096);
  errno = EDOM;
  take("constant");
  take(on_stack);
  take(strdup("heap"));
  take(pages + 4093);
  take(NULL);
  take(pages + 2 * 4096 - 3);
  take(pages + 2 * 4096 - 8);
  take(pages + 2 * 4096);
  take(pages + 3 * 4096);
  take(past_the_file);
  take((const char *)1);
  take((const char *)-1);
  return errno != EDOM;
}
