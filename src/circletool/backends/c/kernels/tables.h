/* Functions of int16 values that interpolate in a table. */
#include "common.h"

/* LUTLookup in 513 samples. */
static inline int16_t interpolate(const int16_t *samples, int16_t value) {
  const int16_t *below = samples + 256 + (value >> 7);
  const int32_t slope = (int16_t)(below[1] - below[0]);
  return (int16_t)(below[0] + ((slope * (value & 127) + 64) >> 7));
}

static inline int32_t between_sigmoid_samples(const uint16_t *samples, int32_t position, int bits, int32_t beyond) {
  const int32_t magnitude = position < 0 ? -position : position, index = magnitude >> bits;
  if (index >= 255) return beyond;
  const int32_t below = samples[index], above = samples[index + 1];
  return (below << bits) + (magnitude & ((1 << bits) - 1)) * (above - below);
}

/* reference_integer_ops::Logistic: the sigmoid of position / (3 * 4096), in Q0.15. */
static inline int32_t sigmoid16(const uint16_t *samples, int32_t position) {
  const int32_t upper = between_sigmoid_samples(samples, position, 9, INT32_C(32767) << 10);
  return (position >= 0 ? upper + 512 : (INT32_C(1) << 25) - upper + 511) >> 10;
}

/* reference_integer_ops::Tanh: tanh of position / (3 * 4096), in Q0.15. */
static inline int32_t tanh16(const uint16_t *samples, int32_t position) {
  const int32_t upper = between_sigmoid_samples(samples, position, 8, INT32_C(65535) << 8);
  const int32_t magnitude = (upper - (INT32_C(1) << 23) + 128) >> 8;
  return position > 0 ? magnitude : position < 0 ? -magnitude : 0;
}
