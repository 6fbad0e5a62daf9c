/* Sets every element to one value. */
#include "common.h"

struct KERNEL {
  int32_t count;
  ELEMENT value;
};

static NOINLINE void KERNEL(const struct KERNEL *p, ELEMENT *output) {
  const ELEMENT value = p->value;
  for (int32_t i = 0, count = p->count; i < count; i++) output[i] = value;
}
