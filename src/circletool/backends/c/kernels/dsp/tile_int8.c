/* All output channels, an even number, of three pixels, from their inputs as `widen_three` leaves them.
 *
 * A step is four positions of the depth: 24 MACs in 17 instructions. LEADING_STEPS come first, and if it LOOPS the
 * rest follow in fours.
 *
 *   r0 inputs     r2, r3 weights          r4-r6 sums with the low bytes      lr the end of the inputs
 *   r1 weights    r10-r12 three inputs    r7-r9 sums with the whole weights
 */
#include "assembly.h"
#include "filter_int8.h"

/* clang-format off */
#define MULTIPLY_ADD(weights)              \
  "ldmia r0!, {r10, r11, r12}\n"           \
  "smlad r7, r10, " weights ", r7\n"       \
  "smlad r8, r11, " weights ", r8\n"       \
  "smlad r9, r12, " weights ", r9\n"       \
  "sxtb16 " weights ", " weights "\n"      \
  "smlad r4, r10, " weights ", r4\n"       \
  "smlad r5, r11, " weights ", r5\n"       \
  "smlad r6, r12, " weights ", r6\n"

#define STEP "ldrd r2, r3, [r1], #8\n" MULTIPLY_ADD("r2") MULTIPLY_ADD("r3")

/* With a struct channel in r10, r11, r12 and lr. */
#define RESULT(sum, doubling) "add " sum ", r10, " sum ", " doubling "\n" REQUANTIZE(sum, "r11", "r12", "lr")

/* One channel of three pixels: r0 points to its struct channel and r2 to its output, and r3 is a pixel's size. */
#define STORE(first, second, third, doubling)                                              \
  "ldmia r0!, {r10, r11, r12, lr}\n"                                                       \
  RESULT(first, doubling) RESULT(second, doubling) RESULT(third, doubling)                 \
  "strb " second ", [r2, r3]\n"                                                            \
  "strb " third ", [r2, r3, lsl #1]\n"                                                     \
  "strb " first ", [r2], #1\n"

static ASSEMBLY void KERNEL(IN_REGISTER const int16_t *columns, IN_REGISTER int8_t *output,
                            IN_REGISTER const struct filter *filter) {
  __asm__(
      "push {r4-r11, lr}\n"
      "ldmia r2, {r2, r3, r5, r6}\n"  /* the filter's weights, channels, output_channels and depth */
      "mov r4, r1\n"
      "mov r1, r2\n"
      "add r6, r6, r6, lsl #1\n"
      "add lr, r0, r6, lsl #1\n"
      "add r6, r4, r5\n"
      "mov r7, r0\n"
      /* The frame: channels, output, a pixel's size, the end of the output, inputs, the end of the inputs. */
      "push {r3-r7, lr}\n"

      "1: ldrd r2, r3, [r1], #8\n"
      "ldmia r0!, {r10, r11, r12}\n"
      "smuad r7, r10, r2\n"
      "smuad r8, r11, r2\n"
      "smuad r9, r12, r2\n"
      "sxtb16 r2, r2\n"
      "smuad r4, r10, r2\n"
      "smuad r5, r11, r2\n"
      "smuad r6, r12, r2\n"
      MULTIPLY_ADD("r3")
      ".rept " TEXT(LEADING_STEPS) " - 1\n" STEP ".endr\n"
      ".if " TEXT(LOOPS) "\n"
      "ldr lr, [sp, #20]\n"
      "2:\n"
      ".rept 4\n" STEP ".endr\n"
      "cmp r0, lr\n"
      "bne 2b\n"
      ".endif\n"

      "sub r7, r7, r4\n"
      "sub r8, r8, r5\n"
      "sub r9, r9, r6\n"
      "ldmia sp, {r0, r2, r3}\n"
      STORE("r4", "r5", "r6", "lsl #1")
      STORE("r7", "r8", "r9", "asr #7")
      "strd r0, r2, [sp]\n"
      "ldrd r3, r0, [sp, #12]\n"
      "cmp r2, r3\n"
      "bne 1b\n"

      "add sp, sp, #24\n"
      "pop {r4-r11, pc}\n");
}
/* clang-format on */

#undef MULTIPLY_ADD
#undef STEP
#undef RESULT
#undef STORE
