"""Free parameters for a model that reads both strands alike.

Each k-mer shares its weight with its reverse complement, and the transitions are reversible, so a
path and its mirror image have the same weight.
"""

from collections.abc import Sequence

import numpy as np

from cpgfind.alphabet import Floats, reverse_complements
from cpgfind.model.markov import centred_weights, implied_frequencies, stationary_shares
from cpgfind.model.model import Model, Weights

Parameters = dict[str | int, Floats]
"""Changes to the starting model's log weights: "flow" between two states, each state's "edge"
weight at the ends of a sequence, and for each word length 0 to k a table of words by states.
A k-mer's change is the sum of its words', so that short words carry what many k-mers share."""

_SMALLEST = 1e-16


def symmetric_emissions(model: Model) -> Floats:
    """K-mer weights that describe the same DNA and equal those of the reverse complements."""
    emissions, mirror = model.weights.emissions, reverse_complements(model.kmer)
    if np.allclose(emissions, emissions[mirror], atol=0):
        return emissions
    frequencies = implied_frequencies(emissions)
    return centred_weights(frequencies + frequencies[mirror])


def tempered(model: Model, power: float) -> Model:
    """Weakens each base's say. Real DNA repeats itself, so a Markov chain is too sure of it."""
    emissions = (4 * symmetric_emissions(model)) ** power / 4
    return model.with_weights(model.weights._replace(emissions=emissions))


class SymmetricFamily:
    """The `frozen` states keep their k-mer weights and the flows among them."""

    def __init__(self, start: Model, frozen: Sequence[int] = ()) -> None:
        self.start, self.frozen = start, list(frozen)
        first, transitions, _, last = start.weights
        self._emissions = symmetric_emissions(start)
        transitions = np.maximum(transitions, _SMALLEST) * (transitions > 0)
        shares = stationary_shares(transitions)
        flows = shares[:, None] * transitions / transitions.sum(axis=1, keepdims=True)
        self._flows = (flows + flows.T) / 2
        self._edges = np.sqrt(np.maximum(first * last, _SMALLEST) / shares)

    def origin(self) -> Parameters:
        size = len(self.start.states)
        words: Parameters = {n: np.zeros((4**n, size)) for n in range(self.start.kmer + 1)}
        return {"flow": np.zeros((size, size)), "edge": np.zeros(size), **words}

    def _views(self, table: Floats, length: int) -> list[Floats]:
        """A table of k-mers with its words of this length along axis 1, at each offset."""
        offsets = range(self.start.kmer - length + 1)
        return [table.reshape(4**offset, 4**length, -1, table.shape[1]) for offset in offsets]

    def model(self, parameters: Parameters) -> Model:
        changes = np.zeros_like(self._emissions)
        for length in range(self.start.kmer + 1):
            views = self._views(changes, length)
            for view in views:
                view += parameters[length][:, None] / len(views)
        flows = self._flows * np.exp(parameters["flow"])
        edges = self._edges * np.exp(parameters["edge"])
        shares = flows.sum(axis=1)
        start = shares * edges / (shares @ edges)
        emissions = self._emissions * np.exp(changes)
        return self.start.with_weights(
            Weights(start, flows / shares[:, None], emissions, edges / (start @ edges))
        )

    def gradient(self, model: Model, by_log_weight: Weights) -> Parameters:
        """The chain rule, for an objective that no common factor of start or end changes."""
        start, transitions, emissions, end = by_log_weight
        by_share = start - transitions.sum(axis=1)
        flow = transitions + by_share[:, None] * model.weights.transitions
        flow[np.ix_(self.frozen, self.frozen)] = 0
        gradient: Parameters = {"flow": (flow + flow.T) / 2, "edge": start + end}
        emissions = (emissions + emissions[reverse_complements(model.kmer)]) / 2
        emissions[:, self.frozen] = 0
        for length in range(model.kmer + 1):
            sums = [view.sum(axis=(0, 2)) for view in self._views(emissions, length)]
            words = np.mean(sums, axis=0)
            gradient[length] = (words + words[reverse_complements(length)]) / 2
        return gradient
