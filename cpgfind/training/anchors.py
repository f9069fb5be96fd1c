"""Evidence from the sequence itself, for training without labels.

Left alone, Baum-Welch turns the island state into one for GC-rich DNA. Anchors hold it in place:
stretches so rich in CpG that they must be islands, and stretches so poor that they cannot be.
"""

from typing import NamedTuple

import numpy as np

from cpgfind.alphabet import C, Codes, G, cpg_starts, unmasked
from cpgfind.engine.kernels import Kernels, runs_above
from cpgfind.engine.windows import whole_record_symbols
from cpgfind.intervals import widen
from cpgfind.model.model import Model
from cpgfind.training.corpus import UNKNOWN, Evidence


class Richness(NamedTuple):
    cpgs: int
    ratio: float
    """Observed over expected."""

    def is_met_by(self, codes: Codes) -> bool:
        cpgs, c, g = cpg_starts(codes).sum(), *((unmasked(codes) == n).sum() for n in (C, G))
        return bool(cpgs >= self.cpgs and cpgs * len(codes) >= self.ratio * c * g)


# What makes a candidate a possible island, and a sure one. An Alu or a CpG-rich exon has about 25
# CpGs, and only a trained model tells those from small islands.
FROM_UNTRAINED = Richness(30, 0.55), Richness(40, 0.65)
FROM_TRAINED = Richness(0, 0), Richness(20, 0.5)
CORE_BASES = 200
"""Only this much of a sure island is fixed, where its CpGs are densest."""
FLANK = 300
"""Nothing is assumed this close to a possible island, so that its edges are free to move."""


def densest_spot(codes: Codes, width: int) -> int:
    """The middle of the stretch of this width that holds most CpGs."""
    sums = np.cumsum(np.pad(cpg_starts(codes), (width // 2 + 1, width // 2)))
    return int((sums[width:] - sums[:-width])[: len(codes)].argmax())


class Anchors:
    """Takes the candidates from the starting model, and judges them by their CpGs."""

    def __init__(self, start: Model) -> None:
        self._kernels = Kernels(start)
        self._possible, self._sure = FROM_TRAINED if start.training else FROM_UNTRAINED

    def evidence(self, name: str, offset: int, codes: Codes) -> Evidence:
        symbols = whole_record_symbols(codes, self._kernels.model.kmer)
        candidates = runs_above(self._kernels.posterior(symbols), 0.5).tolist()

        evidence = np.zeros(len(codes), np.float32)
        possible = [(a, b) for a, b in candidates if self._possible.is_met_by(codes[a:b])]
        for start, end in widen(possible, FLANK):
            evidence[max(start, 0) : end] = UNKNOWN
        for start, end in possible:
            if self._sure.is_met_by(codes[start:end]):
                spot = start + densest_spot(codes[start:end], CORE_BASES)
                evidence[max(start, spot - CORE_BASES // 2) : min(end, spot + CORE_BASES // 2)] = 1
        return evidence
