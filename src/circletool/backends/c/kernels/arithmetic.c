/* OPERATION on floats, or on plain integers, which are widened to TOTAL and then wrap. */
#include "common.h"
#include "operations.h"

struct KERNEL {
  ELEMENT low, high;
};

static inline ELEMENT KERNEL(const struct KERNEL *p, TOTAL a, TOTAL b) {
  const ELEMENT result = (ELEMENT)OPERATION(a, b);
  return CLAMP(result, p->low, p->high);
}
