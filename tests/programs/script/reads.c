/* Two processes open and read files. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

int main(void) {
  char path[] = "/dev/zero", bytes[16];
  int zero = open(path, O_RDONLY);
  if (pread(zero, bytes, 3, 0) + pread(zero, bytes, 4, 0) != 7) return 1;
  pid_t child = fork();
  if (child == 0) _exit(pread(open("/dev/null", O_RDONLY), bytes, 16, 0));
  wait(0);
  printf("%d %d %d\n", getpid(), child, zero);
  return 0;
}
