/* Single passes over base codes and tracks. `codes` may be read MARGIN places beyond each end. */
#pragma once

#include <string.h>

/* The k-mer of position t covers t - k/2 up to and including t + (k-1)/2. */
INLINE void number_kmers(int kmer, const uint8_t *restrict codes, size_t length,
                         uint16_t *restrict out) {
    const uint8_t *first = codes - kmer / 2;
    for (size_t position = 0; position < length; position++) {
        uint8_t high = 0, low = 0; /* a vector holds twice as many bytes as numbers */
        UNROLL for (int i = 0; i < kmer; i++)
            if (i < kmer - 4) high = 4 * high + (first[position + i] & BASE_BITS);
            else low = 4 * low + (first[position + i] & BASE_BITS);
        out[position] = high << 8 | low;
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

INLINE void fill(uint16_t symbol, ptrdiff_t start, ptrdiff_t end, ptrdiff_t length, uint16_t *out) {
    for (ptrdiff_t i = start > 0 ? start : 0; i < (end < length ? end : length); i++)
        out[i] = (out[i] & (GAP | LAST)) | symbol;
}

/* Blanks the k-mers that reach into a run of ambiguous codes. The run is a gap if it is long
 * enough or holds a record break. */
INLINE void mark_ambiguous(const uint8_t *codes, ptrdiff_t length, int kmer, ptrdiff_t min_gap,
                           uint16_t *out) {
    ptrdiff_t limit = length + MARGIN, end = -MARGIN, start;
    while ((start = next_ambiguous(codes, end, limit)) < limit) {
        uint8_t seen = 0;
        for (end = start; end < limit && codes[end] & AMBIGUOUS; end++) seen |= codes[end];
        fill(BLANK, start - (kmer - 1) / 2, end + kmer / 2, length, out);
        if (end - start < min_gap && !(seen & RECORD_BREAK)) continue;
        if (start > 0 && start <= length) out[start - 1] |= LAST;
        fill(GAP | BLANK, start, end, length, out);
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
    mark_ambiguous(codes, length, kmer, min_gap, out);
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
