/* SOFTMAX of floats. It may work in place. */
#include "common.h"

struct KERNEL {
  int32_t rows, length;
  float beta;
};

static NOINLINE void KERNEL(const struct KERNEL *p, const float *input, float *output) {
  const int32_t length = p->length;
  for (int32_t row = 0; row < p->rows; row++, input += length, output += length) {
    float largest = input[0], total = 0;
    for (int32_t i = 1; i < length; i++) largest = input[i] > largest ? input[i] : largest;
    for (int32_t i = 0; i < length; i++) total += output[i] = expf((input[i] - largest) * p->beta);
    for (int32_t i = 0; i < length; i++) output[i] /= total;
  }
}
