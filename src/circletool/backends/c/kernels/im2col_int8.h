/* Gathers the inputs of one output pixel of an int8 convolution. */
#include "cpu.h"
#include "window.h"

struct image {
  struct window rows, columns;
  int32_t channels, zero_point;
};

/* Whether the window whose corner is at (top, left) lies inside the image, with each of its rows in one piece. */
static INLINE int is_inside(const struct image *image, int32_t top, int32_t left) {
  return (top | left) >= 0 && top + image->rows.kernel <= image->rows.size &&
         left + image->columns.kernel <= image->columns.size && (image->rows.dilation | image->columns.dilation) == 1;
}

static NOINLINE void im2col_at_edge(const struct image *image, const int8_t *input, int32_t top, int32_t left,
                                    int8_t *patch) {
  const struct window *rows = &image->rows, *columns = &image->columns;
  const int32_t channels = image->channels, length = columns->kernel * channels, pitch = columns->size * channels;
  /* Without dilation a row of the window is one piece, and with it each tap is. */
  const int32_t piece = columns->dilation == 1 ? length : channels;
  fill_bytes(patch, (int8_t)image->zero_point, rows->kernel * length);
  for (int32_t at = 0; at < length; at += piece) {
    const int32_t start = left * channels + at * columns->dilation;
    const int32_t first = start < 0 ? 0 : start, end = start + piece > pitch ? pitch : start + piece;
    if (first >= end) continue;
    for (int32_t ky = 0, y = top; ky < rows->kernel; ky++, y += rows->dilation) {
      if ((uint32_t)y >= (uint32_t)rows->size) continue;
      copy_bytes(patch + ky * length + at + (first - start), input + y * pitch + first, end - first);
    }
  }
}

static INLINE void im2col(const struct image *image, const int8_t *input, int32_t top, int32_t left, int8_t *patch) {
  if (!is_inside(image, top, left)) {
    im2col_at_edge(image, input, top, left, patch);
    return;
  }
  const int32_t length = image->columns.kernel * image->channels, pitch = image->columns.size * image->channels;
  copy_rows(patch, input + top * pitch + left * image->channels, length, pitch, image->rows.kernel);
}
