/* A stretch of symbols as a matrix that acts on messages. Each row is one message. */
#pragma once

#include "serial.h"

enum { STRIDE = 64 }; /* steps between two checks of the matrix */

/* Scales the matrix to a largest entry of 1, and tells whether all its rows are proportional. */
INLINE bool has_rank_one(int width, double *matrix, double tolerance) {
    int pivot = 0;
    double largest = 0;
    for (int i = 0; i < width * width; i++)
        if (matrix[i] > largest) largest = matrix[pivot = i];
    if (largest == 0) return true;
    for (int i = 0; i < width; i++) scale_row(width, matrix + i * width, 1 / largest, matrix + i * width);
    for (int i = 0; i < width; i++)
        for (int j = 0; j < width; j++) {
            double expected = matrix[i * width + pivot % width] * matrix[pivot / width * width + j];
            if (fabs(matrix[i * width + j] - expected) > tolerance * expected) return false;
        }
    return true;
}

INLINE size_t position_after(const Problem *problem, bool backwards, size_t done) {
    return backwards ? problem->length - 1 - done : done;
}

/* Takes up to STRIDE steps with the rows side by side in vectors, and returns their number. It
 * stops before a GAP or LAST, and takes none if the weights would leave the safe range. */
INLINE size_t take_stride(Shape shape, const Problem *problem, bool maximise, bool backwards,
                          size_t done, double *matrix) {
    int width = shape.width;
    const double *table = problem->table;
    const double *arrivals = backwards ? TRANSITIONS(table, width) : TRANSPOSED(table, width);
    ALIGNED dvec switches[MAX_STATES * MAX_STATES];
    for (int i = 0; i < width * width; i++) switches[i] = (dvec){0} + arrivals[i];
    double columns[MAX_STATES * MAX_STATES], sum = 0;
    for (int i = 0; i < width; i++)
        for (int j = 0; j < width; j++) columns[j * width + i] = matrix[i * width + j];

    size_t steps = 0;
    for (int part = 0; part < width / DOUBLES; part++) {
        dvec state[MAX_STATES], from[MAX_STATES];
        UNROLL for (int i = 0; i < width; i++) state[i] = PART(columns + i * width);
        for (steps = 0; steps < STRIDE && done + steps < problem->length; steps++) {
            uint16_t symbol = problem->symbols[position_after(problem, backwards, done + steps)];
            if (symbol & (GAP | LAST)) break;
            const double *weights = EMISSIONS(table, width) + (symbol & problem->row_mask) * width;
            UNROLL for (int i = 0; i < width; i++) from[i] = state[i] * (backwards ? 1 : weights[i]);
            UNROLL for (int j = 0; j < width; j++) {
                dvec chains[2] = {from[j] * switches[j * width + j]};
                int terms = 0;
                UNROLL for (int i = 0; i < width; i++) {
                    if (i == j || !(backwards ? has_arc(shape, j, i) : has_arc(shape, i, j))) continue;
                    dvec term = from[i] * switches[j * width + i], *chain = chains + terms / CHAIN % 2;
                    if (terms++ == CHAIN) *chain = term;
                    else *chain = plus(maximise, *chain, term);
                }
                state[j] = chains[0];
                if (terms > CHAIN) state[j] = plus(maximise, state[j], chains[1]);
                if (backwards) state[j] *= weights[j];
            }
        }
        UNROLL for (int i = 0; i < width; i++) PART(columns + i * width) = state[i];
    }

    for (int i = 0; i < width; i++) sum += row_sum(width, columns + i * width);
    if (!(sum > 1e-120 && sum < 1e120)) return 0;
    for (int i = 0; i < width; i++)
        for (int j = 0; j < width; j++) matrix[i * width + j] = columns[j * width + i];
    return steps;
}

INLINE void take_step(int width, const Problem *problem, bool maximise, bool backwards,
                      size_t position, double *row) {
    const double *start = START((const double *)problem->table, width);
    double middle[MAX_STATES];
    if (problem->symbols[position] & GAP) {
        /* Nothing on one side of a gap bears on the other. */
        double kept = backwards ? inner_product(width, maximise, row, start) : row_sum(width, row);
        for (int j = 0; j < width; j++) row[j] = backwards ? kept : kept * start[j];
    } else if (backwards) {
        step_backward(width, maximise, problem, position, row, middle);
        emit(width, problem, position, middle, row);
    } else {
        emit(width, problem, position, row, middle);
        step_forward(width, maximise, problem, position, middle, row);
    }
}

INLINE ptrdiff_t transfer_of_shape(Shape shape, const Problem *problem, bool maximise, bool backwards,
                                   double tolerance, double *restrict matrix) {
    int width = shape.width;
    size_t done = 0;
    while (!has_rank_one(width, matrix, tolerance)) {
        if (done == problem->length) return -1;
        size_t steps = backwards ? take_stride(shape, problem, maximise, true, done, matrix)
                                 : take_stride(shape, problem, maximise, false, done, matrix);
        for (int i = 0; !steps && i < width; i++)
            take_step(width, problem, maximise, backwards, position_after(problem, backwards, done),
                      matrix + i * width);
        done += steps ? steps : 1;
    }
    return done;
}

static ptrdiff_t transfer(const Problem *problem, bool backwards, double tolerance, double *matrix) {
    return problem->maximise
               ? WITH_SHAPE(transfer_of_shape, problem, true, backwards, tolerance, matrix)
               : WITH_SHAPE(transfer_of_shape, problem, false, backwards, tolerance, matrix);
}
