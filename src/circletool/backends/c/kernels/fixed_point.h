/* gemmlowp's fixed-point arithmetic. */
#include "common.h"

/* SaturatingRoundingDoublingHighMul, for operands that are not both INT32_MIN. */
static inline int32_t high_multiply(int32_t a, int32_t b) { return (int32_t)(((int64_t)a * b + (1L << 30)) >> 31); }

/* RoundingDivideByPOT: ties go away from zero. */
static inline int32_t rounding_shift(int32_t value, int32_t count) {
  const int32_t mask = (int32_t)((UINT32_C(1) << count) - 1);
  return (value >> count) + ((value & mask) > (mask >> 1) + (value < 0));
}

static inline int16_t saturate16(int64_t value) { return (int16_t)CLAMP(value, INT16_MIN, INT16_MAX); }

static inline int32_t bit_length(uint64_t value) {
  int32_t length = 0;
  for (; value; value >>= 1) length++;
  return length;
}

/* 2 / (1 + fraction) with two integer bits, by three Newton iterations. Both have `bits` bits, 16 or 32. */
static inline int32_t two_over_one_plus(int32_t fraction, int32_t bits) {
  const int32_t point = bits - 1;
  const int64_t tie = INT64_C(1) << (bits - 2), half = (fraction + (INT64_C(1) << point)) >> 1;
  const int32_t start = rounding_shift(1515870810, 32 - bits), slope = rounding_shift(-1010580540, 32 - bits);
  int32_t guess = start + (int32_t)((half * slope + tie) >> point);
  for (int i = 0; i < 3; i++) {
    const int64_t error = (INT64_C(1) << (bits - 3)) - ((half * guess + tie) >> point);
    guess += 4 * (int32_t)((guess * error + tie) >> point);
  }
  return guess;
}
