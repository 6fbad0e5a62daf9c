/* One cell of a float LSTM: it updates the cell state, and returns the hidden state. */
#include "common.h"

struct KERNEL {
  float low, high; /* of the cell state */
};

static inline float LOCAL(sigmoid)(float x) { return 1 / (1 + expf(-x)); }

static inline float KERNEL(const struct KERNEL *p, const float *gates, float *cell) {
  const float state = LOCAL(sigmoid)(gates[1]) * *cell + LOCAL(sigmoid)(gates[0]) * tanhf(gates[2]);
  *cell = CLAMP(state, p->low, p->high);
  return LOCAL(sigmoid)(gates[3]) * tanhf(*cell);
}
