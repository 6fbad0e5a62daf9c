// What differs between compilers. The C library's headers come first, so that no target attribute applies to them.
#ifndef CIRCLETOOL_COMPILER_H
#define CIRCLETOOL_COMPILER_H

#include <math.h>
#include <stddef.h>
#include <string.h>

#include "instructions.h"

#define PRAGMA(text) _Pragma(#text)

#if defined(__clang__)
#define BEGIN_TARGET(features) PRAGMA(clang attribute push(__attribute__((target(features))), apply_to = function))
#define END_TARGET PRAGMA(clang attribute pop)
#define UNROLLED PRAGMA(clang loop unroll(full))
#elif defined(__GNUC__)
#define BEGIN_TARGET(features) PRAGMA(GCC push_options) PRAGMA(GCC target(features))
#define END_TARGET PRAGMA(GCC pop_options)
#define UNROLLED PRAGMA(GCC unroll 16)
#else
#define UNROLLED
#endif

// A function that is INLINE is a template: its callers pass constants, and the branches on them vanish.
#if defined(__GNUC__)
#define INLINE static inline __attribute__((always_inline))
#define OUT_OF_LINE static __attribute__((noinline))
#define RARELY(condition) __builtin_expect(condition, 0)
#else
#define INLINE static inline
#define OUT_OF_LINE static
#define RARELY(condition) (condition)
#define restrict __restrict
#endif

#endif
