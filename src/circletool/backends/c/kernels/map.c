/* Applies FUNCTION to each element. It may work in place. */
#include "common.h"

struct KERNEL {
  int32_t count;
  struct FUNCTION function;
};

static NOINLINE void KERNEL(const struct KERNEL *p, const INPUT *input, OUTPUT *output) {
  const struct FUNCTION function = p->function;
  for (int32_t i = 0, count = p->count; i < count; i++) output[i] = (OUTPUT)FUNCTION(&function, input[i]);
}
