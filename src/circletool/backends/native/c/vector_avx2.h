// The vector operations of vector_portable.h, for AVX2 with FMA.

// vpmaddubsw would take four bytes at once, but it saturates at 16 bits. So both operands are widened for vpmaddwd.
enum { LANES = 8, TILE_ROWS = 6, DOT_DEPTH = 2, PADDED_OFFSET = 0 };

typedef int16_t padded_t;
typedef __m256i vec;
typedef __m256 fvec;

INLINE fvec vas_floats(vec a) { return _mm256_castsi256_ps(a); }
INLINE vec vas_bits(fvec a) { return _mm256_castps_si256(a); }
INLINE vec vload(const void *from) { return _mm256_loadu_si256((const vec *)from); }
INLINE void vstore(void *to, vec a) { _mm256_storeu_si256((vec *)to, a); }
INLINE vec vsplat(int32_t value) { return _mm256_set1_epi32(value); }
INLINE vec vload_int8(const int8_t *from) { return _mm256_cvtepi8_epi32(_mm_loadl_epi64((const __m128i *)from)); }
INLINE vec vload_int16(const int16_t *from) { return _mm256_cvtepi16_epi32(_mm_loadu_si128((const __m128i *)from)); }
INLINE vec vadd(vec a, vec b) { return _mm256_add_epi32(a, b); }
INLINE vec vand(vec a, vec b) { return _mm256_and_si256(a, b); }

INLINE vec vload_weights(const int8_t *from) { return _mm256_cvtepi8_epi16(_mm_loadu_si128((const __m128i *)from)); }
// A tile takes all 16 registers. Given two intrinsics, GCC puts all the products first and spills the accumulators.
INLINE vec vdot(vec acc, vec x, vec w) {
  vec products;
  __asm__("vpmaddwd %2, %3, %1; vpaddd %1, %0, %0" : "+x"(acc), "=x"(products) : "x"(x), "x"(w));
  return acc;
}

// The unpacks work within 128 bits, which the permutation makes up for.
INLINE void vinterleave(padded_t *to, const padded_t *const rows[DOT_DEPTH], word first) {
  UNROLLED for (int n = 0; n < 4 * LANES; n += 2 * LANES) {
    const vec a = vload(rows[0] + first + n), b = vload(rows[1] + first + n);
    const vec low = _mm256_unpacklo_epi16(a, b), high = _mm256_unpackhi_epi16(a, b);
    vstore(to + 2 * n, _mm256_permute2x128_si256(low, high, 0x20));
    vstore(to + 2 * n + 2 * LANES, _mm256_permute2x128_si256(low, high, 0x31));
  }
}

INLINE fvec vfma(fvec acc, fvec a, fvec b) { return _mm256_fmadd_ps(a, b, acc); }
INLINE fvec vmax(fvec a, fvec b) { return _mm256_max_ps(b, a); }
INLINE fvec vclamp(fvec a, fvec low, fvec high) { return _mm256_min_ps(high, _mm256_max_ps(low, a)); }
INLINE fvec vto_float(vec a) { return _mm256_cvtepi32_ps(a); }
INLINE vec vto_int(fvec a) { return _mm256_cvttps_epi32(a); }
INLINE fvec vby_sign(vec sign, fvec negative, fvec positive) {
  return _mm256_blendv_ps(positive, negative, vas_floats(sign));
}

INLINE bool vany_clear(vec a, vec b, vec mask) {
  return _mm256_movemask_epi8(_mm256_cmpeq_epi32(vand(_mm256_min_epu16(a, b), mask), _mm256_setzero_si256()));
}

INLINE vec vupper_halves(vec a, vec b) { return _mm256_blend_epi16(_mm256_srli_epi32(a, 16), b, 0xAA); }

INLINE void vstore_bytes(uint8_t *to, vec a, vec b, vec low, vec high) {
  vec clamped =
      _mm256_min_epi16(_mm256_max_epi16(vupper_halves(a, b), vupper_halves(low, low)), vupper_halves(high, high));
  vec bytes = _mm256_shuffle_epi8(clamped, _mm256_set1_epi64x(0x0E0A06020C080400));
  _mm_storeu_si128((__m128i *)to,
                   _mm_unpacklo_epi32(_mm256_castsi256_si128(bytes), _mm256_extracti128_si256(bytes, 1)));
}
