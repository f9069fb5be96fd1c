/* The kernels that walk one position at a time, in double precision, with the states across a
 * vector. They take any model, in the sum-times or the max-times semiring. */
#pragma once

#include <math.h>
#include <string.h>

enum {
    DOUBLES = LANES / 2,
    CHUNK = 1 << 16,     /* forward rows held at once; earlier ones are recomputed */
};

typedef int64_t dmask __attribute__((vector_size(sizeof(vec))));

#define EACH_PART UNROLL for (int part = 0; part < width / DOUBLES; part++)
#define PART(row) (((dvec *)(row))[part])

INLINE dvec plus(bool maximise, dvec a, dvec b) {
    if (maximise) return larger_doubles(a, b);
    return a + b;
}

INLINE double row_sum(int width, const double *row) {
    double sum = 0;
    UNROLL for (int i = 0; i < width; i += 4) sum += (row[i] + row[i + 1]) + (row[i + 2] + row[i + 3]);
    return sum;
}

INLINE void scale_row(int width, const double *row, double factor, double *out) {
    EACH_PART PART(out) = PART(row) * factor;
}

INLINE double inner_product(int width, bool maximise, const double *a, const double *b) {
    double sum = 0;
    for (int i = 0; i < width; i++) {
        double term = a[i] * b[i];
        sum = !maximise ? sum + term : term > sum ? term : sum;
    }
    return sum;
}

INLINE void row_times_matrix(int width, bool maximise, const double *restrict row,
                             const double *matrix, double *restrict out) {
    EACH_PART {
        dvec sums[4]; /* four short dependency chains in place of one long one */
        UNROLL for (int i = 0; i < width; i++) {
            dvec term = row[i] * PART(matrix + i * width);
            sums[i % 4] = i < 4 ? term : plus(maximise, sums[i % 4], term);
        }
        PART(out) = plus(maximise, plus(maximise, sums[0], sums[1]), plus(maximise, sums[2], sums[3]));
    }
}

/* Keeps a row within range; returns the log of the factor taken out. */
INLINE double rescale(int width, double *row) {
    double sum = row_sum(width, row);
    if (__builtin_expect(sum > 1e-20 && sum < 1e20, 1) || sum == 0) return 0;
    scale_row(width, row, 1 / sum, row);
    return log(sum);
}

INLINE void emit(int width, const Problem *problem, size_t position, const double *row, double *out) {
    static const double state_numbers[MAX_STATES] = {0, 1, 2,  3,  4,  5,  6,  7,
                                                     8, 9, 10, 11, 12, 13, 14, 15};
    uint16_t symbol = problem->symbols[position];
    const double *table = problem->table;
    const double *weights = EMISSIONS(table, width) + (symbol & problem->row_mask) * width;
    if (!problem->evidence || symbol & GAP) {
        EACH_PART PART(out) = PART(row) * PART(weights);
        return;
    }
    double share = problem->evidence[position];
    EACH_PART {
        dmask island = PART(state_numbers) < (double)problem->islands;
        dvec label = (dvec)((island & (dmask)((dvec){0} + share)) |
                            (~island & (dmask)((dvec){0} + (1 - share))));
        PART(out) = PART(row) * (PART(weights) * label);
    }
}

/* From the state at `position` to the state after it. A gap leaves a message as it is. */
INLINE void step_forward(int width, bool maximise, const Problem *problem, size_t position,
                         const double *row, double *out) {
    const double *table = problem->table;
    uint16_t symbol = problem->symbols[position];
    if (!(symbol & (GAP | LAST))) row_times_matrix(width, maximise, row, TRANSITIONS(table, width), out);
    else if (symbol & GAP) scale_row(width, row, 1, out);
    else scale_row(width, START(table, width), inner_product(width, maximise, row, END(table, width)), out);
}

INLINE void step_backward(int width, bool maximise, const Problem *problem, size_t position,
                          const double *row, double *out) {
    const double *table = problem->table;
    uint16_t symbol = problem->symbols[position];
    if (!(symbol & (GAP | LAST))) row_times_matrix(width, maximise, row, TRANSPOSED(table, width), out);
    else if (symbol & GAP) scale_row(width, row, 1, out);
    else scale_row(width, END(table, width), inner_product(width, maximise, row, START(table, width)), out);
}

/* Advances `message` over [first, end), keeping each position's forward row in `rows` if given.
 * Returns the log of the factor taken out of the message. */
INLINE double run_forward(int width, bool maximise, const Problem *problem, size_t first, size_t end,
                          double *message, double *rows) {
    double log_scale = 0, here[MAX_STATES];
    for (size_t position = first; position < end; position++) {
        log_scale += rescale(width, message);
        emit(width, problem, position, message, here);
        if (rows) scale_row(width, here, 1, rows + (position - first) * width);
        step_forward(width, maximise, problem, position, here, message);
    }
    return log_scale + rescale(width, message);
}

