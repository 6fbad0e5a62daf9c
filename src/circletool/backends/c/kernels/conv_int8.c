/* An int8 convolution with one group: im2col and a matrix product, three pixels at a time. */
#include "filter_int8.h"
#include "im2col_int8.h"

struct KERNEL {
  int32_t batches;
  struct image image;
  struct filter filter;
  int32_t tiled_pixels; /* of each image; the rest are computed one by one */
  void (*tile)(const int16_t *columns, int8_t *output, const struct filter *filter);
  int32_t low, high;
};

struct LOCAL(corner) {
  int32_t top, left;
};

static INLINE struct LOCAL(corner) LOCAL(next)(const struct image *image, struct LOCAL(corner) at) {
  at.left += image->columns.stride;
  if (at.left == image->columns.output * image->columns.stride - image->columns.before) {
    at.left = -image->columns.before;
    at.top += image->rows.stride;
  }
  return at;
}

/* Fills `columns` for the three pixels from `at` on, and returns the corner of the pixel after them. */
static NOINLINE struct LOCAL(corner)
    LOCAL(gather)(const struct KERNEL *p, const int8_t *input, struct LOCAL(corner) at, int16_t *columns) {
  const struct image *image = &p->image;
  const int32_t depth = p->filter.depth, length = image->columns.kernel * image->channels;
  const struct LOCAL(corner) third = {at.top, at.left + 2 * image->columns.stride};
  if (length % 4 == 0 && is_inside(image, at.top, at.left) && is_inside(image, third.top, third.left)) {
    const int32_t pitch = image->columns.size * image->channels, step = image->columns.stride * image->channels;
    input += at.top * pitch + at.left * image->channels;
    for (int32_t ky = 0; ky < image->rows.kernel; ky++) {
      widen_three(input + ky * pitch, step, length, columns + 3 * ky * length);
    }
    return LOCAL(next)(image, third);
  }
  int8_t *patches = (int8_t *)(columns + 3 * depth);
  for (int i = 0; i < 3; i++, at = LOCAL(next)(image, at)) im2col(image, input, at.top, at.left, patches + i * depth);
  widen_three(patches, depth, depth, columns);
  return at;
}

/* The scratch holds three pixels' inputs as int16 and then as int8, or one pixel's if none are tiled. */
static NOINLINE void KERNEL(const struct KERNEL *p, const int8_t *input, int8_t *output, int16_t *scratch) {
  const struct image *image = &p->image;
  const int32_t pixels = image->rows.output * image->columns.output;
  const int32_t depth = p->filter.depth, channels = p->filter.output_channels;
  for (int32_t batch = 0; batch < p->batches; batch++) {
    struct LOCAL(corner) at = {-image->rows.before, -image->columns.before};
    int32_t pixel = 0;
    for (; pixel < p->tiled_pixels; pixel += 3) {
      at = LOCAL(gather)(p, input, at, scratch);
      p->tile(scratch, output + pixel * channels, &p->filter);
    }
    for (; pixel < pixels; pixel++, at = LOCAL(next)(image, at)) {
      im2col_at_edge(image, input, at.top, at.left, (int8_t *)(scratch + depth));
      widen((const int8_t *)(scratch + depth), depth, scratch);
      PIXEL(scratch, output + pixel * channels, &p->filter);
    }
    clamp_int8(output, pixels * channels, p->low, p->high);
    input += image->rows.size * image->columns.size * image->channels;
    output += pixels * channels;
  }
}
