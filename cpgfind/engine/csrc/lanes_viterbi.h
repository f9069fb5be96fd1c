/* Viterbi in fixed-point max-plus arithmetic, on lanes.
 *
 * The low four bits of a transition or end score hold the state it leaves, so one integer maximum
 * yields both the best score and where it came from, and a tie goes to the later state. Integer
 * sums are exact, so lanes rejoin exactly. tables.py keeps scores far enough from overflow.
 */
#pragma once

#include "lanes.h"

enum { STATE_BITS = 4, STATE_MASK = 15, POINTERS_PER_WORD = 8 };

typedef struct {
    ivec *pointers;    /* [step][word]: for each state at the next step, the best state at this */
    ivec *checkpoints; /* [block][state], at the block's end */
    size_t blocks;
    ALIGNED ivec switches[MAX_STATES * MAX_STATES]; /* the transposed transition scores, in every lane */
} ViterbiWork;

INLINE void viterbi_block(Shape shape, bool restarts, const Problem *problem, const Block *block,
                          const ivec *switches, ivec message[], ivec *pointers) {
    int width = shape.width;
    typedef uint32_t uvec __attribute__((vector_size(sizeof(ivec))));
    const int32_t *table = problem->table;
    for (int step = 0; step < BLOCK; step++) {
        vec emissions[MAX_STATES];
        ivec here[MAX_STATES];
        load_emissions(width, (const float *)EMISSIONS(table, width), block, step, emissions);
        UNROLL for (int i = 0; i < width; i++) here[i] = message[i] + (ivec)emissions[i];
        UNROLL for (int j = 0; j < width; j++) {
            const ivec *into = switches + j * width;
            message[j] = here[j] + into[j];
            UNROLL for (int i = 0; i < width; i++)
                if (i != j && has_arc(shape, i, j)) message[j] = larger(message[j], here[i] + into[i]);
        }
        if (restarts) {
            ivec symbols = symbols_at(block, step), ended = here[0] + END(table, width)[0];
            UNROLL for (int i = 1; i < width; i++) ended = larger(ended, here[i] + END(table, width)[i]);
            /* The last state is never an island state, so it can stand for a gap. */
            ivec state = (ended | ((symbols & GAP) != 0)) & (width - 1);
            ivec restart = (symbols & (GAP | LAST)) != 0;
            UNROLL for (int j = 0; j < width; j++)
                message[j] = choose_int(restart, state + START(table, width)[j], message[j]);
        }
        UNROLL for (int first = 0; first < width; first += POINTERS_PER_WORD) {
            uvec word = {0};
            UNROLL for (int j = 0; j < POINTERS_PER_WORD; j++) {
                word |= (uvec)(message[first + j] & STATE_MASK) << (STATE_BITS * j);
                message[first + j] &= ~STATE_MASK;
            }
            *pointers++ = (ivec)word;
        }
    }
}

/* `edge` holds each lane's first message on entry, and its last on RAN_TO_END. */
INLINE Outcome viterbi_pass(Shape shape, const Problem *problem, const ViterbiWork *work,
                            bool repairing, ivec edge[]) {
    int width = shape.width;
    ivec message[MAX_STATES];
    UNROLL for (int i = 0; i < width; i++) message[i] = edge[i];
    for (size_t index = 0; index < work->blocks; index++) {
        Block block;
        load_block(width, problem, index, 1, &block);
        ivec *pointers = work->pointers + index * BLOCK * (width / POINTERS_PER_WORD);
        if (block.restarts) viterbi_block(shape, true, problem, &block, work->switches, message, pointers);
        else viterbi_block(shape, false, problem, &block, work->switches, message, pointers);

        ivec best = message[0], *checkpoint = work->checkpoints + index * width, changed = {0};
        UNROLL for (int i = 1; i < width; i++) best = larger(best, message[i]);
        UNROLL for (int i = 0; i < width; i++) message[i] -= best;
        if (repairing) {
            UNROLL for (int i = 0; i < width; i++) changed |= message[i] ^ checkpoint[i];
            if (everywhere(changed == 0)) return REJOINED;
        }
        UNROLL for (int i = 0; i < width; i++) checkpoint[i] = message[i];
    }
    UNROLL for (int i = 0; i < width; i++) edge[i] = message[i];
    return RAN_TO_END;
}

/* Follows every lane's pointers back from `states`; returns each lane's first state. */
INLINE ivec trace_lanes(int width, const Problem *problem, const ViterbiWork *work, ivec states,
                        float *track) {
    int words = width / POINTERS_PER_WORD;
    for (size_t index = work->blocks; index-- > 0;) {
        vec in_island[BLOCK];
        for (int step = BLOCK - 1; step >= 0; step--) {
            const ivec *pointers = work->pointers + (index * BLOCK + step) * words;
            ivec word = choose_int(states < POINTERS_PER_WORD, pointers[0], pointers[words - 1]);
            states = word >> (states & (POINTERS_PER_WORD - 1)) * STATE_BITS & STATE_MASK;
            in_island[step] = choose(states < problem->islands, (vec){0} + 1.0f, (vec){0});
        }
        store_block(in_island, index, problem->length, track);
    }
    return states;
}

INLINE int pointer_at(int width, const ViterbiWork *work, size_t step, int lane, int state) {
    ivec word = work->pointers[step * (width / POINTERS_PER_WORD) + state / POINTERS_PER_WORD];
    return word[lane] >> state % POINTERS_PER_WORD * STATE_BITS & STATE_MASK;
}

INLINE bool viterbi_of_shape(Shape shape, const Problem *problem, void *workspace, float *track) {
    int width = shape.width;
    size_t steps = lane_length(problem->length);
    ViterbiWork work = {.pointers = workspace, .blocks = steps / BLOCK};
    work.checkpoints = work.pointers + steps * (width / POINTERS_PER_WORD);
    for (int i = 0; i < width * width; i++)
        work.switches[i] = (ivec){0} + TRANSPOSED((const int32_t *)problem->table, width)[i];

    ivec edge[MAX_STATES] = {{0}};
    Outcome outcome = RAN_TO_END;
    for (bool repairing = false; outcome == RAN_TO_END; repairing = true) {
        for (int i = 0; i < width; i++) {
            edge[i] = (ivec)from_left((vec)edge[i], 0);
            edge[i][0] = (int32_t)problem->before[i];
        }
        outcome = viterbi_pass(shape, problem, &work, repairing, edge);
    }

    const ivec *last = work.checkpoints + (work.blocks - 1) * width;
    int state = 0;
    for (int i = 1; i < width; i++)
        if (last[i][LANES - 1] + problem->after[i] >= last[state][LANES - 1] + problem->after[state])
            state = i;

    /* Trace all lanes from one guess, then each from its true end until the two paths meet. */
    int guess = state;
    ivec first_states = trace_lanes(width, problem, &work, (ivec){0} + guess, track);
    for (int lane = LANES - 1; lane >= 0; lane--) {
        int guessed = guess;
        for (size_t step = steps; state != guessed && step-- > 0;) {
            state = pointer_at(width, &work, step, lane, state);
            guessed = pointer_at(width, &work, step, lane, guessed);
            if (lane * steps + step < problem->length)
                track[lane * steps + step] = state < problem->islands;
        }
        if (state == guessed) state = first_states[lane];
    }
    return true;
}

/* Here `before` and `after` are fixed-point scores too. */
static bool lanes_viterbi(const Problem *problem, void *workspace, float *track) {
    return fits_lanes(problem) && WITH_SHAPE(viterbi_of_shape, problem, workspace, track);
}
