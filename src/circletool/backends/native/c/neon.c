// The kernels, compiled for 64-bit NEON with the dot product extension.
#include "compiler.h"

#ifdef HAS_NEON_KERNELS
#include <arm_neon.h>

#ifdef __clang__
BEGIN_TARGET("dotprod")
#else
BEGIN_TARGET("arch=armv8.2-a+dotprod")
#endif
#include "vector_neon.h"
#include "kernels.h"
END_TARGET

const struct instruction_set circletool_neon = {"neon", LANES, DOT_DEPTH, sizeof(padded_t), PADDED_OFFSET, run};
#endif
