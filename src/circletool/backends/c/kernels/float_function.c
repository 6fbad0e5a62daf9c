/* A FUNCTION of one float: one of the C library's, or one of these. */
#include "common.h"

#define LOGISTIC(x) (1 / (1 + expf(-(x))))
#define RSQRT(x) (1 / sqrtf(x))
#define NEGATE(x) (-(x))
#define SQUARE(x) ((x) * (x))
#define ELU(x) ((x) > 0 ? (x) : expm1f(x))
#define GELU(x) (0.5f * (x) * (1 + erff(0.70710678f * (x))))
#define TANH_GELU(x) (0.5f * (x) * (1 + tanhf(0.79788456f * ((x) + 0.044715f * (x) * (x) * (x)))))
#define HARD_SWISH(x) (CLAMP((x) + 3, 0, 6) * (x) / 6)
#define LEAKY_RELU(x) ((x) > 0 ? (x) : p->alpha * (x))

struct KERNEL {
  float alpha;
};

static inline float KERNEL(const struct KERNEL *p, float value) {
  (void)p;
  return FUNCTION(value);
}
