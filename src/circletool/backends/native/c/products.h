// Convolutions and matrix products: tiles of accumulators in registers, and then an output stage.
//
// An 8-bit result is first estimated in float32, as a fixed-point number with 16 fraction bits. Python proves that the
// estimate is off by less than half of ESTIMATE_MARGIN, and adds that half. So unless the fraction is below the margin,
// the integer part is the exact result. Otherwise, for about one value in 4,000, the exact formula runs.

enum { ESTIMATE_MARGIN = 16, PANEL_ROWS = 8 * TILE_ROWS, SETS = 4 };

struct estimates {
  float scale[BLOCK], positive_offset[BLOCK], negative_offset[BLOCK];
};

// Some rows of one block of channels.
struct panel {
  vec acc[(PANEL_ROWS + 1) * 2];
  word first_row, rows, first_channel;
};

INLINE void accumulate_tile(word kind, int rows, int vectors, const struct product *op, struct panel *panel, word row) {
  const bool is_depthwise = kind >= FLOAT_DEPTHWISE, is_integer = kind == INTEGER_MATRIX || kind == INTEGER_DEPTHWISE;
  const word weight_size = is_integer ? DOT_DEPTH : 4, first = panel->first_channel;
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
      floats[r][v] = vload_floats(bias + v * LANES);
    }
  }
  do {
    UNROLLED for (int v = 0; v < vectors; v++, weights += LANES * weight_size) {
      w[v] = is_integer ? vload_weights(weights) : vload(weights);
    }
    const word offset = *tap;
    UNROLLED for (int r = 0; r < rows; r++) {
      UNROLLED for (int v = 0; v < vectors; v++) {
        vec x =
            is_depthwise ? vload(inputs[r] + offset + v * (word)sizeof(vec)) : vsplat(load_bits(inputs[r] + offset));
        if (is_integer)
          integers[r][v] = vdot(integers[r][v], x, w[v]);
        else
          floats[r][v] = vfma(floats[r][v], vas_floats(x), vas_floats(w[v]));
      }
    }
  } while (++tap < end);
  UNROLLED for (int r = 0; r < rows; r++) {
    UNROLLED for (int v = 0; v < vectors; v++) {
      panel->acc[(row + r) * vectors + v] = is_integer ? integers[r][v] : vas_bits(floats[r][v]);
    }
  }
}

// One row has too few accumulators to hide the latency of a sum, so its taps take turns with SETS sets of them.
INLINE void accumulate_row(word kind, int vectors, const struct product *op, struct panel *panel, word row) {
  const bool is_integer = kind == INTEGER_MATRIX;
  const word size = LANES * (is_integer ? DOT_DEPTH : 4), count = op->tap_count;
  const int8_t *weights = AT(int8_t, op->weights) + panel->first_channel / LANES * count * size;
  const char *input = AT(char, op->input) + AT(int32_t, op->rows)[panel->first_row + row];
  vec integers[SETS][2];
  fvec floats[SETS][2];
  UNROLLED for (int set = 0; set < SETS; set++) {
    UNROLLED for (int v = 0; v < vectors; v++) {
      integers[set][v] = set ? vsplat(0) : vload(AT(int32_t, op->bias) + panel->first_channel + v * LANES);
      floats[set][v] = vas_floats(integers[set][v]);
    }
  }
  for (word tap = 0; tap < count; tap += SETS) {
    UNROLLED for (int set = 0; set < SETS; set++) {
      const vec x = vsplat(load_bits(input + AT(int32_t, op->taps)[tap + set]));
      UNROLLED for (int v = 0; v < vectors; v++, weights += size) {
        if (is_integer)
          integers[set][v] = vdot(integers[set][v], x, vload_weights(weights));
        else
          floats[set][v] = vfma(floats[set][v], vas_floats(x), vload_floats(weights));
      }
    }
  }
  UNROLLED for (int v = 0; v < vectors; v++) {
    UNROLLED for (int set = 1; set < SETS; set++) {
      integers[0][v] = vadd(integers[0][v], integers[set][v]);
      floats[0][v] = vfma(floats[0][v], floats[set][v], vsplat_float(1));
    }
    panel->acc[row * vectors + v] = is_integer ? integers[0][v] : vas_bits(floats[0][v]);
  }
}

