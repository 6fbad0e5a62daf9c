/* The output stage of the int8 kernels: MultiplyByQuantizedMultiplier as one multiplication and one shift.
 *
 * The accumulator is doubled, so the rounded high word of its product is SaturatingRoundingDoublingHighMul. The
 * code generator has checked from the weights that nothing here can overflow. */
#include "cpu.h"

struct channel {
  int32_t bias; /* doubled, with the input's zero point folded in */
  int32_t multiplier;
  int32_t offset; /* (output zero point + 1/2) << shift */
  int32_t shift;
};

/* A negative tie rounds down. A layer is `rectified` if it clamps all negative results, so that this cannot show. */
static INLINE int8_t requantize_int8(int32_t doubled, const struct channel *channel, int rectified) {
  const int32_t offset = rectified ? channel->offset : channel->offset + (doubled >> 31);
  return (int8_t)saturate8(add_high_product(offset, doubled, channel->multiplier) >> channel->shift);
}

/* The clamp of a fused activation, which is seldom narrower than the range of int8. */
static inline void clamp_int8(int8_t *values, int32_t count, int32_t low, int32_t high) {
  if (low == INT8_MIN && high == INT8_MAX) return;
  for (int32_t i = 0; i < count; i++) values[i] = (int8_t)CLAMP(values[i], low, high);
}
