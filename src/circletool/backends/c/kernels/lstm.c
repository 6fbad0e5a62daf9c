/* An LSTM with four gates over a sequence. UPDATE has the arithmetic of one cell. */
#include "common.h"

struct KERNEL {
  int32_t steps, batches, cells;
  int32_t time_stride, batch_stride;          /* in rows of the input and of the output */
  struct DENSE from_input[4], from_hidden[4]; /* for the input, forget, cell and output gates */
  struct UPDATE update;
};

static NOINLINE void KERNEL(const struct KERNEL *p, const ELEMENT *input, ELEMENT *hidden, CELL *cell,
                            ELEMENT *output) {
  const int32_t cells = p->cells;
  for (int32_t batch = 0; batch < p->batches; batch++, hidden += cells, cell += cells) {
    for (int32_t step = 0; step < p->steps; step++) {
      const int32_t row = step * p->time_stride + batch * p->batch_stride;
      const ELEMENT *x = input + row * p->from_input[0].depth;
      ELEMENT *next = output + row * cells;
      for (int32_t c = 0; c < cells; c++) {
        GATE gates[4];
        for (int g = 0; g < 4; g++) {
          gates[g] = (GATE)DENSE(p->from_input + g, x, c) + DENSE(p->from_hidden + g, hidden, c);
        }
        next[c] = (ELEMENT)UPDATE(&p->update, gates, cell + c);
      }
      memcpy(hidden, next, (size_t)cells * sizeof *hidden);
    }
  }
}
