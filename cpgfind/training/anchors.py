"""Evidence from the sequence itself, for training without labels.

Left alone, Baum-Welch turns the island state into one for GC-rich DNA. Anchors hold it in place:
stretches so rich in CpG that they must be islands, and stretches so poor that they cannot be.
"""

import numpy as np

from cpgfind.alphabet import Codes, cpg_starts
from cpgfind.engine.kernels import Kernels, runs_above
from cpgfind.engine.windows import whole_record_symbols
from cpgfind.intervals import widen
from cpgfind.model.model import Model
from cpgfind.training.corpus import UNKNOWN, Evidence

SURE_POSTERIOR = 0.9
SURE_CPGS = 40
"""An Alu or a CpG-rich exon has about 25."""
DOUBTFUL_POSTERIOR = 0.5
DOUBTFUL_CPGS = 30
FLANK = 300
"""Nothing is assumed this close to a possible island, so that its edges are free to move."""


class Anchors:
    """Takes the candidates from the starting model, and judges them by their CpGs."""

    def __init__(self, start: Model) -> None:
        self._kernels = Kernels(start)
        # A trained model knows which small candidates to believe, and an untrained one does not.
        self._doubtful_cpgs = 0 if start.training else DOUBTFUL_CPGS

    def evidence(self, name: str, offset: int, codes: Codes) -> Evidence:
        symbols = whole_record_symbols(codes, self._kernels.model.kmer)
        posterior = np.empty(len(codes), np.float32)
        self._kernels.track(symbols, self._kernels.whole, posterior)

        def candidates(threshold: float, cpgs: int) -> list[tuple[int, int]]:
            runs = runs_above(posterior, threshold).tolist()
            return [(a, b) for a, b in runs if cpg_starts(codes[a:b]).sum() >= cpgs]

        evidence = np.zeros(len(codes), np.float32)
        for start, end in widen(candidates(DOUBTFUL_POSTERIOR, self._doubtful_cpgs), FLANK):
            evidence[max(start, 0) : end] = UNKNOWN
        for start, end in candidates(SURE_POSTERIOR, SURE_CPGS):
            evidence[start:end] = 1
        return evidence
