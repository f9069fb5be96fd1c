/* What the two fast kernels share.
 *
 * A window is cut into LANES stretches that advance together, one per vector element. Only the
 * first has a known message to start from, so the others start from a guess. Each lane then runs
 * again from where its neighbour ended, until its messages rejoin those of the earlier run. From
 * there on the guess has been forgotten, and the earlier results stand.
 */
#pragma once

#include <string.h>

enum {
    BLOCK = 16,             /* steps between two rescalings and checkpoints */
    REPAIR_BLOCKS = 1536,   /* a chain that remembers for longer needs double precision */
};

typedef enum { RAN_TO_END, REJOINED, GAVE_UP } Outcome;

typedef uint16_t Symbols __attribute__((vector_size(2 * BLOCK), aligned(2), may_alias));

typedef struct {
    ALIGNED uint16_t symbol[LANES][BLOCK];
    uint16_t emission_pair[LANES][BLOCK]; /* a row's offset in pairs of weights, to fit 16 bits */
    bool restarts; /* whether any symbol is LAST or in a GAP */
} Block;

INLINE size_t lane_length(size_t length) {
    return (length + LANES * BLOCK - 1) / (LANES * BLOCK) * BLOCK;
}

/* The last lane is padded with gap, which is harmless only where the chain has ended. */
INLINE bool fits_lanes(const Problem *problem) {
    return problem->length > 0 && (problem->length % LANE_GRAIN == 0 ||
                                   problem->symbols[problem->length - 1] & (LAST | GAP));
}

/* Processors do not follow this many streams by themselves. A prefetch never faults, so it may
 * point outside an array. */
INLINE void prefetch(const void *base, ptrdiff_t offset, size_t size) {
    for (size_t line = 0; line < size; line += 64)
        __builtin_prefetch((const void *)((uintptr_t)base + offset + line));
}

/* `direction` is 1 if the next block to be loaded follows this one, and -1 if it precedes it. */
INLINE void load_block(int width, const Problem *problem, size_t index, int direction, Block *block) {
    size_t stride = lane_length(problem->length), length = problem->length;
    const uint16_t *all_symbols = problem->symbols, row_mask = problem->row_mask;
    Symbols flags = {0};
    for (int lane = 0; lane < LANES; lane++) {
        size_t first = lane * stride + index * BLOCK;
        Symbols symbols;
        if (first + BLOCK <= length) {
            symbols = *(const Symbols *)(all_symbols + first);
            prefetch(all_symbols + first, direction * 128, 1);
        } else {
            uint16_t padded[BLOCK];
            for (size_t step = 0; step < BLOCK; step++)
                padded[step] = first + step < length ? all_symbols[first + step] : GAP | BLANK;
            symbols = *(const Symbols *)padded;
        }
        flags |= symbols;
        *(Symbols *)block->symbol[lane] = symbols;
        *(Symbols *)block->emission_pair[lane] = (symbols & row_mask) * (uint16_t)(width / 2);
    }
    uint64_t words[4];
    memcpy(words, &flags, sizeof words);
    block->restarts = (words[0] | words[1] | words[2] | words[3]) & 0x0001000100010001u * (LAST | GAP);
}

INLINE ivec symbols_at(const Block *block, int step) {
    ivec symbols = {0};
    UNROLL for (int lane = 0; lane < LANES; lane++) symbols[lane] = block->symbol[lane][step];
    return symbols;
}

INLINE ivec choose_int(ivec mask, ivec yes, ivec no) { return (yes & mask) | (no & ~mask); }
INLINE vec choose(ivec mask, vec yes, vec no) { return (vec)choose_int(mask, (ivec)yes, (ivec)no); }

INLINE bool everywhere(ivec mask) {
    const ivec all = ~(ivec){0};
    return memcmp(&mask, &all, sizeof mask) == 0;
}

/* Transposes each 4 x 4 square of four vectors. */
INLINE void transpose_quads(const vec in[4], vec out[4]) {
    vec a = zip_low(in[0], in[2]), b = zip_high(in[0], in[2]);
    vec c = zip_low(in[1], in[3]), d = zip_high(in[1], in[3]);
    out[0] = zip_low(a, c), out[1] = zip_high(a, c);
    out[2] = zip_low(b, d), out[3] = zip_high(b, d);
}

/* Each lane's emission row, as one vector per state. This beats the gather instructions. */
INLINE void load_emissions(int width, const float *emissions, const Block *block, int step,
                           vec out[]) {
    UNROLL for (int state = 0; state < width; state += 8) {
        vec first[4], second[4];
        UNROLL for (int row = 0; row < 4; row++) {
            const float *rows[LANES / 4];
            UNROLL for (int quad = 0; quad < LANES / 4; quad++)
                rows[quad] = emissions + 2 * block->emission_pair[4 * quad + row][step] + state;
            load_quads(rows, first + row, second + row);
        }
        transpose_quads(first, out + state);
        transpose_quads(second, out + state + 4);
    }
}

/* Writes a block's values, one vector per step, to their places in the window's track. */
INLINE void store_block(const vec values[BLOCK], size_t index, size_t length, float *track) {
    size_t stride = lane_length(length), first = index * BLOCK;
    if ((LANES - 1) * stride + first + BLOCK > length) {
        for (int lane = 0; lane < LANES; lane++)
            for (size_t step = 0; step < BLOCK && lane * stride + first + step < length; step++)
                track[lane * stride + first + step] = values[step][lane];
        return;
    }
    vec rows[BLOCK];
    UNROLL for (int step = 0; step < BLOCK; step += 4) transpose_quads(values + step, rows + step);
    for (int lane = 0; lane < LANES; lane++) {
        float *out = track + lane * stride + first;
        prefetch(out, -128, 1);
        UNROLL for (int step = 0; step < BLOCK; step += 4)
            memcpy(out + step, (const float *)&rows[step + lane % 4] + lane / 4 * 4, 4 * sizeof(float));
    }
}

/* Each lane takes its neighbour's value, and the lane without one takes `edge`. */
INLINE vec from_left(vec values, float edge) {
    for (int lane = LANES - 1; lane > 0; lane--) values[lane] = values[lane - 1];
    values[0] = edge;
    return values;
}

INLINE vec from_right(vec values, float edge) {
    for (int lane = 0; lane < LANES - 1; lane++) values[lane] = values[lane + 1];
    values[LANES - 1] = edge;
    return values;
}
