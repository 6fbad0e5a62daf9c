// Lays out the two operands of a product.

// A product works on blocks of this many output channels. The last block has only LANES if those are enough.
enum { BLOCK = 2 * LANES };

INLINE word block_width(word channels_left) { return channels_left > LANES ? BLOCK : LANES; }

// Integers become padded_t as if they were int8. The padding stands for real zeros.
INLINE void convert_row(word element, word step, const struct pad_input *op, address from, address to) {
  const word left = op->left, width = op->width, end = left + width + op->right;
  const uint8_t *restrict bytes = AT(uint8_t, from);
  if (element == FLOAT32) {
    float *restrict floats = AT(float, to);
    if (left) memset(floats, 0, (size_t)left * sizeof(float));
    if (op->right) memset(floats + left + width, 0, (size_t)op->right * sizeof(float));
    memcpy(floats + left, bytes, (size_t)width * sizeof(float));
    return;
  }
  const int32_t offset = PADDED_OFFSET - (element == UINT8 ? 128 : 0);
  const padded_t zero = (padded_t)(op->zero_point + offset);
  padded_t *restrict integers = AT(padded_t, to);
  for (word i = 0; i < left; i++) integers[i] = zero;
  for (word i = left + width; i < end; i++) integers[i] = zero;
  for (word i = 0; i < width; i++) {
    integers[left + i] = (padded_t)((element == INT8 ? (int8_t)bytes[i * step] : bytes[i * step]) + offset);
  }
}

INLINE void pad_images(word element, word step, const struct pad_input *op) {
  const word length = op->left + op->width + op->right;
  const word size = length * (word)(element == FLOAT32 ? sizeof(float) : sizeof(padded_t));
  struct pad_input border = *op;
  border.left = length, border.width = border.right = 0;
  address to = op->output;
  for (word image = 0; image < op->images; image++) {
    for (word y = -op->top; y < op->height + op->bottom; y++, to += size) {
      bool inside = y >= 0 && y < op->height;
      address from = op->input + image * op->image_stride + (inside ? y : 0) * op->row_stride;
      convert_row(element, step, inside ? op : &border, from, to);
    }
  }
}

INLINE void pad_integers(word element, const struct pad_input *op) {
  op->input_step == 1 ? pad_images(element, 1, op) : pad_images(element, 2, op);
}

static void pad_input(const struct pad_input *op) {
  if (op->element == FLOAT32)
    pad_images(FLOAT32, 1, op);
  else
    op->element == INT8 ? pad_integers(INT8, op) : pad_integers(UINT8, op);
}

// Puts the elements of DOT_DEPTH rows side by side, so that one `vdot` takes a column of a depthwise window.
static void interleave(const struct interleave *instruction) {
  const struct interleave op = *instruction;
  for (word row = 0; row < op.row_count; row++) {
    const padded_t *from[DOT_DEPTH];
    for (int k = 0; k < DOT_DEPTH; k++) from[k] = AT(padded_t, op.input + AT(int32_t, op.rows)[row * DOT_DEPTH + k]);
    for (word first = 0; first < op.width; first += 4 * LANES) {
      vinterleave(AT(padded_t, op.output + 4 * (row * op.width + first)), from, first);
    }
  }
}

// `count` channels from `first` on. The block is written in order, because it can be larger than the cache.
INLINE void pack_floats(const struct pack_weights *instruction, word first, word count, word width, uint8_t *block) {
  const struct pack_weights op = *instruction;
  for (word k = 0; k < op.depth; k++, block += 4 * width) {
    const uint8_t *from = AT(uint8_t, op.input) + first * op.channel_stride + k * op.depth_stride;
    if (op.channel_stride == 4 && count == BLOCK)
      memcpy(block, from, 4 * BLOCK);
    else
      for (word c = 0; c < count; c++) memcpy(block + 4 * c, from + c * op.channel_stride, 4);
  }
}

// The layout is [block][tap][channel of the block][weights of the tap]. A tap has one float, or DOT_DEPTH int8.
static void pack_weights(const struct pack_weights *op) {
  const bool is_float = op->element == FLOAT32;
  const word taps = is_float ? op->depth : (op->depth + DOT_DEPTH - 1) / DOT_DEPTH, size = is_float ? 4 : DOT_DEPTH;
  const word depth = op->depth, stride = op->depth_stride;
  const uint8_t flip = op->element == UINT8 ? 0x80 : 0;
  for (word first = 0; first < op->channels; first += BLOCK) {
    const word width = block_width(op->channels - first), count = smaller(width, op->channels - first);
    uint8_t *block = AT(uint8_t, op->output) + first * taps * size;
    if (count < width || (!is_float && depth % DOT_DEPTH)) memset(block, 0, (size_t)(width * taps * size));
    if (is_float) {
      pack_floats(op, first, count, width, block);
      continue;
    }
    for (word c = 0; c < count; c++) {
      const uint8_t *restrict from = AT(uint8_t, op->input) + (first + c) * op->channel_stride;
      uint8_t *restrict to = block + c * size;
      uint32_t sum = 0;
      for (size_t k = 0; k < (size_t)depth; k++) {
        uint8_t weight = from[k * (size_t)stride] ^ flip;
        to[k / DOT_DEPTH * (size_t)width * DOT_DEPTH + k % DOT_DEPTH] = weight;
        sum += (uint32_t)(int8_t)weight;
      }
      AT(uint32_t, op->bias)[first + c] = (uint32_t)op->bias_base - (uint32_t)op->zero_point * sum;
    }
  }
}
