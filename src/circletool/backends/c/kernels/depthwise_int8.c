/* An int8 depthwise convolution with a multiplier of 1, one channel at a time.
 *
 * A channel is copied out before its results are stored, and they go only where that channel was, so it may work in
 * place. */
#include "plane_int8.h"

struct KERNEL {
  int32_t batches;
  struct plane plane;
  int32_t plane_size, input_zero_point;
  int32_t used_rows, used_columns; /* of the input, which some window covers */
  const int8_t *weights;           /* [channels][rows][columns] */
  const struct channel *channels;
  void (*windows)(const int16_t *values, int8_t *output, const int8_t *weights, const struct channel *channel,
                  const struct plane *plane);
  int32_t low, high;
};

static NOINLINE void LOCAL(extract)(const struct KERNEL *p, const int8_t *input, int16_t *to) {
  const int32_t step = p->plane.channels, width = p->used_columns;
  const int32_t from_gap = (p->plane.columns.size - width) * step, to_gap = p->plane.pitch - width;
  for (int32_t from = 0, rows = p->used_rows; rows; rows--, from += from_gap, to += to_gap) {
    for (int32_t pairs = width >> 1; pairs; pairs--, from += 2 * step, to += 2) {
      to[0] = input[from], to[1] = input[from + step];
    }
    if (width & 1) *to++ = input[from], from += step;
  }
}

static NOINLINE void KERNEL(const struct KERNEL *p, const int8_t *input, int8_t *output, int16_t *scratch) {
  const struct plane *plane = &p->plane;
  const int32_t taps = plane->rows.kernel * plane->columns.kernel;
  const int32_t results = plane->rows.output * plane->columns.output * plane->channels;
  int16_t *inside = scratch + plane->rows.before * plane->pitch + plane->columns.before;
  for (int32_t i = 0; i < p->plane_size; i++) scratch[i] = (int16_t)p->input_zero_point;
  for (int32_t batch = 0; batch < p->batches; batch++) {
    for (int32_t c = 0; c < plane->channels; c++) {
      LOCAL(extract)(p, input + c, inside);
      p->windows(scratch, output + c, p->weights + c * taps, p->channels + c, plane);
    }
    clamp_int8(output, results, p->low, p->high);
    input += plane->rows.size * plane->columns.size * plane->channels;
    output += results;
  }
}
