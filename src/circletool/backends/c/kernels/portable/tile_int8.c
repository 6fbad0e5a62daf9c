/* All output channels, an even number, of three pixels, from their inputs as `widen_three` leaves them. */
#include "filter_int8.h"

static void KERNEL(const int16_t *columns, int8_t *output, const struct filter *filter) {
  const int32_t count = filter->output_channels;
  const int16_t *weights = filter->weights, *end = columns + 3 * filter->depth;
  for (int32_t c = 0; c < count; c += 2) {
    uint32_t even0 = 0, even1 = 0, even2 = 0, both0 = 0, both1 = 0, both2 = 0;
    const int16_t *x = columns;
    do {
      const int32_t both = *weights++, even = (int8_t)both;
      even0 += (uint32_t)(x[0] * even), both0 += (uint32_t)(x[0] * both);
      even1 += (uint32_t)(x[1] * even), both1 += (uint32_t)(x[1] * both);
      even2 += (uint32_t)(x[2] * even), both2 += (uint32_t)(x[2] * both);
      x += 3;
    } while (x != end);
    const struct channel pair[2] = {filter->channels[c], filter->channels[c + 1]};
    output[c] = even_result(even0, pair, RECTIFIED);
    output[c + count] = even_result(even1, pair, RECTIFIED);
    output[c + 2 * count] = even_result(even2, pair, RECTIFIED);
    output[c + 1] = odd_result(even0, both0, pair, RECTIFIED);
    output[c + 1 + count] = odd_result(even1, both1, pair, RECTIFIED);
    output[c + 1 + 2 * count] = odd_result(even2, both2, pair, RECTIFIED);
  }
}
