"""Decodes one window: which bases are island, and how probably."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cpgfind.alphabet import Integers
from cpgfind.engine.kernels import LANE_GRAIN, Kernels, Track, scratch
from cpgfind.engine.seams import with_messages
from cpgfind.engine.windows import Window
from cpgfind.model.model import Model


class Decoded(NamedTuple):
    runs: Integers
    """Start and end of each run of island bases, among the window's symbols."""
    posterior: Track
    """Valid until this thread decodes again."""


def runs_of(flags: NDArray[np.bool_]) -> Integers:
    edges = np.flatnonzero(flags[1:] != flags[:-1]) + 1
    first, last = np.flatnonzero(flags[:1]), np.flatnonzero(flags[-1:]) + len(flags)
    return np.concatenate([first, edges, last]).reshape(-1, 2)


def _track_buffer(purpose: str, length: int) -> Track:
    return scratch(purpose, 4 * length).view(np.float32)


class PosteriorDecoder:
    def __init__(self, model: Model, threshold: float) -> None:
        self.summing = Kernels(model)
        self.semirings = [self.summing]
        self.threshold = threshold

    def connect(self, windows: Iterable[Window]) -> Iterator[Window]:
        for kernels in self.semirings:
            windows = with_messages(windows, kernels)
        return iter(windows)

    def posterior(self, window: Window) -> Track:
        out = _track_buffer("track", len(window.symbols))
        return self.summing.track(window.symbols, window.messages[False], out)

    def decode(self, window: Window) -> Decoded:
        posterior = self.posterior(window)
        return Decoded(runs_of(posterior > self.threshold), posterior)


class ViterbiDecoder(PosteriorDecoder):
    """Unless `full_posterior`, the posterior is computed only within the runs."""

    def __init__(self, model: Model, full_posterior: bool) -> None:
        super().__init__(model, threshold=0.5)
        self.maximising = Kernels(model, maximise=True)
        self.semirings.append(self.maximising)
        # Leaving sequence out joins stretches that a zero weight might not allow side by side.
        self.full_posterior = full_posterior or not all(part.all() for part in model.weights)

    def decode(self, window: Window) -> Decoded:
        out = _track_buffer("track", len(window.symbols))
        path = self.maximising.track(window.symbols, window.messages[True], out)
        runs = runs_of(path > self.threshold)
        if self.full_posterior or len(runs) * 20_000 > len(path):
            return Decoded(runs, self.posterior(window))
        if len(runs):
            self._fill_in_posterior(window, runs, out)
        return Decoded(runs, out)

    def _fill_in_posterior(self, window: Window, runs: Integers, out: Track) -> None:
        """Decodes the runs, each with the flanks that can bear on it, joined end to end."""
        symbols = window.symbols
        grains = np.zeros(-(-len(symbols) // LANE_GRAIN), np.bool_)
        for start, end in runs.tolist():
            left = self.summing.transfer(symbols[:start], backwards=True)[0]
            right = self.summing.transfer(symbols[end:], backwards=False)[0]
            first = 0 if left is None else start - left
            last = len(symbols) if right is None else end + right
            grains[first // LANE_GRAIN : -(-last // LANE_GRAIN)] = True
        kept = [slice(*span) for span in (runs_of(grains) * LANE_GRAIN).tolist()]
        joined = np.concatenate([symbols[part] for part in kept])
        posterior = _track_buffer("joined", len(joined))
        self.summing.track(joined, window.messages[False], posterior)
        for part in kept:
            out[part], posterior = np.split(posterior, [len(out[part])])
