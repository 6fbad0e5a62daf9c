// Softmax along the last axis. The integer kernels follow backends/numpy/reductions.py, and take its tables.

INLINE void float_softmax(const float *restrict from, float *restrict to, word depth, float beta) {
  float partial[BLOCK], largest = -INFINITY;
  word i = 0;
  for (int n = 0; n < BLOCK; n++) partial[n] = -INFINITY;
  for (; i + BLOCK <= depth; i += BLOCK) combine_pixel(FLOAT32, MAXIMUM, (intptr_t)(from + i), partial, BLOCK);
  for (; i < depth; i++) largest = from[i] > largest ? from[i] : largest;
  for (int n = 0; n < BLOCK; n++) largest = partial[n] > largest ? partial[n] : largest;
  for (i = 0; i < depth; i++) to[i] = exp_of_negative((from[i] - largest) * beta);
  const float total = float_sum(to, depth);
  for (i = 0; i < depth; i++) to[i] /= total;
}

INLINE int bit_length(word value) {
  int length = 0;
  while (value >> length) length++;
  return length;
}

INLINE word high_multiply(word a, word b) { return (a * b + (1 << 30)) >> 31; }

// GetReciprocal: three Newton iterations on the leading 32 bits.
INLINE word reciprocal(word value) {
  const int spare = 32 - bit_length(value);
  const word half = (spare >= 0 ? value << spare : value >> -spare) >> 1;
  word guess = 1515870810 + high_multiply(half, -1010580540);
  for (int i = 0; i < 3; i++) guess += 4 * high_multiply(guess, (1 << 29) - high_multiply(half, guess));
  return smaller(2 * guess, INT32_MAX);
}

// LUTLookup.
INLINE word interpolate(const int16_t *table, word value) {
  const int16_t *entry = table + 256 + (value >> 7);
  return (int16_t)(entry[0] + (((int16_t)(entry[1] - entry[0]) * (value & 127) + 64) >> 7));
}

// `exponentials` has an entry for each distance from the row's maximum.
INLINE void integer_softmax(word element, const struct softmax op, address from, address to) {
  const int32_t *exponentials = AT(int32_t, op.exponentials);
  int32_t largest = INT32_MIN;
  for (word i = 0; i < op.depth; i++) {
    int32_t value = load_integer(element, from, i);
    largest = value > largest ? value : largest;
  }
  word total = 0;
  for (word i = 0; i < op.depth; i++) {
    word term = exponentials[largest - load_integer(element, from, i)];
    total += element == INT16 ? term : (term + 2048) >> 12;
  }
  const int width = bit_length(total), bits = 8 * (int)size_of(op.output_element);
  word inverse, nudge, shift, lowest = 0, highest = 32767;
  if (element == INT16) {
    word leading = width <= 31 ? total << (31 - width) : total >> (width - 31);
    inverse = interpolate(AT(int16_t, op.reciprocals), clamp(((leading + 8192) >> 14) - 98304, INT16_MIN, INT16_MAX));
    shift = width - 1, nudge = (word)1 << shift >> 1;
  } else {
    inverse = reciprocal(total), shift = smaller(width + 42 - bits, 63), nudge = (1 << 30) + ((word)1 << (shift - 1));
    lowest = op.output_element == UINT8 ? 0 : -(1 << (bits - 1)), highest = (1 << bits) - 1;
  }
  for (word i = 0; i < op.depth; i++) {
    word scaled =
        (word)((uint64_t)(exponentials[largest - load_integer(element, from, i)] * inverse) + (uint64_t)nudge) >> shift;
    store_integer(op.output_element, to, i, (int32_t)(clamp(scaled, 0, highest) + lowest));
  }
}

static void softmax(const struct softmax *op) {
  for (word row = 0; row < op->rows; row++) {
    address from = op->input + row * op->depth * size_of(op->element);
    address to = op->output + row * op->depth * size_of(op->output_element);
    if (op->element == FLOAT32)
      float_softmax(AT(float, from), AT(float, to), op->depth, (float)op->beta);
    else
      FOR_QUANTIZED_TYPE(op->element, integer_softmax, *op, from, to);
  }
}
