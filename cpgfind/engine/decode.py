"""Decodes one window: which bases are island, and how probably."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from cpgfind.alphabet import Integers
from cpgfind.engine.kernels import Kernels, Track, runs_above, scratch
from cpgfind.engine.seams import messages_within, with_messages
from cpgfind.engine.windows import Window
from cpgfind.intervals import merge, total_length
from cpgfind.model.model import Model

_CLUSTER_GAP = 8000
"""Decoding this many bases costs as much as finding the messages on both sides of a run."""
_SERIAL_COST = 6
"""Of a base in the serial kernel, in bases on lanes."""


class Decoded(NamedTuple):
    runs: Integers
    """Start and end of each run of island bases, among the window's symbols."""
    posterior: Track
    """Valid until this thread decodes again."""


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
        return Decoded(runs_above(posterior, self.threshold), posterior)


class ViterbiDecoder(PosteriorDecoder):
    """Unless `full_posterior`, the posterior is computed only within the runs."""

    def __init__(self, model: Model, full_posterior: bool) -> None:
        super().__init__(model, threshold=0.5)
        self.maximising = Kernels(model, maximise=True)
        self.semirings.append(self.maximising)
        self.full_posterior = full_posterior

    def decode(self, window: Window) -> Decoded:
        out = _track_buffer("track", len(window.symbols))
        path = self.maximising.track(window.symbols, window.messages[True], out)
        runs = runs_above(path, self.threshold)
        clusters = merge((start, end + _CLUSTER_GAP) for start, end in runs.tolist())
        cost = total_length(clusters) * _SERIAL_COST
        if self.full_posterior or cost > len(path):
            return Decoded(runs, self.posterior(window))
        for start, reach in clusters:
            end = reach - _CLUSTER_GAP
            messages = messages_within(self.summing, window, start, end)
            self.summing.serial_track(window.symbols[start:end], messages, out[start:end])
        return Decoded(runs, out)
