/* For the inner loops that need all 14 registers, which no compiler's allocator leaves to inline assembly. */
#include "common.h"

/* GCC would put its stack canary and its profiling calls even into a naked function, which has no frame for them. */
#if defined(__clang__) || __GNUC__ >= 11
#define ASSEMBLY __attribute__((naked, noinline, no_instrument_function, no_stack_protector))
#else
#define ASSEMBLY __attribute__((naked, noinline, no_instrument_function, optimize("no-stack-protector")))
#endif
#define IN_REGISTER __attribute__((unused))
#define TEXT(macro) TEXT_EXPANDED(macro)
#define TEXT_EXPANDED(value) #value

/* `requantize_int8` of a doubled accumulator, in a kernel that defines RECTIFIED. */
/* clang-format off */
#define REQUANTIZE(sum, multiplier, offset, shift)        \
  ".if " TEXT(RECTIFIED) "\n"                             \
  "smmlar " sum ", " sum ", " multiplier ", " offset "\n" \
  ".else\n"                                               \
  "smmulr " sum ", " sum ", " multiplier "\n"             \
  "add " sum ", " sum ", " sum ", asr #31\n"              \
  "add " sum ", " sum ", " offset "\n"                    \
  ".endif\n"                                              \
  "asr " sum ", " sum ", " shift "\n"                     \
  "ssat " sum ", #8, " sum "\n"
/* clang-format on */
