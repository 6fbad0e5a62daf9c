/* One cell of TFLite Micro's integer LSTM: it updates the cell state, and returns the hidden state. */
#include "fixed_point.h"
#include "tables.h"

struct KERNEL {
  const uint16_t *samples;
  struct RESCALE forget, update;
  int32_t low, high;         /* of the cell state */
  int32_t multiplier, shift; /* from the cell state to a position of `tanh16` */
  struct STAGE stage;
};

static inline int32_t KERNEL(const struct KERNEL *p, const int64_t *gates, int16_t *cell) {
  const int32_t input = sigmoid16(p->samples, 3 * saturate16(gates[0]));
  const int32_t forget = sigmoid16(p->samples, 3 * saturate16(gates[1]));
  const int32_t candidate = tanh16(p->samples, 3 * saturate16(gates[2]));
  const int32_t output = sigmoid16(p->samples, 3 * saturate16(gates[3]));
  const int64_t state = RESCALE(&p->forget, forget * *cell) + saturate16(RESCALE(&p->update, input * candidate));
  *cell = (int16_t)CLAMP(state, p->low, p->high);
  const int32_t position = (*cell * p->multiplier + (INT32_C(1) << p->shift >> 1)) >> p->shift;
  return STAGE(&p->stage, tanh16(p->samples, position) * output, 0);
}
