/* reference_ops::Softmax, from 8 bits to 8 or 16. With 8 it may work in place. */
#include "fixed_point.h"

struct KERNEL {
  int32_t rows, length;
  const int32_t *exps; /* in Q0.31, by the distance from the row's maximum */
  int32_t farthest;    /* Greater distances have the same entry as this one. */
  int32_t low, high;
};

static inline int32_t LOCAL(exp)(const struct KERNEL *p, int32_t distance) {
  return p->exps[distance < p->farthest ? distance : p->farthest];
}

static NOINLINE void KERNEL(const struct KERNEL *p, const INPUT *input, OUTPUT *output) {
  const int32_t length = p->length;
  for (int32_t row = 0; row < p->rows; row++, input += length, output += length) {
    int32_t largest = input[0];
    for (int32_t i = 1; i < length; i++) largest = input[i] > largest ? input[i] : largest;
    uint64_t total = 0;
    for (int32_t i = 0; i < length; i++) total += (uint32_t)rounding_shift(LOCAL(exp)(p, largest - input[i]), 12);

    const int32_t width = bit_length(total), shift = width + 11 - 8 * (int32_t)sizeof *output;
    const uint32_t leading = (uint32_t)(width < 32 ? total << (32 - width) : total >> (width - 32));
    const int32_t half = two_over_one_plus((int32_t)(leading - (UINT32_C(1) << 31)), 32);
    const int32_t inverse = half < (INT32_C(1) << 30) ? 2 * half : INT32_MAX;
    for (int32_t i = 0; i < length; i++) {
      const int32_t share = high_multiply(LOCAL(exp)(p, largest - input[i]), inverse);
      const int32_t level = p->low + (shift < 32 ? rounding_shift(share, shift) : 0);
      output[i] = (OUTPUT)(level < p->high ? level : p->high);
    }
  }
}
