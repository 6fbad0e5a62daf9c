// The kernels, compiled for AVX-512 with VNNI.
#include "compiler.h"

#ifdef HAS_X86_KERNELS
#ifdef CIRCLETOOL_EMULATES_AVX512
#include "emulated_avx512.h"
BEGIN_TARGET("avx2,fma")
#else
#include <immintrin.h>
BEGIN_TARGET("avx2,fma,avx512f,avx512bw,avx512vl,avx512vnni")
#endif
#include "vector_avx512.h"
#include "kernels.h"
END_TARGET

const struct instruction_set circletool_avx512 = {"avx512", LANES, DOT_DEPTH, sizeof(padded_t), PADDED_OFFSET, run};
#endif
