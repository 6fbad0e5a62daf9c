/* Copies elements from one walk to another: slices, transposes, concatenations, and the inside of a padded tensor. */
#include "walk.h"

struct KERNEL {
  int32_t rows, length;
  struct walk from, to;
};

static NOINLINE void KERNEL(const struct KERNEL *p, const ELEMENT *input, ELEMENT *output) {
  const int32_t length = p->length, from_step = p->from.step, to_step = p->to.step;
  for (int32_t row = 0; row < p->rows; row++) {
    const ELEMENT *from = input + row_start(&p->from, row);
    ELEMENT *to = output + row_start(&p->to, row);
    if (from_step == 1 && to_step == 1) {
      memmove(to, from, (size_t)length * sizeof *to);
    } else {
      for (int32_t i = 0; i < length; i++) to[i * to_step] = from[i * from_step];
    }
  }
}
