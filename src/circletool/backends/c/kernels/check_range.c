/* Returns 1 if an element is outside the range on which the next kernel is defined. */
#include "common.h"

struct KERNEL {
  int32_t count;
  int32_t period; /* The bounds repeat after this many elements. */
  const ELEMENT *low, *high;
};

static NOINLINE int KERNEL(const struct KERNEL *p, const ELEMENT *input) {
  for (int32_t i = 0; i < p->count; i++) {
    if (input[i] < p->low[i % p->period] || input[i] > p->high[i % p->period]) return 1;
  }
  return 0;
}
