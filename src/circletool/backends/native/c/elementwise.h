// Element-wise kernels, and copies. The compiler vectorizes the plain loops.

static bool requantize(const struct requantize *instruction) {
  const struct requantize op = *instruction;
  const word *domain = AT(word, op.domain);
  for (word row = 0, i = 0; row < op.rows; row++) {
    for (word c = 0; c < op.channels; c++, i++) {
      word acc = AT(int32_t, op.input)[i] + (op.high_bytes ? 256 * (word)AT(int32_t, op.high_bytes)[i] : 0);
      acc = (word)((uint64_t)acc + AT(uint64_t, op.bias)[c]);
      if (domain && (acc < domain[2 * c] || acc > domain[2 * c + 1])) return false;
      store_integer(op.output_element, op.output, i, requantized(&op.requantization, c, acc));
    }
  }
  return true;
}

INLINE void float_rows(word operation, word a_step, word b_step, const struct float_binary *op) {
  const struct operands x = op->operands;
  const float low = (float)op->low, high = (float)op->high;
  for (word row = 0; row < x.row_count; row++) {
    const float *restrict a = AT(float, x.a + AT(int32_t, x.a_rows)[row]);
    const float *restrict b = AT(float, x.b + AT(int32_t, x.b_rows)[row]);
    float *restrict to = AT(float, x.output) + row * x.width;
    for (word i = 0; i < x.width; i++) {
      float p = a[i * a_step], q = b[i * b_step];
      float result = operation == ADD ? p + q : operation == SUBTRACT ? p - q : operation == MULTIPLY ? p * q : p / q;
      if (operation == PRELU) result = (p < 0 ? 0 : p) + (p > 0 ? 0 : p) * q;
      to[i] = clamp_float(result, low, high);
    }
  }
}

INLINE void float_operation(word operation, const struct float_binary *op) {
  if (!op->operands.a_step)
    float_rows(operation, 0, 1, op);
  else
    op->operands.b_step ? float_rows(operation, 1, 1, op) : float_rows(operation, 1, 0, op);
}

static void float_binary(const struct float_binary *op) {
  switch (op->operands.operation) {
    case ADD:
      float_operation(ADD, op);
      break;
    case SUBTRACT:
      float_operation(SUBTRACT, op);
      break;
    case MULTIPLY:
      float_operation(MULTIPLY, op);
      break;
    case PRELU:
      float_operation(PRELU, op);
      break;
    default:
      float_operation(DIVIDE, op);
  }
}

// Elements `first` to `end` of the rows at a, b and `to`.
OUT_OF_LINE void combine_exactly(const struct quantized_binary *op, address a, address b, address to, word first,
                                 word end) {
  const struct multiplier *multipliers = AT(struct multiplier, op->input_multipliers);
  const word operation = op->operands.operation, scale = (word)1 << op->left_shift;
  for (word i = first; i < end; i++) {
    word p = load_integer(op->element, a, i * op->operands.a_step) - op->a_zero_point;
    word q = load_integer(op->element, b, i * op->operands.b_step) - op->b_zero_point;
    if (multipliers) p = rescale(multipliers, p * scale, true), q = rescale(multipliers + 1, q * scale, true);
    word acc = operation == ADD ? p + q : operation == SUBTRACT ? p - q : p * q;
    store_integer(op->element, to, i, requantized(&op->requantization, 0, acc));
  }
}

// For 8 bits: the result's estimate is a * a_scale + b * b_scale + a * b * product_scale + offset; see products.h.
struct binary_estimate {
  float a_scale, b_scale, product_scale, positive_offset, negative_offset;
};

INLINE fvec vcentered(word element, address from, word step, word index, vec minus_zero_point) {
  vec values = step ? vload_int8(AT(int8_t, from) + index) : vsplat(*AT(int8_t, from));
  return vto_float(vadd(element == UINT8 ? vand(values, vsplat(255)) : values, minus_zero_point));
}

