/* Takes a value, less its zero point, through an output stage. */
#include "common.h"

struct KERNEL {
  int32_t input_zero_point;
  struct STAGE stage;
};

static inline OUTPUT KERNEL(const struct KERNEL *p, TOTAL value) {
  return STAGE(&p->stage, value - (TOTAL)p->input_zero_point, 0);
}
