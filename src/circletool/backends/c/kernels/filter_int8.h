/* The packed weights of an int8 convolution or fully connected layer.
 *
 * Two output channels share each 16-bit weight, as even + 256 * odd. Multiplying by it needs no unpacking, and
 * multiplying by its low byte gives the even channel; the two accumulators differ by 256 times the odd channel.
 * Within each four positions of the depth, weights and inputs lie in the order 0, 2, 1, 3, as SXTB16 leaves them. */
#include "stage_int8.h"

struct filter {
  const int16_t *weights; /* [output channels / 2][depth] */
  const struct channel *channels;
  int32_t output_channels;
  int32_t depth; /* padded with zero weights to a multiple of 4 */
};

static INLINE int8_t even_result(uint32_t even, const struct channel *pair, int rectified) {
  return requantize_int8(pair[0].bias + 2 * (int32_t)even, &pair[0], rectified);
}

static INLINE int8_t odd_result(uint32_t even, uint32_t both, const struct channel *pair, int rectified) {
  return requantize_int8(pair[1].bias + ((int32_t)(both - even) >> 7), &pair[1], rectified);
}
