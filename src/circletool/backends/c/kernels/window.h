/* One spatial axis of a convolution or a pool. */
#include "common.h"

struct window {
  int32_t size, kernel, stride, dilation;
  int32_t before; /* the padding in front of the input */
  int32_t output;
};
