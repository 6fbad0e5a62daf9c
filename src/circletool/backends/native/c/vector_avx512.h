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
INLINE vec vadd(vec a, vec b) { return _mm512_add_epi32(a, b); }
INLINE vec vand(vec a, vec b) { return _mm512_and_si512(a, b); }

INLINE vec vload_weights(const int8_t *from) { return vload(from); }
INLINE vec vdot(vec acc, vec x, vec w) { return _mm512_dpbusd_epi32(acc, x, w); }

INLINE fvec vfma(fvec acc, fvec a, fvec b) { return _mm512_fmadd_ps(a, b, acc); }
INLINE fvec vclamp(fvec a, fvec low, fvec high) { return _mm512_min_ps(high, _mm512_max_ps(low, a)); }
INLINE fvec vto_float(vec a) { return _mm512_cvtepi32_ps(a); }
INLINE vec vto_int(fvec a) { return _mm512_cvttps_epi32(a); }
INLINE fvec vby_sign(vec sign, fvec negative, fvec positive) {
  return _mm512_mask_blend_ps(_mm512_cmpgt_epi32_mask(_mm512_setzero_si512(), sign), positive, negative);
}

INLINE bool vany_clear(vec a, vec b, vec mask) {
  return _mm512_test_epi32_mask(_mm512_min_epu16(a, b), mask) != 0xFFFF;
}

INLINE __m128i vbytes(vec a, vec low, vec high) {
  return _mm512_cvtepi32_epi8(_mm512_srli_epi32(_mm512_min_epi32(_mm512_max_epi32(a, low), high), 16));
}

INLINE void vstore_bytes(uint8_t *to, vec a, vec b, vec low, vec high) {
  _mm_storeu_si128((__m128i *)to, vbytes(a, low, high));
  _mm_storeu_si128((__m128i *)(to + LANES), vbytes(b, low, high));
}
