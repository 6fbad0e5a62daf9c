/* The output stage of floats and of plain integers, which wrap. */
#include "common.h"

struct KERNEL {
  OUTPUT low, high;
};

static inline OUTPUT KERNEL(const struct KERNEL *p, TOTAL total, int32_t channel) {
  const OUTPUT value = (OUTPUT)total;
  (void)channel;
  return CLAMP(value, p->low, p->high);
}
