/* Slides a kernel of any size over one channel. */
#include "plane_int8.h"

static void KERNEL(const int16_t *values, int8_t *output, const int8_t *weights, const struct channel *channel,
                   const struct plane *plane) {
  const struct window rows = plane->rows, columns = plane->columns;
  const int32_t tap_step = rows.dilation * plane->pitch;
  for (int32_t y = 0, at = 0; y < rows.output; y++) {
    for (int32_t x = 0; x < columns.output; x++, at += plane->channels) {
      const int16_t *corner = values + y * rows.stride * plane->pitch + x * columns.stride;
      int32_t sum = 0;
      /* The inner loop runs down a column, since a model of a signal has kernels of one column. */
      for (int32_t kx = 0; kx < columns.kernel; kx++) {
        const int16_t *column = corner + kx * columns.dilation;
        for (int32_t ky = 0; ky < rows.kernel; ky++) sum += column[ky * tap_step] * weights[ky * columns.kernel + kx];
      }
      output[at] = requantize_int8(channel->bias + 2 * sum, channel, 0);
    }
  }
}
