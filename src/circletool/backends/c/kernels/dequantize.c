/* From a quantized value to a real one. */
#include "common.h"

struct KERNEL {
  float scale;
  int32_t zero_point;
};

static inline float KERNEL(const struct KERNEL *p, int32_t value) { return (float)(value - p->zero_point) * p->scale; }
