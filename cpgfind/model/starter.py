"""Untrained models, built from round-number compositions."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cpgfind.alphabet import Floats
from cpgfind.errors import UsageError
from cpgfind.model.markov import composition_frequencies, conditional_weights
from cpgfind.model.model import MAX_KMER, MAX_STATES, Model, Weights

ISLAND_LENGTH = 1000
ISLAND_SPACING = 100_000
BACKGROUND_LENGTH = 500


class Composition(NamedTuple):
    name: str
    gc: float
    cpg_ratio: float


def composition_weights(kmer: int, compositions: Sequence[Composition]) -> Floats:
    frequencies = [composition_frequencies(kmer, gc, ratio) for _, gc, ratio in compositions]
    return conditional_weights(np.column_stack(frequencies))


def starter_model(states: int, kmer: int) -> Model:
    """One island state, and background states that step from AT-rich to GC-rich."""
    if not 2 <= states <= MAX_STATES:
        raise UsageError(f"a model has 2 to {MAX_STATES} states, not {states}")
    if not 1 <= kmer <= MAX_KMER:
        raise UsageError(f"a model has k-mers of 1 to {MAX_KMER} bases, not {kmer}")
    others = states - 1
    steps = np.linspace(0, 1, others) if others > 1 else [0.25]
    backgrounds = [
        Composition(f"background_{number}", 0.35 + 0.2 * step, 0.2 + 0.2 * step**2)
        for number, step in enumerate(steps, 1)
    ]
    transitions = np.full((states, states), 1 / BACKGROUND_LENGTH / max(others - 1, 1))
    transitions[0], transitions[:, 0] = 1 / ISLAND_LENGTH / others, 1 / ISLAND_SPACING
    np.fill_diagonal(transitions, 0)
    np.fill_diagonal(transitions, 1 - transitions.sum(axis=1))
    share = ISLAND_LENGTH / ISLAND_SPACING
    start = np.array([share] + [(1 - share) / others] * others)
    emissions = composition_weights(kmer, [Composition("island", 0.65, 0.8), *backgrounds])
    names = tuple(background.name for background in backgrounds)
    return Model(
        "starter", ("island",), names, Weights(start, transitions, emissions, np.ones(states))
    )
