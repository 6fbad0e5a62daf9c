/* PRELU of quantized values. */
#include "common.h"

struct KERNEL {
  int32_t input_zero_point, slope_zero_point;
  struct STAGE positive, negative;
};

static inline OUTPUT KERNEL(const struct KERNEL *p, int32_t value, int32_t slope) {
  value -= p->input_zero_point;
  if (value >= 0) return STAGE(&p->positive, value, 0);
  return STAGE(&p->negative, (int64_t)value * (slope - p->slope_zero_point), 0);
}
