/* ADD of two int8 tensors of one shape. It may work in place.
 *
 * `a` is the operand with the larger scale, whose rescale is an exact halving. The output stage takes doubled
 * accumulators. */
#include "stage_int8.h"

struct KERNEL {
  int32_t count;
  struct channel b;   /* Its bias takes away the zero point, and its offset only rounds. */
  int32_t b_tie;      /* -1 if the shift of `b` rounds negative ties down, and 0 if there is no shift */
  struct channel sum; /* Its bias takes away the zero point of `a`. */
  int32_t low, high;
};

static NOINLINE void KERNEL(const struct KERNEL *p, const int8_t *a, const int8_t *b, int8_t *output) {
  const struct channel second = p->b, sum = p->sum;
  const int32_t tie = p->b_tie;
  for (int8_t *result = output, *end = output + p->count; result != end;) {
    const int32_t doubled = second.bias + *b++ * (INT32_C(1) << 21);
    const int32_t offset = second.offset + (tie & (doubled >> 31));
    const int32_t rescaled = add_high_product(offset, doubled, second.multiplier) >> second.shift;
    *result++ = requantize_int8(sum.bias + *a++ * (INT32_C(1) << 20) + 2 * rescaled, &sum, RECTIFIED);
  }
  clamp_int8(output, p->count, p->low, p->high);
}
