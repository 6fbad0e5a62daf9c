/* The operations that the int8 kernels are built from, in plain C. */
#include "common.h"

/* addend + a * b / 2^32, rounded with ties up. */
static INLINE int32_t add_high_product(int32_t addend, int32_t a, int32_t b) {
  return addend + (int32_t)(((int64_t)a * b + (INT64_C(1) << 31)) >> 32);
}

static INLINE int32_t saturate8(int32_t value) { return CLAMP(value, INT8_MIN, INT8_MAX); }

static INLINE void copy_bytes(int8_t *to, const int8_t *from, int32_t count) { memcpy(to, from, (size_t)count); }

static INLINE void fill_bytes(int8_t *to, int8_t value, int32_t count) { memset(to, value, (size_t)count); }

/* Joins rows that are `pitch` bytes apart. */
static INLINE void copy_rows(int8_t *to, const int8_t *from, int32_t length, int32_t pitch, int32_t rows) {
  for (int32_t row = 0; row < rows; row++) copy_bytes(to + row * length, from + row * pitch, length);
}

/* Widens a multiple of 4 values, each four in the order 0, 2, 1, 3. */
static inline void widen(const int8_t *from, int32_t count, int16_t *to) {
  for (const int8_t *end = from + count; from != end; from += 4, to += 4) {
    to[0] = from[0], to[1] = from[2], to[2] = from[1], to[3] = from[3];
  }
}

/* The same for three runs that start `step` apart, which it interleaves. */
static inline void widen_three(const int8_t *from, int32_t step, int32_t count, int16_t *columns) {
  for (int i = 0; i < 3; i++) {
    int16_t *to = columns + i;
    for (const int8_t *x = from + i * step, *end = x + count; x != end; x += 4, to += 12) {
      to[0] = x[0], to[3] = x[2], to[6] = x[1], to[9] = x[3];
    }
  }
}

/* The sums of products with the low bytes of packed weights, and with the whole of them. The second may wrap. */
static INLINE void dot_pair(const int16_t *x, const int16_t *weights, int32_t depth, uint32_t *even, uint32_t *both) {
  uint32_t low = 0, whole = 0;
  for (const int16_t *end = x + depth; x != end; x += 2, weights += 2) {
    low += (uint32_t)(x[0] * (int8_t)weights[0]), whole += (uint32_t)(x[0] * (int32_t)weights[0]);
    low += (uint32_t)(x[1] * (int8_t)weights[1]), whole += (uint32_t)(x[1] * (int32_t)weights[1]);
  }
  *even = low, *both = whole;
}
