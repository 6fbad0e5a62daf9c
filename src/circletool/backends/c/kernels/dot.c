/* The dot product of two vectors, in a type that cannot overflow. */
#include "common.h"

static inline SUM KERNEL(const INPUT *x, const WEIGHT *weights, int32_t count) {
  SUM sum = 0;
  for (; count >= 2; count -= 2, x += 2, weights += 2) {
    sum += (SUM)x[0] * weights[0];
    sum += (SUM)x[1] * weights[1];
  }
  return count ? sum + (SUM)x[0] * weights[0] : sum;
}
