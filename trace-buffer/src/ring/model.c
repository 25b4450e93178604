/* For the model test: a board's writer, with a ring's layout in place of the link's constants. */
#include <stddef.h>
#include <stdint.h>

struct layout {
  uint32_t identity, blocks, block_words, overwrite, counter_mask, counter_flip, unkeyed_mask, code_bits;
};

struct tld_sample {
  uint32_t ticks[2], rate[2], counter, flags, context[5];
};

static _Thread_local const struct layout *layout;

enum { TLD_MANY_CPUS = 0, TLD_CONTEXT_WORDS = 2, TLD_RATE_VARIES = 0 };
#define TLD_IDENTITY layout->identity
#define TLD_BLOCKS layout->blocks
#define TLD_BLOCK_WORDS layout->block_words
#define TLD_OVERWRITES layout->overwrite
#define TLD_COUNTER_MASK layout->counter_mask
#define TLD_COUNTER_FLIP layout->counter_flip
#define TLD_CODE_BITS layout->code_bits

#include "protocol.h"
#include "steps.h"

static void publish(const struct layout *given, struct tld_ring *ring, uint32_t *at, uint32_t header, uint32_t counter, size_t words) {
  layout = given;
  tld_publish(ring, at, header, counter, words);
}

static _Bool step(const struct layout *given, struct tld_ring *ring, uint32_t *blocks, const struct tld_sample *sample,
                  size_t words, _Bool only_turns) {
  volatile uint32_t *block;
  layout = given;
  block = blocks + ring->slot * TLD_BLOCK_WORDS;
  if (!only_turns && tld_fits(ring, block, words)) {
    tld_mark(ring, sample);
  } else {
    if (!only_turns) tld_note_context(ring, sample);
    block = tld_turn(ring, blocks, sample);
  }
  if (block) tld_open_fast_path(ring, block);
  return block != NULL;
}

static void pass_time(const struct layout *given, struct tld_ring *ring, const struct tld_sample *sample) {
  layout = given;
  tld_pass_time(ring, sample);
}

void *const protocol[] = { tld_has_room, publish, step, pass_time };
