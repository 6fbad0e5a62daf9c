/* A function of int16 values, from 513 samples. */
#include "tables.h"

struct KERNEL {
  const int16_t *samples;
};

static inline int16_t KERNEL(const struct KERNEL *p, int16_t value) { return interpolate(p->samples, value); }
