/* One output channel of a fully connected layer. */
#include "common.h"

struct KERNEL {
  int32_t depth;
  const WEIGHT *weights; /* [channels][depth] */
  const BIAS *bias;      /* with the input's zero point folded in, or NULL */
  struct STAGE stage;
};

static inline OUTPUT KERNEL(const struct KERNEL *p, const INPUT *input, int32_t channel) {
  const TOTAL sum = DOT(input, p->weights + channel * p->depth, p->depth);
  return STAGE(&p->stage, sum + (p->bias ? p->bias[channel] : 0), channel);
}
