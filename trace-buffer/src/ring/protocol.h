/* How a record is written. Shims and the ring's model test compile this text, and a CPU's assembly is a
 * tuned form of it. A writer takes these steps:
 *
 *   1. It keeps other writers out of the ring.
 *   2. It asks tld_has_room. Then it reads the clock and the context, and compares them with the ring's key.
 *   3. If either fails, the runtime finds it a place, or counts the record as lost.
 *   4. It stores the record's words, in any order.
 *   5. It moves the cursor, which commits the record, and then counts it.
 *
 * The includer defines TLD_KEY_WORDS, TLD_CODE_BITS, TLD_INLINE_WORDS and TLD_MANY_CPUS.
 */

#define TLD_INLINE static __inline__ __attribute__((always_inline, unused))
#define TLD_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define TLD_BARRIER() __asm__ volatile("" ::: "memory")
#define TLD_FENCE(order) (TLD_MANY_CPUS ? __atomic_thread_fence(order) : __atomic_signal_fence(order))

/* The words of a record before its values. */
#define TLD_HEAD (TLD_CODE_BITS ? 1 : 2)

/* The runtime's Ring, which says what the members mean. */
struct tld_ring {
  uint32_t *cursor;
  uintptr_t count;
  uint32_t *limit;
  uintptr_t key[TLD_KEY_WORDS];
  volatile uint32_t identity, stream, restarts, opened, drained, drained_stream, version;
  volatile uint32_t first[2], dropped[2], interrupted, interrupted_marked, wants_block;
  volatile uint32_t ticks[2], origin[2], told_ticks[2], told_rate[2], counter, told_counter;
  uint32_t slot, pauses;
  volatile uint32_t settled, context[5];
} __attribute__((aligned(32)));

/* Whether a record of `words` fits at the cursor `at` without the runtime's help. */
TLD_INLINE int tld_has_room(const struct tld_ring *ring, const uint32_t *at, size_t words) {
  return TLD_LIKELY(words <= TLD_INLINE_WORDS) && TLD_LIKELY((uintptr_t)at < (uintptr_t)ring->limit);
}

/* Finishes a record of `words`, whose values have been stored from `at[TLD_HEAD]` on. */
TLD_INLINE void tld_publish(struct tld_ring *ring, uint32_t *at, uint32_t header, uint32_t counter, size_t words) {
  at[0] = TLD_CODE_BITS ? (counter << TLD_CODE_BITS) + header : header;
  if (!TLD_CODE_BITS) at[1] = counter;
  if (TLD_MANY_CPUS) __atomic_thread_fence(__ATOMIC_RELEASE);
  TLD_BARRIER();
  ring->cursor = at + words;
  ring->count += 1;
}
