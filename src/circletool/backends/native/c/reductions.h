// Pools and sums.

// Combines one pixel's channels into the accumulators, which are int32 or float32.
INLINE void combine_pixel(word element, word operation, address pixel, address accumulators, word channels) {
  float *restrict floats = AT(float, accumulators);
  int32_t *restrict integers = AT(int32_t, accumulators);
  for (word c = 0; c < channels; c++) {
    if (element == FLOAT32) {
      float value = AT(float, pixel)[c];
      floats[c] = operation == AVERAGE ? floats[c] + value : value > floats[c] ? value : floats[c];
    } else {
      int32_t value = load_integer(element, pixel, c);
      integers[c] = operation == AVERAGE ? integers[c] + value : value > integers[c] ? value : integers[c];
    }
  }
}

INLINE void store_pooled(word element, word operation, const struct pool op, address to, int32_t count) {
  for (word c = 0; c < op.channels; c++) {
    if (element == FLOAT32) {
      float acc = AT(float, op.scratch)[c];
      AT(float, to)[c] = clamp_float(operation == AVERAGE ? acc / (float)count : acc, (float)op.low, (float)op.high);
      continue;
    }
    int32_t acc = AT(int32_t, op.scratch)[c], low = (int32_t)op.low, high = (int32_t)op.high;
    // A division of doubles truncates as one of int32 does, and it has vector instructions.
    if (operation == AVERAGE) acc = (int32_t)((double)(acc + (acc > 0 ? count / 2 : -(count / 2))) / count);
    store_integer(element, to, c, acc < low ? low : acc > high ? high : acc);
  }
}

INLINE void pool_images(word element, word operation, const struct pool op) {
  const word pixel_size = op.channels * size_of(element);
  const int32_t *vertical = AT(int32_t, op.vertical_spans), *horizontal = AT(int32_t, op.horizontal_spans);
  address to = op.output;
  for (word row = 0; row < op.images * op.output_height; row++) {
    const word image = row / op.output_height;
    const int32_t top = vertical[2 * (row % op.output_height)], bottom = vertical[2 * (row % op.output_height) + 1];
    for (word column = 0; column < op.output_width; column++, to += pixel_size) {
      const int32_t left = horizontal[2 * column], right = horizontal[2 * column + 1];
      for (word c = 0; c < op.channels; c++) {
        if (element == FLOAT32)
          AT(float, op.scratch)[c] = (float)op.initial;
        else
          AT(int32_t, op.scratch)[c] = (int32_t)op.initial;
      }
      for (word y = top; y < bottom; y++) {
        for (word x = left; x < right; x++) {
          address pixel = op.input + ((image * op.height + y) * op.width + x) * pixel_size;
          combine_pixel(element, operation, pixel, op.scratch, op.channels);
        }
      }
      store_pooled(element, operation, op, to, (bottom - top) * (right - left));
    }
  }
}

INLINE void pool_of(word element, const struct pool *op) {
  op->operation == AVERAGE ? pool_images(element, AVERAGE, *op) : pool_images(element, MAXIMUM, *op);
}

static void pool(const struct pool *op) {
  op->element == FLOAT32 ? pool_of(FLOAT32, op) : FOR_QUANTIZED_TYPE(op->element, pool_of, op);
}

// A short sum is made in the order of the reference kernels. A long one has partial sums, which vectorize.
INLINE float float_sum(const float *values, word count) {
  enum { PARTS = 32 };
  float partial[PARTS] = {0}, total = 0;
  word i = 0;
  for (; i + PARTS <= count; i += PARTS) {
    for (int n = 0; n < PARTS; n++) partial[n] += values[i + n];
  }
  for (int half = PARTS / 2; i && half; half /= 2) {
    for (int n = 0; n < half; n++) partial[n] += partial[n + half];
  }
  for (total = partial[0]; i < count; i++) total += values[i];
  return total;
}

INLINE void sum_of(word element, const struct sum op) {
  for (word outer = 0; outer < op.outer; outer++) {
    const address from = op.input + outer * op.length * op.inner * size_of(element),
                  to = op.output + outer * op.inner * 4;
    if (op.inner > 1) {
      memset(AT(char, to), 0, (size_t)op.inner * 4);
      for (word i = 0; i < op.length; i++)
        combine_pixel(element, AVERAGE, from + i * op.inner * size_of(element), to, op.inner);
    } else if (element == FLOAT32) {
      *AT(float, to) = float_sum(AT(float, from), op.length);
    } else {
      int32_t total = 0;
      for (word i = 0; i < op.length; i++) total += load_integer(element, from, i);
      *AT(int32_t, to) = total;
    }
    for (word c = 0; element == FLOAT32 && c < op.inner; c++) AT(float, to)[c] /= (float)op.divisor;
  }
}

static void sum(const struct sum *op) {
  op->element == FLOAT32 ? sum_of(FLOAT32, *op) : FOR_QUANTIZED_TYPE(op->element, sum_of, *op);
}
