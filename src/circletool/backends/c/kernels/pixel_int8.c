/* All output channels of one pixel, from its inputs as `widen` leaves them. */
#include "filter_int8.h"

static NOINLINE void KERNEL(const int16_t *inputs, int8_t *output, const struct filter *filter) {
  const int32_t depth = filter->depth, count = filter->output_channels;
  for (int32_t c = 0; c < count; c += 2) {
    uint32_t even, both;
    dot_pair(inputs, filter->weights + c / 2 * depth, depth, &even, &both);
    output[c] = even_result(even, filter->channels + c, 0);
    if (c + 1 < count) output[c + 1] = odd_result(even, both, filter->channels + c, 0);
  }
}
