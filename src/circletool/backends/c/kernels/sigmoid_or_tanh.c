/* LOGISTIC or TANH of int16 values, as CURVE says. */
#include "fixed_point.h"
#include "tables.h"

struct KERNEL {
  const uint16_t *samples;
  int32_t multiplier, shift;
};

static inline int16_t KERNEL(const struct KERNEL *p, int32_t value) {
  const int64_t position = ((int64_t)value * p->multiplier + (INT64_C(1) << p->shift >> 1)) >> p->shift;
  /* Both curves are flat long before these bounds. */
  return saturate16(CURVE(p->samples, (int32_t)CLAMP(position, -(1L << 20), 1L << 20)));
}
