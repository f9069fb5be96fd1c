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
typedef int32_t ivec __attribute__((vector_size(32), aligned(4), may_alias));

INLINE vec zip_low(vec a, vec b) { return _mm256_unpacklo_ps(a, b); }
INLINE vec zip_high(vec a, vec b) { return _mm256_unpackhi_ps(a, b); }
INLINE ivec larger(ivec a, ivec b) { return (ivec)_mm256_max_epi32((__m256i)a, (__m256i)b); }

INLINE vec join_quads(const float *const quads[]) {
    __m256 low = _mm256_castps128_ps256(_mm_loadu_ps(quads[0]));
    return _mm256_insertf128_ps(low, _mm_loadu_ps(quads[1]), 1);
}

#include "kernels.h"

#if defined(__clang__)
#pragma clang attribute pop
#endif
#endif
