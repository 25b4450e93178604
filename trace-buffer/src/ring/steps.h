/* A board's slow path: the time, the context and the next block. It runs with interrupts masked, so
 * it is C that is compiled with the link's constants. The ring's model test compiles it too.
 *
 * The includer defines what protocol.h needs, the runtime's `mirror::CONSTANTS`, `struct tld_sample`,
 * and TLD_IDENTITY, TLD_BLOCKS, TLD_BLOCK_WORDS, TLD_OVERWRITES, TLD_COUNTER_MASK, TLD_COUNTER_FLIP,
 * TLD_CONTEXT_WORDS and TLD_RATE_VARIES.
 */

/* Numbers of 64 bits are moved a word at a time, which keeps them out of floating-point registers.
 * Those that readers see have the low word first, and the clock's have the CPU's order. */
enum { TLD_SEEN = 0, TLD_NATIVE = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ };

TLD_INLINE uint64_t tld_get_pair(const volatile uint32_t *pair, int low) {
  return (uint64_t)pair[!low] << 32 | pair[low];
}

TLD_INLINE void tld_set_pair(volatile uint32_t *pair, int low, uint64_t number) {
  pair[low] = (uint32_t)number;
  pair[!low] = (uint32_t)(number >> 32);
}

/* Extends the counter to the whole time, and returns that. */
TLD_INLINE uint64_t tld_advance(struct tld_ring *ring, const struct tld_sample *sample) {
  uint32_t counter = sample->counter ^ TLD_COUNTER_FLIP;
  uint64_t ticks = sample->flags & TLD_HAS_TICKS
                       ? tld_get_pair(ring->origin, TLD_NATIVE) + ((uint64_t)sample->ticks[1] << 32 | sample->ticks[0])
                       : tld_get_pair(ring->ticks, TLD_NATIVE) + ((counter - ring->counter) & TLD_COUNTER_MASK);
  ring->counter = counter;
  tld_set_pair(ring->ticks, TLD_NATIVE, ticks);
  return ticks;
}

/* The same while nothing is recorded. After a long gap the key may hold by chance, so that ends its use. */
TLD_INLINE uint64_t tld_pass_time(struct tld_ring *ring, const struct tld_sample *sample) {
  uint64_t ticks = tld_advance(ring, sample);
  if (ticks - tld_get_pair(ring->told_ticks, TLD_NATIVE) > TLD_COUNTER_MASK / 4) ring->limit = NULL;
  return ticks;
}

TLD_INLINE volatile uint32_t *tld_mark_time(volatile uint32_t *at, const struct tld_sample *sample, uint64_t ticks) {
  at[0] = TLD_TIME_MARKER;
  at[1] = sample->counter;
  tld_set_pair(at + 2, TLD_SEEN, ticks);
  at[4] = sample->rate[0];
  at[5] = sample->rate[1];
  return at + 6;
}

/* Notes that a reader knows this time. */
TLD_INLINE void tld_note_told(struct tld_ring *ring, const struct tld_sample *sample, uint64_t ticks) {
  tld_set_pair(ring->told_ticks, TLD_NATIVE, ticks);
  if (TLD_RATE_VARIES) {
    ring->told_counter = sample->counter ^ TLD_COUNTER_FLIP;
    ring->told_rate[TLD_NATIVE] = sample->rate[0];
    ring->told_rate[!TLD_NATIVE] = sample->rate[1];
  }
}

/* Writes the marker that a reader needs to get this time from the next record's head, if any. */
TLD_INLINE volatile uint32_t *tld_tell_time(struct tld_ring *ring, volatile uint32_t *at,
                                            const struct tld_sample *sample, uint64_t ticks) {
  uint64_t gap = ticks - tld_get_pair(ring->told_ticks, TLD_NATIVE);
  int is_new_clock = TLD_RATE_VARIES && (tld_get_pair(ring->told_rate, TLD_NATIVE) != ((uint64_t)sample->rate[1] << 32 | sample->rate[0]) ||
                                         gap != (((sample->counter ^ TLD_COUNTER_FLIP) - ring->told_counter) & TLD_COUNTER_MASK));
  if (gap > TLD_COUNTER_MASK || is_new_clock) return tld_mark_time(at, sample, ticks);
  if (!TLD_CODE_BITS || (uint32_t)gap <= (uint32_t)INT32_MAX >> TLD_CODE_BITS) return at;
  at[0] = TLD_COUNTER_MARKER;
  at[1] = sample->counter;
  return at + 2;
}

/* Keeps a context as the ring's. Returns whether it is another than before. */
TLD_INLINE int tld_note_context(struct tld_ring *ring, const struct tld_sample *sample) {
  uint32_t changed = 0;
#define TLD_NOTE(word) \
  if (word < TLD_CONTEXT_WORDS) changed |= ring->context[word] ^ sample->context[word], ring->context[word] = sample->context[word]
  TLD_NOTE(0); TLD_NOTE(1); TLD_NOTE(2); TLD_NOTE(3); TLD_NOTE(4);
#undef TLD_NOTE
  return changed != 0;
}

TLD_INLINE volatile uint32_t *tld_mark_context(const struct tld_ring *ring, volatile uint32_t *at) {
  at[0] = ring->context[0];
  at[1] = ring->context[1];
  if (TLD_CONTEXT_WORDS > 2) at[2] = ring->context[2], at[3] = ring->context[3], at[4] = ring->context[4];
  return at + TLD_CONTEXT_WORDS;
}

