// Pools and sums.

// Combines one pixel's channels into the accumulators, which are int32 or float32.
INLINE void combine_pixel(word element, word operation, address pixel, void *accumulators, word channels) {
  float *restrict floats = accumulators;
  int32_t *restrict integers = accumulators;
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

// The channels of a pixel go in chunks. What the last one writes past the pixel is written again with the next.
enum { CHUNK = 16 };

INLINE vec vload_elements(word element, address from) {
  if (element == FLOAT32) return vload(AT(float, from));
  if (element == INT16) return vload_int16(AT(int16_t, from));
  return vand(vload_int8(AT(int8_t, from)), vsplat(element == UINT8 ? 255 : -1));
}

// Only a sum of integers has int32 accumulators. Their maximum is taken in floats, which hold them exactly.
INLINE vec vcombine(word element, word operation, vec acc, vec x) {
  if (operation == MAXIMUM) return vas_bits(vmax(vas_floats(acc), element == FLOAT32 ? vas_floats(x) : vto_float(x)));
  return element == FLOAT32 ? vas_bits(vfma(vas_floats(acc), vas_floats(x), vsplat_float(1))) : vadd(acc, x);
}

INLINE void pool_chunk(word element, word operation, const struct pool *op, address from, word height, word width,
                       address to) {
  const word size = size_of(element), pixel_size = op->channels * size;
  const int32_t count = (int32_t)(height * width), low = element == FLOAT32 ? 0 : (int32_t)op->low,
                high = element == FLOAT32 ? 0 : (int32_t)op->high;
  vec combined[CHUNK / LANES];
  UNROLLED for (int v = 0; v < CHUNK / LANES; v++) combined[v] = vas_bits(vsplat_float((float)op->initial));
  for (word y = 0; y < height; y++) {
    for (word x = 0; x < width; x++) {
      const address pixel = from + (y * op->width + x) * pixel_size;
      UNROLLED for (int v = 0; v < CHUNK / LANES; v++) {
        combined[v] = vcombine(element, operation, combined[v], vload_elements(element, pixel + v * LANES * size));
      }
    }
  }
  float floats[CHUNK];
  int32_t integers[CHUNK];
  UNROLLED for (int v = 0; v < CHUNK / LANES; v++) {
    vstore(floats + v * LANES, combined[v]);
    vstore(integers + v * LANES, operation == MAXIMUM ? vto_int(vas_floats(combined[v])) : combined[v]);
  }
  for (int c = 0; c < CHUNK; c++) {
    if (element == FLOAT32) {
      float result = operation == AVERAGE ? floats[c] / (float)count : floats[c];
      AT(float, to)[c] = clamp_float(result, (float)op->low, (float)op->high);
      continue;
    }
    int32_t acc = integers[c];
    // A division of doubles truncates as one of int32 does, and it has vector instructions.
    if (operation == AVERAGE) acc = (int32_t)((double)(acc + (acc > 0 ? count / 2 : -(count / 2))) / count);
    store_integer(element, to, c, acc < low ? low : acc > high ? high : acc);
  }
}

INLINE void pool_images(word element, word operation, const struct pool op) {
  const word size = size_of(element), pixel_size = op.channels * size;
  const int32_t *vertical = AT(int32_t, op.vertical_spans), *horizontal = AT(int32_t, op.horizontal_spans);
  address to = op.output;
  for (word row = 0; row < op.images * op.output_height; row++) {
    const word image = row / op.output_height;
    const int32_t top = vertical[2 * (row % op.output_height)], bottom = vertical[2 * (row % op.output_height) + 1];
    for (word column = 0; column < op.output_width; column++, to += pixel_size) {
      const int32_t left = horizontal[2 * column], right = horizontal[2 * column + 1];
      const address from = op.input + ((image * op.height + top) * op.width + left) * pixel_size;
      for (word first = 0; first < pixel_size; first += CHUNK * size) {
        pool_chunk(element, operation, &op, from + first, bottom - top, right - left, to + first);
      }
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
        combine_pixel(element, AVERAGE, from + i * op.inner * size_of(element), AT(void, to), op.inner);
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
