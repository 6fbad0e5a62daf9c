/* MultiplyByQuantizedMultiplier for 64-bit accumulators, or under TFLITE_SINGLE_ROUNDING: ties go up. */
#include "common.h"

struct KERNEL {
  int32_t multiplier, shift;
};

static inline int64_t KERNEL(const struct KERNEL *p, int64_t value) {
  return (int64_t)((uint64_t)value * (uint64_t)p->multiplier + (UINT64_C(1) << p->shift >> 1)) >> p->shift;
}
