/* The operations that the int8 kernels are built from, in the DSP instructions of Armv7E-M. */
#include "common.h"

typedef uint32_t __attribute__((may_alias)) aligned_word;
typedef uint32_t __attribute__((may_alias, aligned(1))) unaligned_word;

/* SXTB16: bytes 0 and 2 as two int16 values. */
static INLINE uint32_t even_bytes(uint32_t word) {
  uint32_t pair;
  __asm__("sxtb16 %0, %1" : "=r"(pair) : "r"(word));
  return pair;
}

static INLINE uint32_t odd_bytes(uint32_t word) {
  uint32_t pair;
  __asm__("sxtb16 %0, %1, ror #8" : "=r"(pair) : "r"(word));
  return pair;
}

/* SMLAD: adds the products of two pairs of int16 values. */
static INLINE uint32_t add_products(uint32_t sum, uint32_t a, uint32_t b) {
  __asm__("smlad %0, %1, %2, %3" : "=r"(sum) : "r"(a), "r"(b), "r"(sum));
  return sum;
}

/* addend + a * b / 2^32, rounded with ties up. */
static INLINE int32_t add_high_product(int32_t addend, int32_t a, int32_t b) {
  __asm__("smmlar %0, %1, %2, %3" : "=r"(addend) : "r"(a), "r"(b), "r"(addend));
  return addend;
}

static INLINE int32_t saturate8(int32_t value) {
  __asm__("ssat %0, #8, %1" : "=r"(value) : "r"(value) : "cc");
  return value;
}

/* The runs are short, and the C libraries of microcontrollers often copy byte by byte. The last word may overlap. */
static INLINE void copy_bytes(int8_t *to, const int8_t *from, int32_t count) {
  if (count < 4) {
    to[0] = from[0], to[count >> 1] = from[count >> 1], to[count - 1] = from[count - 1];
    return;
  }
  for (const int8_t *last = from + count - 4;; from += 4, to += 4) {
    if (from >= last) {
      *(unaligned_word *)(to - (from - last)) = *(const unaligned_word *)last;
      return;
    }
    *(unaligned_word *)to = *(const unaligned_word *)from;
  }
}

/* It fills whole words, from an address that is a multiple of 4. */
static INLINE void fill_bytes(int8_t *to, int8_t value, int32_t count) {
  const uint32_t word = (uint8_t)value * UINT32_C(0x01010101);
  for (int32_t i = 0; i < count; i += 4) *(aligned_word *)(to + i) = word;
}

/* Joins rows that are `pitch` bytes apart. */
static INLINE void copy_rows(int8_t *to, const int8_t *from, int32_t length, int32_t pitch, int32_t rows) {
  for (; rows; rows--, to += length, from += pitch) copy_bytes(to, from, length);
}

/* Widens a multiple of 4 values, each four in the order 0, 2, 1, 3. */
static inline void widen(const int8_t *from, int32_t count, int16_t *to) {
  aligned_word *pairs = (aligned_word *)to;
  for (const int8_t *end = from + count; from != end; from += 4, pairs += 2) {
    const uint32_t word = *(const unaligned_word *)from;
    pairs[0] = even_bytes(word), pairs[1] = odd_bytes(word);
  }
}

/* The same for three runs, not empty, that start `step` apart. It interleaves their pairs. */
static INLINE void widen_three(const int8_t *from, int32_t step, int32_t count, int16_t *columns) {
  __asm__ volatile(
      "1: ldr r5, [%[from], %[step]]\n"
      "   ldr r6, [%[from], %[step], lsl #1]\n"
      "   ldr r4, [%[from]], #4\n"
      "   sxtb16 r8, r4, ror #8\n"
      "   sxtb16 r10, r5, ror #8\n"
      "   sxtb16 r12, r6, ror #8\n"
      "   sxtb16 r4, r4\n"
      "   sxtb16 r5, r5\n"
      "   sxtb16 r6, r6\n"
      "   stmia %[columns]!, {r4, r5, r6, r8, r10, r12}\n"
      "   subs %[count], %[count], #4\n"
      "   bne 1b\n"
      : [from] "+&r"(from), [count] "+&r"(count), [columns] "+&r"(columns)
      : [step] "r"(step)
      : "r4", "r5", "r6", "r8", "r10", "r12", "cc", "memory");
}

static INLINE void add_four_pairs(const int16_t **x, const int16_t **weights, uint32_t *low, uint32_t *whole) {
  uint32_t x0, x1, w0, w1;
  __asm__("ldrd %0, %1, [%2], #8" : "=&r"(x0), "=&r"(x1), "+r"(*x) : : "memory");
  __asm__("ldrd %0, %1, [%2], #8" : "=&r"(w0), "=&r"(w1), "+r"(*weights) : : "memory");
  *whole = add_products(add_products(*whole, x0, w0), x1, w1);
  *low = add_products(add_products(*low, x0, even_bytes(w0)), x1, even_bytes(w1));
}

/* The sums of products with the low bytes of packed weights, and with the whole of them. The second may wrap. */
static INLINE void dot_pair(const int16_t *x, const int16_t *weights, int32_t depth, uint32_t *even, uint32_t *both) {
  uint32_t low = 0, whole = 0;
  for (int32_t left = depth % 16; left; left -= 2, x += 2, weights += 2) {
    const uint32_t pair = *(const aligned_word *)x, packed = *(const aligned_word *)weights;
    whole = add_products(whole, pair, packed), low = add_products(low, pair, even_bytes(packed));
  }
  for (const int16_t *end = x + (depth & ~15); x != end;) {
    add_four_pairs(&x, &weights, &low, &whole), add_four_pairs(&x, &weights, &low, &whole);
    add_four_pairs(&x, &weights, &low, &whole), add_four_pairs(&x, &weights, &low, &whole);
  }
  *even = low, *both = whole;
}