/* Whether a block is open at `block`, with room for a record of `words` and any markers before it. */
TLD_INLINE int tld_fits(const struct tld_ring *ring, const volatile uint32_t *block, size_t words) {
  /* A null cursor lies before any block. */
  return (uintptr_t)ring->cursor - (uintptr_t)block <= 4 * (TLD_BLOCK_WORDS - TLD_MARKER_WORDS - words);
}

/* Moves the cursor over markers. */
TLD_INLINE void tld_commit_markers(struct tld_ring *ring, volatile uint32_t *end) {
  TLD_FENCE(__ATOMIC_RELEASE);
  ring->cursor = (uint32_t *)(uintptr_t)end;
}

/* Gives the open block its length, if there is one. */
TLD_INLINE void tld_finish_block(const struct tld_ring *ring, volatile uint32_t *block) {
  TLD_FENCE(__ATOMIC_RELEASE);
  if (ring->cursor) block[TLD_AT_SHAPE] = TLD_SHAPE_CLOSED + (uint32_t)(((uintptr_t)ring->cursor - (uintptr_t)block) / 4);
}

/* Leaves the ring with no block to write in, once that is finished. */
TLD_INLINE void tld_leave_block(struct tld_ring *ring) {
  ring->limit = NULL;
  tld_commit_markers(ring, NULL);
}

TLD_INLINE int tld_is_full(const struct tld_ring *ring) {
  int is_of_this_stream;
  uint32_t drained;
  if (TLD_OVERWRITES) return 0;
  is_of_this_stream = ring->drained_stream == ring->stream;
  TLD_FENCE(__ATOMIC_ACQUIRE);
  drained = is_of_this_stream ? ring->drained : 0;
  TLD_FENCE(__ATOMIC_ACQUIRE);
  return ring->opened - drained >= TLD_BLOCKS;
}

/* Closes the open block, and returns the next, with this time and the ring's context at its start.
 * The limit must then be set or nulled. A full ring counts a lost record instead, and gives null. */
TLD_INLINE volatile uint32_t *tld_turn(struct tld_ring *ring, volatile uint32_t *blocks, const struct tld_sample *sample) {
  uint32_t slot = ring->slot, sequence = ring->opened, version;
  volatile uint32_t *block = blocks + slot * TLD_BLOCK_WORDS;
  uint64_t ticks = tld_advance(ring, sample), first;
  tld_note_told(ring, sample, ticks);
  tld_finish_block(ring, block);
  if (tld_is_full(ring)) {
    tld_leave_block(ring);
    tld_set_pair(ring->dropped, TLD_SEEN, tld_get_pair(ring->dropped, TLD_SEEN) + 1);
    return NULL;
  }
  slot = TLD_BLOCKS & (TLD_BLOCKS - 1) ? (slot + 1 == TLD_BLOCKS ? 0 : slot + 1) : (slot + 1) & (TLD_BLOCKS - 1);
  block = blocks + slot * TLD_BLOCK_WORDS;
  first = tld_get_pair(ring->first, TLD_SEEN) + ring->count + (TLD_OVERWRITES ? 0 : tld_get_pair(ring->dropped, TLD_SEEN));

  /* A reader learns from these two words that the old records are gone, before they are. */
  block[TLD_AT_SHAPE] = TLD_SHAPE_UNUSED;
  block[TLD_AT_SEQUENCE] = sequence;
  TLD_FENCE(__ATOMIC_RELEASE);
  block[0] = TLD_FRAME_MAGIC;
  block[TLD_AT_IDENTITY] = TLD_IDENTITY;
  block[TLD_AT_STREAM] = ring->stream;
  tld_set_pair(block + TLD_AT_FIRST, TLD_SEEN, first);
  tld_mark_context(ring, tld_mark_time(block + TLD_AT_ITEMS, sample, ticks));
  TLD_FENCE(__ATOMIC_RELEASE);
  block[TLD_AT_SHAPE] = TLD_SHAPE_OPEN + TLD_BLOCK_WORDS;

  /* While the version is odd, readers do not trust the totals. */
  ring->version = version = ring->version + 1;
  tld_commit_markers(ring, block + TLD_AT_ITEMS + 6 + TLD_CONTEXT_WORDS);
  ring->slot = slot;
  ring->count = 0;
  tld_set_pair(ring->first, TLD_SEEN, first);
  if (!TLD_OVERWRITES) tld_set_pair(ring->dropped, TLD_SEEN, 0);
  TLD_FENCE(__ATOMIC_RELEASE);
  ring->opened = sequence + 1;
  TLD_FENCE(__ATOMIC_RELEASE);
  ring->version = version + 1;
  return block;
}

/* Tells a reader the sample's time and context, in a block where the markers fit. */
TLD_INLINE void tld_mark(struct tld_ring *ring, const struct tld_sample *sample) {
  uint64_t ticks = tld_advance(ring, sample);
  volatile uint32_t *at = tld_tell_time(ring, ring->cursor, sample, ticks);
  tld_note_told(ring, sample, ticks);
  tld_commit_markers(ring, tld_note_context(ring, sample) ? tld_mark_context(ring, at) : at);
}

/* Lets shims write by themselves in `block`, unless the runtime has something to look at. Below the
 * limit there is also room for a board's context marker, which a CPU's assembly may write. */
TLD_INLINE void tld_open_fast_path(struct tld_ring *ring, volatile uint32_t *block) {
  ring->limit = (uint32_t *)(uintptr_t)(block + TLD_BLOCK_WORDS - TLD_INLINE_WORDS - 2 + 1);
  /* Either this sees what an NMI or another CPU has done, or that nulls the limit again. */
  TLD_FENCE(__ATOMIC_SEQ_CST);
  if (!ring->settled) ring->limit = NULL;
}
