/* Any convolution or fully connected layer, of floats or integers, with groups, and TRANSPOSED or not.
 *
 * It computes LANES output channels at a time, 1 or 4. Products are added in the type SUM, which cannot overflow,
 * and the bias in the type TOTAL. */
#include "window.h"

struct KERNEL {
  int32_t batches;
  struct window rows, columns;
  int32_t groups, group_inputs, group_outputs;
  int32_t input_zero_point;
  const WEIGHT *weights; /* [output channels / LANES][rows][columns][group_inputs][LANES] */
  const BIAS *bias;      /* or NULL */
  struct STAGE stage;
};

/* The position of the input that a tap reads, or -1 if there is none. */
static inline int32_t LOCAL(source)(const struct window *axis, int32_t output, int32_t tap) {
  int32_t position = output * axis->stride + tap * axis->dilation - axis->before;
  if (TRANSPOSED) {
    position = output + axis->before - tap * axis->dilation;
    position = position % axis->stride ? -1 : position / axis->stride;
  }
  return position < axis->size ? position : -1;
}

static inline void LOCAL(accumulate)(const struct KERNEL *p, const INPUT *image, const WEIGHT *weights, int32_t y,
                                     int32_t x, SUM *sums) {
  const int32_t depth = p->group_inputs;
  const SUM zero_point = HAS_ZERO_POINT ? (SUM)p->input_zero_point : 0;
  SUM first = 0, second = 0, third = 0, fourth = 0;
  for (int32_t ky = 0; ky < p->rows.kernel; ky++) {
    const int32_t row = LOCAL(source)(&p->rows, y, ky);
    if (row < 0) continue;
    for (int32_t kx = 0; kx < p->columns.kernel; kx++) {
      const int32_t column = LOCAL(source)(&p->columns, x, kx);
      if (column < 0) continue;
      const INPUT *input = image + (row * p->columns.size + column) * p->groups * depth;
      const WEIGHT *w = weights + (ky * p->columns.kernel + kx) * depth * LANES;
      for (const INPUT *end = input + depth; input != end; w += LANES) {
        const SUM value = *input++ - zero_point;
        first += value * w[0];
        if (LANES == 4) {
          second += value * w[1];
          third += value * w[2];
          fourth += value * w[3];
        }
      }
    }
  }
  sums[0] = first, sums[1] = second, sums[2] = third, sums[3] = fourth;
}

static inline void LOCAL(pixel)(const struct KERNEL *p, const INPUT *image, int32_t y, int32_t x, OUTPUT *output) {
  const int32_t depth = p->rows.kernel * p->columns.kernel * p->group_inputs;
  for (int32_t group = 0, channel = 0; group < p->groups; group++) {
    while (channel < (group + 1) * p->group_outputs) {
      SUM sums[4];
      LOCAL(accumulate)(p, image + group * p->group_inputs, p->weights + channel * depth, y, x, sums);
      for (int lane = 0; lane < LANES; lane++, channel++) {
        output[channel] = STAGE(&p->stage, (TOTAL)sums[lane] + (p->bias ? p->bias[channel] : 0), channel);
      }
    }
  }
}

static NOINLINE void KERNEL(const struct KERNEL *p, const INPUT *input, OUTPUT *output) {
  for (int32_t batch = 0; batch < p->batches; batch++) {
    for (int32_t y = 0; y < p->rows.output; y++) {
      for (int32_t x = 0; x < p->columns.output; x++) {
        LOCAL(pixel)(p, input, y, x, output);
        output += p->groups * p->group_outputs;
      }
    }
    input += p->rows.size * p->columns.size * p->groups * p->group_inputs;
  }
}
