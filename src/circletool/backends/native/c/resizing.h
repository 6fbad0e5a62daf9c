// Bilinear resizing. The terms and their factors have NumPy's order, so that floats and uint8 round alike.

// Two rows or two columns of the input. The weights are int32 with 10 fraction bits for int8, and float32 otherwise.
struct neighbours {
  int32_t offsets[2], integers[2];
  float floats[2];
};

INLINE struct neighbours neighbours_at(address offsets, address weights, word position) {
  struct neighbours found;
  memcpy(found.offsets, AT(int32_t, offsets) + 2 * position, sizeof found.offsets);
  memcpy(found.integers, AT(int32_t, weights) + 2 * position, sizeof found.integers);
  memcpy(found.floats, found.integers, sizeof found.floats);
  return found;
}

INLINE void interpolate_chunk(word element, address from, struct neighbours rows, struct neighbours columns,
                              address to) {
  float floats[CHUNK] = {0};
  int32_t integers[CHUNK] = {0};
  UNROLLED for (int corner = 0; corner < 4; corner++) {
    const int y = corner % 2, x = corner / 2;
    const address pixel = from + rows.offsets[y] + columns.offsets[x];
    for (int c = 0; c < CHUNK; c++) {
      if (element == INT8)
        integers[c] += AT(int8_t, pixel)[c] * (rows.integers[y] * columns.integers[x]);
      else
        floats[c] +=
            (element == UINT8 ? AT(uint8_t, pixel)[c] : AT(float, pixel)[c]) * rows.floats[y] * columns.floats[x];
    }
  }
  for (int c = 0; c < CHUNK; c++) {
    if (element == FLOAT32)
      AT(float, to)[c] = floats[c];
    else
      store_integer(
          element, to, c,
          element == INT8 ? (integers[c] + (1 << 19) - (integers[c] < 0)) >> 20 : (int32_t)(floats[c] + 0.5f));
  }
}

INLINE void resize_images(word element, const struct resize op) {
  const word size = size_of(element), pixel_size = op.channels * size;
  address to = op.output;
  for (word row = 0; row < op.images * op.height; row++) {
    const address image = op.input + row / op.height * op.image_stride;
    const struct neighbours rows = neighbours_at(op.rows, op.row_weights, row % op.height);
    for (word column = 0; column < op.width; column++, to += pixel_size) {
      const struct neighbours columns = neighbours_at(op.columns, op.column_weights, column);
      for (word first = 0; first < pixel_size; first += CHUNK * size) {
        interpolate_chunk(element, image + first, rows, columns, to + first);
      }
    }
  }
}

static void resize(const struct resize *op) {
  if (op->element == FLOAT32)
    resize_images(FLOAT32, *op);
  else
    op->element == INT8 ? resize_images(INT8, *op) : resize_images(UINT8, *op);
}
