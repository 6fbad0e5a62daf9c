/* Slides a 3x3 kernel over one channel, for HEIGHT by WIDTH results that lie CHANNELS apart, two at a time.
 *
 *   r0 values    r2, r3 two accumulators    r4-r9 for each row, the doubled weights (w0, w1) and (w1, w2)
 *   r1 output    r10-r12 values             lr the bias
 */
#include "assembly.h"
#include "plane_int8.h"

/* clang-format off */
#define LOAD_WEIGHTS(row, left, right)                  \
  "ldrsb r10, [r2, #3 * " row "]\n"                     \
  "ldrsb r11, [r2, #3 * " row " + 1]\n"                 \
  "ldrsb r12, [r2, #3 * " row " + 2]\n"                 \
  "pkhbt " left ", r10, r11, lsl #16\n"                 \
  "pkhbt " right ", r11, r12, lsl #16\n"                \
  "sadd16 " left ", " left ", " left "\n"               \
  "sadd16 " right ", " right ", " right "\n"

/* Adds one row of the first window to `addend`. */
#define FIRST_WINDOW(row, left, right, addend)          \
  "ldrd r10, r11, [r0, #2 * " row " * " TEXT(PITCH) "]\n" \
  "smlad r2, r10, " left ", " addend "\n"               \
  "smlabt r2, r11, " right ", r2\n"

#define SECOND_WINDOW(row, left, right, addend)         \
  ".if " TEXT(STRIDE) " == 1\n"                         \
  "smlatb r3, r10, " left ", " addend "\n"              \
  "smlad r3, r11, " right ", r3\n"                      \
  ".else\n"                                             \
  "ldr r12, [r0, #2 * " row " * " TEXT(PITCH) " + 8]\n" \
  "smlad r3, r11, " left ", " addend "\n"               \
  "smlabt r3, r12, " right ", r3\n"                     \
  ".endif\n"

static ASSEMBLY void KERNEL(IN_REGISTER const int16_t *values, IN_REGISTER int8_t *output,
                            IN_REGISTER const int8_t *weights, IN_REGISTER const struct channel *channel,
                            IN_REGISTER const struct plane *plane) {
  __asm__(
      "push {r4-r11, lr}\n"
      "ldmia r3, {r4-r7}\n"
      "movw r9, #" TEXT(HEIGHT) "\n"
      "mov r10, r4\n"
      /* The frame: multiplier, offset, shift, the end of this row's pairs, the rows left, the bias. */
      "push {r5-r10}\n"
      LOAD_WEIGHTS("0", "r4", "r5") LOAD_WEIGHTS("1", "r6", "r7") LOAD_WEIGHTS("2", "r8", "r9")

      "1:\n"
      ".if " TEXT(WIDTH) " > 1\n"
      "addw r2, r0, #" TEXT(WIDTH) " / 2 * 4 * " TEXT(STRIDE) "\n"
      "str r2, [sp, #12]\n"
      "2: ldr lr, [sp, #20]\n"
      FIRST_WINDOW("0", "r4", "r5", "lr") SECOND_WINDOW("0", "r4", "r5", "lr")
      FIRST_WINDOW("1", "r6", "r7", "r2") SECOND_WINDOW("1", "r6", "r7", "r3")
      FIRST_WINDOW("2", "r8", "r9", "r2") SECOND_WINDOW("2", "r8", "r9", "r3")
      "ldmia sp, {r10, r11, r12, lr}\n"
      REQUANTIZE("r2", "r10", "r11", "r12") REQUANTIZE("r3", "r10", "r11", "r12")
      "strb r3, [r1, #" TEXT(CHANNELS) "]\n"
      ".if " TEXT(CHANNELS) " < 128\n"
      "strb r2, [r1], #2 * " TEXT(CHANNELS) "\n"
      ".else\n"
      "strb r2, [r1]\n"
      "addw r1, r1, #2 * " TEXT(CHANNELS) "\n"
      ".endif\n"
      "add r0, r0, #4 * " TEXT(STRIDE) "\n"
      "cmp r0, lr\n"
      "bne 2b\n"
      ".endif\n"

      ".if " TEXT(WIDTH) " & 1\n"
      "ldr lr, [sp, #20]\n"
      FIRST_WINDOW("0", "r4", "r5", "lr") FIRST_WINDOW("1", "r6", "r7", "r2") FIRST_WINDOW("2", "r8", "r9", "r2")
      "ldmia sp, {r10, r11, r12}\n"
      REQUANTIZE("r2", "r10", "r11", "r12")
      "strb r2, [r1]\n"
      "addw r1, r1, #" TEXT(CHANNELS) "\n"
      ".endif\n"

      "addw r0, r0, #(2 * " TEXT(PITCH) " - " TEXT(WIDTH) " / 2 * 4) * " TEXT(STRIDE) "\n"
      "ldr r2, [sp, #16]\n"
      "subs r2, r2, #1\n"
      "str r2, [sp, #16]\n"
      "bne 1b\n"

      "add sp, sp, #24\n"
      "pop {r4-r11, pc}\n");
}
/* clang-format on */

#undef LOAD_WEIGHTS
#undef FIRST_WINDOW
#undef SECOND_WINDOW
