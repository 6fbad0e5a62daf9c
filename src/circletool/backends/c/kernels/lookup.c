/* A table with a result for each bit pattern of the input, which INDEX reads as unsigned. */
#include "common.h"

struct KERNEL {
  const OUTPUT *table;
};

static inline OUTPUT KERNEL(const struct KERNEL *p, int32_t value) { return p->table[(INDEX)value]; }
