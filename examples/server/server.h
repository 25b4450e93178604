/* A small HTTP server. A board has no network, so requests and replies are strings. */
#ifndef SERVER_H
#define SERVER_H

#include <stddef.h>

void server_start(void);
void server_stop(void);

/* Answers `count` requests at once, a step of each in turn, and prints a line for each reply. */
void server_serve(const char *const *requests, size_t count);

#endif
