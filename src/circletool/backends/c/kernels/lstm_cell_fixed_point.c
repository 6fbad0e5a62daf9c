/* One cell of LiteRT's integer LSTM, with gemmlowp's 16-bit logistic and tanh. It returns the hidden state. */
#include "fixed_point.h"

struct KERNEL {
  int32_t integer_bits; /* of the cell state */
  int32_t low, high;
  struct STAGE stage;
};

static inline int32_t LOCAL(multiply)(int32_t a, int32_t b) { return saturate16((a * b + (1 << 14)) >> 15); }

static inline int32_t LOCAL(constant)(int32_t value) { return rounding_shift(value, 16); }

/* exp_on_negative_values: a Taylor series for the last quarter, and a factor for each higher bit. */
static int32_t LOCAL(exp)(int32_t a, int32_t integer_bits) {
  static const int32_t factors[] = {1672461947, 1302514674, 790015084, 290630308, 39332535, 720401, 242};
  const int32_t point = 15 - integer_bits, quarter = 1 << (point - 2), rest = (a & (quarter - 1)) - quarter;
  if (a == 0) return INT16_MAX;
  if (a < -(INT32_C(32) << point)) return 0;
  const int32_t u = rest * (1 << integer_bits) + (1 << 12), u2 = LOCAL(multiply)(u, u);
  const int32_t cubic = rounding_shift(LOCAL(multiply)(u2, u2), 2) + LOCAL(multiply)(u2, u);
  const int32_t tail = rounding_shift(LOCAL(multiply)(cubic, LOCAL(constant)(715827883)) + u2, 1);
  const int32_t centre = LOCAL(constant)(1895147668);
  int32_t result = saturate16(centre + LOCAL(multiply)(centre, u + tail));
  for (int32_t power = -2; power < integer_bits && power <= 4; power++) {
    if (((rest - a) >> (point + power)) & 1) result = LOCAL(multiply)(result, LOCAL(constant)(factors[power + 2]));
  }
  return result;
}

static int32_t LOCAL(sigmoid)(int32_t a) {
  const int32_t positive = saturate16(2 * two_over_one_plus(LOCAL(exp)(a < 0 ? a : -a, 3), 16));
  return a == 0 ? 1 << 14 : a > 0 ? positive : INT16_MAX - positive;
}

static int32_t LOCAL(tanh)(int32_t a, int32_t integer_bits) {
  const int32_t ratio = two_over_one_plus(LOCAL(exp)(a < 0 ? a : -a, integer_bits + 1), 16);
  return ((a > 0) - (a < 0)) * saturate16(4 * (ratio - (1 << 13)));
}

static inline int32_t KERNEL(const struct KERNEL *p, const int64_t *gates, int16_t *cell) {
  const int32_t input = LOCAL(sigmoid)(saturate16(gates[0])), forget = LOCAL(sigmoid)(saturate16(gates[1]));
  const int32_t added = rounding_shift(input * LOCAL(tanh)(saturate16(gates[2]), 3), 15 + p->integer_bits);
  const int32_t state = rounding_shift(forget * *cell, 15) + added;
  *cell = (int16_t)CLAMP(state, p->low, p->high);
  return STAGE(&p->stage, LOCAL(sigmoid)(saturate16(gates[3])) * LOCAL(tanh)(*cell, p->integer_bits), 0);
}
