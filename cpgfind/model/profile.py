"""What each state of a model stands for, in the terms that users know."""

import math
from typing import NamedTuple

import numpy as np

from cpgfind.alphabet import C, Floats, G, kmer_bases
from cpgfind.errors import ModelError
from cpgfind.model.markov import implied_frequencies, stationary_shares
from cpgfind.model.model import Model, Weights


class StateProfile(NamedTuple):
    gc: float
    cpg_ratio: float
    """Observed over expected."""
    mean_length: float
    share: float


def _ratio(part: Floats, whole: Floats) -> Floats:
    ratio: Floats = np.divide(part, whole, out=np.zeros_like(part), where=whole > 0)
    return ratio


def profiles_of_counts(counts: Weights) -> list[StateProfile]:
    """Zero stands for a figure that the counts do not give."""
    kmer = len(counts.emissions).bit_length() // 2
    bases, frequencies = kmer_bases(kmer), _ratio(counts.emissions, counts.emissions.sum(axis=0))
    c, g = ((bases == base).mean(axis=1) @ frequencies for base in (C, G))
    cpgs = ((bases[:, :-1] == C) & (bases[:, 1:] == G)).sum(axis=1)
    cpg = cpgs @ frequencies / (kmer - 1) if kmer > 1 else c * g
    occupancy = counts.transitions.sum(axis=1) + counts.end
    exits = (counts.transitions * (1 - np.eye(len(c)))).sum(axis=1) + counts.end
    columns = c + g, _ratio(cpg, c * g), _ratio(occupancy, exits), occupancy / occupancy.sum()
    return [StateProfile(*row) for row in np.column_stack(columns).tolist()]


def state_profiles(model: Model) -> list[StateProfile]:
    """As measured on the training data or, for an untrained model, as its weights imply."""
    if (recorded := model.training.get("states")) is not None:
        try:
            profiles = [
                StateProfile(*(float(row[key]) for key in StateProfile._fields)) for row in recorded
            ]
            if len(profiles) == len(model.states) and all(map(math.isfinite, sum(profiles, ()))):
                return profiles
        except (TypeError, ValueError, KeyError, OverflowError):
            pass
        raise ModelError(f'{model.name}: the state figures under "training" are damaged')
    transitions = model.weights.transitions
    shares = stationary_shares(transitions)
    flows = shares[:, None] * _ratio(transitions, transitions.sum(axis=1, keepdims=True))
    never = np.zeros_like(shares)
    return profiles_of_counts(
        Weights(never, flows, implied_frequencies(model.weights.emissions), never)
    )
