// Activations of floats, written without branches or calls so that they vectorize.

// exp(x) for x <= 0, to about one unit in the last place. Unlike expf, it vectorizes.
INLINE float exp_of_negative(float x) {
  // Adding 1.5 * 2**23 rounds to an integer n, and leaves the biased exponent of 2**n in the low bits.
  const float magic = 12582912.0f + 127, shifted = x * 1.44269504f + magic, n = shifted - magic;
  const float r = x - n * 0.693359375f + n * 2.12194440e-4f;
  const float tail = 1.0f / 24 + r * (1.0f / 120 + r * (1.0f / 720 + r * (1.0f / 5040)));
  const uint32_t bits = (uint32_t)load_bits(&shifted) << 23;
  float power;
  memcpy(&power, &bits, sizeof power);
  const float result = power * (1 + (r + r * r * (0.5f + r * (1.0f / 6 + r * tail))));
  return x < -87.0f ? 0 : result;
}

INLINE float logistic(float x) {
  const float e = exp_of_negative(-fabsf(x));
  return (x < 0 ? e : 1) / (1 + e);
}

// Near zero, 1 - e would cancel, so the Taylor series takes over.
INLINE float hyperbolic_tangent(float x) {
  const float e = exp_of_negative(-2 * fabsf(x)), s = x * x;
  const float series = x + x * s * (-1.0f / 3 + s * (2.0f / 15 + s * (-17.0f / 315 + s * (62.0f / 2835))));
  return s < 0.09f ? series : copysignf((1 - e) / (1 + e), x);
}

// erfc follows formula 7.1.26 of Abramowitz and Stegun, which is off by at most 1.5e-7.
INLINE float gelu(float x) {
  const float t = 1 / (1 + 0.3275911f * 0.70710678f * fabsf(x));
  const float series = 0.254829592f + t * (-0.284496736f + t * (1.421413741f + t * (-1.453152027f + t * 1.061405429f)));
  const float tail = 0.5f * t * series * exp_of_negative(-0.5f * x * x);
  return x * (x < 0 ? tail : 1 - tail);
}

INLINE void apply(word function, const struct float_function op) {
  for (word i = 0; i < op.elements; i++) {
    const float x = AT(float, op.input)[i];
    float *to = AT(float, op.output) + i;
    if (function == LOGISTIC) *to = logistic(x);
    if (function == TANH) *to = hyperbolic_tangent(x);
    if (function == GELU) *to = gelu(x);
    if (function == TANH_GELU) *to = x * logistic(1.59576912f * (x + 0.044715f * x * x * x));
    if (function == HARD_SWISH) *to = x * clamp_float(x + 3, 0, 6) / 6;
  }
}

static void float_function(const struct float_function *op) {
  switch (op->function) {
    case LOGISTIC:
      apply(LOGISTIC, *op);
      break;
    case TANH:
      apply(TANH, *op);
      break;
    case GELU:
      apply(GELU, *op);
      break;
    case TANH_GELU:
      apply(TANH_GELU, *op);
      break;
    default:
      apply(HARD_SWISH, *op);
  }
}