INLINE void accumulate_rows(word kind, int vectors, const struct product *op, struct panel *panel) {
  const word rows = panel->rows;
  word row = 0;
  for (; row + TILE_ROWS <= rows; row += TILE_ROWS) accumulate_tile(kind, TILE_ROWS, vectors, op, panel, row);
  for (; row + TILE_ROWS / 2 <= rows; row += TILE_ROWS / 2)
    accumulate_tile(kind, TILE_ROWS / 2, vectors, op, panel, row);
  for (; row < rows; row++) {
    if (kind < FLOAT_DEPTHWISE && op->tap_count % SETS == 0)
      accumulate_row(kind, vectors, op, panel, row);
    else
      accumulate_tile(kind, 1, vectors, op, panel, row);
  }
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

// Floats are clamped, and int32 accumulators are stored as they are.
INLINE void store_words(int vectors, bool clamps, const struct product *op, const struct panel *panel) {
  const fvec low = vsplat_float((float)op->low), high = vsplat_float((float)op->high);
  const word stride = op->output_stride, rows = panel->rows;
  char *to = AT(char, op->output) + panel->first_row * stride + panel->first_channel * 4;
  for (word row = 0; row < rows; row++, to += stride) {
    UNROLLED for (int v = 0; v < vectors; v++) {
      vec acc = panel->acc[row * vectors + v];
      vstore(to + v * (word)sizeof(vec), clamps ? vas_bits(vclamp(vas_floats(acc), low, high)) : acc);
    }
  }
}

// Two vectors of estimates, of which some are too near a threshold.
struct doubt {
  int32_t fixed[BLOCK];
  word first_row;
};

OUT_OF_LINE void requantize_exactly(word width, const struct product *op, const struct panel *panel,
                                    const struct doubt *doubt) {
  for (word lane = 0; lane < BLOCK; lane++) {
    if ((uint16_t)doubt->fixed[lane] >= ESTIMATE_MARGIN) continue;
    const word row = doubt->first_row + (lane >= width), c = lane & (width - 1), channel = panel->first_channel + c;
    if (row >= panel->rows || channel >= op->channels) continue;
    const int32_t acc = load_bits((const char *)panel->acc + 4 * (row * width + c));
    uint8_t *to = AT(uint8_t, op->output) + (panel->first_row + row) * op->output_stride;
    to[channel] = (uint8_t)requantized(&op->requantization, channel, acc);
  }
}

// Two vectors at a time, which are one row of a whole block or two rows of a narrow one.
INLINE void store_requantized(int vectors, bool has_negatives, const struct product *op, struct panel *panel) {
  const struct estimates *estimates = AT(struct estimates, op->estimates) + panel->first_channel / BLOCK;
  const vec low = vsplat((int32_t)op->requantization.low * 65536),
            high = vsplat((int32_t)op->requantization.high * 65536);
  const vec fraction = vsplat(65536 - ESTIMATE_MARGIN);
  const word stride = op->output_stride, rows = panel->rows;
  uint8_t *to = AT(uint8_t, op->output) + panel->first_row * stride + panel->first_channel;
  fvec scale[2], positive[2], negative[2];
  UNROLLED for (int v = 0; v < 2; v++) {
    scale[v] = vload_floats(estimates->scale + v % vectors * LANES);
    positive[v] = vload_floats(estimates->positive_offset + v % vectors * LANES);
    negative[v] = vload_floats(estimates->negative_offset + v % vectors * LANES);
  }
  struct doubt doubts[PANEL_ROWS], *doubt = doubts;
  panel->acc[rows * vectors] = vsplat(0);
  for (word row = 0; row < rows; row += 2 / vectors, to += 2 / vectors * stride) {
    vec fixed[2];
    UNROLLED for (int v = 0; v < 2; v++) {
      vec acc = panel->acc[row * vectors + v];
      fvec offset = has_negatives ? vby_sign(acc, negative[v], positive[v]) : positive[v];
      fixed[v] = vto_int(vfma(offset, vto_float(acc), scale[v]));
    }
    if (RARELY(vany_clear(fixed[0], fixed[1], fraction))) {
      UNROLLED for (int v = 0; v < 2; v++) vstore(doubt->fixed + v * LANES, fixed[v]);
      doubt++->first_row = row;
    }
    if (vectors == 2 || (stride == LANES && row + 1 < rows)) {
      vstore_bytes(to, fixed[0], fixed[1], low, high);
      continue;
    }
    uint8_t bytes[BLOCK];
    vstore_bytes(bytes, fixed[0], fixed[1], low, high);
    memcpy(to, bytes, LANES);
    if (row + 1 < rows) memcpy(to + stride, bytes + LANES, LANES);
  }
  while (doubt > doubts) requantize_exactly(vectors * LANES, op, panel, --doubt);
}

INLINE void compute_panel(int vectors, const struct product *op, struct panel *panel) {
  accumulate(vectors, op, panel);
  if (!op->estimates)
    store_words(vectors, op->kind == FLOAT_MATRIX || op->kind == FLOAT_DEPTHWISE, op, panel);
  else if (op->requantization.low < op->requantization.zero_point)
    store_requantized(vectors, true, op, panel);
  else  // After a ReLU, it does not matter how a negative result was rounded.
    store_requantized(vectors, false, op, panel);
}

// A panel's inputs stay in the cache while all the weights pass over them.
//
// Whole vectors are stored, so the last block spills into the next row. It comes first, and that is written over.
OUT_OF_LINE void product(const struct product *op) {
  struct panel panel;
  for (panel.first_row = 0; panel.first_row < op->row_count; panel.first_row += PANEL_ROWS) {
    panel.rows = smaller(PANEL_ROWS, op->row_count - panel.first_row);
    const word last = (op->channels - 1) / BLOCK * BLOCK;
    for (word first = -BLOCK; first < last; first += BLOCK) {
      panel.first_channel = first < 0 ? last : first;
      block_width(op->channels - panel.first_channel) == BLOCK ? compute_panel(2, op, &panel)
                                                               : compute_panel(1, op, &panel);
    }
  }
}
