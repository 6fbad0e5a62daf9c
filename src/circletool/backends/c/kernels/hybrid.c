/* LiteRT's dynamic-range layers: each float image or row is quantized, and the accumulators are scaled back. */
#include "common.h"

struct KERNEL {
  int32_t rows, inputs, outputs, channels;
  struct PRODUCT product; /* for one row; its results are accumulators, as floats */
  const float *weight_scales, *bias;
  float low, high;
};

static inline float LOCAL(round)(float value, float low, float high) {
  return isnan(value) ? 0 : roundf(CLAMP(value, low, high));
}

/* Writes the quantized values less their zero point, and returns their scale. */
static inline float LOCAL(quantize)(const float *values, int32_t count, int16_t *quantized) {
  float low = 0, high = 0, zero_point = 0, scale, inverse;
  for (int32_t i = 0; i < count; i++) {
    low = values[i] < low ? values[i] : low;
    high = values[i] > high ? values[i] : high;
  }
  if (ASYMMETRIC) {
    const double exact = low < high ? (double)(high - low) / 255 : 1;
    const double below = (double)low / exact, above = (double)high / exact;
    const double ideal = 128 + fabs(below) < 127 + fabs(above) ? -128 - below : 127 - above;
    zero_point = (float)round(CLAMP(ideal, -128, 127));
    scale = (float)exact, inverse = 1 / scale;
  } else {
    const float peak = low < high ? (high > -low ? high : -low) : 127;
    scale = peak / 127, inverse = 127 / peak;
  }
  for (int32_t i = 0; i < count; i++) {
    /* A fused multiply-add would round some values the other way. */
    const volatile float scaled = values[i] * inverse;
    quantized[i] =
        (int16_t)LOCAL(round)(LOCAL(round)(zero_point + scaled, ASYMMETRIC ? -128 : -127, 127) - zero_point, -255, 255);
  }
  return scale;
}

static NOINLINE void KERNEL(const struct KERNEL *p, const float *input, float *output, int16_t *scratch) {
  for (int32_t row = 0; row < p->rows; row++, input += p->inputs, output += p->outputs) {
    const float scale = LOCAL(quantize)(input, p->inputs, scratch);
    PRODUCT(&p->product, scratch, output);
    for (int32_t i = 0; i < p->outputs; i++) {
      const float weight_scale = p->weight_scales[i % p->channels];
      const volatile float real =
          WEIGHT_SCALE_FIRST ? output[i] * weight_scale * scale : output[i] * (scale * weight_scale);
      const float result = real + p->bias[i % p->channels];
      output[i] = CLAMP(result, p->low, p->high);
    }
  }
}
