// The kernels, compiled for AVX2 with FMA.
#include "compiler.h"

#ifdef HAS_X86_KERNELS
#include <immintrin.h>

BEGIN_TARGET("avx2,fma")
#include "vector_avx2.h"
#include "kernels.h"
END_TARGET

const struct instruction_set circletool_avx2 = {"avx2", LANES, DOT_DEPTH, sizeof(padded_t), PADDED_OFFSET, run};
#endif
