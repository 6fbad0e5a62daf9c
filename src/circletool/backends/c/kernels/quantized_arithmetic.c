/* OPERATION on quantized values, which are first brought to a common scale if it RESCALES_INPUTS. */
#include "common.h"
#include "operations.h"

struct KERNEL {
  int32_t a_zero_point, b_zero_point, left_shift;
  struct RESCALE a_rescale, b_rescale;
  struct STAGE stage;
};

static inline OUTPUT KERNEL(const struct KERNEL *p, int32_t a, int32_t b) {
  int64_t x = a - p->a_zero_point, y = b - p->b_zero_point;
  if (RESCALES_INPUTS) {
    x = RESCALE(&p->a_rescale, x * (INT32_C(1) << p->left_shift));
    y = RESCALE(&p->b_rescale, y * (INT32_C(1) << p->left_shift));
  }
  return STAGE(&p->stage, OPERATION(x, y), 0);
}
