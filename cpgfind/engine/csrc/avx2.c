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

INLINE void load_quads(const float *const rows[], vec *first, vec *second) {
    *first = _mm256_loadu2_m128(rows[1], rows[0]);
    *second = _mm256_loadu2_m128(rows[1] + 4, rows[0] + 4);
}

#include "kernels.h"

#if defined(__clang__)
#pragma clang attribute pop
#endif
#endif
