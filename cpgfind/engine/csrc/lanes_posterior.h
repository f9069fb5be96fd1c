/* Forward-backward in single precision, on lanes.
 *
 * Forward times backward, summed over all states, is the same at every position. So that sum is
 * taken once per block, and between checkpoints only the island states' forward weights are kept.
 */
#pragma once

#include "lanes.h"

#define FORWARD_SCALE 0x1p40f /* weights mostly shrink, so each block starts high */
#define SMALLEST_TOTAL 0x1p-30f
#define REJOIN_TOLERANCE 4e-6f

typedef struct {
    vec *island_forward;       /* [step][island state] */
    vec *forward_checkpoints;  /* [block][state], at the block's end */
    vec *backward_checkpoints; /* likewise */
    size_t blocks, repair_budget;
    ALIGNED vec switches[MAX_STATES * MAX_STATES]; /* each transition weight, in every lane */
} PosteriorWork;

INLINE vec total(int width, const vec message[]) {
    vec sums[4] = {message[0], message[1], message[2], message[3]};
    UNROLL for (int i = 4; i < width; i++) sums[i % 4] += message[i];
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

INLINE vec weighted_total(int width, const vec message[], const float *weights) {
    vec sum = message[0] * weights[0];
    UNROLL for (int i = 1; i < width; i++) sum += message[i] * weights[i];
    return sum;
}

/* The table has ones on its diagonal, as the emissions carry the weight of staying. */
INLINE void switch_states(Shape shape, bool backwards, const vec *switches, const vec in[], vec out[]) {
    UNROLL for (int j = 0; j < shape.width; j++) {
        vec first = in[j], second = {0};
        int terms = 0;
        UNROLL for (int i = 0; i < shape.width; i++) {
            int from = backwards ? j : i, to = backwards ? i : j;
            if (i == j || !has_arc(shape, from, to)) continue;
            vec term = in[i] * switches[from * shape.width + to];
            if (terms == CHAIN) second = term;
            else if (terms / CHAIN % 2 == 0) first += term;
            else second += term;
            terms++;
        }
        out[j] = first;
        if (terms > CHAIN) out[j] += second;
    }
}

/* Agreement in ratio, state by state: a state that is unlikely here may matter later. */
INLINE bool proportional(int width, const vec a[], const vec b[]) {
    vec ratio = total(width, a) / total(width, b);
    ivec close = ratio == ratio;
    for (int i = 0; i < width; i++) {
        vec difference = a[i] - b[i] * ratio, allowed = a[i] * REJOIN_TOLERANCE;
        close &= (difference <= allowed) & (-difference <= allowed);
    }
    return everywhere(close);
}

INLINE void forward_block(Shape shape, bool restarts, const Problem *problem, const Block *block,
                          const vec *switches, vec message[], vec *island_forward) {
    int width = shape.width;
    const float *table = problem->table;
    int islands = problem->islands;
    for (int step = 0; step < BLOCK; step++, island_forward += islands) {
        vec here[MAX_STATES];
        prefetch(island_forward, 2 * BLOCK * islands * sizeof(vec), 2 * sizeof(vec));
        load_emissions(width, EMISSIONS(table, width), block, step, here);
        UNROLL for (int i = 0; i < width; i++) here[i] *= message[i];
        island_forward[0] = here[0];
        if (islands > 1) UNROLL for (int i = 1; i < width; i++)
            if (i < islands) island_forward[i] = here[i];
        switch_states(shape, false, switches, here, message);
        if (!restarts) continue;
        ivec symbols = symbols_at(block, step);
        ivec gap = (symbols & GAP) != 0, restart = (symbols & (GAP | LAST)) != 0;
        vec ended = choose(gap, total(width, here), weighted_total(width, here, END(table, width)));
        UNROLL for (int j = 0; j < width; j++)
            message[j] = choose(restart, ended * START(table, width)[j], message[j]);
        for (int i = 0; i < islands; i++) island_forward[i] = (vec)((ivec)island_forward[i] & ~gap);
    }
}

INLINE void backward_block(Shape shape, bool restarts, const Problem *problem, const Block *block,
                           const vec *switches, vec message[], const vec *island_forward,
                           vec posterior[BLOCK]) {
    int width = shape.width;
    const float *table = problem->table;
    int islands = problem->islands;
    for (int step = BLOCK - 1; step >= 0; step--) {
        vec here[MAX_STATES];
        prefetch(island_forward + step * islands, -2 * BLOCK * islands * sizeof(vec), 2 * sizeof(vec));
        switch_states(shape, true, switches, message, here);
        if (restarts) {
            ivec symbols = symbols_at(block, step);
            ivec gap = (symbols & GAP) != 0, last = (symbols & LAST) != 0;
            vec started = weighted_total(width, message, START(table, width));
            UNROLL for (int i = 0; i < width; i++)
                here[i] = choose(gap, started, choose(last, started * END(table, width)[i], here[i]));
        }
        vec sum = here[0] * island_forward[step * islands];
        if (islands > 1) UNROLL for (int i = 1; i < width; i++)
            if (i < islands) sum += here[i] * island_forward[step * islands + i];
        posterior[step] = sum;
        load_emissions(width, EMISSIONS(table, width), block, step, message);
        UNROLL for (int i = 0; i < width; i++) message[i] *= here[i];
    }
}

/* `edge` holds each lane's first message on entry, and its last on RAN_TO_END. */
INLINE Outcome forward_pass(Shape shape, const Problem *problem, PosteriorWork *work, bool repairing,
                            vec edge[]) {
    int width = shape.width;
    vec message[MAX_STATES];
    UNROLL for (int i = 0; i < width; i++) message[i] = edge[i];
    for (size_t index = 0; index < work->blocks; index++) {
        vec sum = total(width, message), scale = FORWARD_SCALE / sum;
        if (!everywhere((sum > SMALLEST_TOTAL) & (sum < 0x1p100f))) return GAVE_UP;
        UNROLL for (int i = 0; i < width; i++) message[i] *= scale;

        Block block;
        load_block(width, problem, index, 1, &block);
        vec *island_forward = work->island_forward + index * BLOCK * problem->islands;
        if (block.restarts) forward_block(shape, true, problem, &block, work->switches, message, island_forward);
        else forward_block(shape, false, problem, &block, work->switches, message, island_forward);

        vec *checkpoint = work->forward_checkpoints + index * width;
        prefetch(checkpoint, 2 * width * sizeof(vec), width * sizeof(vec));
        bool rejoined = repairing && proportional(width, message, checkpoint);
        UNROLL for (int i = 0; i < width; i++) checkpoint[i] = message[i];
        if (rejoined) return REJOINED;
        if (repairing && !work->repair_budget--) return GAVE_UP;
    }
    UNROLL for (int i = 0; i < width; i++) edge[i] = message[i];
    return RAN_TO_END;
}

INLINE Outcome backward_pass(Shape shape, const Problem *problem, PosteriorWork *work, bool repairing,
                             vec edge[], float *track) {
    int width = shape.width;
    vec message[MAX_STATES], first_total = total(width, edge);
    UNROLL for (int i = 0; i < width; i++) message[i] = edge[i] / first_total;
    for (size_t index = work->blocks; index-- > 0;) {
        vec *checkpoint = work->backward_checkpoints + index * width;
        if (repairing && proportional(width, message, checkpoint)) return REJOINED;
        if (repairing && !work->repair_budget--) return GAVE_UP;
        if (work->blocks - index <= REPAIR_BLOCKS + 1)
            UNROLL for (int i = 0; i < width; i++) checkpoint[i] = message[i];

        const vec *forward = work->forward_checkpoints + index * width;
        prefetch(forward, -2 * width * sizeof(vec), width * sizeof(vec));
        vec through[MAX_STATES];
        UNROLL for (int i = 0; i < width; i++) through[i] = message[i] * forward[i];
        vec path_sum = total(width, through);
        if (!everywhere((path_sum > 0x1p-80f) & (path_sum < 0x1p100f) &
                        (total(width, forward) > SMALLEST_TOTAL)))
            return GAVE_UP;
        vec scale = 1.0f / path_sum;
        UNROLL for (int i = 0; i < width; i++) message[i] *= scale;

        Block block;
        vec posterior[BLOCK];
        load_block(width, problem, index, -1, &block);
        const vec *kept = work->island_forward + index * BLOCK * problem->islands;
        if (block.restarts) backward_block(shape, true, problem, &block, work->switches, message, kept, posterior);
        else backward_block(shape, false, problem, &block, work->switches, message, kept, posterior);
        store_block(posterior, index, problem->length, track);
    }
    UNROLL for (int i = 0; i < width; i++) edge[i] = message[i];
    return everywhere(total(width, message) < 0x1p126f) ? RAN_TO_END : GAVE_UP;
}

/* The window's own message is soonest forgotten, as it suits the kind of DNA at hand. */
INLINE void guess(int width, const double *message, vec edge[]) {
    for (int i = 0; i < width; i++) edge[i] = (vec){0} + (float)(message[i] + 1e-15);
}

INLINE bool posterior_of_shape(Shape shape, const Problem *problem, void *workspace, float *track) {
    int width = shape.width;
    size_t steps = lane_length(problem->length);
    PosteriorWork work = {.island_forward = workspace, .blocks = steps / BLOCK};
    work.forward_checkpoints = work.island_forward + steps * problem->islands;
    work.backward_checkpoints = work.forward_checkpoints + work.blocks * width;

    for (int i = 0; i < width * width; i++)
        work.switches[i] = (vec){0} + TRANSITIONS((const float *)problem->table, width)[i];

    vec edge[MAX_STATES];
    Outcome outcome = RAN_TO_END;
    work.repair_budget = REPAIR_BLOCKS;
    guess(width, problem->before, edge);
    for (bool repairing = false; outcome == RAN_TO_END; repairing = true) {
        for (int i = 0; i < width; i++) edge[i] = from_left(edge[i], problem->before[i]);
        outcome = forward_pass(shape, problem, &work, repairing, edge);
    }
    if (outcome == GAVE_UP) return false;

    outcome = RAN_TO_END;
    work.repair_budget = REPAIR_BLOCKS;
    guess(width, problem->after, edge);
    for (bool repairing = false; outcome == RAN_TO_END; repairing = true) {
        for (int i = 0; i < width; i++) edge[i] = from_right(edge[i], problem->after[i]);
        outcome = backward_pass(shape, problem, &work, repairing, edge, track);
    }
    return outcome == REJOINED;
}

static bool lanes_posterior(const Problem *problem, void *workspace, float *track) {
    return fits_lanes(problem) && WITH_SHAPE(posterior_of_shape, problem, workspace, track);
}
