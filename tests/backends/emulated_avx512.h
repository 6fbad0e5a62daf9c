// AVX-512 for a processor that has only AVX2. SIMDe computes most intrinsics; these are the four that version 0.7
// lacks.
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

#undef _mm512_cvtepi8_epi32
#undef _mm512_cvtepi16_epi32
#undef _mm512_cvtepi32_ps
#undef _mm512_cvttps_epi32

// Converts 16 values one by one.
#define CONVERSION(name, from_vector, from_type, to_vector, to_type, formula) \
  static inline to_vector emulated_##name(from_vector vector) {               \
    from_type from[16];                                                       \
    to_type to[16];                                                           \
    to_vector result;                                                         \
    memcpy(from, &vector, sizeof from);                                       \
    for (int n = 0; n < 16; n++) to[n] = formula;                             \
    memcpy(&result, to, sizeof to);                                           \
    return result;                                                            \
  }

CONVERSION(cvtepi8_epi32, __m128i, int8_t, __m512i, int32_t, from[n])
CONVERSION(cvtepi16_epi32, __m256i, int16_t, __m512i, int32_t, from[n])
CONVERSION(cvtepi32_ps, __m512i, int32_t, __m512, float, (float)from[n])
CONVERSION(cvttps_epi32, __m512, float, __m512i, int32_t, _mm_cvttss_si32(_mm_set_ss(from[n])))

#define _mm512_cvtepi8_epi32 emulated_cvtepi8_epi32
#define _mm512_cvtepi16_epi32 emulated_cvtepi16_epi32
#define _mm512_cvtepi32_ps emulated_cvtepi32_ps
#define _mm512_cvttps_epi32 emulated_cvttps_epi32
