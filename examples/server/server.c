/* Each transaction is a state machine. A milestone probe marks each state, with the transaction's id
 * as its first argument, so that one transaction can be followed among the others. */
#include "server.h"

#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <tld.h>

enum { MAX_TRANSACTIONS = 4, CACHE_ENTRIES = 2, PACKET_BYTES = 16 };

enum state { FREE, READING, LOOKING_UP, FETCHING, WRITING };

struct page {
  const char *path;
  const char *body;
};

struct transaction {
  enum state state;
  uint32_t id;
  const char *unread;
  char line[64];
  size_t length;
  const char *path;
  const struct page *page;
  int status;
};

static const struct page site[] = {{"/", "welcome"}, {"/status", "all systems nominal"}};
static const struct page *cache[CACHE_ENTRIES];
static unsigned cached;
static uint32_t served;

/* Takes one packet. Returns whether the request is complete. */
static int read_packet(struct transaction *txn) {
  size_t bytes = 0;
  for (; bytes < PACKET_BYTES && *txn->unread; ++bytes, ++txn->unread) {
    if (txn->length < sizeof txn->line - 1) txn->line[txn->length++] = *txn->unread;
  }
  TLD_PROBE(http, packet, UNIT, txn->id, bytes);
  return *txn->unread == 0;
}

/* The path of `GET PATH VERSION`, or null. */
static const char *parse(char *line) {
  char *end = strncmp(line, "GET ", 4) == 0 ? strchr(line + 4, ' ') : NULL;
  if (!end) return NULL;
  *end = 0;
  return line + 4;
}

static const struct page *look_up(const struct transaction *txn) {
  for (unsigned entry = 0; entry < CACHE_ENTRIES; ++entry) {
    if (cache[entry] && strcmp(cache[entry]->path, txn->path) == 0) {
      TLD_PROBE(cache, hit, MODULE, txn->id, cache[entry]->path);
      return cache[entry];
    }
  }
  TLD_PROBE(cache, miss, MODULE, txn->id);
  return NULL;
}

static const struct page *fetch(const char *path) {
  for (const struct page *page = site; page < site + sizeof site / sizeof *site; ++page) {
    if (strcmp(page->path, path) == 0) return cache[cached++ % CACHE_ENTRIES] = page;
  }
  return NULL;
}

static enum state step(struct transaction *txn) {
  switch (txn->state) {
  case READING:
    if (!read_packet(txn)) return READING;
    TLD_PROBE(http, milestone_read_header, MODULE, txn->id);
    txn->path = parse(txn->line);
    txn->status = txn->path ? 200 : 400;
    return txn->path ? LOOKING_UP : WRITING;
  case LOOKING_UP:
    TLD_PROBE(http, milestone_cache_lookup, MODULE, txn->id);
    txn->page = look_up(txn);
    return txn->page ? WRITING : FETCHING;
  case FETCHING:
    TLD_PROBE(http, milestone_fetch, MODULE, txn->id);
    txn->page = fetch(txn->path);
    if (!txn->page) txn->status = 404;
    return WRITING;
  case WRITING:
    if (txn->status != 200) TLD_PROBE(http, refused, WARNING, txn->id, txn->status);
    printf("%u: %d %s\n", (unsigned)txn->id, txn->status, txn->page ? txn->page->body : "-");
    TLD_PROBE(http, milestone_finish, PROGRAM, txn->id, txn->status);
    return FREE;
  case FREE:
    break;
  }
  return FREE;
}

void server_serve(const char *const *requests, size_t count) {
  struct transaction table[MAX_TRANSACTIONS] = {{.state = FREE}};
  size_t accepted = 0;
  for (int busy = 1; busy;) {
    busy = 0;
    for (struct transaction *txn = table; txn < table + MAX_TRANSACTIONS; ++txn) {
      if (txn->state == FREE && accepted < count) {
        *txn = (struct transaction){.state = READING, .id = ++served, .unread = requests[accepted++]};
        TLD_PROBE(http, milestone_start, PROGRAM, txn->id);
      }
      busy |= txn->state != FREE;
      txn->state = step(txn);
    }
  }
}

void server_start(void) { TLD_PROBE(http, up, SYSTEM); }

void server_stop(void) { TLD_PROBE(http, down, SYSTEM, served); }
