/* How a record is written. Shims and the ring's model test compile this text, and a CPU's assembly is a
 * tuned form of it. A writer takes these steps:
 *
 *   1. It keeps other writers out of the ring.
 *   2. It asks tld_has_room. Then it reads the clock and the context, and compares them with the ring's key.
 *   3. If either fails, the runtime finds it a place, or counts the record as lost.
 *   4. It stores the record's words, in any order.
 *   5. It moves the cursor, which commits the record, and then counts it.
 *
 * The includer defines TLD_KEY_WORDS, TLD_RING_BYTES, TLD_INLINE_WORDS and TLD_MANY_CPUS.
 */

#define TLD_INLINE static __inline__ __attribute__((always_inline, unused))
#define TLD_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define TLD_BARRIER() __asm__ volatile("" ::: "memory")

struct tld_ring {
  uint32_t *cursor;
  uintptr_t count;
  uint32_t *limit;
  uintptr_t key[TLD_KEY_WORDS];
  unsigned char rest[TLD_RING_BYTES - (3 + TLD_KEY_WORDS) * sizeof(uintptr_t)];
} __attribute__((aligned(32)));

/* Whether a record of `words` fits at the cursor `at` without the runtime's help. */
TLD_INLINE int tld_has_room(const struct tld_ring *ring, const uint32_t *at, size_t words) {
  return TLD_LIKELY(words <= TLD_INLINE_WORDS) && TLD_LIKELY((uintptr_t)at < (uintptr_t)ring->limit);
}

/* Finishes a record of `words`, whose values have been stored from `at[2]` on. */
TLD_INLINE void tld_publish(struct tld_ring *ring, uint32_t *at, uint32_t header, uint32_t counter, size_t words) {
  at[0] = header;
  at[1] = counter;
  if (TLD_MANY_CPUS) __atomic_thread_fence(__ATOMIC_RELEASE);
  TLD_BARRIER();
  ring->cursor = at + words;
  ring->count += 1;
}
