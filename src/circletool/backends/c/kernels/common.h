/* What every kernel needs. Integers are two's complement, and a right shift keeps the sign. */
#include <limits.h>
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if INT_MAX < 2147483647
#error "These kernels need an int of 32 bits or more."
#endif

/* A layer's kernel is not inlined. That keeps the stack small, and stops the compiler from reordering the accesses
 * of two layers that use the same bytes of the arena as different types. */
#if defined(__GNUC__)
#define NOINLINE __attribute__((noinline))
#define INLINE inline __attribute__((always_inline))
#define ALIGNED __attribute__((aligned(4)))
#else
#define NOINLINE
#define INLINE inline
#define ALIGNED
#endif

/* Before a loop with a constant count. Clang unrolls such a loop unasked. */
#if defined(__GNUC__) && __GNUC__ >= 8 && !defined(__clang__) && !defined(__OPTIMIZE_SIZE__)
#define UNROLL _Pragma("GCC unroll 16")
#else
#define UNROLL
#endif

/* The name of a function that belongs to this instance of a kernel. */
#define LOCAL(name) JOIN(KERNEL, name)
#define JOIN(a, b) JOIN_EXPANDED(a, b)
#define JOIN_EXPANDED(a, b) a##_##b

/* NaN passes through. */
#define CLAMP(value, low, high) ((value) < (low) ? (low) : (value) > (high) ? (high) : (value))
