// Every kernel, and the loop that runs a program. Each instruction set includes this after its vector header.
//
// No kernel allocates or checks anything.

// Each file builds on those before it.
#include "scalars.h"
#include "packing.h"
#include "products.h"
#include "elementwise.h"
#include "reductions.h"
#include "resizing.h"
#include "float_functions.h"
#include "softmax.h"

// The instruction is copied out of the program, so that its fields are read with their own types.
#define FETCH(name)                        \
  struct name op;                          \
  memcpy(&op, code + next + 1, sizeof op); \
  next += 1 + (word)(sizeof op / sizeof(word))

#define CASE(opcode, name) \
  case opcode: {           \
    FETCH(name);           \
    name(&op);             \
    break;                 \
  }

static bool run(const word *code, word length) {
  for (word next = 0; next < length;) {
    switch (code[next]) {
      CASE(PAD_INPUT, pad_input)
      CASE(INTERLEAVE, interleave)
      CASE(PACK_WEIGHTS, pack_weights)
      CASE(PRODUCT, product)
      CASE(FLOAT_BINARY, float_binary)
      CASE(QUANTIZED_BINARY, quantized_binary)
      CASE(LOOKUP, lookup)
      CASE(QUANTIZE, quantize)
      CASE(DEQUANTIZE, dequantize)
      CASE(POOL, pool)
      CASE(RESIZE, resize)
      CASE(SUM, sum)
      CASE(SOFTMAX, softmax)
      CASE(COPY, copy)
      CASE(FLOAT_FUNCTION, float_function)
      case REQUANTIZE: {
        FETCH(requantize);
        if (!requantize(&op)) return false;
        break;
      }
      default:
        return false;
    }
  }
  return true;
}
