/* The output stage of quantized values: RESCALE, the zero point, and the clamp of the fused activation. */
#include "common.h"

struct KERNEL {
  const struct RESCALE *rescales;
  int32_t per_channel; /* 0 if all channels share the first rescale, and otherwise 1 */
  int32_t zero_point, low, high;
};

static inline OUTPUT KERNEL(const struct KERNEL *p, int64_t accumulator, int32_t channel) {
  const struct RESCALE *rescale = p->rescales + channel * p->per_channel;
  const int64_t value = (int64_t)RESCALE(rescale, (ACCUMULATOR)accumulator) + p->zero_point;
  return (OUTPUT)CLAMP(value, p->low, p->high);
}
