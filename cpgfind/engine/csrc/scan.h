/* Single passes over base codes and tracks. `codes` may be read MARGIN places beyond each end. */
#pragma once

#include <string.h>

/* The k-mer of position t covers t - k/2 up to and including t + (k-1)/2. */
INLINE void number_kmers(int kmer, const uint8_t *restrict codes, size_t length,
                         uint16_t *restrict out) {
    const uint8_t *first = codes - kmer / 2;
    for (size_t position = 0; position < length; position++) {
        uint16_t number = 0;
        uint8_t seen = 0;
        UNROLL for (int i = 0; i < kmer; i++) {
            number = number << 2 | (first[position + i] & BASE_BITS);
            seen |= first[position + i];
        }
        out[position] = seen & AMBIGUOUS ? BLANK : number;
    }
}

INLINE ptrdiff_t next_ambiguous(const uint8_t *codes, ptrdiff_t position, ptrdiff_t end) {
    for (; position + 64 <= end; position += 64) {
        uint64_t words[8], seen = 0;
        memcpy(words, codes + position, sizeof words);
        for (int i = 0; i < 8; i++) seen |= words[i];
        if (seen & 0x0101010101010101u * AMBIGUOUS) break;
    }
    while (position < end && !(codes[position] & AMBIGUOUS)) position++;
    return position;
}

/* A gap is a run of ambiguous codes that is long enough or that holds a record break. */
INLINE void flag_gaps(const uint8_t *codes, ptrdiff_t length, ptrdiff_t min_gap, uint16_t *out) {
    ptrdiff_t limit = length + MARGIN, end = -MARGIN, start;
    while ((start = next_ambiguous(codes, end, limit)) < limit) {
        uint8_t seen = 0;
        for (end = start; end < limit && codes[end] & AMBIGUOUS; end++) seen |= codes[end];
        if (end - start < min_gap && !(seen & RECORD_BREAK)) continue;
        if (start > 0 && start <= length) out[start - 1] |= LAST;
        for (ptrdiff_t i = start > 0 ? start : 0; i < end && i < length; i++) out[i] = GAP | BLANK;
    }
}

static void make_symbols(const uint8_t *codes, size_t length, int kmer, size_t min_gap,
                         uint16_t *out) {
    switch (kmer) {
    case 1: number_kmers(1, codes, length, out); break;
    case 2: number_kmers(2, codes, length, out); break;
    case 3: number_kmers(3, codes, length, out); break;
    case 4: number_kmers(4, codes, length, out); break;
    case 5: number_kmers(5, codes, length, out); break;
    default: number_kmers(MAX_KMER, codes, length, out);
    }
    flag_gaps(codes, length, min_gap, out);
}

static size_t crossings(const float *track, size_t length, float threshold, int64_t *out) {
    enum { GROUP = 128 };
    size_t count = 0;
    for (size_t first = 0; first < length; first += GROUP) {
        size_t end = first + GROUP < length ? first + GROUP : length;
        uint32_t above = 0;
        for (size_t i = first; i < end; i++) above += track[i] > threshold;
        if (above == count % 2 * (end - first)) continue;
        for (size_t i = first; i < end; i++)
            if ((track[i] > threshold) != count % 2) out[count++] = i;
    }
    if (count % 2) out[count++] = length;
    return count;
}

static void tally(const uint8_t *codes, const uint16_t *symbols, const float *posterior,
                  size_t start, size_t end, double *out) {
    enum { BASE = BASE_BITS | AMBIGUOUS };
    const uint8_t *previous = codes - 1;
    uint32_t c = 0, g = 0, cpg = 0, masked = 0, gap = 0;
    for (size_t i = start; i < end; i++) {
        c += (codes[i] & BASE) == BASE_C;
        g += (codes[i] & BASE) == BASE_G;
        cpg += ((previous[i] & BASE) == BASE_C) & ((codes[i] & BASE) == BASE_G);
        masked += (codes[i] & MASKED) != 0;
        gap += (symbols[i] & GAP) != 0;
    }
    double sum = 0;
    for (size_t i = start; i < end; i++) sum += posterior[i];
    bool split_cpg = (previous[start] & BASE) == BASE_C && (codes[start] & BASE) == BASE_G;
    double columns[TALLY_COLUMNS] = {sum, c, g, cpg, masked, gap, split_cpg};
    memcpy(out, columns, sizeof columns);
}
