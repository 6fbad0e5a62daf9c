/* From a real value to a quantized one. NaN becomes the zero point. */
#include "common.h"

struct KERNEL {
  float scale;
  int32_t zero_point;
  float low, high; /* the range of the result, less the zero point */
};

static inline int32_t KERNEL(const struct KERNEL *p, float value) {
  const float scaled = value / p->scale;
  return p->zero_point + (isnan(scaled) ? 0 : (int32_t)roundf(CLAMP(scaled, p->low, p->high)));
}
