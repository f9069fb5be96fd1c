/* The kernels for 128-bit vectors, which every x86-64 and ARM64 processor has. */
#include "core.h"

#define BACKEND baseline_backend
#define BACKEND_NAME "baseline"
#define LANES 4

typedef float vec __attribute__((vector_size(16), aligned(4), may_alias));
typedef double dvec __attribute__((vector_size(16), aligned(8), may_alias));
typedef int32_t ivec __attribute__((vector_size(16), aligned(4), may_alias));

INLINE vec zip_low(vec a, vec b) { return (vec){a[0], b[0], a[1], b[1]}; }
INLINE vec zip_high(vec a, vec b) { return (vec){a[2], b[2], a[3], b[3]}; }
INLINE dvec larger_doubles(dvec a, dvec b) {
    return (dvec){a[0] > b[0] ? a[0] : b[0], a[1] > b[1] ? a[1] : b[1]};
}
INLINE ivec larger(ivec a, ivec b) { return (a & (a > b)) | (b & ~(a > b)); }

INLINE void load_quads(const float *const rows[], vec *first, vec *second) {
    *first = *(const vec *)rows[0];
    *second = *(const vec *)(rows[0] + 4);
}

#include "kernels.h"
