/* Slides a 3x3 kernel over one channel, for HEIGHT by WIDTH results that lie CHANNELS apart. */
#include "plane_int8.h"

static void KERNEL(const int16_t *values, int8_t *output, const int8_t *weights, const struct channel *channel,
                   const struct plane *plane) {
  const int32_t w0 = weights[0], w1 = weights[1], w2 = weights[2], w3 = weights[3], w4 = weights[4];
  const int32_t w5 = weights[5], w6 = weights[6], w7 = weights[7], w8 = weights[8];
  const struct channel stage = *channel;
  (void)plane;
  for (int32_t y = 0, at = 0; y < HEIGHT; y++) {
    const int16_t *x = values + y * STRIDE * PITCH;
    for (const int16_t *end = x + WIDTH * STRIDE; x != end; x += STRIDE, at += CHANNELS) {
      int32_t sum = x[0] * w0 + x[1] * w1 + x[2] * w2;
      sum += x[PITCH] * w3 + x[PITCH + 1] * w4 + x[PITCH + 2] * w5;
      sum += x[2 * PITCH] * w6 + x[2 * PITCH + 1] * w7 + x[2 * PITCH + 2] * w8;
      output[at] = requantize_int8(stage.bias + 2 * sum, &stage, RECTIFIED);
    }
  }
}
