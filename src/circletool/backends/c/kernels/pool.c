/* MAX_POOL_2D if MAXIMUM, and otherwise AVERAGE_POOL_2D. Padding is no part of any window. */
#include "window.h"

struct KERNEL {
  int32_t batches, channels;
  struct window rows, columns;
  SUM initial;
  ELEMENT low, high;
};

/* The result for a window of `height` by `width` elements of one channel. */
static inline ELEMENT LOCAL(window)(const struct KERNEL *p, const ELEMENT *corner, int32_t height, int32_t width) {
  const int32_t channels = p->channels, count = height * width;
  SUM result = p->initial;
  for (int32_t y = 0; y < height; y++) {
    const ELEMENT *row = corner + y * p->columns.size * channels;
    for (int32_t at = 0; at < width * channels; at += channels) {
      result = !MAXIMUM ? result + row[at] : row[at] > result ? row[at] : result;
    }
  }
  if (!MAXIMUM) result = (result + (SUM)(ROUNDS ? (result > 0 ? count : -count) / 2 : 0)) / (SUM)count;
  return (ELEMENT)CLAMP(result, p->low, p->high);
}

static NOINLINE void KERNEL(const struct KERNEL *p, const ELEMENT *input, ELEMENT *output) {
  const struct window *rows = &p->rows, *columns = &p->columns;
  for (int32_t batch = 0; batch < p->batches; batch++) {
    for (int32_t y = 0; y < rows->output; y++) {
      const int32_t y0 = y * rows->stride - rows->before;
      const int32_t top = CLAMP(y0, 0, rows->size), bottom = CLAMP(y0 + rows->kernel, 0, rows->size);
      for (int32_t x = 0; x < columns->output; x++) {
        const int32_t x0 = x * columns->stride - columns->before;
        const int32_t left = CLAMP(x0, 0, columns->size), right = CLAMP(x0 + columns->kernel, 0, columns->size);
        const ELEMENT *corner = input + ((batch * rows->size + top) * columns->size + left) * p->channels;
        for (int32_t c = 0; c < p->channels; c++) *output++ = LOCAL(window)(p, corner + c, bottom - top, right - left);
      }
    }
  }
}
