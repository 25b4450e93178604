/* Adds `hex FILE` to the shell, to get a file off the target. RTEMS 6's own `hexdump` crashes. */
#include <rtems/shell.h>
#include <rtems/sysinit.h>
#include <stdio.h>

static int hex(int argc, char **argv) {
  FILE *file = argc == 2 ? fopen(argv[1], "rb") : NULL;
  if (file == NULL) return 1;
  for (int byte; (byte = fgetc(file)) != EOF;) fprintf(stdout, "%02x", byte);
  fputc('\n', stdout);
  return fclose(file);
}

static void add_command(void) { rtems_shell_add_cmd("hex", "files", "hex FILE", hex); }

RTEMS_SYSINIT_ITEM(add_command, RTEMS_SYSINIT_LAST, RTEMS_SYSINIT_ORDER_LAST);
