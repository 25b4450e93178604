#include "server.h"

static const char *const requests[] = {
    "GET / HTTP/1.1",
    "GET /status HTTP/1.1\r\nHost: flight-computer",
    "GET /missing HTTP/1.1",
    "BREW /coffee HTCPCP/1.0",
    "GET / HTTP/1.1",
};

int main(void) {
  server_start();
  server_serve(requests, sizeof requests / sizeof *requests);
  server_stop();
  return 0;
}
