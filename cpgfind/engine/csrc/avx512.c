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
typedef int32_t ivec __attribute__((vector_size(64), aligned(4), may_alias));

INLINE vec zip_low(vec a, vec b) { return _mm512_unpacklo_ps(a, b); }
INLINE vec zip_high(vec a, vec b) { return _mm512_unpackhi_ps(a, b); }
INLINE ivec larger(ivec a, ivec b) { return (ivec)_mm512_max_epi32((__m512i)a, (__m512i)b); }

INLINE vec join_quads(const float *const quads[]) {
    __m512 joined = _mm512_castps128_ps512(_mm_loadu_ps(quads[0]));
    joined = _mm512_insertf32x4(joined, _mm_loadu_ps(quads[1]), 1);
    joined = _mm512_insertf32x4(joined, _mm_loadu_ps(quads[2]), 2);
    return _mm512_insertf32x4(joined, _mm_loadu_ps(quads[3]), 3);
}

#include "kernels.h"

#if defined(__clang__)
#pragma clang attribute pop
#endif
#endif
