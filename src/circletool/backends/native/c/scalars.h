// Single values: loading and storing them by element type, and the exact requantization.

INLINE word smaller(word a, word b) { return a < b ? a : b; }
INLINE word clamp(word value, word low, word high) { return value < low ? low : value > high ? high : value; }
INLINE float clamp_float(float value, float low, float high) {
  value = value < low ? low : value;
  return value > high ? high : value;
}

INLINE int32_t load_bits(const void *from) {
  int32_t bits;
  memcpy(&bits, from, sizeof bits);
  return bits;
}
INLINE fvec vsplat_float(float value) { return vas_floats(vsplat(load_bits(&value))); }
INLINE fvec vload_floats(const void *from) { return vas_floats(vload(from)); }

INLINE word size_of(word element) { return element == INT16 ? 2 : element >= INT32 ? 4 : 1; }

INLINE int32_t load_integer(word element, address from, word index) {
  switch (element) {
    case INT8:
      return AT(int8_t, from)[index];
    case UINT8:
      return AT(uint8_t, from)[index];
    case INT16:
      return AT(int16_t, from)[index];
    default:
      return AT(int32_t, from)[index];
  }
}

INLINE void store_integer(word element, address to, word index, int32_t value) {
  switch (size_of(element)) {
    case 1:
      AT(uint8_t, to)[index] = (uint8_t)value;
      break;
    case 2:
      AT(int16_t, to)[index] = (int16_t)value;
      break;
    default:
      AT(int32_t, to)[index] = value;
  }
}

// Calls a template with the element type as a constant.
#define FOR_QUANTIZED_TYPE(element, function, ...)     \
  ((element) == INT8    ? function(INT8, __VA_ARGS__)  \
   : (element) == UINT8 ? function(UINT8, __VA_ARGS__) \
                        : function(INT16, __VA_ARGS__))

// Unsigned arithmetic makes overflow wrap, as it does in NumPy.
INLINE word rescale(const struct multiplier *m, word value, bool wraps) {
  uint64_t shifted = (uint64_t)value << m->left_shift;
  uint64_t product = (wraps ? (uint64_t)(int32_t)shifted : shifted) * (uint64_t)m->multiplier;
  return (word)(product + (uint64_t)((word)product < 0 ? m->negative_nudge : m->positive_nudge)) >> m->right_shift;
}

INLINE int32_t requantized(const struct requantization *stage, word channel, word acc) {
  const struct multiplier *m = AT(struct multiplier, stage->multipliers) + channel;
  word rescaled;
  if (stage->uses_ratio) {
    double real = (double)(stage->wraps ? (int32_t)acc : acc) * m->ratio;
    rescaled = (word)round(real < -1e12 ? -1e12 : real > 1e12 ? 1e12 : real);
  } else {
    rescaled = rescale(m, acc, stage->wraps);
  }
  return (int32_t)(clamp(rescaled, stage->low - stage->zero_point, stage->high - stage->zero_point) +
                   stage->zero_point);
}
