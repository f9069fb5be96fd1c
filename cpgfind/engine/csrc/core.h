/* What the Python binding and the kernels share. Positions are 0-based and half-open. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Base codes, as in alphabet.py. */
enum { BASE_C = 1, BASE_G = 2, BASE_BITS = 3, AMBIGUOUS = 4, MASKED = 8, RECORD_BREAK = 16 };

/* A symbol is what a kernel reads at one position: a k-mer's number, or BLANK where the k-mer is
 * incomplete, and two flags. The chain ends after a LAST symbol and starts afresh at the next one
 * that is not in a GAP. */
enum { BLANK = 0x1fff, GAP = 0x4000, LAST = 0x8000 };

enum {
    MAX_STATES = 16,
    MAX_KMER = 6,
    MARGIN = 16,   /* codes of context on each side of a window */
    LANE_GRAIN = 256, /* the lane kernels take multiples of this, unless the chain has ended */
    TALLY_COLUMNS = 7,
};

/* A model and the symbols to run it on.
 *
 * The table has `width` (8 or 16) columns, one per state, island states first. Its rows are the
 * transition matrix, its transpose, start, end, and `row_mask + 1` emission rows, the last of them
 * for BLANK. The element type depends on the kernel.
 *
 * `before[j]` is the weight of all that precedes the first symbol, given state j there.
 * `after[j]` is the weight of all that follows the last symbol, given state j just past it. */
typedef struct {
    const void *table;
    int width, islands;
    unsigned row_mask;
    const uint16_t *symbols;
    size_t length;
    const double *before, *after;
    const float *evidence;   /* NULL, or per symbol the island's share of the label weight */
    bool maximise;           /* max-times in place of sum-times */
    bool two_groups;         /* the transitions outside TWO_GROUPS are zero */
} Problem;

#define TRANSITIONS(table, width) (table)
#define TRANSPOSED(table, width) ((table) + (width) * (width))
#define START(table, width) ((table) + 2 * (width) * (width))
#define END(table, width) (START(table, width) + (width))
#define EMISSIONS(table, width) (END(table, width) + (width))
#define HEAD_ROWS(width) (2 * (width) + 2)

/* One build of every kernel. _core.pyi says what each computes. */
typedef struct {
    const char *name;
    void (*symbols)(const uint8_t *codes, size_t length, int kmer, size_t min_gap, uint16_t *out);
    size_t (*crossings)(const float *track, size_t length, float threshold, int64_t *out);
    void (*tally)(const uint8_t *codes, const uint16_t *symbols, const float *posterior,
                  size_t start, size_t end, double *out);
    size_t (*workspace_size)(size_t length, int width, int islands);
    bool (*lanes_posterior)(const Problem *, void *workspace, float *track);
    bool (*lanes_viterbi)(const Problem *, void *workspace, float *track);
    bool (*serial_track)(const Problem *, void *workspace, float *track);
    double (*counts)(const Problem *, void *workspace, double *counts);
    double (*path_sum)(const Problem *);
    ptrdiff_t (*transfer)(const Problem *, bool backwards, double tolerance, double *matrix);
} Backend;

extern const Backend baseline_backend, avx2_backend, avx512_backend;

#define INLINE static inline __attribute__((always_inline))
#ifdef __OPTIMIZE__
#define UNROLL _Pragma("GCC unroll 16")
#else
#define UNROLL
#endif
#define ALIGNED _Alignas(64) /* the vector types promise no alignment, and a split load is slow */

/* Which transitions a kernel reads: bit 8 * i + j stands for the one from state i to state j.
 * TWO_GROUPS is the default model's pattern, which models trained from it keep. */
#define DENSE UINT64_MAX
#define TWO_GROUPS UINT64_C(0xe4e4e61d1dfd221d)

typedef struct {
    int width;
    uint64_t arcs;
} Shape;

INLINE bool has_arc(Shape shape, int from, int to) {
    return shape.arcs == DENSE || shape.arcs >> (8 * from + to) & 1;
}

/* A step waits for its longest chain of sums, so a state with more ways in than this gets two. */
enum { CHAIN = 3 };

/* A constant width lets the compiler keep a message in registers, and constant arcs skip zeros. */
#define WITH_WIDTH(function, problem, ...)                              \
    ((problem)->width == 8 ? function(8, problem, ##__VA_ARGS__)        \
                           : function(16, problem, ##__VA_ARGS__))
#define WITH_SHAPE(function, problem, ...)                                             \
    ((problem)->width == 16  ? function((Shape){16, DENSE}, problem, ##__VA_ARGS__)    \
     : (problem)->two_groups ? function((Shape){8, TWO_GROUPS}, problem, ##__VA_ARGS__) \
                             : function((Shape){8, DENSE}, problem, ##__VA_ARGS__))
