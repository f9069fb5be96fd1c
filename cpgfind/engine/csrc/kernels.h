/* Every kernel, written once. The including file defines, for its instruction set:
 *
 *   LANES, vec, ivec, dvec   vectors of LANES floats, as many 32-bit integers, half as many doubles
 *   zip_low, zip_high        interleave two vectors within each group of four elements
 *   larger, larger_doubles   the element-wise maximum of two ivecs, or of two dvecs
 *   load_quads               from LANES / 4 rows of eight floats, the first fours and the second fours
 */
#include "lanes_posterior.h"
#include "lanes_viterbi.h"
#include "scan.h"
#include "serial.h"
#include "transfer.h"

static size_t workspace_size(size_t length, int width, int islands) {
    /* Per step, the posterior keeps the island states and Viterbi up to two vectors of pointers.
     * Per block, both keep up to two messages. */
    size_t steps = lane_length(length), per_step = islands > 2 ? islands : 2;
    size_t lanes = (steps * per_step + 2 * (steps / BLOCK) * width) * sizeof(vec);
    size_t rows = (length < CHUNK ? length : CHUNK) + length / CHUNK + 1;
    size_t serial = rows * width * sizeof(double);
    return lanes > serial ? lanes : serial;
}

const Backend BACKEND = {
    BACKEND_NAME,  make_symbols, crossings, tally,    workspace_size, lanes_posterior,
    lanes_viterbi, serial_track, counts,    path_sum, transfer,
};
