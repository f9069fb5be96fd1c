"""The immutable, validated model."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from cpgfind.alphabet import Floats
from cpgfind.errors import ModelError

MAX_STATES = 16
MAX_KMER = 6
MIN_WEIGHT, MAX_WEIGHT = 1e-30, 1e30
"""Besides zero. Within this range one step of a kernel cannot overflow."""

ISLAND, BACKGROUND = "island", "background"


class Weights(NamedTuple):
    """A number for each parameter of a model: its weight, its count or its gradient."""

    start: Floats
    transitions: Floats
    """Indexed by the state left, then the state entered."""
    emissions: Floats
    """Indexed by k-mer number, then state."""
    end: Floats


@dataclass(frozen=True, eq=False)
class Model:
    """Two regions, each a set of states. Arrays list the island states first.

    The k-mer of position t runs from t - k // 2 to t + (k - 1) // 2, inclusive. Where it holds an
    ambiguous base or runs off the sequence, every state has the weight 1.
    """

    name: str
    island_states: tuple[str, ...]
    background_states: tuple[str, ...]
    weights: Weights
    description: str = ""
    training: Mapping[str, Any] = field(default_factory=dict)
    """How the model was made; it has no effect on results."""

    def __post_init__(self) -> None:
        weights = Weights(*(np.array(array, np.float64, order="C") for array in self.weights))
        for array in weights:
            array.flags.writeable = False
        object.__setattr__(self, "weights", weights)
        self._check_shapes()
        for name, array in weights._asdict().items():
            if not ((array == 0) | (array >= MIN_WEIGHT) & (array <= MAX_WEIGHT)).all():
                raise ModelError(f"{name} must be 0 or between {MIN_WEIGHT:g} and {MAX_WEIGHT:g}")
            if not array.any():
                raise ModelError(f"no path is possible: every weight in {name} is 0")

    def _check_shapes(self) -> None:
        size = len(self.states)
        if not self.island_states or not self.background_states:
            raise ModelError("a model needs an island state and a background state")
        if size > MAX_STATES:
            raise ModelError(f"{size} states; the limit is {MAX_STATES}")
        if len(set(self.states)) < size:
            raise ModelError("two states have the same name")
        if self.weights.emissions.ndim != 2 or not 1 <= self.kmer <= MAX_KMER:
            raise ModelError(f"emissions must be for k-mers of 1 to {MAX_KMER} bases")
        shapes = [(size,), (size, size), (4**self.kmer, size), (size,)]
        for name, array, shape in zip(Weights._fields, self.weights, shapes, strict=True):
            if array.shape != shape:
                raise ModelError(f"{name} has the shape {array.shape}; expected {shape}")

    @property
    def states(self) -> tuple[str, ...]:
        return self.island_states + self.background_states

    @property
    def regions(self) -> list[str]:
        return [ISLAND] * len(self.island_states) + [BACKGROUND] * len(self.background_states)

    @property
    def kmer(self) -> int:
        return len(self.weights.emissions).bit_length() // 2

    @property
    def is_normalised(self) -> bool:
        """Whether the weights are an HMM's probabilities, so that a path sum is a likelihood."""
        start, transitions, emissions, end = self.weights
        by_context = emissions.reshape(-1, 4, len(start)).sum(axis=1)
        totals = start.sum(), transitions.sum(axis=1), by_context, end
        return all(np.allclose(total, 1) for total in totals)

    def with_weights(self, weights: Weights) -> "Model":
        """Weights that are positive but out of range are moved to its edge."""
        clipped = (np.where(a > 0, np.clip(a, MIN_WEIGHT, MAX_WEIGHT), a) for a in weights)
        return replace(self, weights=Weights(*clipped))
