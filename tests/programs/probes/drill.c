/* An operator narrows a search down while the example server runs. */
#include <server.h>
#include <stdio.h>
#include <tld.h>

static void print(void *context, const char *text, size_t length) {
  (void)context;
  while (length--) putchar(*text++);
}

static void rtrace(char *verb, char *pattern, char *option, char *level) {
  char *words[] = {"rtrace", verb, pattern, option, level};
  tld_rtrace(option ? 5 : 3, words, print, NULL);
}

static void serve(void) {
  static const char *const request = "GET /missing HTTP/1.1";
  server_serve(&request, 1);
}

int main(void) {
  serve();
  rtrace("enable", "*", "--loglevel", "TRACE_SYSTEM");
  serve();
  rtrace("enable", "http:*", "--loglevel", "program");
  serve();
  rtrace("enable", "cache:*", "--loglevel", "10");
  serve();
  rtrace("disable", "http:milestone_*", NULL, NULL);
  printf("%u\n", (unsigned)tld_enable("*", TLD_ONLY(UNIT)));
  printf("%u\n", (unsigned)tld_enable("server_stop", TLD_ALL_LEVELS));
  serve();
  server_stop();

  rtrace("enable", "htp:*", NULL, NULL);
  rtrace("enable", "*", "--loglevel", "LOUD");
  return 0;
}
