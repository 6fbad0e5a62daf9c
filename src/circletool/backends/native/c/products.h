// Convolutions and matrix products: tiles of accumulators in registers, and then an output stage.
//
// An 8-bit result is first estimated in float32, as a fixed-point number with 16 fraction bits. Python proves that the
// estimate is off by less than half of ESTIMATE_MARGIN, and adds that half. So unless the fraction is below the margin,
// the integer part is the exact result. Otherwise, for about one value in 4,000, the exact formula runs.

enum { ESTIMATE_MARGIN = 16, PANEL_ROWS = 8 * TILE_ROWS };

struct estimates {
  float scale[BLOCK], positive_offset[BLOCK], negative_offset[BLOCK];
};

// Some rows of one block of channels.
struct panel {
  vec acc[(PANEL_ROWS + 1) * 2];
  word first_row, rows, first_channel, channels;
};

INLINE void accumulate_tile(word kind, int rows, int vectors, const struct product *op, struct panel *panel, word row) {
  const bool is_depthwise = kind >= FLOAT_DEPTHWISE;
  const word weight_size = kind == INTEGER_MATRIX ? DOT_DEPTH : 4, first = panel->first_channel;
  const int8_t *weights = AT(int8_t, op->weights) + first * op->tap_count * weight_size;
  const int32_t *tap = AT(int32_t, op->taps), *end = tap + op->tap_count, *bias = AT(int32_t, op->bias) + first;
  const char *inputs[TILE_ROWS];
  // Each kind uses one of these. Were they one array, the compiler would keep a copy of it in either type.
  vec integers[TILE_ROWS][2], w[2];
  fvec floats[TILE_ROWS][2];
  UNROLLED for (int r = 0; r < rows; r++) {
    inputs[r] =
        AT(char, op->input) + AT(int32_t, op->rows)[panel->first_row + row + r] + (is_depthwise ? 4 * first : 0);
    UNROLLED for (int v = 0; v < vectors; v++) {
      integers[r][v] = vload(bias + v * LANES);
      floats[r][v] = kind == INTEGER_DEPTHWISE ? vsplat_float(0) : vload_floats(bias + v * LANES);
    }
  }
  do {
    UNROLLED for (int v = 0; v < vectors; v++, weights += LANES * weight_size) {
      w[v] = kind == INTEGER_MATRIX ? vload_weights(weights) : vload(weights);
    }
    const word offset = *tap;
    UNROLLED for (int r = 0; r < rows; r++) {
      UNROLLED for (int v = 0; v < vectors; v++) {
        vec x =
            is_depthwise ? vload(inputs[r] + offset + v * (word)sizeof(vec)) : vsplat(load_bits(inputs[r] + offset));
        if (kind == INTEGER_MATRIX)
          integers[r][v] = vdot(integers[r][v], x, w[v]);
        else
          floats[r][v] = vfma(floats[r][v], vas_floats(x), vas_floats(w[v]));
      }
    }
  } while (++tap < end);
  UNROLLED for (int r = 0; r < rows; r++) {
    UNROLLED for (int v = 0; v < vectors; v++) {
      // Python has checked that float32 holds an integer depthwise sum exactly, but not that it holds the bias.
      if (kind == INTEGER_DEPTHWISE) integers[r][v] = vadd(vload(bias + v * LANES), vto_int(floats[r][v]));
      panel->acc[(row + r) * vectors + v] =
          kind == INTEGER_MATRIX || kind == INTEGER_DEPTHWISE ? integers[r][v] : vas_bits(floats[r][v]);
    }
  }
}

INLINE void accumulate_rows(word kind, int vectors, const struct product *op, struct panel *panel) {
  const word rows = panel->rows;
  word row = 0;
  for (; row + TILE_ROWS <= rows; row += TILE_ROWS) accumulate_tile(kind, TILE_ROWS, vectors, op, panel, row);
  for (; row + TILE_ROWS / 2 <= rows; row += TILE_ROWS / 2)
    accumulate_tile(kind, TILE_ROWS / 2, vectors, op, panel, row);
  for (; row < rows; row++) accumulate_tile(kind, 1, vectors, op, panel, row);
}

INLINE void accumulate(int vectors, const struct product *op, struct panel *panel) {
  switch (op->kind) {
    case INTEGER_MATRIX:
      accumulate_rows(INTEGER_MATRIX, vectors, op, panel);
      break;
    case FLOAT_MATRIX:
      accumulate_rows(FLOAT_MATRIX, vectors, op, panel);
      break;
    case FLOAT_DEPTHWISE:
      accumulate_rows(FLOAT_DEPTHWISE, vectors, op, panel);
      break;
    default:
      accumulate_rows(INTEGER_DEPTHWISE, vectors, op, panel);
  }
  if (!op->row_corrections) return;
  for (word i = 0; i < panel->rows * vectors; i++) {
    uint32_t correction = AT(uint32_t, op->row_corrections)[panel->first_row + i / vectors];
    panel->acc[i] = vadd(panel->acc[i], vsplat((int32_t)(0 - correction)));
  }
}

