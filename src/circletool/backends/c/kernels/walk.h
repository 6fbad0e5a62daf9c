/* A walk over a tensor's elements as rows with a constant step, which serves slices, transposes and broadcasts. */
#include "common.h"

struct stride {
  int32_t size, step;
};

struct walk {
  int32_t start;
  int32_t step;              /* between the elements of a row */
  int32_t rank;              /* of `axes` */
  const struct stride *axes; /* that number the rows, the fastest first */
};

static inline int32_t row_start(const struct walk *walk, int32_t row) {
  int32_t start = walk->start;
  for (int32_t i = 0; i < walk->rank; i++) {
    start += row % walk->axes[i].size * walk->axes[i].step;
    row /= walk->axes[i].size;
  }
  return start;
}
