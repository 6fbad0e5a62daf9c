/* The dot product of two int8 vectors. */
#include "cpu.h"

static INLINE uint32_t LOCAL(add_four)(uint32_t sum, const int8_t *x, const int8_t *weights) {
  const uint32_t a = *(const unaligned_word *)x, b = *(const unaligned_word *)weights;
  return add_products(add_products(sum, even_bytes(a), even_bytes(b)), odd_bytes(a), odd_bytes(b));
}

static NOINLINE int32_t KERNEL(const int8_t *x, const int8_t *weights, int32_t count) {
  uint32_t sum = 0;
  for (const int8_t *end = x + (count & ~15); x != end; x += 16, weights += 16) {
    sum = LOCAL(add_four)(LOCAL(add_four)(sum, x, weights), x + 4, weights + 4);
    sum = LOCAL(add_four)(LOCAL(add_four)(sum, x + 8, weights + 8), x + 12, weights + 12);
  }
  for (const int8_t *end = x + (count & 12); x != end; x += 4, weights += 4) sum = LOCAL(add_four)(sum, x, weights);
  for (count &= 3; count; count--) sum += (uint32_t)(*x++ * *weights++);
  return (int32_t)sum;
}
