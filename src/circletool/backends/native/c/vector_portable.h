// The vector operations in plain C. This file defines what each must do; the other vector headers follow it.
//
// A `vec` holds LANES integers of 32 bits, and an `fvec` as many floats.

enum { LANES = 4, TILE_ROWS = 4, DOT_DEPTH = 1, PADDED_OFFSET = 0 };

// How an int8 input is held for `vdot`, with PADDED_OFFSET added.
typedef int32_t padded_t;

typedef union {
  int32_t i[LANES];
  float f[LANES];
} vec, fvec;

#define EACH_LANE(statement)                 \
  vec r;                                     \
  for (int n = 0; n < LANES; n++) statement; \
  return r

INLINE fvec vas_floats(vec a) { return a; }
INLINE vec vas_bits(fvec a) { return a; }
INLINE vec vload(const void *from) {
  vec r;
  memcpy(&r, from, sizeof r);
  return r;
}
INLINE void vstore(void *to, vec a) { memcpy(to, &a, sizeof a); }
INLINE vec vsplat(int32_t value) { EACH_LANE(r.i[n] = value); }
INLINE vec vload_int8(const int8_t *from) { EACH_LANE(r.i[n] = from[n]); }
INLINE vec vload_int16(const int16_t *from) { EACH_LANE(r.i[n] = from[n]); }
INLINE vec vadd(vec a, vec b) { EACH_LANE(r.i[n] = (int32_t)((uint32_t)a.i[n] + (uint32_t)b.i[n])); }
INLINE vec vand(vec a, vec b) { EACH_LANE(r.i[n] = a.i[n] & b.i[n]); }

// DOT_DEPTH weights for each lane.
INLINE vec vload_weights(const int8_t *from) { return vload_int8(from); }
// Adds to each lane the products of its DOT_DEPTH inputs and weights. The sum wraps.
INLINE vec vdot(vec acc, vec x, vec w) {
  EACH_LANE(r.i[n] = (int32_t)((uint32_t)acc.i[n] + (uint32_t)x.i[n] * (uint32_t)w.i[n]));
}

// For 4 * LANES positions from `first` on, stores that element of each row.
INLINE void vinterleave(padded_t *restrict to, const padded_t *const rows[DOT_DEPTH], word first) {
  for (int n = 0; n < 4 * LANES; n++) to[n] = rows[0][first + n];
}

// acc + a * b in floats, fused or not.
INLINE fvec vfma(fvec acc, fvec a, fvec b) { EACH_LANE(r.f[n] = acc.f[n] + a.f[n] * b.f[n]); }
// The result is a unless b is greater, so a NaN in b is ignored.
INLINE fvec vmax(fvec a, fvec b) { EACH_LANE(r.f[n] = b.f[n] > a.f[n] ? b.f[n] : a.f[n]); }
// NaN passes through.
INLINE fvec vclamp(fvec a, fvec low, fvec high) {
  EACH_LANE(r.f[n] = a.f[n] < low.f[n] ? low.f[n] : a.f[n] > high.f[n] ? high.f[n] : a.f[n]);
}
INLINE fvec vto_float(vec a) { EACH_LANE(r.f[n] = (float)a.i[n]); }
// Truncates. What does not fit either saturates or becomes INT32_MIN.
INLINE vec vto_int(fvec a) { EACH_LANE(r.i[n] = fabsf(a.f[n]) < 2147483648.0f ? (int32_t)a.f[n] : INT32_MIN); }
INLINE fvec vby_sign(vec sign, fvec negative, fvec positive) {
  EACH_LANE(r.i[n] = sign.i[n] < 0 ? negative.i[n] : positive.i[n]);
}

// Whether in some lane of a or b all the bits of `mask` are clear. The mask is a run of bits that ends at bit 15.
INLINE bool vany_clear(vec a, vec b, vec mask) {
  bool found = false;
  for (int n = 0; n < LANES; n++) found |= !(a.i[n] & mask.i[n]) | !(b.i[n] & mask.i[n]);
  return found;
}

// Stores a byte for each lane of a and then of b: its upper 16 bits, clamped to the upper 16 bits of low and high.
INLINE void vstore_bytes(uint8_t *to, vec a, vec b, vec low, vec high) {
  for (int n = 0; n < 2 * LANES; n++) {
    int32_t value = n < LANES ? a.i[n] : b.i[n - LANES];
    to[n] = (uint8_t)((value < low.i[0] ? low.i[0] : value > high.i[0] ? high.i[0] : value) >> 16);
  }
}
