"""A model's weights in the layout and number formats of the kernels (see csrc/core.h)."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from cpgfind.alphabet import Floats
from cpgfind.model.model import Weights

CACHE_LINE = 64
_LOWEST_SINGLE, _LOWEST_SINGLE_STAY = 1e-20, 1e-3

# Fixed-point scores hold 2**18 steps a nat above four bits for a state, so they span 512 nats.
# With these floors on the logs of scaled weights, a block of 16 steps cannot overflow.
_STATE_BITS = 4
_STEPS_PER_NAT = 1 << 18
_IMPOSSIBLE = -100.0
_LOWEST_SWITCH, _LOWEST_STAY, _LOWEST_EMISSION = -40.0, -2.0, -12.0


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    raw = np.zeros(size + CACHE_LINE, np.uint8)
    first = -raw.ctypes.data % CACHE_LINE
    return raw[first : first + size].view(dtype).reshape(shape)


def weights_in(table: NDArray[Any], states: int) -> Weights:
    """Views of a table's parts, without the padding."""
    width = table.shape[1]
    start, end, emissions = table[2 * width], table[2 * width + 1], table[2 * width + 2 :]
    return Weights(
        start[:states],
        table[:states, :states],
        emissions[: len(emissions) // 2, :states],
        end[:states],
    )


def double_table(weights: Weights) -> Floats:
    states = len(weights.start)
    width = 8 if states <= 8 else 16
    table = aligned_zeros((2 * width + 2 + 2 * len(weights.emissions), width), np.float64)
    for part, values in zip(weights_in(table, states), weights, strict=True):
        part[...] = values
    table[width : 2 * width] = table[:width].T
    table[-1, :states] = 1
    return table


def _scaled(weights: Weights) -> Weights:
    """Weights of at most 1 that give every sequence the same posteriors and best path."""
    start, transitions, emissions, end = weights
    best_emission = emissions.max(axis=1, keepdims=True)
    return Weights(
        start / start.sum(),
        transitions / transitions.sum(axis=1).max(),
        emissions / np.where(best_emission > 0, best_emission, 1),
        end / end.max(),
    )


def single_table(weights: Weights) -> NDArray[np.float32] | None:
    """With the weight of staying moved to the emissions. None if a weight is out of range."""
    start, transitions, emissions, end = _scaled(weights)
    if (stay := transitions.diagonal()).min() < _LOWEST_SINGLE_STAY:
        return None
    exact = double_table(Weights(start, transitions / stay[:, None], emissions * stay, end / stay))
    exact[-1, : len(stay)] = stay
    return None if exact[exact > 0].min() < _LOWEST_SINGLE else _converted(exact, np.float32)


def fixed_point(weights: Floats) -> Floats:
    """The scores of weights that are at most 1."""
    logs = np.log(np.maximum(weights, np.exp(_IMPOSSIBLE)))
    scores: Floats = np.rint(logs * _STEPS_PER_NAT) * (1 << _STATE_BITS)
    return scores


def fixed_point_table(weights: Weights, skips_zeros: bool) -> NDArray[np.int32] | None:
    """None if a weight that the kernel reads is zero or too small for fixed-point scores."""
    start, transitions, emissions, end = scaled = _scaled(weights)
    switches = transitions[weights.transitions > 0] if skips_zeros else transitions
    if (
        min(start.min(), switches.min(), end.min()) < np.exp(_LOWEST_SWITCH)
        or transitions.diagonal().min() < np.exp(_LOWEST_STAY)
        or emissions.min() < np.exp(_LOWEST_EMISSION)
    ):
        return None
    exact = double_table(scaled)
    width = exact.shape[1]
    exact[2 * width + 2 :] = np.maximum(exact[2 * width + 2 :], np.exp(_LOWEST_EMISSION))
    scores = fixed_point(exact)
    scores[width : 2 * width] += np.arange(width)
    scores[2 * width + 1] += np.arange(width)
    return _converted(scores, np.int32)


def _converted(table: Floats, dtype: DTypeLike) -> NDArray[Any]:
    converted = aligned_zeros(table.shape, dtype)
    converted[...] = table
    return converted
