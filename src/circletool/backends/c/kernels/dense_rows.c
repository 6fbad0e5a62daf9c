/* A fully connected layer, one output channel at a time. */
#include "common.h"

struct KERNEL {
  int32_t rows, channels;
  struct DENSE dense;
};

static NOINLINE void KERNEL(const struct KERNEL *p, const INPUT *input, OUTPUT *output) {
  for (int32_t row = 0; row < p->rows; row++, input += p->dense.depth) {
    for (int32_t channel = 0; channel < p->channels; channel++) *output++ = DENSE(&p->dense, input, channel);
  }
}