/* Leaves only the largest weight, the later state's if several tie. */
INLINE void keep_best(int width, double *row) {
    int best = 0;
    for (int i = 1; i < width; i++) best = row[i] >= row[best] ? i : best;
    for (int i = 0; i < width; i++) row[i] = i == best && row[i] > 0;
}

typedef struct {
    double message[MAX_STATES];   /* backward weight from the next position on */
    double next_share[MAX_STATES]; /* each state's share at the next position outside a gap */
} Return;

/* One backward step. `share` is each state's posterior, or 1 for the best path's state. */
INLINE bool visit(int width, bool maximise, const Problem *problem, size_t position,
                  const double *forward, Return *back, float *track, double *counts) {
    uint16_t symbol = problem->symbols[position];
    if (symbol & GAP) {
        if (track) track[position] = 0;
        return true;
    }
    double backward[MAX_STATES], share[MAX_STATES];
    rescale(width, back->message);
    step_backward(width, maximise, problem, position, back->message, backward);
    EACH_PART PART(share) = PART(forward) * PART(backward);
    if (maximise) keep_best(width, share);
    double sum = row_sum(width, share);
    if (!(sum > 1e-300)) return false;
    double inverse = 1 / sum;
    scale_row(width, share, inverse, share);

    if (track) {
        double island = 0;
        for (int i = 0; i < width && i < problem->islands; i++) island += share[i];
        track[position] = island;
    }
    if (counts) {
        const double *table = problem->table;
        double *emitted = EMISSIONS(counts, width) + (symbol & problem->row_mask) * width;
        EACH_PART PART(emitted) += PART(share);
        if (symbol & LAST) {
            EACH_PART PART(END(counts, width)) += PART(share);
            EACH_PART PART(START(counts, width)) += PART(back->next_share);
        } else {
            EACH_PART UNROLL for (int i = 0; i < width; i++)
                PART(TRANSITIONS(counts, width) + i * width) +=
                    maximise ? share[i] * PART(back->next_share)
                             : forward[i] * (PART(back->message) * inverse *
                                             PART(TRANSITIONS(table, width) + i * width));
        }
        scale_row(width, share, 1, back->next_share);
    }
    if (maximise) scale_row(width, share, 1, back->message);
    else emit(width, problem, position, backward, back->message);
    return true;
}

/* Forward, then backward. Returns the log path sum, which is -infinity if no path fits. */
INLINE double round_trip(int width, const Problem *problem, bool maximise, double *workspace,
                         float *track, double *counts) {
    size_t length = problem->length, chunks = (length + CHUNK - 1) / CHUNK;
    double *checkpoints = workspace, *rows = workspace + chunks * width;
    double message[MAX_STATES], log_sum = -log(row_sum(width, problem->before));
    scale_row(width, problem->before, 1, message);
    for (size_t chunk = 0; chunk < chunks; chunk++) {
        bool last = chunk + 1 == chunks;
        scale_row(width, message, 1, checkpoints + chunk * width);
        log_sum += run_forward(width, maximise, problem, chunk * CHUNK,
                               last ? length : (chunk + 1) * CHUNK, message, last ? rows : NULL);
    }
    log_sum += log(row_sum(width, message));

    Return back = {{0}, {0}};
    scale_row(width, problem->after, 1, back.message);
    for (size_t chunk = chunks; chunk-- > 0;) {
        size_t first = chunk * CHUNK, end = chunk + 1 == chunks ? length : first + CHUNK;
        if (end < length)
            run_forward(width, maximise, problem, first, end, checkpoints + chunk * width, rows);
        for (size_t position = end; position-- > first;)
            if (!visit(width, maximise, problem, position, rows + (position - first) * width, &back,
                       track, counts))
                return -INFINITY;
    }
    if (counts) EACH_PART PART(START(counts, width)) += PART(back.next_share);
    return log_sum;
}

static bool serial_track(const Problem *problem, void *workspace, float *track) {
    return isfinite(problem->maximise ? WITH_WIDTH(round_trip, problem, true, workspace, track, NULL)
                                      : WITH_WIDTH(round_trip, problem, false, workspace, track, NULL));
}

static double counts(const Problem *problem, void *workspace, double *out) {
    return problem->maximise ? WITH_WIDTH(round_trip, problem, true, workspace, NULL, out)
                             : WITH_WIDTH(round_trip, problem, false, workspace, NULL, out);
}

INLINE double path_sum_of_width(int width, const Problem *problem, bool maximise) {
    double message[MAX_STATES], first_sum = row_sum(width, problem->before);
    if (first_sum == 0) return -INFINITY;
    scale_row(width, problem->before, 1 / first_sum, message);
    double log_scale = run_forward(width, maximise, problem, 0, problem->length, message, NULL);
    return log_scale + log(row_sum(width, message));
}

static double path_sum(const Problem *problem) {
    return problem->maximise ? WITH_WIDTH(path_sum_of_width, problem, true)
                             : WITH_WIDTH(path_sum_of_width, problem, false);
}
