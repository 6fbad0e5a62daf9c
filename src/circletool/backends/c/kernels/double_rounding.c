/* MultiplyByQuantizedMultiplier: the product is rounded, and then the shift. */
#include "fixed_point.h"

struct KERNEL {
  int32_t multiplier;
  int8_t left_shift, right_shift;
};

static inline int32_t KERNEL(const struct KERNEL *p, int64_t value) {
  return rounding_shift(high_multiply((int32_t)((uint32_t)value << p->left_shift), p->multiplier), p->right_shift);
}
