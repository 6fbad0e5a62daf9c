/* The dot product of two int8 vectors. */
#include "common.h"

static NOINLINE int32_t KERNEL(const int8_t *x, const int8_t *weights, int32_t count) {
  int32_t sum = 0;
  for (const int8_t *end = x + (count & ~3); x != end; x += 4, weights += 4) {
    sum += x[0] * weights[0] + x[1] * weights[1] + x[2] * weights[2] + x[3] * weights[3];
  }
  for (count &= 3; count; count--) sum += *x++ * *weights++;
  return sum;
}
