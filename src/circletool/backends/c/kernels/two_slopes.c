/* LEAKY_RELU of int16 values. */
#include "fixed_point.h"

struct KERNEL {
  int32_t input_zero_point, output_zero_point;
  struct RESCALE positive, negative;
  int32_t negative_sign;
};

static inline int16_t KERNEL(const struct KERNEL *p, int32_t value) {
  value -= p->input_zero_point;
  const int64_t result = RESCALE(value >= 0 ? &p->positive : &p->negative, value);
  return saturate16(result * (value >= 0 ? 1 : p->negative_sign) + p->output_zero_point);
}
