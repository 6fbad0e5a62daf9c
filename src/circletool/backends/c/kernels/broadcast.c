/* Applies FUNCTION to pairs of elements. The output may replace an operand of its own shape. */
#include "walk.h"

struct KERNEL {
  int32_t rows, length;
  struct walk a, b;
  struct FUNCTION function;
};

static NOINLINE void KERNEL(const struct KERNEL *p, const A *a, const B *b, OUTPUT *output) {
  const int32_t length = p->length, a_step = p->a.step, b_step = p->b.step;
  const struct FUNCTION function = p->function;
  for (int32_t row = 0; row < p->rows; row++) {
    const A *x = a + row_start(&p->a, row);
    const B *y = b + row_start(&p->b, row);
    for (int32_t i = 0; i < length; i++) *output++ = FUNCTION(&function, x[i * a_step], y[i * b_step]);
  }
}
