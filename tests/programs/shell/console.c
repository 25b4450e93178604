/* Gives `rtrace` the commands in SCRIPT, as a bare console would. `work` makes traced calls. */
#include <stdio.h>
#include <string.h>
#include <tld.h>

#include "traced.h"

static void print(void *context, const char *text, size_t length) {
  (void)context;
  while (length--) printf("%c", *text++);
}

static void print_hex(void *context, const char *bytes, size_t length) {
  (void)context;
  while (length--) printf("%02x", (unsigned char)*bytes++);
}

static int is(const char *word, const char *name) { return strcmp(word, name) == 0; }

static int run(int argc, char **argv) {
  static int round;
  static struct huge huge = { { 0xab, 0xcd } };
  if (is(argv[1], "work")) return add(++round, -2), note("a\"b\n", 0x1122334455667788, 1), 0;
  if (is(argv[1], "huge")) return weigh(huge), 0;
  if (is(argv[1], "flood")) {
    for (int count = 0; count < 500; ++count) add(count, 0);
    return 0;
  }
  if (is(argv[1], "api-save")) return tld_save(print_hex, NULL), printf("\n"), 0;
  if (is(argv[1], "api-disable")) return (int)tld_disable(argv[2], TLD_ALL_LEVELS);
  if (is(argv[1], "api-enable")) return (int)tld_enable(argv[2], TLD_UP_TO(MODULE));
  if (is(argv[1], "api-trigger")) return (int)tld_trigger(argv[2], TLD_ONLY(FUNCTION));
  return tld_rtrace(argc, argv, print, NULL);
}

int main(void) {
  static char script[] = SCRIPT;
  char *argv[8] = { "rtrace", script };
  int argc = 2;
  for (char *at = script; *at; ++at) {
    char letter = *at;
    if (letter != ' ' && letter != ';') continue;
    *at = 0;
    if (letter == ';') {
      printf("$ %s\n", argv[1]);
      printf("= %d\n", run(argc, argv));
      argc = 1;
    }
    argv[argc++] = at + 1;
  }
  return 0;
}
