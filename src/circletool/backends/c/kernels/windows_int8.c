/* Slides a kernel of any size over one channel. A row of it has TAPS weights, for values DILATION apart.
 *
 * Four windows, STRIDE apart, are computed at a time, so that they share the weights and the values that overlap. */
#include "plane_int8.h"

static INLINE void LOCAL(run)(const int16_t *values, int8_t *output, const int8_t *weights,
                              const struct channel *channel, const struct plane *plane, int count) {
  int32_t sums[4] = {0, 0, 0, 0};
  for (const int8_t *end = weights + plane->rows.kernel * TAPS;; values += plane->rows.dilation * plane->pitch) {
    UNROLL for (int tap = 0; tap < TAPS; tap++) {
      UNROLL for (int i = 0; i < count; i++) sums[i] += values[i * STRIDE + tap * DILATION] * weights[tap];
    }
    if ((weights += TAPS) == end) break;
  }
  const struct channel stage = *channel;
  const int32_t step = plane->channels;
  UNROLL for (int i = 0; i < count; i++) output[i * step] = requantize_int8(stage.bias + 2 * sums[i], &stage, 0);
}

static void KERNEL(const int16_t *values, int8_t *output, const int8_t *weights, const struct channel *channel,
                   const struct plane *plane) {
  const int32_t width = plane->columns.output, step = plane->channels;
  for (int32_t y = 0; y < plane->rows.output; y++) {
    const int16_t *row = values + y * plane->rows.stride * plane->pitch;
    int8_t *results = output + y * width * step;
    int32_t x = 0;
    for (; x + 4 <= width; x += 4) LOCAL(run)(row + x * STRIDE, results + x * step, weights, channel, plane, 4);
    for (; x < width; x++) LOCAL(run)(row + x * STRIDE, results + x * step, weights, channel, plane, 1);
  }
}
