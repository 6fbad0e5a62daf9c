// The vector operations of vector_portable.h, for 64-bit NEON with the dot product extension.

enum { LANES = 4, TILE_ROWS = 8, DOT_DEPTH = 4, PADDED_OFFSET = 0 };

typedef int8_t padded_t;
typedef int32x4_t vec;
typedef float32x4_t fvec;

INLINE fvec vas_floats(vec a) { return vreinterpretq_f32_s32(a); }
INLINE vec vas_bits(fvec a) { return vreinterpretq_s32_f32(a); }
INLINE vec vload(const void *from) { return vreinterpretq_s32_s8(vld1q_s8((const int8_t *)from)); }
INLINE void vstore(void *to, vec a) { vst1q_s8((int8_t *)to, vreinterpretq_s8_s32(a)); }
INLINE vec vsplat(int32_t value) { return vdupq_n_s32(value); }
INLINE vec vload_int8(const int8_t *from) { return vmovl_s16(vget_low_s16(vmovl_s8(vld1_s8(from)))); }
INLINE vec vload_int16(const int16_t *from) { return vmovl_s16(vld1_s16(from)); }
INLINE vec vadd(vec a, vec b) {
  return vreinterpretq_s32_u32(vaddq_u32(vreinterpretq_u32_s32(a), vreinterpretq_u32_s32(b)));
}
INLINE vec vand(vec a, vec b) { return vandq_s32(a, b); }

INLINE vec vload_weights(const int8_t *from) { return vload(from); }
INLINE vec vdot(vec acc, vec x, vec w) { return vdotq_s32(acc, vreinterpretq_s8_s32(x), vreinterpretq_s8_s32(w)); }

INLINE void vinterleave(padded_t *to, const padded_t *const rows[DOT_DEPTH], word first) {
  int8x16x4_t x;
  UNROLLED for (int k = 0; k < 4; k++) x.val[k] = vld1q_s8(rows[k] + first);
  vst4q_s8(to, x);
}

INLINE fvec vfma(fvec acc, fvec a, fvec b) { return vfmaq_f32(acc, a, b); }
INLINE fvec vmax(fvec a, fvec b) { return vbslq_f32(vcgtq_f32(b, a), b, a); }
INLINE fvec vclamp(fvec a, fvec low, fvec high) { return vminq_f32(vmaxq_f32(a, low), high); }
INLINE fvec vto_float(vec a) { return vcvtq_f32_s32(a); }
INLINE vec vto_int(fvec a) { return vcvtq_s32_f32(a); }
INLINE fvec vby_sign(vec sign, fvec negative, fvec positive) { return vbslq_f32(vcltzq_s32(sign), negative, positive); }

INLINE bool vany_clear(vec a, vec b, vec mask) {
  return !vminvq_u32(vandq_u32(vtstq_s32(a, mask), vtstq_s32(b, mask)));
}

INLINE int16x8_t vupper_halves(vec a, vec b) { return vuzp2q_s16(vreinterpretq_s16_s32(a), vreinterpretq_s16_s32(b)); }

INLINE void vstore_bytes(uint8_t *to, vec a, vec b, vec low, vec high) {
  int16x8_t clamped = vminq_s16(vmaxq_s16(vupper_halves(a, b), vupper_halves(low, low)), vupper_halves(high, high));
  vst1_u8(to, vreinterpret_u8_s8(vmovn_s16(clamped)));
}
