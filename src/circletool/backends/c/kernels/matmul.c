/* Products of matrices, whose batch axes broadcast. */
#include "walk.h"

struct KERNEL {
  int32_t batches, rows, columns, depth;
  struct walk a, b; /* Each row of these walks is one matrix, and the step runs along the depth. */
  int32_t a_row_step, b_column_step;
  int32_t a_zero_point, b_zero_point;
  struct STAGE stage;
};

static NOINLINE void KERNEL(const struct KERNEL *p, const A *a, const B *b, OUTPUT *output) {
  for (int32_t batch = 0; batch < p->batches; batch++) {
    const A *left = a + row_start(&p->a, batch);
    const B *right = b + row_start(&p->b, batch);
    for (int32_t row = 0; row < p->rows; row++) {
      for (int32_t column = 0; column < p->columns; column++) {
        const A *x = left + row * p->a_row_step;
        const B *y = right + column * p->b_column_step;
        SUM sum = 0;
        for (int32_t k = 0; k < p->depth; k++) {
          sum += (x[k * p->a.step] - (SUM)p->a_zero_point) * (y[k * p->b.step] - (SUM)p->b_zero_point);
        }
        *output++ = STAGE(&p->stage, sum, column);
      }
    }
  }
}
