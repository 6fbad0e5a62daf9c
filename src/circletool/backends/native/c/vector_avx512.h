// The vector operations of vector_portable.h, for AVX-512 with VNNI.

// vpdpbusd multiplies unsigned by signed bytes, so inputs are held with 128 added.
enum { LANES = 16, TILE_ROWS = 8, DOT_DEPTH = 4, PADDED_OFFSET = 128 };

typedef uint8_t padded_t;
typedef __m512i vec;
typedef __m512 fvec;

INLINE fvec vas_floats(vec a) { return _mm512_castsi512_ps(a); }
INLINE vec vas_bits(fvec a) { return _mm512_castps_si512(a); }
INLINE vec vload(const void *from) { return _mm512_loadu_si512(from); }
INLINE void vstore(void *to, vec a) { _mm512_storeu_si512(to, a); }
INLINE vec vsplat(int32_t value) { return _mm512_set1_epi32(value); }
INLINE vec vload_int8(const int8_t *from) { return _mm512_cvtepi8_epi32(_mm_loadu_si128((const __m128i *)from)); }
INLINE vec vload_int16(const int16_t *from) { return _mm512_cvtepi16_epi32(_mm256_loadu_si256((const __m256i *)from)); }
INLINE vec vadd(vec a, vec b) { return _mm512_add_epi32(a, b); }
INLINE vec vand(vec a, vec b) { return _mm512_and_si512(a, b); }

INLINE vec vload_weights(const int8_t *from) { return vload(from); }
// Given the intrinsic, GCC 12 copies each accumulator to another register and back.
INLINE vec vdot(vec acc, vec x, vec w) {
#ifdef CIRCLETOOL_EMULATES_AVX512
  return _mm512_dpbusd_epi32(acc, x, w);
#else
  __asm__("vpdpbusd %2, %1, %0" : "+v"(acc) : "v"(x), "v"(w));
  return acc;
#endif
}

// The unpacks work within 128 bits, which the permutation makes up for.
INLINE void vinterleave(padded_t *to, const padded_t *const rows[DOT_DEPTH], word first) {
  const vec transposed = _mm512_set_epi32(15, 11, 7, 3, 14, 10, 6, 2, 13, 9, 5, 1, 12, 8, 4, 0);
  vec x[4];
  UNROLLED for (int k = 0; k < 4; k++) x[k] = _mm512_permutexvar_epi32(transposed, vload(rows[k] + first));
  const vec upper[] = {_mm512_unpacklo_epi8(x[0], x[1]), _mm512_unpackhi_epi8(x[0], x[1])};
  const vec lower[] = {_mm512_unpacklo_epi8(x[2], x[3]), _mm512_unpackhi_epi8(x[2], x[3])};
  UNROLLED for (int half = 0; half < 2; half++) {
    vstore(to + 128 * half, _mm512_unpacklo_epi16(upper[half], lower[half]));
    vstore(to + 128 * half + 64, _mm512_unpackhi_epi16(upper[half], lower[half]));
  }
}

INLINE fvec vfma(fvec acc, fvec a, fvec b) { return _mm512_fmadd_ps(a, b, acc); }
INLINE fvec vmax(fvec a, fvec b) { return _mm512_max_ps(b, a); }
INLINE fvec vclamp(fvec a, fvec low, fvec high) { return _mm512_min_ps(high, _mm512_max_ps(low, a)); }
INLINE fvec vto_float(vec a) { return _mm512_cvtepi32_ps(a); }
INLINE vec vto_int(fvec a) { return _mm512_cvttps_epi32(a); }
INLINE fvec vby_sign(vec sign, fvec negative, fvec positive) {
  return _mm512_mask_blend_ps(_mm512_cmpgt_epi32_mask(_mm512_setzero_si512(), sign), positive, negative);
}

INLINE bool vany_clear(vec a, vec b, vec mask) {
  return _mm512_test_epi32_mask(_mm512_min_epu16(a, b), mask) != 0xFFFF;
}

INLINE vec vupper_halves(vec a, vec b) {
  const vec pairs = _mm512_set_epi32(15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0);
  const vec odd = vadd(_mm512_mullo_epi32(pairs, vsplat(0x40004)), vsplat(0x30001));
  return _mm512_permutex2var_epi16(a, odd, b);
}

INLINE void vstore_bytes(uint8_t *to, vec a, vec b, vec low, vec high) {
  vec clamped =
      _mm512_min_epi16(_mm512_max_epi16(vupper_halves(a, b), vupper_halves(low, low)), vupper_halves(high, high));
  _mm256_storeu_si256((__m256i *)to, _mm512_cvtepi16_epi8(clamped));
}
