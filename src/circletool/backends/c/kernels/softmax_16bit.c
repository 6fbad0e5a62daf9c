/* reference_ops::SoftmaxInt16. It may work in place. */
#include "fixed_point.h"
#include "tables.h"

struct KERNEL {
  int32_t rows, length;
  struct RESCALE input_rescale;
  const int16_t *exps, *reciprocals;
};

static NOINLINE void KERNEL(const struct KERNEL *p, const int16_t *input, int16_t *output) {
  const int32_t length = p->length;
  for (int32_t row = 0; row < p->rows; row++, input += length, output += length) {
    int32_t largest = input[0];
    for (int32_t i = 1; i < length; i++) largest = input[i] > largest ? input[i] : largest;
    int64_t total = 0;
    for (int32_t i = 0; i < length; i++) {
      const int64_t position = (int64_t)RESCALE(&p->input_rescale, input[i] - largest) + 32767;
      total += output[i] = interpolate(p->exps, saturate16(position));
    }

    const int32_t width = bit_length((uint64_t)total);
    const int64_t leading = width < 31 ? total << (31 - width) : total >> (width - 31);
    const int32_t inverse = interpolate(p->reciprocals, saturate16(((leading + (1 << 13)) >> 14) - 98304));
    for (int32_t i = 0; i < length; i++) {
      const int32_t share = width <= 32 ? rounding_shift(output[i] * inverse, width - 1) : 0;
      output[i] = (int16_t)CLAMP(share, 0, INT16_MAX);
    }
  }
}