// A constant size compiles to a plain move.
INLINE void copy_bytes(void *to, const void *from, word size, word usual_size) {
  if (size == usual_size)
    memcpy(to, from, (size_t)usual_size);
  else
    memcpy(to, from, (size_t)size);
}

// Floats are clamped, and int32 accumulators are stored as they are.
INLINE void store_words(int vectors, bool clamps, const struct product *op, const struct panel *panel) {
  const fvec low = vsplat_float((float)op->low), high = vsplat_float((float)op->high);
  const word stride = op->output_stride, rows = panel->rows, channels = panel->channels;
  char *to = AT(char, op->output) + panel->first_row * stride + panel->first_channel * 4;
  for (word row = 0; row < rows; row++, to += stride) {
    vec partial[2];
    char *target = channels == vectors * LANES ? to : (char *)partial;
    UNROLLED for (int v = 0; v < vectors; v++) {
      vec acc = panel->acc[row * vectors + v];
      vstore(target + v * (word)sizeof(vec), clamps ? vas_bits(vclamp(vas_floats(acc), low, high)) : acc);
    }
    if (target != to) memcpy(to, partial, (size_t)channels * 4);
  }
}

OUT_OF_LINE void requantize_exactly(int vectors, const struct product *op, const struct panel *panel, word first_row) {
  for (word row = first_row; row < smaller(first_row + 2 / vectors, panel->rows); row++) {
    uint8_t *to = AT(uint8_t, op->output) + (panel->first_row + row) * op->output_stride + panel->first_channel;
    for (word c = 0; c < panel->channels; c++) {
      int32_t acc = load_bits((const char *)&panel->acc[row * vectors] + 4 * c);
      to[c] = (uint8_t)requantized(&op->requantization, panel->first_channel + c, acc);
    }
  }
}

// Two vectors at a time, which are one row of a whole block or two rows of a narrow one.
INLINE void store_requantized(int vectors, const struct product *op, struct panel *panel) {
  const struct estimates *estimates = AT(struct estimates, op->estimates) + panel->first_channel / BLOCK;
  const vec low = vsplat((int32_t)op->requantization.low * 65536),
            high = vsplat((int32_t)op->requantization.high * 65536);
  const vec fraction = vsplat(65536 - ESTIMATE_MARGIN);
  const word stride = op->output_stride, rows = panel->rows, channels = panel->channels;
  uint8_t *to = AT(uint8_t, op->output) + panel->first_row * stride + panel->first_channel;
  fvec scale[2], positive[2], negative[2];
  UNROLLED for (int v = 0; v < 2; v++) {
    scale[v] = vload_floats(estimates->scale + v % vectors * LANES);
    positive[v] = vload_floats(estimates->positive_offset + v % vectors * LANES);
    negative[v] = vload_floats(estimates->negative_offset + v % vectors * LANES);
  }
  int doubtful[PANEL_ROWS], doubts = 0;
  panel->acc[rows * vectors] = vsplat(0);
  for (int row = 0; row < rows; row += 2 / vectors, to += 2 / vectors * stride) {
    vec fixed[2];
    UNROLLED for (int v = 0; v < 2; v++) {
      vec acc = panel->acc[row * vectors + v];
      fixed[v] = vto_int(vfma(vby_sign(acc, negative[v], positive[v]), vto_float(acc), scale[v]));
    }
    if (RARELY(vany_clear(fixed[0], fixed[1], fraction))) doubtful[doubts++] = row;
    if (vectors == 2 ? channels == BLOCK : stride == LANES && channels == LANES && row + 1 < rows) {
      vstore_bytes(to, fixed[0], fixed[1], low, high);
      continue;
    }
    uint8_t bytes[BLOCK];
    vstore_bytes(bytes, fixed[0], fixed[1], low, high);
    copy_bytes(to, bytes, channels, vectors * LANES);
    if (vectors == 1 && row + 1 < rows) copy_bytes(to + stride, bytes + LANES, channels, LANES);
  }
  for (int i = 0; i < doubts; i++) requantize_exactly(vectors, op, panel, doubtful[i]);
}

INLINE void compute_panel(int vectors, const struct product *op, struct panel *panel) {
  accumulate(vectors, op, panel);
  if (op->estimates)
    store_requantized(vectors, op, panel);
  else if (op->kind == FLOAT_MATRIX || op->kind == FLOAT_DEPTHWISE)
    store_words(vectors, true, op, panel);
  else
    store_words(vectors, false, op, panel);
}

// A panel's inputs stay in the cache while all the weights pass over them.
OUT_OF_LINE void product(const struct product *op) {
  struct panel panel;
  for (panel.first_row = 0; panel.first_row < op->row_count; panel.first_row += PANEL_ROWS) {
    panel.rows = smaller(PANEL_ROWS, op->row_count - panel.first_row);
    for (panel.first_channel = 0; panel.first_channel < op->channels; panel.first_channel += BLOCK) {
      panel.channels = smaller(BLOCK, op->channels - panel.first_channel);
      block_width(panel.channels) == BLOCK ? compute_panel(2, op, &panel) : compute_panel(1, op, &panel);
    }
  }
}
