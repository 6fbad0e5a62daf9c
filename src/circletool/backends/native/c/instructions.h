// The instructions that Python hands to the kernels. instructions.py mirrors each struct, and checks every access.
//
// A program is an array of 64-bit words: an opcode and then its struct, again and again. Offsets and strides count
// bytes.
#ifndef CIRCLETOOL_INSTRUCTIONS_H
#define CIRCLETOOL_INSTRUCTIONS_H

#include <stdbool.h>
#include <stdint.h>

typedef int64_t word;
typedef int64_t address;
#define AT(type, location) ((type *)(intptr_t)(location))

enum opcode {
  PAD_INPUT,
  INTERLEAVE,
  PACK_WEIGHTS,
  PRODUCT,
  REQUANTIZE,
  FLOAT_BINARY,
  QUANTIZED_BINARY,
  LOOKUP,
  QUANTIZE,
  DEQUANTIZE,
  POOL,
  RESIZE,
  SUM,
  SOFTMAX,
  COPY,
  FLOAT_FUNCTION
};
enum element { INT8, UINT8, INT16, INT32, FLOAT32 };
enum product_kind { INTEGER_MATRIX, FLOAT_MATRIX, FLOAT_DEPTHWISE, INTEGER_DEPTHWISE };
enum operation { ADD, SUBTRACT, MULTIPLY, DIVIDE, PRELU, MAXIMUM, AVERAGE };
enum function { LOGISTIC, TANH, GELU, TANH_GELU, HARD_SWISH };

// MultiplyByQuantizedMultiplier in any integer rounding: ((x << left_shift) * multiplier + nudge) >> right_shift.
struct multiplier {
  word left_shift, multiplier, positive_nudge, negative_nudge, right_shift;
  double ratio;
};

struct requantization {
  address multipliers;  // One struct multiplier for each channel.
  word wraps, uses_ratio, zero_point, low, high;
};

// Converts images to the type that a product reads, and surrounds them with real zeros. Widths count elements.
struct pad_input {
  address input, output;
  word element, input_step, zero_point, images, image_stride, row_stride;
  word top, height, bottom, left, width, right;
};

// Each row of the output is made of DOT_DEPTH rows of the padded input, which start at input + rows[...].
struct interleave {
  address input, rows, output;
  word row_count, width;
};

// Interleaves weights for a product, and for integers writes bias_base - zero_point * (each channel's sum).
struct pack_weights {
  address input, output, bias;
  word element, channels, depth, channel_stride, depth_stride, bias_base, zero_point;
};

// Row r and tap t of the left operand lie at input + rows[r] + taps[t]. This covers every convolution, without im2col.
struct product {
  address input, rows, taps, weights, bias, row_corrections, output, estimates;
  word kind, row_count, tap_count, channels, output_stride;
  double low, high;
  struct requantization requantization;
};

// The accumulator is input + 256 * high_bytes + bias. A value outside `domain` stops the program.
struct requantize {
  address input, high_bytes, bias, domain, output;
  word output_element, rows, channels;
  struct requantization requantization;
};

// Row r of an operand starts at its address + its rows[r]. A step of 0 repeats its first element along the row.
struct operands {
  address a, b, a_rows, b_rows, output;
  word a_step, b_step, row_count, width, operation;
};

struct float_binary {
  struct operands operands;
  double low, high;
};

struct quantized_binary {
  struct operands operands;
  address input_multipliers, estimate;
  word element, a_zero_point, b_zero_point, left_shift, margin;
  struct requantization requantization;
};

struct lookup {
  address input, table, output;
  word input_size, output_size, elements;
};

struct quantize {
  address input, output;
  word element, elements, zero_point, low, high;
  double scale;
};

struct dequantize {
  address input, output;
  word element, elements, zero_point;
  double scale;
};

// The spans hold the first and the end position of each window, inside the input.
struct pool {
  address input, vertical_spans, horizontal_spans, output;
  word element, operation, images, height, width, channels, output_height, output_width;
  double low, high, initial;
};

// Each row and each column of the output has the offsets and the weights of two of the input's.
struct resize {
  address input, rows, row_weights, columns, column_weights, output;
  word element, images, image_stride, height, width, channels;
};

// Sums the middle axis of [outer, length, inner], to int32, or to float32 divided by `divisor`.
struct sum {
  address input, output;
  word element, outer, length, inner, divisor;
};

struct softmax {
  address input, exponentials, reciprocals, output;
  word element, output_element, rows, depth;
  double beta;
};

struct copy {
  address input, input_rows, output, output_rows;
  word row_count, size;
};

struct float_function {
  address input, output;
  word function, elements;
};

struct instruction_set {
  const char *name;
  int lanes, dot_depth, padded_size, padded_offset;
  // False if a value was outside an operator's domain.
  bool (*run)(const word *code, word length);
};

#if defined(__GNUC__) && defined(__x86_64__)
#define HAS_X86_KERNELS
#elif defined(__GNUC__) && defined(__aarch64__) && (defined(__linux__) || defined(__APPLE__))
// Before version 16, Clang declares the dot product only if the whole program is compiled for it.
#if !defined(__clang__) || __clang_major__ >= 16 || defined(__ARM_FEATURE_DOTPROD)
#define HAS_NEON_KERNELS
#endif
#endif

extern const struct instruction_set circletool_avx512, circletool_avx2, circletool_neon, circletool_portable;

#endif
