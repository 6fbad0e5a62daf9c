/* SVDF: shift the state, append the input times the feature weights, and multiply the state by the time weights. */
#include "common.h"

struct KERNEL {
  int32_t batches, units, filters, memory;
  struct FEATURES features;
  STATE state_zero_point; /* TFLite Micro adds it after saturating, so the sum can wrap. */
  struct TIME time;
};

static NOINLINE void KERNEL(const struct KERNEL *p, const ELEMENT *input, STATE *state, ELEMENT *output) {
  const int32_t memory = p->memory, size = p->filters * memory;
  for (int32_t batch = 0; batch < p->batches; batch++, input += p->features.depth, state += size) {
    for (int32_t i = 1; i < size; i++) state[i - 1] = state[i];
    for (int32_t filter = 0; filter < p->filters; filter++) {
      state[(filter + 1) * memory - 1] = (STATE)(FEATURES(&p->features, input, filter) + p->state_zero_point);
    }
    for (int32_t unit = 0; unit < p->units; unit++) *output++ = TIME(&p->time, state + unit * p->time.depth, unit);
  }
}
