/* Folds elements with OPERATION, divides if it is a plain mean, and applies the output stage. */
#include "operations.h"
#include "walk.h"

/* These pass over NaN. */
#define KEEP_LARGER(a, b) ((b) > (a) ? (b) : (a))
#define KEEP_SMALLER(a, b) ((b) < (a) ? (b) : (a))

struct KERNEL {
  int32_t results, rows, length;
  struct walk kept;    /* Each of its rows is one result. */
  struct walk reduced; /* over the elements of one result */
  SUM initial, divisor;
  struct STAGE stage;
};

static NOINLINE void KERNEL(const struct KERNEL *p, const INPUT *input, OUTPUT *output) {
  const int32_t length = p->length, step = p->reduced.step;
  for (int32_t result = 0; result < p->results; result++) {
    const INPUT *first = input + row_start(&p->kept, result);
    SUM total = p->initial;
    for (int32_t row = 0; row < p->rows; row++) {
      const INPUT *values = first + row_start(&p->reduced, row);
      for (int32_t i = 0; i < length; i++) total = OPERATION(total, values[i * step]);
    }
    output[result] = STAGE(&p->stage, DIVIDES ? total / p->divisor : total, 0);
  }
}
