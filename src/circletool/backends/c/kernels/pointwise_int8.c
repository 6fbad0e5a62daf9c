/* An int8 fully connected layer, or a 1x1 convolution, which needs no im2col. Each row is a pixel. */
#include "filter_int8.h"

struct KERNEL {
  int32_t rows, input_channels;
  struct filter filter;
  int32_t tiled_rows; /* The rest are computed one by one. */
  void (*tile)(const int16_t *columns, int8_t *output, const struct filter *filter);
  int32_t low, high;
};

/* The scratch holds three rows as int16, or one if none are tiled. */
static NOINLINE void KERNEL(const struct KERNEL *p, const int8_t *input, int8_t *output, int16_t *scratch) {
  const int32_t depth = p->input_channels, channels = p->filter.output_channels;
  int8_t *results = output;
  for (const int8_t *end = input + p->tiled_rows * depth; input != end; input += 3 * depth, results += 3 * channels) {
    widen_three(input, depth, depth, scratch);
    p->tile(scratch, results, &p->filter);
  }
  for (int32_t row = p->tiled_rows; row < p->rows; row++, input += depth, results += channels) {
    const int32_t whole = depth & ~3;
    widen(input, whole, scratch);
    if (whole < depth) {
      int8_t rest[4] = {0};
      for (int32_t i = whole; i < depth; i++) rest[i & 3] = input[i];
      widen(rest, 4, scratch + whole);
    }
    PIXEL(scratch, results, &p->filter);
  }
  clamp_int8(output, p->rows * channels, p->low, p->high);
}