// This reads and writes whole blocks, for which every buffer has room at its end.
INLINE void combine_by_estimate(word element, const struct quantized_binary *op, address a, address b, address to) {
  const struct binary_estimate estimate = *AT(struct binary_estimate, op->estimate);
  const word width = op->operands.width, a_step = op->operands.a_step, b_step = op->operands.b_step;
  const vec a_offset = vsplat((int32_t)-op->a_zero_point), b_offset = vsplat((int32_t)-op->b_zero_point);
  const vec low = vsplat((int32_t)op->requantization.low * 65536),
            high = vsplat((int32_t)op->requantization.high * 65536);
  const vec fraction = vsplat((int32_t)(65536 - op->margin));
  for (word first = 0; first < width; first += BLOCK) {
    vec fixed[2];
    UNROLLED for (int v = 0; v < 2; v++) {
      fvec p = vcentered(element, a, a_step, first + v * LANES, a_offset);
      fvec q = vcentered(element, b, b_step, first + v * LANES, b_offset);
      fvec factor = vfma(vsplat_float(estimate.a_scale), q, vsplat_float(estimate.product_scale));
      fvec real = vfma(vfma(vsplat_float(0), q, vsplat_float(estimate.b_scale)), p, factor);
      fvec offset =
          vby_sign(vas_bits(real), vsplat_float(estimate.negative_offset), vsplat_float(estimate.positive_offset));
      fixed[v] = vto_int(vfma(offset, real, vsplat_float(1)));
    }
    // What a block writes past its row is written again with the next row.
    vstore_bytes(AT(uint8_t, to) + first, fixed[0], fixed[1], low, high);
    if (!RARELY(vany_clear(fixed[0], fixed[1], fraction))) continue;
    int32_t lanes[BLOCK];
    UNROLLED for (int v = 0; v < 2; v++) vstore(lanes + v * LANES, fixed[v]);
    for (word i = first; i < smaller(first + BLOCK, width); i++) {
      if ((uint16_t)lanes[i - first] < op->margin) combine_exactly(op, a, b, to, i, i + 1);
    }
  }
}

static void quantized_binary(const struct quantized_binary *op) {
  const struct operands x = op->operands;
  for (word row = 0; row < x.row_count; row++) {
    address a = x.a + AT(int32_t, x.a_rows)[row], b = x.b + AT(int32_t, x.b_rows)[row];
    address to = x.output + row * x.width * size_of(op->element);
    if (!op->estimate)
      combine_exactly(op, a, b, to, 0, x.width);
    else
      op->element == INT8 ? combine_by_estimate(INT8, op, a, b, to) : combine_by_estimate(UINT8, op, a, b, to);
  }
}

INLINE void look_up(word input_size, word element, const struct lookup op) {
  for (word i = 0; i < op.elements; i++) {
    word index = input_size == 1 ? AT(uint8_t, op.input)[i] : AT(uint16_t, op.input)[i];
    store_integer(element, op.output, i, load_integer(element, op.table, index));
  }
}

INLINE void look_up_from(word input_size, const struct lookup op) {
  if (op.output_size == 1)
    look_up(input_size, UINT8, op);
  else
    op.output_size == 2 ? look_up(input_size, INT16, op) : look_up(input_size, INT32, op);
}

static void lookup(const struct lookup *op) { op->input_size == 1 ? look_up_from(1, *op) : look_up_from(2, *op); }

INLINE void quantize_to(word element, const struct quantize op) {
  const float scale = (float)op.scale, low = (float)(op.low - op.zero_point), high = (float)(op.high - op.zero_point);
  for (word i = 0; i < op.elements; i++) {
    float scaled = clamp_float(AT(float, op.input)[i] / scale, low, high);
    // Adding the float just under a half and truncating is roundf. NaN becomes the zero point.
    float nudged = scaled == scaled ? scaled + copysignf(0.49999997f, scaled) : 0;
    store_integer(element, op.output, i, (int32_t)nudged + (int32_t)op.zero_point);
  }
}

static void quantize(const struct quantize *op) { FOR_QUANTIZED_TYPE(op->element, quantize_to, *op); }

INLINE void dequantize_from(word element, const struct dequantize op) {
  for (word i = 0; i < op.elements; i++) {
    AT(float, op.output)[i] = (float)(load_integer(element, op.input, i) - (int32_t)op.zero_point) * (float)op.scale;
  }
}

static void dequantize(const struct dequantize *op) { FOR_QUANTIZED_TYPE(op->element, dequantize_from, *op); }

INLINE void copy_rows(word size, const struct copy op) {
  for (word row = 0; row < op.row_count; row++) {
    address to = op.output + AT(int32_t, op.output_rows)[row], from = op.input + AT(int32_t, op.input_rows)[row];
    memcpy(AT(char, to), AT(char, from), (size_t)size);
  }
}

// A transpose copies single elements, for which a call of memcpy would take most of the time.
static void copy(const struct copy *op) {
  switch (op->size) {
    case 1:
      copy_rows(1, *op);
      break;
    case 2:
      copy_rows(2, *op);
      break;
    case 4:
      copy_rows(4, *op);
      break;
    default:
      copy_rows(op->size, *op);
  }
}
