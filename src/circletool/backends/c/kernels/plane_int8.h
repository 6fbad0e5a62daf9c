/* One channel of a depthwise convolution's input, as a padded int16 image, and the windows that slide over it. */
#include "stage_int8.h"
#include "window.h"

struct plane {
  struct window rows, columns;
  int32_t pitch;    /* between its rows, an even number of elements */
  int32_t channels; /* the step between one channel's outputs */
};
