/* The kernels for AVX-512. Only this file is compiled for it. */
#if defined(__x86_64__)
#include <immintrin.h>

#include "core.h"

#if defined(__clang__)
#pragma clang attribute push(__attribute__((target("avx512f,avx512bw,avx512dq,fma"))), apply_to = function)
#else
#pragma GCC target("avx512f,avx512bw,avx512dq,fma")
#endif

#define BACKEND avx512_backend
#define BACKEND_NAME "avx512"
#define LANES 16

typedef float vec __attribute__((vector_size(64), aligned(4), may_alias));
typedef double dvec __attribute__((vector_size(64), aligned(8), may_alias));
typedef int32_t ivec __attribute__((vector_size(64), aligned(4), may_alias));

INLINE vec zip_low(vec a, vec b) { return _mm512_unpacklo_ps(a, b); }
INLINE vec zip_high(vec a, vec b) { return _mm512_unpackhi_ps(a, b); }
INLINE dvec larger_doubles(dvec a, dvec b) { return _mm512_max_pd(a, b); }
INLINE ivec larger(ivec a, ivec b) { return (ivec)_mm512_max_epi32((__m512i)a, (__m512i)b); }

INLINE void load_quads(const float *const rows[], vec *first, vec *second) {
    __m512 a = _mm512_insertf32x8(_mm512_castps256_ps512(_mm256_loadu_ps(rows[0])), _mm256_loadu_ps(rows[1]), 1);
    __m512 b = _mm512_insertf32x8(_mm512_castps256_ps512(_mm256_loadu_ps(rows[2])), _mm256_loadu_ps(rows[3]), 1);
    *first = _mm512_shuffle_f32x4(a, b, 0x88);
    *second = _mm512_shuffle_f32x4(a, b, 0xdd);
}

#include "kernels.h"

#if defined(__clang__)
#pragma clang attribute pop
#endif
#endif
