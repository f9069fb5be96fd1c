/* The kernels for AVX2. Only this file is compiled for it. */
#if defined(__x86_64__)
#include <immintrin.h>

#include "core.h"

#if defined(__clang__)
#pragma clang attribute push(__attribute__((target("avx2,fma"))), apply_to = function)
#else
#pragma GCC target("avx2,fma")
#endif

#define BACKEND avx2_backend
#define BACKEND_NAME "avx2"
#define LANES 8

typedef float vec __attribute__((vector_size(32), aligned(4), may_alias));
typedef double dvec __attribute__((vector_size(32), aligned(8), may_alias));
typedef int32_t ivec __attribute__((vector_size(32), aligned(4), may_alias));

INLINE vec zip_low(vec a, vec b) { return _mm256_unpacklo_ps(a, b); }
INLINE vec zip_high(vec a, vec b) { return _mm256_unpackhi_ps(a, b); }
INLINE dvec larger_doubles(dvec a, dvec b) { return _mm256_max_pd(a, b); }
INLINE ivec larger(ivec a, ivec b) { return (ivec)_mm256_max_epi32((__m256i)a, (__m256i)b); }

/* Blends, since the ports that shuffle are busy. */
INLINE void load_quads(const float *const rows[], vec *first, vec *second) {
    *first = _mm256_blend_ps(_mm256_broadcast_ps((const __m128 *)rows[1]), _mm256_loadu_ps(rows[0]), 0x0f);
    *second = _mm256_blend_ps(_mm256_broadcast_ps((const __m128 *)rows[0] + 1), _mm256_loadu_ps(rows[1]), 0xf0);
}

#include "kernels.h"

#if defined(__clang__)
#pragma clang attribute pop
#endif
#endif
