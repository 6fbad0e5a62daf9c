/* LiteRT's rescale in double precision: ties go away from zero. */
#include "common.h"

struct KERNEL {
  double ratio;
};

static inline int64_t KERNEL(const struct KERNEL *p, int64_t value) {
  const double rounded = round((double)value * p->ratio);
  return (int64_t)CLAMP(rounded, -0x1p62, 0x1p62);
}
